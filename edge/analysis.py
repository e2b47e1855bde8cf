"""A recording through the pipeline: the one way in for analysis, reports, calibration and tools."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from edge.capture.files import Recording
from edge.capture.source import Gap
from edge.decide.rules import policy
from edge.errors import EarshotError
from edge.pipeline import Pipeline
from edge.recognise.verifier import Verifier
from edge.records import Event, Recogniser, Samples
from edge.site import Site
from edge.site.sensor import Sensor

SAME_SOUND_S = 0.06  # between two tracks, and less than between the shots of a burst


class Step(NamedTuple):
    """A block and what it gave. It ends at `pipeline.elapsed_s`; it is empty at a gap."""

    block: Samples
    updates: list[Event]
    pipeline: Pipeline

    @property
    def ended(self) -> list[Event]:
        """The events that reached their final form. Each does so once, in order of onset."""
        return [event for event in self.updates if event.end_s is not None]


class FaultPeriod(Struct):
    """An unbroken time in which the sensor would have signalled FAULT."""

    start_s: float
    end_s: float | None  # None while it lasts
    reason: str  # each that was given during it


def note_faults(periods: list[FaultPeriod], step: Step) -> None:
    """Bring `periods` up to date. Call it with every step."""
    faults, now_s = step.pipeline.health.faults, round(step.pipeline.elapsed_s, 3)
    period = periods[-1] if periods and periods[-1].end_s is None else None
    if period and faults:
        period.reason += "".join(f"; {fault}" for fault in faults if fault not in period.reason)
    elif period:
        period.end_s = now_s
    elif faults:
        periods.append(FaultPeriod(now_s, None, "; ".join(faults)))


def hear(
    recording: Recording, site: Site, model: Recogniser, verifier: Verifier | None = None
) -> Iterator[Step]:
    """Stream the recording, at most a second a step. Sensor faults go into its `notes`."""
    if recording.layout and (stated := site.sensor.layout) not in (None, recording.layout):
        recording.notes.append(
            f"it is read as {recording.layout}, as its header says, not {stated}"
        )
    site = site_for(recording, site)
    rate_hz = recording.rate_hz
    try:
        pipeline = Pipeline(
            site, model, rate_hz=rate_hz, channels=recording.channels, verifier=verifier
        )
    except EarshotError as error:
        raise EarshotError(f"{recording.name}: {error}") from error
    pipeline.alarm_on(policy(site.rules).alarm)  # a recording's time of day is unknown
    pipeline.health.allow_horizontal_only()
    nothing = np.empty((0, recording.channels), np.float32)
    noted: set[str] = set()
    for block in recording.blocks():
        if isinstance(block, Gap):
            pipeline.skip(block.frames)
            yield Step(nothing, [], pipeline)
            continue
        for start in range(0, len(block), rate_hz):
            part = block[start : start + rate_hz]
            yield Step(part, pipeline.process(part), pipeline)
            for fault in pipeline.health.faults:
                if fault not in noted:
                    noted.add(fault)
                    recording.notes.append(f"at {pipeline.elapsed_s:.0f} s: {fault}")
    recording.notes += pipeline.health.notes
    yield Step(nothing, pipeline.finish(), pipeline)


def events_in(
    path: Path, site: Site, model: Recogniser, verifier: Verifier | None = None
) -> Iterator[Event]:
    """Each event in what can be read of a file, once, in its final form."""
    with Recording(path) as recording:
        for step in hear(recording, site, model, verifier):
            yield from step.ended


def merge_tracks(by_track: dict[int, list[Event]]) -> list[tuple[int, Event]]:
    """In order of onset, numbered afresh. A sound on several tracks is kept once."""
    found = [(track, event) for track, events in by_track.items() for event in events]
    kept: list[tuple[int, Event]] = []
    for track, event in sorted(found, key=lambda pair: pair[1].start_s):
        other_track, other = kept[-1] if kept else (track, event)
        together = event.start_s - other.start_s < SAME_SOUND_S
        if other_track == track or other.label != event.label or not together:
            kept.append((track, event))
        elif _rank(event) > _rank(other):
            kept[-1] = track, event
    return [(track, replace(event, id=number)) for number, (track, event) in enumerate(kept, 1)]


def _rank(event: Event) -> tuple[bool, bool, bool, float]:
    return event.confirmed, event.alarm, event.azimuth_deg is not None, event.score


def site_for(recording: Recording, site: Site) -> Site:
    """The site, with its sensor changed to fit what the recording holds."""
    sensor, channels = site.sensor, recording.channels
    if channels <= 2:  # not from the site's sensor, so its layout and calibration do not apply
        return replace(site, sensor=Sensor()) if sensor.layout else site
    if recording.layout and recording.layout != sensor.layout:
        sensor = replace(sensor, channels=None, channel_map=[], channel_gains=[], baseline=None)
        sensor = replace(sensor, layout=recording.layout, velocity_response=[])
    # Higher orders of ambisonics come after the first, and are left out.
    ambisonic = sensor.layout in ("ambix", "fuma") and math.sqrt(channels).is_integer()
    if channels > 4 and (recording.layout or ambisonic) and channels != sensor.capture_channels:
        sensor = replace(sensor, channels=channels, channel_map=sensor.channel_map or [0, 1, 2, 3])
    return replace(site, sensor=sensor)

"""A recording through the pipeline: the one way in for analysis, reports, calibration and tools."""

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
from edge.records import Event, Recogniser, Samples
from edge.site import Site
from edge.site.sensor import Sensor


class Step(NamedTuple):
    """One block's passage. The block ends at `pipeline.elapsed_s`; it is empty at a gap."""

    block: Samples
    updates: list[Event]
    pipeline: Pipeline

    @property
    def ended(self) -> list[Event]:
        """The events that reached their final form. Each does so once, in order of onset."""
        return [event for event in self.updates if event.end_s is not None]


class FaultSpell(Struct):
    """An unbroken time in which the sensor would have signalled FAULT."""

    start_s: float
    end_s: float | None  # None while it lasts
    reason: str  # each that was given during it


def note_faults(spells: list[FaultSpell], step: Step) -> None:
    """Bring `spells` up to date. Call it with every step."""
    faults, now_s = step.pipeline.health.faults, round(step.pipeline.elapsed_s, 3)
    spell = spells[-1] if spells and spells[-1].end_s is None else None
    if spell and faults:
        spell.reason += "".join(f"; {fault}" for fault in faults if fault not in spell.reason)
    elif spell:
        spell.end_s = now_s
    elif faults:
        spells.append(FaultSpell(now_s, None, "; ".join(faults)))


def hear(recording: Recording, site: Site, model: Recogniser) -> Iterator[Step]:
    """Stream the recording, at most a second a step. Sensor faults go into its `notes`."""
    site = site_for(recording, site)
    rate_hz = recording.rate_hz
    try:
        pipeline = Pipeline(site, model, rate_hz=rate_hz, channels=recording.channels)
    except EarshotError as error:
        raise EarshotError(f"{recording.path}: {error}") from error
    pipeline.alarm_on(policy(site.rules).alarm)  # a recording's time of day is unknown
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
    yield Step(nothing, pipeline.finish(), pipeline)


def events_in(path: Path, site: Site, model: Recogniser) -> Iterator[Event]:
    """Each event in what can be read of a file, once, in its final form."""
    with Recording(path) as recording:
        for step in hear(recording, site, model):
            yield from step.ended


def site_for(recording: Recording, site: Site) -> Site:
    """Mono or stereo is not from the site's sensor, so its layout and calibration do not apply."""
    if recording.channels <= 2 and site.sensor.layout:
        return replace(site, sensor=Sensor())
    return site

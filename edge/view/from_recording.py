"""A report's data from a recording, in one pass through the pipeline."""

from collections.abc import Iterable

from edge.analysis import FaultPeriod, Step, note_faults, site_for
from edge.capture.files import Recording
from edge.durable import sha256_of
from edge.formats import clock
from edge.journal.entries import Span, outside
from edge.recognise.bundle import Manifest
from edge.recognise.loudness import clips
from edge.records import CLIPPED
from edge.site import Site
from edge.view.event_clip import ClipCutter
from edge.view.report_data import MOST_LINES, ReportData, first_lines
from edge.view.series import LevelSeries
from edge.view.wording import counted, describe, is_threat, length, sentence

SILENCE = 1e-7  # under one step of 24 bits: no microphone is so still
SHORTEST_SILENCE_S = 0.5  # a codec may open with a few blank frames


def from_recording(
    recording: Recording, steps: Iterable[Step], site: Site, model: Manifest
) -> ReportData:
    """`steps` is the recording as `analysis.hear` streams it."""
    heard_by = site_for(recording, site)
    data = ReportData(
        settings=[(0, heard_by)],
        title=recording.path.name,
        levels=[LevelSeries(0.125)],
        threshold=LevelSeries(1.0),
        peak_valley=LevelSeries(1.0),
        describe=lambda event, then, at_s: describe(event, then, at_s, clock(at_s)),
    )
    clipped_frames = _read_audio(recording, steps, data)
    data.resolution = f"each {length(data.levels[0].step_s)}"
    # What damage kept from being read was not heard either.
    data.duration_s = max(recording.read_s, recording.duration_s or 0 if recording.damage else 0)
    data.subtitle = f"{site.name} · " * (site.name != Site().name) + length(data.duration_s)
    if recording.channels <= 2:
        data.why_no_bearing = "a mono or stereo recording holds no directions"
    elif not site.sensor.layout:
        data.why_no_bearing = "the order of the channels was not given (--layout or --config)"

    silent_s = sum(to_s - from_s for from_s, to_s in data.gaps)
    data.gaps += [(at_s, at_s + lost_s) for at_s, lost_s in recording.gaps]
    if data.duration_s > recording.read_s:
        data.gaps.append((recording.read_s, data.duration_s))
    if not outside(data.gaps, data.duration_s):
        data.faults = []  # silence alone explains them
    data.log = [(clock(at_s), f"Gap of {length(lost_s)}.") for at_s, lost_s in recording.gaps]
    data.log = first_lines(data.log, MOST_LINES, ("", f"The first {MOST_LINES} are listed."))
    lost = length(sum(lost_s for _, lost_s in recording.gaps))
    gaps = f"{counted(len(recording.gaps), 'gap')}, {lost} in all" if recording.gaps else ""
    clipping = f"{counted(clipped_frames, 'sample')} at full scale" if clipped_frames else ""
    caveats = [
        *recording.damage,
        silent_s and f"the sound is muted or blank for {length(silent_s)}, hatched on the timeline",
        recording.track_name and f"only {recording.track_name} was heard; --track chooses another",
        clipping and f"the signal clips ({clipping}), so the loudest levels read low",
        recording.lossy * f"the coding ({recording.coding}) is lossy, which can change the results",
        *recording.notes,
    ]
    data.caveats = [sentence(caveat) for caveat in caveats if caveat]
    data.facts = [
        ("Recording", f"{recording.path.name}, {recording.path.stat().st_size:,} bytes"),
        ("SHA-256", sha256_of(recording.path)),
        ("Format", f"{counted(recording.channels, 'channel')}, {recording.original_rate_hz} Hz"),
        ("Coding", f"{recording.coding}, {'lossy' if recording.lossy else 'lossless'}"),
        ("Read", recording.account),
        ("Gaps", gaps or "none"),
        ("Clipping", clipping or "none"),
        ("Model", f"{model.name} {model.version}, weights' SHA-256 {model.weights_sha256}"),
        ("Verifier", ", ".join(sorted(data.verifiers)) or "no event names one"),
    ]
    return data


def _read_audio(recording: Recording, steps: Iterable[Step], data: ReportData) -> int:
    """Fill in the levels, events, clips, silences and faults. Returns how many frames clip."""
    site, cutter, clipped_frames = data.site_at(0), None, 0
    periods: list[FaultPeriod] = []
    for step in steps:
        block = step.block
        # Not before the first step: the pipeline gives the better message for a wrong layout.
        cutter = cutter or ClipCutter(site, rate_hz=recording.rate_hz, channels=recording.channels)
        cutter.locator.exclude(step.pipeline.health.failed_channels)
        cutter.hear(block, step.pipeline.elapsed_s)
        note_faults(periods, step)
        if len(block) and abs(block - block[0]).max() < SILENCE:
            _add_silence(data.gaps, step.pipeline.elapsed_s, len(block) / recording.rate_hz)
        if len(block) and clips(block):
            clipped_frames += int((abs(block) >= CLIPPED).any(axis=1).sum())
        spans = step.pipeline.levels()
        for span in spans:
            data.levels[0].add(span.start_s, span.level_dbfs)
        for span in spans[::4]:
            data.threshold.add(span.start_s, span.threshold_dbfs)
            data.peak_valley.add(span.start_s, span.peak_valley_threshold_db)
        for event in step.updates:
            if event.end_s is not None:
                data.add(event, event.start_s)
            elif is_threat(event) and data.has_room_for_clip(event):
                cutter.want(event)
        data.add_clips(cutter.cut())
    data.add_clips(cutter.cut(last=True) if cutter else ())
    data.faults = [(period.start_s, period.end_s or recording.read_s) for period in periods]
    if data.gaps != [(0, step.pipeline.elapsed_s)]:
        data.gaps = [gap for gap in data.gaps if gap[1] - gap[0] >= SHORTEST_SILENCE_S]
    return clipped_frames


def _add_silence(silences: list[Span], end_s: float, length_s: float) -> None:
    follows = silences and end_s - length_s - silences[-1][1] < 1e-3
    silences.append((silences.pop()[0] if follows else max(0, round(end_s - length_s, 6)), end_s))

"""A report's contents from a recording, in one pass through the pipeline."""

from collections.abc import Iterable

from edge.analysis import Step, site_for
from edge.capture.files import Recording
from edge.durable import sha256_of
from edge.formats import clock
from edge.recognise.bundle import Manifest
from edge.recognise.loudness import clips
from edge.records import CLIPPED
from edge.site import Site
from edge.view.dossier import Dossier
from edge.view.exhibit import Cutter
from edge.view.scene import counted, describe, is_threat, length, sentence
from edge.view.trace import Trace


def from_recording(
    recording: Recording, steps: Iterable[Step], site: Site, model: Manifest
) -> Dossier:
    """`steps` is the recording as `analysis.hear` streams it."""
    heard_by = site_for(recording, site)
    dossier = Dossier(
        site=heard_by,
        title=recording.path.name,
        levels=[Trace(0.125)],
        threshold=Trace(1.0),
        peak_valley=Trace(1.0),
        describe=lambda event, at_s: describe(event, heard_by, at_s, clock(at_s)),
    )
    clipped_frames = _follow(recording, steps, dossier)
    dossier.resolution = f"each {length(dossier.levels[0].step_s)}"
    dossier.duration_s = recording.read_s
    dossier.subtitle = f"{site.name} · " * (site.name != Site().name) + length(recording.read_s)
    if recording.channels <= 2:
        dossier.why_no_bearing = "a mono or stereo recording holds no directions"
    elif not site.sensor.layout:
        dossier.why_no_bearing = "the order of the channels was not given (--layout or --config)"

    dossier.gaps = recording.gaps
    dossier.log = [(clock(at_s), f"Gap of {length(lost_s)}.") for at_s, lost_s in recording.gaps]
    lost = length(sum(lost_s for _, lost_s in recording.gaps))
    gaps = f"{counted(len(recording.gaps), 'gap')}, {lost} in all" if recording.gaps else ""
    clipping = f"{counted(clipped_frames, 'sample')} at full scale" if clipped_frames else ""
    caveats = [
        *recording.damage,
        gaps and f"sound is missing where the timeline is hatched: {gaps}",
        clipping and f"the signal clips ({clipping}), so the loudest levels read low",
        recording.lossy * f"the coding ({recording.coding}) is lossy, which can change the results",
        *recording.notes,
    ]
    dossier.caveats = [sentence(caveat) for caveat in caveats if caveat]
    thresholds = model.thresholds_for(calibrated=heard_by.sensor.full_scale_db_spl is not None)
    needed = ", ".join(f"{label} {score:.3f}" for label, score in thresholds.items())
    dossier.facts = [
        ("Recording", f"{recording.path.name}, {recording.path.stat().st_size:,} bytes"),
        ("SHA-256", sha256_of(recording.path)),
        ("Format", f"{counted(recording.channels, 'channel')}, {recording.original_rate_hz} Hz"),
        ("Coding", f"{recording.coding}, {'lossy' if recording.lossy else 'lossless'}"),
        ("Gaps", gaps or "none"),
        ("Clipping", clipping or "none"),
        ("Model", f"{model.name} {model.version}, weights' SHA-256 {model.weights_sha256}"),
        ("Scores needed", needed or "none: the top class decides"),
    ]
    return dossier


def _follow(recording: Recording, steps: Iterable[Step], dossier: Dossier) -> int:
    """Fill in the levels, events and exhibits. Returns how many frames clip."""
    site, cutter, clipped_frames = dossier.site, None, 0
    for step in steps:
        block = step.block
        # Not before the first step: the pipeline gives the better message for a wrong layout.
        cutter = cutter or Cutter(site, rate_hz=recording.rate_hz, channels=recording.channels)
        cutter.locator.exclude(step.pipeline.health.failed_channels)
        cutter.hear(block, step.pipeline.elapsed_s)
        if len(block) and clips(block):
            clipped_frames += int((abs(block) >= CLIPPED).any(axis=1).sum())
        spans = step.pipeline.levels()
        for span in spans:
            dossier.levels[0].add(span.start_s, span.level_dbfs)
        for span in spans[::4]:
            dossier.threshold.add(span.start_s, span.threshold_dbfs)
            dossier.peak_valley.add(span.start_s, span.peak_valley_threshold_db)
        for event in step.updates:
            if event.end_s is not None:
                dossier.add(event, event.start_s)
            elif is_threat(event) and dossier.has_room_for_exhibit(event):
                cutter.want(event)
        dossier.add_exhibits(cutter.cut())
    dossier.add_exhibits(cutter.cut(last=True) if cutter else ())
    return clipped_frames

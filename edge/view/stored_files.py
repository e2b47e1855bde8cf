"""The journal's audio and pictures: whether they can be trusted, and their sound for listening."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from edge.capture.layouts import Layout
from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.journal.entries import StoredEvent, StoredFile
from edge.journal.reader import Reader
from edge.records import ANALYSIS_RATE_HZ, Samples
from edge.site import Site
from edge.view.plan import picture_uri
from edge.view.wording import stamp

PICTURE_PIXELS = 960
LISTEN_BEFORE_S, LISTEN_AFTER_S = 5, 15
PEAK = 0.8  # of sound for listening

Figure = tuple[str, str | None]  # a caption, and the picture's URI if it is shown


def problem_with(reader: Reader, file: StoredFile) -> str:
    """Why the file cannot be used as evidence. Empty if it can."""
    if not (path := reader.path_of(file)).exists():
        return f"EVIDENCE IS MISSING: {file.file} was stored{' and held' * file.held}, and is gone."
    if file.kind == "day" and not (file.sha256 and file.end_s > file.start_s):
        return f"{file.file} is not finished, so it is left out."
    if file.sha256 and file.sha256 != sha256_of(path):
        return f"{file.file} has changed since it was stored, so it is left out."
    return ""


def figure(reader: Reader, picture: StoredFile, site: Site) -> Figure:
    caption = f"{picture.camera}, {stamp(picture.end, site)}"
    if uri := picture_uri(reader.path_of(picture), PICTURE_PIXELS):
        return caption, uri
    return f"{caption}: stored, but not a readable picture.", None


def why_no_sound(event: StoredEvent, then: Site, expired: list[str]) -> str:
    """For an event that no file in the journal covers. `expired` names those that are gone."""
    if not (event.alarm and then.journal and then.journal.keep_incident_audio) or event.drill:
        return "No audio of this event is stored."
    if any(name.startswith("incident") and f"-{event.run}-" in name for name in expired):
        return "The site stored audio then, but has none of this alarm now: it may have expired."
    return "The site was set to store this alarm's audio, but has none."


def consecutive_files(audio: list[StoredFile]) -> list[list[StoredFile]]:
    """Files that follow on from each other: a threat may straddle two."""
    runs: list[list[StoredFile]] = []
    for file in sorted(audio, key=lambda file: (file.kind, file.run, file.start_s)):
        before = runs[-1][-1] if runs else None
        if not before or before.run != file.run or abs(before.end_s - file.start_s) > 0.001:
            runs.append([])
        runs[-1].append(file)
    return runs


def frames_of(reader: Reader, run: list[StoredFile], frames: int) -> Iterator[Samples]:
    for file in run:
        yield from soundfile.blocks(reader.path_of(file), frames, dtype="float32", always_2d=True)


def write_mono(path: Path, reader: Reader, run: list[StoredFile], then: Site) -> None:
    """The pressure as plain 16-bit WAV, with one gain throughout."""
    rate_hz, weights = _rate_and_weights(reader, run[0], then)
    peak = max((np.abs(b @ weights).max() for b in frames_of(reader, run, rate_hz)), default=0)
    with soundfile.SoundFile(path, "w", rate_hz, 1, "PCM_16") as mono:
        for block in frames_of(reader, run, rate_hz):
            mono.write(block @ weights * (PEAK / max(peak, 1e-6)))


def sound_around(event: StoredEvent, reader: Reader, audio: list[StoredFile], then: Site) -> bytes:
    """As MP3. `audio` is that of the event's incident."""
    from_s, to_s = event.start_s - LISTEN_BEFORE_S, event.start_s + LISTEN_AFTER_S
    parts = []
    for file in audio:
        if file.run == event.run and file.start_s < to_s and from_s < file.end_s:
            if trouble := problem_with(reader, file):
                raise EarshotError(trouble)
            rate_hz, weights = _rate_and_weights(reader, file, then)
            start, stop = (max(0, round((s - file.start_s) * rate_hz)) for s in (from_s, to_s))
            frames, _ = soundfile.read(
                reader.path_of(file), start=start, stop=stop, dtype="float32", always_2d=True
            )
            parts.append(soxr.resample(frames @ weights, rate_hz, ANALYSIS_RATE_HZ))
    if not sum(map(len, parts)):
        raise EarshotError(why_no_sound(event, then, reader.expired_files()))
    return mp3(np.concatenate(parts))


def mp3(pressure: Samples) -> bytes:
    """MP3 is the one small format that every browser plays."""
    file = io.BytesIO()
    audible = PEAK * pressure / max(np.abs(pressure).max(initial=0), 1e-6)
    options = {"format": "MP3", "bitrate_mode": "CONSTANT", "compression_level": 0.88}
    soundfile.write(file, audible, ANALYSIS_RATE_HZ, **options)
    return file.getvalue()


def _rate_and_weights(reader: Reader, file: StoredFile, then: Site) -> tuple[int, Samples]:
    """The rate, and the weights that give the pressure."""
    form = soundfile.info(reader.path_of(file))
    return form.samplerate, Layout(then.sensor, form.channels).pressure_weights()

"""What the journal's audio adds to a report: exhibits, and levels of 125 ms."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np
import soundfile

from edge.durable import sha256_of
from edge.errors import EarshotError
from edge.journal.entries import StoredFile
from edge.journal.reader import Reader
from edge.recognise.loudness import decibels
from edge.records import Event, Samples
from edge.view.dossier import Dossier
from edge.view.exhibit import AFTER_S, BEFORE_S, Cutter
from edge.view.trace import MOST_VALUES, Trace


def add_stored_audio(dossier: Dossier, reader: Reader, start: datetime, end: datetime) -> None:
    """Reads all of each incident, and those files of an ordinary day that hold a threat."""
    threats = [kept.event for kept in dossier.threats()]
    chains: list[list[StoredFile]] = []  # unbroken runs of files: a threat may straddle two
    for clip in sorted(reader.clips(start, end), key=lambda c: (c.kind, c.run, c.start_s)):
        near = _between(threats, clip.run, clip.start_s - AFTER_S, clip.end_s + BEFORE_S)
        if (near or clip.kind == "incident") and _is_intact(dossier, reader, clip):
            before = chains[-1][-1] if chains else None
            if not before or before.run != clip.run or abs(before.end_s - clip.start_s) > 0.001:
                chains.append([])
            chains[-1].append(clip)
    for chain in chains:
        first = chain[0]
        heard = _between(threats, first.run, first.start_s, chain[-1].end_s)
        try:
            trace = _follow(dossier, reader, chain, heard, (first.start - start).total_seconds())
        except (EarshotError, soundfile.LibsndfileError) as error:
            dossier.caveats.append(f"{first.file} cannot be used: {error}")
            continue
        if 0 < len(trace) <= MOST_VALUES - sum(map(len, dossier.levels)):
            dossier.levels.append(trace)


def _between(events: list[Event], run: str, from_s: float, to_s: float) -> list[Event]:
    return [e for e in events if e.name == f"{run}-{e.id}" and from_s <= e.start_s < to_s]


def _is_intact(dossier: Dossier, reader: Reader, clip: StoredFile) -> bool:
    if clip.kind == "day" and not (clip.sha256 and clip.end_s > clip.start_s):
        dossier.caveats.append(f"{clip.file} is not finished, so it is left out.")
        return False
    digest = sha256_of(reader.path_of(clip))
    if clip.sha256 not in ("", digest):
        dossier.caveats.append(f"{clip.file} has changed since it was stored, so it is left out.")
        return False
    state = "as in the journal" if clip.sha256 else "while still being written"
    dossier.facts.append(("Audio", f"{clip.file}, lossless; SHA-256 {digest}, {state}"))
    return True


def _follow(
    dossier: Dossier, reader: Reader, chain: list[StoredFile], waiting: list[Event], page_s: float
) -> Trace:
    """`page_s` is where the chain begins on the report's time axis."""
    form, from_s = soundfile.info(reader.path_of(chain[0])), chain[0].start_s
    cutter = Cutter(dossier.site, rate_hz=form.samplerate, channels=form.channels, start_s=from_s)
    trace, heard_s = Trace(0.125), 0.0
    for block in _eighths(reader, chain, form.samplerate):
        trace.add(page_s + heard_s, decibels(float(np.var(cutter.pressure(block)))))
        heard_s += len(block) / form.samplerate
        cutter.hear(block, from_s + heard_s)
        while waiting and waiting[0].start_s < from_s + heard_s:
            cutter.want(waiting.pop(0))
        dossier.add_exhibits(cutter.cut())
    dossier.add_exhibits(cutter.cut(last=True))
    return trace


def _eighths(reader: Reader, chain: list[StoredFile], rate_hz: int) -> Iterator[Samples]:
    for clip in chain:
        path = reader.path_of(clip)
        yield from soundfile.blocks(path, rate_hz // 8, dtype="float32", always_2d=True)

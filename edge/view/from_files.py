"""What stored audio and pictures add to a report, and what it says where they are gone."""

from datetime import datetime

import numpy as np
import soundfile

from edge.errors import EarshotError
from edge.journal.entries import StoredEvent, StoredFile
from edge.journal.reader import Reader
from edge.recognise.loudness import decibels
from edge.view.coverage import Coverage
from edge.view.event_clip import AFTER_S, BEFORE_S, ClipCutter
from edge.view.report_data import MOST_PICTURES, ReportData
from edge.view.series import MOST_VALUES, LevelSeries
from edge.view.stored_files import consecutive_files, figure, frames_of, problem_with, why_no_sound


def add_stored_files(
    data: ReportData, coverage: Coverage, reader: Reader, start: datetime, end: datetime
) -> None:
    """Reads all of each incident, and those files of an ordinary day that hold a threat."""
    threats = [kept.event for kept in data.threats() if isinstance(kept.event, StoredEvent)]
    audio, pictures = [], 0
    for file in reader.files(start, end, lost_too=True):
        near = _between(threats, file.run, file.start_s - AFTER_S, file.end_s + BEFORE_S)
        if file.kind == "day" and not near:
            continue
        if trouble := problem_with(reader, file):
            data.caveats.insert(0, trouble)
            if file.kind != "picture":
                data.why_no_sound |= {event.name: trouble for event in near}
            continue
        state = f"SHA-256 {file.sha256}, as in the journal" if file.sha256 else "not yet sealed"
        data.facts.append(
            ("Picture" if file.kind == "picture" else "Audio", f"{file.file}; {state}")
        )
        if file.kind != "picture":
            audio.append(file)
            continue
        for event in filter(file.shows, near):
            pictures += 1
            data.pictures[event.name].append(
                figure(reader, file, data.settings[-1][1])
                if pictures <= MOST_PICTURES
                else (f"This report has no room for the picture from {file.camera}.", None)
            )
    for run in consecutive_files(audio):
        from_s = (run[0].start - start).total_seconds()
        try:
            heard_s = _read_audio(data, reader, run, threats, from_s)
            coverage.add(from_s, from_s + heard_s)
        except (EarshotError, soundfile.LibsndfileError) as error:
            data.caveats.insert(0, f"{run[0].file} cannot be used: {error}")
    expired = reader.expired_files()
    for event in threats:
        then = data.site_at((event.time - start).total_seconds())
        data.why_no_sound.setdefault(event.name, why_no_sound(event, then, expired))


def _between(events: list[StoredEvent], run: str, from_s: float, to_s: float) -> list[StoredEvent]:
    """A drill's sound is not the room's, so it has none."""
    return [e for e in events if e.run == run and from_s <= e.start_s < to_s and not e.drill]


def _read_audio(
    data: ReportData,
    reader: Reader,
    run: list[StoredFile],
    threats: list[StoredEvent],
    page_s: float,
) -> float:
    """Returns the seconds read. `page_s` is where the run begins on the report's time axis."""
    form, from_s = soundfile.info(reader.path_of(run[0])), run[0].start_s
    waiting = _between(threats, run[0].run, from_s, run[-1].end_s)
    site = data.site_at(page_s + (waiting[0].start_s - from_s if waiting else 0))
    cutter = ClipCutter(site, rate_hz=form.samplerate, channels=form.channels, start_s=from_s)
    series, heard_s = LevelSeries(0.125), 0.0
    for block in frames_of(reader, run, form.samplerate // 8):
        series.add(page_s + heard_s, decibels(float(np.var(cutter.pressure(block)))))
        heard_s += len(block) / form.samplerate
        cutter.hear(block, from_s + heard_s)
        while waiting and waiting[0].start_s < from_s + heard_s:
            cutter.want(waiting.pop(0))
        data.add_clips(cutter.cut())
    data.add_clips(cutter.cut(last=True))
    if 0 < len(series) <= MOST_VALUES - sum(map(len, data.levels)):
        data.levels.append(series)
    return heard_s

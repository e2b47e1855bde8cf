"""The audio that a site's model may be taught to ignore."""

from pathlib import Path

from msgspec import Struct

from edge.journal.entries import AFTER_S, BEFORE_S, Span, StoredEvent, StoredFile, outside
from edge.journal.reader import Reader
from edge.site import Site

LEAD_S, TAIL_S = 3.0, 2.0  # around one sound: the background before it, and its echo


class Excerpt(Struct, frozen=True):
    """Part of a recording of the sensor's raw channels, in seconds from the file's start."""

    path: Path
    start_s: float
    end_s: float


class HarmlessAudio(Struct, frozen=True):
    ordinary: list[Excerpt]
    false_alarms: list[Excerpt]  # each starts LEAD_S before its sound, where it can
    unmarked: list[str]  # alarms that were left out, since nobody has said what they were


def harmless_audio(site: Site) -> HarmlessAudio:
    """Ordinary days and false alarms, less true incidents, drills and alarms not yet marked."""
    reader = Reader(site)
    alarms = list(reader.events(alarms_only=True))
    audio = HarmlessAudio([], [], [])
    unheard = {alarm.name for alarm in alarms if alarm.mark == "false"}
    for clip in (clip for clip in reader.clips() if clip.sha256):
        path = reader.path_of(clip)
        of_run = [alarm for alarm in alarms if alarm.run == clip.run]
        barred = sorted(_span(alarm, clip) for alarm in of_run if alarm.mark != "false")
        free = outside(barred, clip.end_s - clip.start_s)
        if clip.kind == "day":
            audio.ordinary.extend(Excerpt(path, *span) for span in free)
        for alarm in of_run:
            if alarm.mark is None and clip.start_s <= alarm.start_s < clip.end_s:
                audio.unmarked.append(alarm.name)
            for start_s, end_s in free:
                if alarm.name in unheard and start_s <= alarm.start_s - clip.start_s < end_s:
                    first_s, last_s = _span(alarm, clip)
                    audio.false_alarms.append(
                        Excerpt(path, max(first_s, start_s), min(last_s, end_s))
                    )
                    unheard.remove(alarm.name)
    audio.unmarked[:] = dict.fromkeys(audio.unmarked)
    return audio


def _span(alarm: StoredEvent, clip: StoredFile) -> Span:
    """A true alarm or a drill takes its whole incident with it, cries that did not alarm too."""
    real = alarm.mark in ("true", "drill")
    before_s, after_s = (BEFORE_S, AFTER_S) if real else (LEAD_S, TAIL_S)
    onset_s = alarm.start_s - clip.start_s
    return onset_s - before_s, onset_s + alarm.length_s + after_s

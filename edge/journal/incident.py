"""An incident: alarms close enough in time for their audio to join up, and all around them."""

from datetime import datetime, timedelta

from msgspec import Struct

from edge.journal.entries import (
    AFTER_S,
    BEFORE_S,
    LONGEST_SOUND,
    Mark,
    Minute,
    Note,
    StoredEvent,
    StoredFile,
)
from edge.journal.reader import Reader

JOINING_GAP = timedelta(seconds=BEFORE_S + AFTER_S)  # from the end of one alarm to the next


class Incident(Struct):
    start: datetime
    end: datetime
    events: list[StoredEvent]
    marks: dict[str, list[Mark]]
    minutes: list[Minute]
    notes: list[Note]
    clips: list[StoredFile]
    pictures: list[StoredFile]


def incident_around(reader: Reader, event: StoredEvent) -> Incident:
    chain = chain_of(reader, event)
    start = min(entry.time for entry in chain) - timedelta(seconds=BEFORE_S)
    end = max(entry.end for entry in chain) + timedelta(seconds=AFTER_S)
    files = _files_near(reader, chain)
    return Incident(
        start,
        end,
        events=list(reader.events(start, end)),
        marks={e.name: [] if e.mark is None else reader.marks(e.name) for e in chain},
        minutes=reader.minutes(start - timedelta(minutes=1), end),
        notes=reader.notes(start, end + timedelta(seconds=10)),  # sealing its audio takes a moment
        clips=[file for file in files if file.kind != "picture"],
        pictures=[file for file in files if file.kind == "picture"],
    )


def files_around(reader: Reader, event: StoredEvent) -> list[StoredFile]:
    return _files_near(reader, chain_of(reader, event))


def _files_near(reader: Reader, chain: list[StoredEvent]) -> list[StoredFile]:
    """Its pictures and its own audio or, with none, what a day's recording has of it.

    Those that should be there and are not, too.
    """
    files = [file for file in reader.files(lost_too=True) if any(map(file.is_near, chain))]
    own_audio = any(file.kind == "incident" for file in files)
    return [file for file in files if not (own_audio and file.kind == "day")]


def chain_of(reader: Reader, event: StoredEvent) -> list[StoredEvent]:
    """The event, and the alarms that join up with it. It grows at its two ends only."""
    first, last, before = event.time, event.end, None
    while before != (first, last):
        before = first, last
        for edge, onward in ((first - JOINING_GAP, first), (last, last + JOINING_GAP)):
            for alarm in reader.events(edge - LONGEST_SOUND, onward, alarms_only=True):
                if alarm.end + JOINING_GAP > first:
                    first, last = min(first, alarm.time), max(last, alarm.end)
    return [event, *reader.events(first, last + timedelta(microseconds=1), alarms_only=True)]

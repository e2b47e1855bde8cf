"""What people add to the journal. It works whether or not the listener is running."""

import getpass
import os
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from edge.errors import EarshotError
from edge.journal.connections import editing
from edge.journal.entries import VERDICTS, StoredFile, Verdict
from edge.journal.files import hold_marker
from edge.journal.incident import JOINING_GAP, files_around
from edge.journal.reader import Reader
from edge.journal.schema import to_us
from edge.journal.store import insert
from edge.site import Site
from edge.site.journal import Journal

LONGEST_REMARK = 1000


class AddMarks(Struct, tag=True):
    names: list[str]
    verdict: Verdict
    user: str
    remark: str = ""


class NoteReview(Struct, tag=True):
    text: Annotated[str, Meta(max_length=1000)]


class Hold(Struct, tag=True):
    """Keep the audio and pictures of this event's incident from expiry."""

    name: str


class Sign(Struct, tag=True):
    """Answered by the public evidence key, and its signature of these checksums in hexadecimal."""

    checksums: str


# All that a reviewer may do. The web server cannot write, so it sends these to the listener.
Edit = AddMarks | NoteReview | Hold | Sign
Editor = Callable[[Edit], list[str]]


def apply(edit: Edit, site: Site, site_file: Path) -> list[str]:
    reader = Reader(site)
    try:
        match edit:
            case AddMarks():
                _mark(reader, edit)
            case NoteReview(text):
                note(reader.settings.path, "review", text)
            case Hold(name):
                hold(reader.settings, files_around(reader, reader.event(name)), held=True)
            case Sign(checksums):
                from edge.journal.evidence_key import sign

                return sign(checksums, site_file)
    except OSError as error:
        raise EarshotError(f"{error.filename}: {error.strerror}") from error
    return []


def _mark(reader: Reader, marks: AddMarks) -> None:
    """All of them, or none."""
    if len(marks.remark) > LONGEST_REMARK:
        raise EarshotError(f"a remark may have {LONGEST_REMARK} characters at most")
    said = datetime.now(timezone.utc), VERDICTS.index(marks.verdict), marks.user, marks.remark
    alarms = [reader.event(name) for name in marks.names]
    with editing(reader.settings.path) as database:
        for alarm in alarms:
            if not alarm.alarm:
                raise EarshotError(f"{alarm.name} ({alarm.label}) was no alarm, so needs no mark")
            insert(database, "marks", alarm.name, *said)


def hold(settings: Journal, files: list[StoredFile], *, held: bool) -> None:
    """Keep files from expiry, or let them expire again."""
    with editing(settings.path) as database:
        for file in files:
            marker = hold_marker(settings.audio_folder / file.file)
            if marker.parent.is_dir():
                marker.touch() if held else marker.unlink(missing_ok=True)
            database.execute("UPDATE clips SET held = ? WHERE file = ?", [held, file.file])


def extend_hold(reader: Reader, new: StoredFile) -> None:
    """An incident that was held while it went on is held to its end."""
    if any(file.held for file in reader.files(new.start - JOINING_GAP, new.end)):
        for alarm in reader.events(new.start - JOINING_GAP, new.end, alarms_only=True, last=1):
            files = files_around(reader, alarm)
            if any(file.held for file in files):
                hold(reader.settings, files, held=True)


def note(path: Path, kind: str, text: str) -> None:
    with editing(path) as database:
        # Only the listener knows the clock's state, so copy the last note's, and sort after it.
        database.execute(
            "INSERT INTO notes SELECT max(coalesce(time_us, 0), ?), coalesce(clock, 'unset'), ?, ?,"
            " 0 FROM (SELECT max(rowid), time_us, clock FROM notes)",
            [to_us(datetime.now(timezone.utc)), kind, text],
        )


def user() -> str:
    return os.environ.get("SUDO_USER") or getpass.getuser()

"""What people add to the journal. It works whether or not the listener is running."""

import getpass
import os
from datetime import datetime, timezone
from pathlib import Path

from edge.errors import EarshotError
from edge.journal.connections import editing
from edge.journal.entries import VERDICTS, Clip, Entry, Verdict
from edge.journal.retention import hold_marker
from edge.journal.schema import to_us
from edge.journal.store import insert
from edge.site.journal import Journal


def mark(path: Path, alarm: Entry, verdict: Verdict, remark: str = "") -> None:
    if not alarm.alarm:
        raise EarshotError(f"{alarm.name} ({alarm.label}) was no alarm, so it needs no mark")
    with editing(path) as database:
        now = datetime.now(timezone.utc)
        insert(database, "marks", alarm.name, now, VERDICTS.index(verdict), user(), remark)


def hold(settings: Journal, clips: list[Clip], *, held: bool) -> None:
    """Keep clips from expiry, or let them expire again."""
    with editing(settings.path) as database:
        for clip in clips:
            marker = hold_marker(settings.audio_folder / clip.file)
            marker.touch() if held else marker.unlink(missing_ok=True)
            database.execute("UPDATE clips SET held = ? WHERE file = ?", [held, clip.file])


def note(path: Path, kind: str, text: str) -> None:
    with editing(path) as database:
        # Only the listener judges the clock. Take its last word, and never go back before it.
        database.execute(
            "INSERT INTO notes SELECT max(coalesce(time_us, 0), ?), coalesce(clock, 'unset'), ?, ?,"
            " 0 FROM (SELECT max(rowid), time_us, clock FROM notes)",
            [to_us(datetime.now(timezone.utc)), kind, text],
        )


def user() -> str:
    return os.environ.get("SUDO_USER") or getpass.getuser()

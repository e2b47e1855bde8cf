"""Writes records to the journal's file, prunes it to its cap, and sets a damaged one aside."""

import heapq
import itertools
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import astuple

from edge.journal.entries import Action, Minute, Note, StoredFile
from edge.journal.schema import format_of, migrate, to_us
from edge.records import NOTABLE, Event

# An action follows the name of its event.
Record = Event | Minute | Note | StoredFile | tuple[str, Action]

LOG_PAGES = 256  # 1 MiB, beside the cap
PRUNE_ROWS = 100
_NOTABLE = f"label IN {tuple(sorted(NOTABLE))}"
_ROUTINE_NOTE = "kind IN ('start', 'stop', 'fault', 'recovered', 'gap', 'clock', 'journal')"
# What the cap takes: a table, which rows, and how fast they age. Everyday sounds age ten times as
# fast, so that they cannot push out the rest. A group goes only when those above it are gone.
EXPENDABLE = (
    [
        ("events", f"NOT alarm AND NOT {_NOTABLE}", 10),
        ("events", f"NOT alarm AND {_NOTABLE}", 1),
        ("minutes", "1", 1),
        ("notes", _ROUTINE_NOTE, 1),
    ],
    [
        ("notes", "kind NOT IN ('settings', 'pruned')", 1),
        ("events", "json_extract(json, '$.test')", 1),
    ],
    [("events", "1", 1)],
)


class Store:
    """One thread may use it. Errors are SQLite's own, or EarshotError for a file it refuses."""

    def __init__(self, path: Path, run: str = "") -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._resume_at: dict[tuple[str, str], int] = {}
        self.database = database = sqlite3.connect(path, timeout=2)
        try:
            format_of(database)  # before anything changes the file
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")  # NORMAL can lose a commit to a power cut
            database.execute(f"PRAGMA journal_size_limit = {2 * LOG_PAGES * 4096}")
            database.execute("PRAGMA cache_size = -256")  # KiB; it is full within the first hours
            migrate(database)
            # The column `sitting` numbers the runs. With `start_s` it orders events, whatever the
            # clock does. A run that opens the file again, after a full disk, keeps its number.
            [(self._run_number,)] = database.execute(
                "SELECT coalesce("
                "(SELECT sitting + (name NOT GLOB ?) FROM events ORDER BY rowid DESC), 1)",
                [f"{run}-*"],
            )
            self._file = path.stat()
        except BaseException:
            database.close()
            raise

    def in_place(self) -> bool:
        """Writes to a file that someone has moved or deleted would succeed, and be lost."""
        return self._path.exists() and os.path.samestat(self._file, self._path.stat())

    def write(self, records: Iterable[Record]) -> None:
        """All of them, or none."""
        pages = LOG_PAGES
        with self.database:
            for record in records:
                self._insert(record)
                if isinstance(record, Event) and record.alarm:
                    pages = 1  # checkpoint at once: people copy the file without its log
            self.database.execute(f"PRAGMA wal_autocheckpoint = {pages}")

    def prune(self, max_bytes: int) -> bool:
        """Delete a few of the oldest rows if over the cap, and say whether there were any.

        The file does not shrink; its free pages are used again.
        """
        execute = self.database.execute
        (used_bytes,) = execute(
            "SELECT (page_count - freelist_count) * page_size"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        [(newest_us,)] = execute("SELECT coalesce(max(time_us), 0) FROM events")
        for group in EXPENDABLE if used_bytes > max_bytes else ():
            aged = [
                ((newest_us - time_us) * pace, time_us, table, rowid)
                for table, which, pace in group
                for time_us, rowid in self._oldest(table, which)
            ]
            if oldest := heapq.nlargest(PRUNE_ROWS, aged):
                with self.database:
                    for *_, table, rowid in oldest:
                        execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
                    self._note_pruned(max(time_us for _, time_us, *_ in oldest))
                return True
        return False

    def _oldest(self, table: str, which: str) -> list[tuple[int, int]]:
        """The search resumes where the last found its first, or it would read all that is kept."""
        query = f"SELECT time_us, rowid FROM {table} WHERE rowid >= ? AND {which} ORDER BY rowid"
        for first in (self._resume_at.get((table, which), 0), 0):
            if rows := self.database.execute(f"{query} LIMIT {PRUNE_ROWS}", [first]).fetchall():
                self._resume_at[table, which] = rows[0][1]
                break
        return rows

    def _note_pruned(self, time_us: int) -> None:
        update = "UPDATE notes SET time_us = max(time_us, ?) WHERE kind = 'pruned'"
        if not self.database.execute(update, [time_us]).rowcount:
            insert(self.database, "notes", time_us, "set", "pruned", "", 0)

    def close(self) -> None:
        # SQLite leaves a moved file's log under the old name. Its rows would be lost, and then
        # be replayed over whichever journal is put there.
        with suppress(sqlite3.Error, OSError):
            if not self.in_place():
                self.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.database.close()

    def _last_settings(self) -> tuple[str] | None:
        query = "SELECT text FROM notes WHERE kind = 'settings' ORDER BY rowid DESC"
        return self.database.execute(query).fetchone()

    def _insert(self, record: Record) -> None:
        match record:
            case Event(time=datetime() as time):
                # Alarms jump the queue, so an earlier, milder form of one may come after it.
                self.database.execute(
                    "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
                    " ON CONFLICT (name) DO UPDATE SET label = excluded.label,"
                    " alarm = excluded.alarm, x_m = excluded.x_m, y_m = excluded.y_m,"
                    " json = excluded.json WHERE excluded.alarm >= alarm",
                    (
                        *(record.name, self._run_number, record.start_s, to_us(time)),
                        *(record.label, record.alarm, *(record.best_position_m or (None, None))),
                        msgspec.json.encode(record).decode(),
                    ),
                )
            case (name, action):
                insert(self.database, "outcomes", name, *astuple(action))
            case Minute():
                insert(self.database, "minutes", *astuple(record))
            case Note(kind="settings") if self._last_settings() == (record.text,):
                pass
            case Note():
                insert(self.database, "notes", *astuple(record))
            case StoredFile():
                if not self.database.execute(  # an export may have held it meanwhile
                    "UPDATE clips SET end_us = ?, end_s = ?, sha256 = ? WHERE file = ?",
                    (to_us(record.end), record.end_s, record.sha256, record.file),
                ).rowcount:
                    insert(self.database, "clips", *astuple(record))


def insert(database: sqlite3.Connection, table: str, *values: object) -> None:
    row = [_storable(value) for value in values]
    database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)


def _storable(value: object) -> object:
    if isinstance(value, str):  # a file name that is not UTF-8 would jam the queue for ever
        return value.encode(errors="backslashreplace").decode()
    return to_us(value) if isinstance(value, datetime) else value


def set_aside(path: Path) -> Path:
    """Rename a closed journal, with its log, to a name that nothing has."""
    path = path.resolve()
    names = (path.with_name(f"{path.name}.damaged-{count}") for count in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-wal", "-shm", ""):  # the log first: a new journal would replay it
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    return aside

"""The journal's file, open for writing: records in, the cap kept, damage set aside."""

import itertools
import os
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec.structs import astuple

from edge.journal.entries import Action, Clip, Minute, Note
from edge.journal.schema import format_of, migrate, to_us
from edge.records import Event

Record = Event | Minute | Note | Clip | tuple[str, Action]  # an action follows its event's name

LOG_PAGES = 256  # 1 MiB, beside the cap
PRUNE_ROWS = 100
# What the cap takes, each only when none of the kinds above it is left.
EXPENDABLE = (
    {"events": "NOT alarm", "minutes": "1", "notes": "kind NOT IN ('model', 'mode', 'audio')"},
    {"notes": "1", "events": "json_extract(json, '$.test')"},
    {"events": "1"},
)


class Store:
    """One thread may use it. Errors are SQLite's own, or EarshotError for a file it refuses."""

    def __init__(self, path: Path, run: str = "") -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self.database = database = sqlite3.connect(path, timeout=2)
        try:
            format_of(database)  # before anything changes the file
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")  # NORMAL can lose a commit to a power cut
            database.execute(f"PRAGMA journal_size_limit = {2 * LOG_PAGES * 4096}")
            database.execute("PRAGMA cache_size = -256")  # KiB; it is full within the first hours
            migrate(database)
            # The sitting and the stream's own time put events in order, whatever the clock does.
            # A run that opens the file again, after a full disk, goes on with its sitting.
            [(self._sitting,)] = database.execute(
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
                    pages = 1  # out of the log at once: people copy the file without it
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
        for kinds in EXPENDABLE if used_bytes > max_bytes else ():
            oldest = sorted(
                (time_us, table, rowid)
                for table, which in kinds.items()
                for time_us, rowid in execute(
                    f"SELECT time_us, rowid FROM {table} WHERE {which} ORDER BY rowid LIMIT ?",
                    [PRUNE_ROWS],
                )
            )
            if oldest:
                with self.database:
                    for _, table, rowid in oldest[:PRUNE_ROWS]:
                        execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
                return True
        return False

    def close(self) -> None:
        # SQLite leaves a moved file's log under the old name. Its rows would be lost, and then
        # be replayed over whichever journal is put there.
        with suppress(sqlite3.Error, OSError):
            if not self.in_place():
                self.database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.database.close()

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
                        *(record.name, self._sitting, record.start_s, to_us(time)),
                        *(record.label, record.alarm, *(record.position_m or (None, None))),
                        msgspec.json.encode(record).decode(),
                    ),
                )
            case (name, action):
                insert(self.database, "outcomes", name, *astuple(action))
            case Minute():
                insert(self.database, "minutes", *astuple(record))
            case Note():
                insert(self.database, "notes", *astuple(record))
            case Clip():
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
    for suffix in ("-wal", "-shm", ""):  # the log first: a new journal must never meet it
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    return aside

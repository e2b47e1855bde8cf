"""Questions to the journal. Nothing here writes, or makes the listener wait."""

import sqlite3
from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from edge.errors import EarshotError
from edge.journal.connections import reading
from edge.journal.entries import VERDICTS, Action, Clip, Entry, Mark, Minute, Note
from edge.journal.schema import MIGRATIONS, format_of, from_us, to_us
from edge.site import Site
from edge.site.room import zones_of

PAGE_ROWS = 500  # no read stays open between pages: one would stop the log being recycled
MOST_OVERTAKEN = 5000  # rows: alarms are written ahead of all that waits in the writer's queues
ENTRY = msgspec.json.Decoder(Entry)

Timed = TypeVar("Timed", Minute, Note)


class Reader:
    """A span runs from `start` up to `end`; None leaves that side open.

    Rows come in the order that they happened, whatever the clock did. Any thread may ask.
    """

    def __init__(self, site: Site) -> None:
        if site.journal is None:
            raise EarshotError("the site file has no [journal] section, so nothing was recorded")
        self.settings = site.journal
        self._zones = site.zones

    def events(
        self,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        labels: Collection[str] = (),
        alarms_only: bool = False,
        zones: Collection[str] = (),
        last: int | None = None,
    ) -> Iterator[Entry]:
        terms = [_within(start, end)]
        if labels:
            terms.append(f"label IN {_slots(labels)}")
        if alarms_only:
            terms.append("alarm")
        if zones:
            terms.append("x_m IS NOT NULL AND in_zones(x_m, y_m)")
        wanted = [zone for zone in self._zones if zone.name in zones]
        query = f"SELECT rowid AS row, sitting, start_s FROM events WHERE {' AND '.join(terms)}"
        if last and not alarms_only:  # or the whole journal would be read and sorted
            query += f" ORDER BY rowid DESC LIMIT {last + MOST_OVERTAKEN}"
        with self._open() as database:
            database.create_function("in_zones", 2, lambda *at: bool(zones_of(wanted, at)))
            found = database.execute(
                f"SELECT row FROM ({query}) ORDER BY sitting DESC, start_s DESC, row DESC LIMIT ?",
                [*labels, -1 if last is None else last],
            )
            rowids = array("q", (rowid for (rowid,) in found))[::-1]
        return self._entries(rowids)

    def event(self, name: str) -> Entry:
        """The name "last" stands for the latest alarm."""
        spelt = name.strip().lower().encode(errors="replace").decode()
        with self._open() as database:
            rows = database.execute("SELECT rowid FROM events WHERE name = ?", [spelt])
            rowids = [rowid for (rowid,) in rows]
        found = self.events(alarms_only=True, last=1) if spelt == "last" else self._entries(rowids)
        for entry in found:
            return entry
        raise EarshotError(f"no event is named {name!r}; `earshot events --alarm` lists the alarms")

    def marks(self, name: str) -> list[Mark]:
        with self._open() as database:
            rows = database.execute("SELECT * FROM marks WHERE event = ? ORDER BY rowid", [name])
            return [Mark(from_us(us), VERDICTS[said], *rest) for _, us, said, *rest in rows]

    def minutes(self, start: datetime | None = None, end: datetime | None = None) -> list[Minute]:
        return self._timed(Minute, "minutes", _within(start, end))

    def notes(self, start: datetime | None = None, end: datetime | None = None) -> list[Note]:
        """Faults, gaps, model pushes, changes of mode and the like."""
        return self._timed(Note, "notes", _within(start, end))

    def clips(self, start: datetime | None = None, end: datetime | None = None) -> list[Clip]:
        """Those that overlap the span, and whose files are still there."""
        overlap = f"{_within(start, None, 'end_us')} AND {_within(None, end, 'start_us')}"
        with self._open() as database:
            rows = database.execute(f"SELECT * FROM clips WHERE {overlap} ORDER BY rowid")
            return [clip for clip in map(clip_from_row, rows) if self.path_of(clip).exists()]

    def path_of(self, clip: Clip) -> Path:
        return self.settings.audio_folder / clip.file

    def last_time(self) -> datetime | None:
        """Where the last run left off. None if the journal cannot say, for whatever reason."""
        newest = " UNION ".join(
            f"SELECT time_us FROM {table} WHERE rowid = (SELECT max(rowid) FROM {table})"
            for table in ("events", "minutes", "notes")
        )
        try:
            with self._open() as database:
                return max((from_us(us) for (us,) in database.execute(newest)), default=None)
        except EarshotError:
            return None

    def _entries(self, rowids: Sequence[int]) -> Iterator[Entry]:
        for first in range(0, len(rowids), PAGE_ROWS):
            with self._open() as database:
                page = list(self._page(database, rowids[first : first + PAGE_ROWS]))
            yield from page

    def _page(self, database: sqlite3.Connection, rowids: Sequence[int]) -> Iterator[Entry]:
        """Less any that the cap has just taken."""
        done = defaultdict(list)
        for name, time_us, *rest in database.execute(
            "SELECT outcomes.* FROM events JOIN outcomes ON event = name"
            f" WHERE events.rowid IN {_slots(rowids)} ORDER BY outcomes.rowid",
            rowids,
        ):
            done[name].append(Action(from_us(time_us), *rest))
        for json, mark in database.execute(
            "SELECT json, (SELECT genuine FROM marks WHERE event = name ORDER BY rowid DESC)"
            f" FROM events WHERE rowid IN {_slots(rowids)} ORDER BY sitting, start_s, rowid",
            rowids,
        ):
            entry = ENTRY.decode(json)
            zones = zones_of(self._zones, entry.position_m, entry.floor)
            verdict = None if mark is None else VERDICTS[mark]
            yield replace(entry, zones=zones, outcomes=done[entry.name], mark=verdict)

    def _timed(self, record: type[Timed], table: str, which: str) -> list[Timed]:
        with self._open() as database:
            rows = database.execute(f"SELECT * FROM {table} WHERE {which} ORDER BY rowid")
            return [record(from_us(time_us), *rest) for time_us, *rest in rows]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        with reading(self.settings.path) as database:
            if format_of(database) < len(MIGRATIONS):
                raise EarshotError("it is empty or from an older release; start the listener once")
            yield database


def clip_from_row(row: Sequence[Any]) -> Clip:
    file, kind, start_us, end_us, expires_us, clock, run, start_s, end_s, sha256, held = row
    start, end, expires = map(from_us, (start_us, end_us, expires_us))
    return Clip(file, kind, start, end, expires, clock, run, start_s, end_s, sha256, bool(held))


def _slots(values: Collection[object]) -> str:
    return f"({', '.join('?' * len(values))})"


def _within(start: datetime | None, end: datetime | None, column: str = "time_us") -> str:
    bounds = [(">=", start), ("<", end)]
    return " AND ".join(f"{column} {sign} {to_us(time)}" for sign, time in bounds if time) or "1"

"""Searches of the journal. Nothing here writes, or makes the listener wait."""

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
from edge.journal.entries import VERDICTS, Action, Mark, Minute, Note, StoredEvent, StoredFile
from edge.journal.schema import MICROSECOND, MIGRATIONS, format_of, from_us, to_us
from edge.journal.settings import decode_settings
from edge.site import Site
from edge.site.room import Zone, zones_of

PAGE_ROWS = 500  # no read stays open between pages: one would stop the log being recycled
MOST_REORDERED = 5000  # rows: alarms are written ahead of all that waits in the writer's queues
STORED_EVENT = msgspec.json.Decoder(StoredEvent)

Timed = TypeVar("Timed", Minute, Note)


class Reader:
    """A span runs from `start` up to `end`; None leaves that side open.

    Rows come in the order that they happened, whatever the clock did. Any thread may ask.
    """

    def __init__(self, site: Site, zones: list[Zone] | None = None) -> None:
        if site.journal is None:
            raise EarshotError("the site file has no [journal] section, so nothing was recorded")
        self.settings = site.journal
        self._zones = site.zones if zones is None else zones

    def events(
        self,
        start: datetime | None = None,
        end: datetime | None = None,
        *,
        labels: Collection[str] = (),
        alarms_only: bool = False,
        zones: Collection[str] = (),
        last: int | None = None,
    ) -> Iterator[StoredEvent]:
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
            query += f" ORDER BY rowid DESC LIMIT {last + MOST_REORDERED}"
        with self._open() as database:
            database.create_function("in_zones", 2, lambda *at: bool(zones_of(wanted, at)))
            found = database.execute(
                f"SELECT row FROM ({query}) ORDER BY sitting DESC, start_s DESC, row DESC LIMIT ?",
                [*labels, -1 if last is None else last],
            )
            rowids = array("q", (rowid for (rowid,) in found))[::-1]
        return self._entries(rowids)

    def events_before(self, time: datetime, count: int) -> list[StoredEvent]:
        """By the clock, which is quick however large the journal is."""
        query = "SELECT rowid FROM events WHERE time_us < ? ORDER BY time_us DESC LIMIT ?"
        with self._open() as database:
            rowids = [rowid for (rowid,) in database.execute(query, [to_us(time), count])]
        return list(self._entries(rowids))

    def event(self, name: str) -> StoredEvent:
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
            return [_mark(*row) for row in rows]

    def minutes(self, start: datetime | None = None, end: datetime | None = None) -> list[Minute]:
        return self._timed(Minute, "minutes", _within(start, end))

    def notes(
        self, start: datetime | None = None, end: datetime | None = None, *, kind: str = ""
    ) -> list[Note]:
        """Faults, gaps, model pushes, changes of mode and the like."""
        kinds = f"= '{kind}'" if kind else "NOT IN ('settings', 'pruned')"
        return self._timed(Note, "notes", f"{_within(start, end)} AND kind {kinds}")

    def notes_in_force(self, time: datetime) -> list[Note]:
        """The last start with its uncleared faults and its mode, or else the last stop."""
        before = _within(None, time)
        started = f"(SELECT coalesce(max(rowid), 0) FROM notes WHERE kind = 'start' AND {before})"
        kinds = "kind IN ('start', 'stop', 'fault', 'recovered', 'mode')"
        standing: dict[str, Note] = {}
        for note in self._timed(Note, "notes", f"rowid >= {started} AND {before} AND {kinds}"):
            if note.kind == "fault":
                standing.setdefault(f"fault: {note.fault}", note)
            elif note.kind == "recovered":
                standing.pop(f"fault: {note.fault}", None)
            elif note.kind == "stop":
                standing = {"stop": note}
            elif note.text == "armed":
                standing.pop("mode", None)
            elif note.kind == "start" or ("start" in standing and note.disarms):
                standing[note.kind] = note
        return list(standing.values())

    def sites(self, start: datetime, end: datetime) -> list[tuple[datetime, Site]]:
        """The settings that were in force in the span, each with the time that it began."""
        with self._open() as database:
            rows = database.execute(
                f"SELECT time_us, text FROM notes WHERE kind = 'settings' AND {_within(None, end)}"
                " AND rowid >= (SELECT coalesce(max(rowid), 0) FROM notes"
                " WHERE kind = 'settings' AND time_us <= ?) ORDER BY rowid",
                [to_us(start)],
            )
            try:
                return [(from_us(time_us), decode_settings(text)) for time_us, text in rows]
            except msgspec.ValidationError:  # a later release may refuse what an earlier took
                return []

    def site_at(self, time: datetime) -> Site | None:
        """None for a time before the journal kept settings."""
        return self.sites_at([time])[0]

    def sites_at(self, times: Sequence[datetime]) -> list[Site | None]:
        noted = self.sites(min(times), max(times) + MICROSECOND)[::-1] if times else []
        return [next((site for since, site in noted if since <= time), None) for time in times]

    def pruned_until(self) -> datetime | None:
        """The time of the latest row that was pruned."""
        return next((note.time for note in self.notes(kind="pruned")), None)

    def expired_files(self) -> list[str]:
        texts = (note.text for note in self.notes(kind="audio"))
        return [text.split()[0] for text in texts if text.endswith(" expired")]

    def files(
        self, start: datetime | None = None, end: datetime | None = None, *, lost_too: bool = False
    ) -> list[StoredFile]:
        """Audio and pictures that overlap the span, and are still on the disk unless `lost_too`."""
        overlap = f"{_within(start, None, 'end_us')} AND {_within(None, end, 'start_us')}"
        with self._open() as database:
            rows = database.execute(f"SELECT * FROM clips WHERE {overlap} ORDER BY rowid")
            return [f for f in map(file_from_row, rows) if lost_too or self.path_of(f).exists()]

    def clips(self, start: datetime | None = None, end: datetime | None = None) -> list[StoredFile]:
        """The audio among `files`."""
        return [file for file in self.files(start, end) if file.kind != "picture"]

    def path_of(self, clip: StoredFile) -> Path:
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

    def _entries(self, rowids: Sequence[int]) -> Iterator[StoredEvent]:
        for first in range(0, len(rowids), PAGE_ROWS):
            with self._open() as database:
                page = list(self._page(database, rowids[first : first + PAGE_ROWS]))
            yield from page

    def _page(self, database: sqlite3.Connection, rowids: Sequence[int]) -> Iterator[StoredEvent]:
        """Rows that were pruned meanwhile are left out."""
        done = defaultdict(list)
        for name, time_us, *rest in database.execute(
            "SELECT outcomes.* FROM events JOIN outcomes ON event = name"
            f" WHERE events.rowid IN {_slots(rowids)} ORDER BY outcomes.rowid",
            rowids,
        ):
            done[name].append(Action(from_us(time_us), *rest))
        for json, *mark in database.execute(
            "SELECT json, marks.* FROM events LEFT JOIN marks"
            " ON marks.rowid = (SELECT max(rowid) FROM marks WHERE event = name)"
            f" WHERE events.rowid IN {_slots(rowids)} ORDER BY sitting, start_s, events.rowid",
            rowids,
        ):
            event, marked = STORED_EVENT.decode(json), _mark(*mark) if mark[0] else None
            yield replace(
                event,
                zones=zones_of(self._zones, event.best_position_m, event.floor),
                outcomes=done[event.name],
                mark=marked.verdict if marked else None,
                marked=marked,
            )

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


def file_from_row(row: Sequence[Any]) -> StoredFile:
    file, kind, start_us, end_us, expires_us, clock, run, start_s, end_s, sha256, held = row
    start, end, expires = map(from_us, (start_us, end_us, expires_us))
    return StoredFile(
        file, kind, start, end, expires, clock, run, start_s, end_s, sha256, bool(held)
    )


def _mark(_: str, time_us: int, verdict: int, user: str, remark: str) -> Mark:
    return Mark(from_us(time_us), VERDICTS[verdict], user, remark)


def _slots(values: Collection[object]) -> str:
    return f"({', '.join('?' * len(values))})"


def _within(start: datetime | None, end: datetime | None, column: str = "time_us") -> str:
    bounds = [(">=", start), ("<", end)]
    return " AND ".join(f"{column} {sign} {to_us(time)}" for sign, time in bounds if time) or "1"

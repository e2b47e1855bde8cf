import os
import random
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest
from msgspec.structs import asdict

from edge.errors import EarshotError
from edge.journal import edits
from edge.journal.connections import reading
from edge.journal.entries import Minute, Note
from edge.journal.schema import MIGRATIONS, migrate
from edge.journal.store import Store
from edge.records import Event
from tests.rigs.journal import NOON, JournalRig, event, wait_for

NEXT = "ALTER TABLE events ADD COLUMN floor INTEGER DEFAULT 3"


def test_a_migration_keeps_the_rows_and_runs_once(box):
    with closing(sqlite3.connect(box.write(event(1, 1)).path)) as database:
        for _ in range(2):
            migrate(database, [*MIGRATIONS, NEXT])
        assert database.execute("SELECT name, floor FROM events").fetchall() == [("aa-1", 3)]
        assert database.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS) + 1,)


def test_a_migration_that_fails_halfway_changes_nothing(box):
    database = sqlite3.connect(box.write(event(1, 1)).path)
    with closing(database), pytest.raises(sqlite3.OperationalError):
        migrate(database, [*MIGRATIONS, "DELETE FROM events", "DROP TABLE nothing_such"])
    assert box.names() == ["aa-1"]


def test_when_only_alarms_are_left_the_cap_takes_tests_and_then_the_oldest(box):
    with closing(Store(box.path)) as store:
        store.write(event(number, number, test=number > 2900) for number in range(1, 3001))
        while store.prune(2**20):
            pass
    left = list(box.reader.events())
    assert 1000 < len(left) < 2900
    assert [entry.id for entry in left] == list(range(2901 - len(left), 2901))


def test_reading_leaves_no_file_behind(box):
    assert box.write(event(1, 1)).names() == ["aa-1"]
    assert sorted(path.name for path in box.path.parent.iterdir()) == ["events.db", "site.toml"]


def test_a_journal_moved_while_open_keeps_its_rows_and_leaves_none_for_the_next(box):
    backup, moved = box.write(event(1, 1)).path.with_name("backup"), box.path.with_name("moved")
    backup.write_bytes(box.path.read_bytes())
    with closing(Store(box.path)) as store:
        store.write([event(2, 2)])
        box.path.rename(moved)
        backup.rename(box.path)
    assert box.names() == ["aa-1"]
    with closing(sqlite3.connect(moved)) as database:
        assert database.execute("SELECT count(*) FROM events").fetchone() == (2,)


def test_a_copy_made_without_the_log_holds_the_last_alarm(box, tmp_path_factory):
    copy = JournalRig(tmp_path_factory.mktemp("copy"))
    with closing(Store(box.path)) as store:
        for number, label in enumerate(["gunshot", "stamp", "gunshot", "stamp"], 1):
            store.write([event(number, number, label)])
        shutil.copy(box.path, copy.path)
    assert copy.names() == ["aa-1", "aa-2", "aa-3"]


def test_a_log_that_cannot_be_indexed_is_explained(box, monkeypatch):
    box.write(event(1, 1)).path.with_name("events.db-wal").touch()
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # root may write anywhere
    with pytest.raises(EarshotError, match="with its -wal file, to a folder that you can write"):
        box.names()


def test_a_read_that_a_starting_listener_overtakes_is_not_believed(box):
    os.utime(box.write(event(1, 1)).path, (0, 0))
    with pytest.raises(EarshotError, match="changed while it was being read"), reading(box.path):
        box.write(event(2, 2))


def test_only_the_listener_empties_the_log_however_long_it_is(box):
    with closing(Store(box.path)) as store:
        with reading(box.path) as slow:
            slow.executescript("BEGIN; SELECT * FROM events")
            store.write([Note(NOON, "set", "gap", "x" * 5_000_000)])
        edits.note(box.path, "audio", "released")
        assert box.path.stat().st_size < 1_000_000


def test_no_flipped_bit_keeps_the_listener_from_starting_or_gives_a_traceback(box):
    with closing(Store(box.path)) as store:
        store.write(
            [event(1, 1), Note(NOON, "set", "gap", "x"), Minute(NOON, "set", 1, 1, 1, 1, 1)]
        )
    whole, rng, complaints = box.path.read_bytes(), random.Random(0), []
    for at in rng.sample([at for at, byte in enumerate(whole) if byte], 500):
        box.path.write_bytes(
            whole[:at] + bytes([whole[at] ^ 1 << rng.randrange(8)]) + whole[at + 1 :]
        )
        box.reader.last_time()
        for search in (box.names, box.notes, box.reader.minutes, box.reader.clips):
            try:
                search()
            except EarshotError as error:
                complaints.append(str(error))
    assert sum("the journal is damaged" in said for said in complaints) > 0.9 * len(complaints) > 0


@pytest.mark.parametrize("corrupt", [b"helf INTEGER", b"held INT\xc5GER \xa0(", b"held INTEGER,,"])
def test_a_journal_whose_schema_is_spoilt_is_set_aside(box, corrupt):
    whole = box.write(event(1, 1)).path.read_bytes()
    box.path.write_bytes(whole.replace(b"held INTEGER NOT NULL", corrupt.ljust(21)))
    with box.start("bb") as writer:
        wait_for(box.path.with_name("events.db.damaged-1").exists)
        writer.publish(event(1, 1, run="bb"))
    assert (box.names(), writer.faults()) == (["bb-1"], [])


def test_events_stay_in_order_when_a_run_has_to_open_the_file_again(box):
    for run, number, start_s in [("bb", 1, 9), ("aa", 2, 5), ("aa", 1, 2)]:
        with closing(Store(box.path, run)) as store:
            store.write([event(number, start_s, run=run)])
    assert box.names() == ["bb-1", "aa-1", "aa-2"]


def test_chatter_cannot_push_out_faults_minutes_or_unsure_threats(box):
    with closing(Store(box.path)) as store:
        store.write([Note(NOON, "set", "fault", "muffled"), Minute(NOON, "set", 60)])
        store.write([event(1, 1, "scream", alarm=False)])
        for hour in range(8):
            store.write(event(n, 6 * n, "stamp") for n in range(600 * hour + 2, 600 * hour + 602))
            while store.prune(2**20):
                pass
    kept = box.names()
    assert (kept[0], kept[-1], "aa-2" in kept) == ("aa-1", "aa-4801", False)
    assert (box.notes(), len(box.reader.minutes())) == ("muffled", 1)
    assert box.reader.pruned_until() == box.reader.event(kept[1]).time - timedelta(seconds=6)


def test_every_field_of_an_event_is_kept(box):
    alarm = event(1, 1, confirmed=True, beyond_doubt=True, heard_by=["north"], region_m=[(1, 2)])
    [stored] = box.write(alarm).reader.events()
    assert {key: getattr(stored, key) for key in Event.__struct_fields__} == asdict(alarm)

"""The journal's tables, and how an older journal is brought up to date."""

import re
import sqlite3
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone

from edge.errors import EarshotError

APPLICATION_ID = int.from_bytes(b"EARS", "big")
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
MICROSECOND = timedelta(microseconds=1)
# Our SQL never varies, so these errors can only mean damage that SQLite did not notice.
CORRUPT_SCHEMA = re.compile(
    r"no such (table|column)|table \w+ has |ON CONFLICT|unsupported file format|malformed JSON"
    r"|Could not decode"
)

# Script N takes format N to N + 1. Add to the end; never edit one that has been released.
MIGRATIONS = (
    """
    CREATE TABLE events (
        name TEXT NOT NULL UNIQUE, sitting INTEGER NOT NULL, start_s REAL NOT NULL,
        time_us INTEGER NOT NULL, label TEXT NOT NULL, alarm INTEGER NOT NULL, x_m REAL, y_m REAL,
        json TEXT NOT NULL
    );
    CREATE INDEX events_by_time ON events (time_us);
    CREATE INDEX alarms_by_time ON events (time_us) WHERE alarm;
    CREATE TABLE outcomes (
        event TEXT NOT NULL, time_us INTEGER NOT NULL, output TEXT NOT NULL, action TEXT NOT NULL
    );
    CREATE INDEX outcomes_by_event ON outcomes (event);
    CREATE TABLE marks (
        event TEXT NOT NULL, time_us INTEGER NOT NULL, genuine INTEGER NOT NULL,
        user TEXT NOT NULL, remark TEXT NOT NULL
    );
    CREATE INDEX marks_by_event ON marks (event);
    CREATE TRIGGER forget_event AFTER DELETE ON events BEGIN
        DELETE FROM outcomes WHERE event = old.name;
        DELETE FROM marks WHERE event = old.name;
    END;
    CREATE TABLE minutes (
        time_us INTEGER NOT NULL, clock TEXT NOT NULL, heard_s REAL, mean_dbfs REAL,
        peak_dbfs REAL, threshold_dbfs REAL, peak_valley_threshold_db REAL
    );
    CREATE INDEX minutes_by_time ON minutes (time_us);
    CREATE TABLE notes (
        time_us INTEGER NOT NULL, clock TEXT NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL,
        lost_s REAL NOT NULL
    );
    CREATE INDEX notes_by_time ON notes (time_us);
    CREATE TABLE clips (
        file TEXT PRIMARY KEY, kind TEXT NOT NULL, start_us INTEGER NOT NULL,
        end_us INTEGER NOT NULL, expires_us INTEGER NOT NULL, clock TEXT NOT NULL,
        run TEXT NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL, sha256 TEXT NOT NULL,
        held INTEGER NOT NULL
    );
    """,
)


def format_of(database: sqlite3.Connection, newest: int = len(MIGRATIONS)) -> int:
    """0 for an empty file. One that is whole, but not ours to touch, is refused."""
    application, found, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise EarshotError("it is another program's database; change `journal.path`")
    if found > newest:
        raise EarshotError(
            f"it is in format {found}, from a newer release; this one reads up to format {newest}"
        )
    return found


def migrate(database: sqlite3.Connection, migrations: Sequence[str] = MIGRATIONS) -> None:
    """All the steps take effect or none does, so a power cut leaves the old journal."""
    if steps := migrations[format_of(database, len(migrations)) :]:
        with database:
            database.executescript(
                f"BEGIN IMMEDIATE; {';'.join(steps)}; PRAGMA application_id = {APPLICATION_ID};"
                f"PRAGMA user_version = {len(migrations)}"
            )


def is_damage(error: Exception) -> bool:
    """SQLITE_CORRUPT and SQLITE_NOTADB are raised as the base class itself, unless their message
    quotes bytes that are not text."""
    if isinstance(error, sqlite3.OperationalError):
        return bool(CORRUPT_SCHEMA.match(str(error)))
    return type(error) in (sqlite3.DatabaseError, UnicodeDecodeError)


def to_us(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def from_us(time_us: int) -> datetime:
    return EPOCH + time_us * MICROSECOND

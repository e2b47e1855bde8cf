"""Short connections to a journal that the listener may have open, with errors in plain words."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from edge.errors import EarshotError
from edge.journal.schema import is_damage

# SQLite has no checksums, so a corrupt value shows only when a row is made into a record.
CORRUPT_ROW = (msgspec.DecodeError, ValueError, TypeError, IndexError, OverflowError)


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    with _explained(path):
        real = path.resolve()
        logged, indexed = (Path(f"{real}-{part}").exists() for part in ("wal", "shm"))
        if logged and not indexed and not os.access(real.parent, os.W_OK):
            raise EarshotError("copy it, with its -wal file, to a folder that you can write")
        # With no log there is no writer. SQLite would make a log, which needs a writable folder
        # and would belong to the wrong user. `immutable` takes no locks, so a writer may yet come.
        uri = f"{real.as_uri()}?mode=ro&immutable={int(not logged)}"
        written_ns = real.stat().st_mtime_ns
        try:
            with closing(sqlite3.connect(uri, uri=True)) as database:
                yield database
        finally:
            if not logged and real.stat().st_mtime_ns != written_ns:
                raise EarshotError("it changed while it was being read; try again")


@contextmanager
def editing(path: Path) -> Iterator[sqlite3.Connection]:
    if not os.access(path, os.W_OK):
        raise EarshotError(f"{path}: cannot be written; use sudo, or see if the disk is read-only")
    with _explained(path), closing(sqlite3.connect(path, timeout=10)) as database, database:
        database.execute("PRAGMA synchronous = FULL")  # each connection has its build's default
        # Until SQLite 3.51.3, two connections that write and checkpoint at once can lose commits.
        database.execute("PRAGMA wal_autocheckpoint = 0")
        yield database


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        path.stat()  # never open it: closing any descriptor drops the process's locks on a file
        if path.is_dir():
            raise EarshotError("it is a folder; `journal.path` names a file, such as events.db")
        if not os.access(path, os.R_OK):
            raise PermissionError
        yield
    except PermissionError as error:
        raise EarshotError(f"{path}: permission denied; use sudo") from error
    except FileNotFoundError as error:
        raise EarshotError(f"{path}: no journal yet; `earshot run` makes it") from error
    except (sqlite3.Error, EarshotError, OSError, *CORRUPT_ROW) as error:
        damaged = is_damage(error) or isinstance(error, CORRUPT_ROW)
        cause = f"the journal is damaged ({error})" if damaged else error
        raise EarshotError(f"{path}: {cause}") from error

"""The SQLite file of the run history: opening it, its schema, and its failures."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pydantic import ValidationError

from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import require_writable, write_once
from casewright.files.private import escape_pattern, keep_private
from casewright.files.sqlite_schema import BUSY_TIMEOUT_S, SqliteSchema

_APPLICATION_ID = 0x43577268
#: The models that rows hold as JSON.
_STORED = {"Comparison", "RunInfo", "SuiteInfo", "Trial"}
_START_AGAIN = "move the file away to start a new history"
_NO_ROOM = "check that its disk has room"
_NOT_WRITABLE = "set CASEWRIGHT_HOME to a folder that can be written"
_HINTS = {
    sqlite3.SQLITE_CORRUPT: _START_AGAIN,
    sqlite3.SQLITE_NOTADB: _START_AGAIN,
    sqlite3.SQLITE_ERROR: _START_AGAIN,
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_READONLY: _NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _NOT_WRITABLE,
}

#: Step n takes a database from schema n to n + 1. Add steps; never change one.
_MIGRATIONS = [
    [
        """CREATE TABLE runs (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL,
            suite TEXT NOT NULL,
            suite_info TEXT NOT NULL,
            run_info TEXT NOT NULL)""",
        "CREATE INDEX runs_by_name ON runs (name)",
        """CREATE TABLE trials (
            run INTEGER NOT NULL REFERENCES runs,
            position INTEGER NOT NULL,
            case_id TEXT NOT NULL,
            status TEXT NOT NULL,
            trial TEXT NOT NULL,
            PRIMARY KEY (run, position))""",
        """CREATE TABLE baselines (
            suite TEXT PRIMARY KEY,
            run INTEGER NOT NULL REFERENCES runs)""",
    ],
    [
        """CREATE TABLE comparisons (
            run INTEGER PRIMARY KEY REFERENCES runs,
            comparison TEXT NOT NULL)""",
    ],
]
_SCHEMA = SqliteSchema("run history", _APPLICATION_ID, _MIGRATIONS)


@contextmanager
def _sqlite_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", None)
        if code is None and isinstance(error, sqlite3.OperationalError):  # Its text quotes the row.
            raise _unusable(path, "a row is damaged", _START_AGAIN) from None
        raise _unusable(path, error, _HINTS.get((code or 0) & 0xFF, "")) from None
    except UnicodeDecodeError:  # SQLite's own message quotes a damaged schema.
        raise _unusable(path, "it is damaged", _START_AGAIN) from None
    except ValidationError as error:
        if error.title not in _STORED:
            raise
        raise _unusable(path, "a row is damaged", _START_AGAIN) from None


def _unusable(path: Path, why: object, hint: str) -> CasewrightError:
    return CasewrightError(Problem(f"cannot use the run history: {why}", hint, str(path)))


def _uri(path: Path) -> str:
    # A reader of a WAL database makes files beside it. With no WAL, the one file holds everything.
    is_frozen = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
    return path.absolute().as_uri() + ("?immutable=1&mode=ro" if is_frozen else "")


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the history in autocommit mode, after creating or migrating it if need be."""
    if not path.exists():
        require_writable(path)
        write_once(path, "", mode=0o600)  # SQLite gives its journals the same mode.
    with (
        _sqlite_errors(path),
        closing(
            sqlite3.connect(_uri(path), timeout=BUSY_TIMEOUT_S, isolation_level=None, uri=True)
        ) as database,
    ):
        _SCHEMA.upgrade(database, path)
        real = path.resolve()
        keep_private(real.parent, [escape_pattern(real.name + end) for end in ("", "-wal", "-shm")])
        # In WAL mode a killed process loses nothing. A power cut may lose the last commits.
        database.execute("PRAGMA synchronous = NORMAL")
        yield database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield

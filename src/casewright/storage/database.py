"""The SQLite file of the run history: opening it, its schema, and its failures."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import require_writable

_BUSY_TIMEOUT_S = 60
_APPLICATION_ID = 0x43577268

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


@contextmanager
def translated(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        damaged = type(error) is sqlite3.DatabaseError
        hint = "move the file away to start a new history" if damaged else ""
        problem = Problem(f"cannot use the run history: {error}", hint, str(path))
        raise CasewrightError(problem) from None


@contextmanager
def connected(path: Path) -> Iterator[sqlite3.Connection]:
    """A connection in autocommit mode, to a database with today's schema."""
    if not path.exists():
        require_writable(path)
        path.parent.mkdir(parents=True, exist_ok=True)
    with (
        translated(path),
        closing(sqlite3.connect(path, _BUSY_TIMEOUT_S, isolation_level=None)) as database,
    ):
        if _schema_number(database, path) < len(_MIGRATIONS):
            _migrate(database, path)
        # In WAL mode a killed process loses nothing. A power cut may lose the last commits.
        database.execute("PRAGMA synchronous = NORMAL")
        yield database


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    with database:
        database.execute("BEGIN IMMEDIATE")
        yield


def _schema_number(database: sqlite3.Connection, path: Path) -> int:
    # One statement, so that all three come from one state of a file that is being created.
    number, application, tables = database.execute(
        """SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)
        FROM pragma_user_version, pragma_application_id"""
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise CasewrightError(Problem("this database is not a run history", file=str(path)))
    if number > len(_MIGRATIONS):
        message = f"this history has schema {number}, and this release knows {len(_MIGRATIONS)}"
        raise CasewrightError(Problem(message, "upgrade casewright", str(path)))
    return int(number)


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    deadline = time.monotonic() + _BUSY_TIMEOUT_S
    while True:
        try:  # Changing the journal mode does not wait for a lock, as other statements do.
            database.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    with transaction(database):
        for statements in _MIGRATIONS[_schema_number(database, path) :]:
            for statement in statements:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")

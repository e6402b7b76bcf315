"""The folder and the SQLite file of a trace store: making them, their schema, their failures."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.atomic import local_folder, os_errors, write_once
from casewright.files.private import restrict_to_owner
from casewright.files.sqlite_schema import BUSY_TIMEOUT_S, SqliteSchema
from casewright.limits import MB

FILE_NAME = "casewright-traces.db"
_APPLICATION_ID = 0x43577473
#: A folder that holds no more than these counts as empty.
_NOT_CONTENT = (FILE_NAME, f".{FILE_NAME}", ".gitignore", "..gitignore", ".gitkeep", "lost+found")
_START_AGAIN = "move its folder away to start a new store"
_NO_ROOM = "check that its disk has room"
_NOT_WRITABLE = "check that you own its folder"
_HINTS = {
    sqlite3.SQLITE_CORRUPT: _START_AGAIN,
    sqlite3.SQLITE_NOTADB: _START_AGAIN,
    sqlite3.SQLITE_FULL: _NO_ROOM,
    sqlite3.SQLITE_IOERR: _NO_ROOM,
    sqlite3.SQLITE_READONLY: _NOT_WRITABLE,
    sqlite3.SQLITE_CANTOPEN: _NOT_WRITABLE,
}

#: Step n takes a database from schema n to n + 1. Add steps; never change one.
_MIGRATIONS = [
    [
        """CREATE TABLE traces (
            number INTEGER PRIMARY KEY,
            id TEXT NOT NULL UNIQUE,
            first_change INTEGER NOT NULL,
            change INTEGER NOT NULL UNIQUE,
            changed_at REAL NOT NULL)""",
        """CREATE TABLE records (
            trace INTEGER NOT NULL,
            key TEXT NOT NULL,
            kind TEXT NOT NULL,
            context INTEGER,
            body TEXT NOT NULL,
            UNIQUE (trace, key))""",
        "CREATE INDEX faults ON records (key) WHERE kind = 'fault'",
        "CREATE INDEX scores ON records (trace) WHERE kind = 'score'",
        """CREATE TABLE contexts (
            number INTEGER PRIMARY KEY,
            digest BLOB NOT NULL UNIQUE,
            last_change INTEGER NOT NULL,
            body TEXT NOT NULL)""",
        "CREATE TABLE pruned (id TEXT NOT NULL UNIQUE)",
        "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        "CREATE TABLE counter (change INTEGER NOT NULL)",
        # Counting from the time in microseconds, a store that was deleted and made again is
        # ahead of every cursor into the old one.
        """INSERT INTO counter
            VALUES (CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER))""",
    ],
]
#: Several spans fit on a page, and the room of pruned ones can be given back.
_PRAGMAS = ("page_size = 16384", "auto_vacuum = INCREMENTAL")
_SCHEMA = SqliteSchema("trace store", _APPLICATION_ID, _MIGRATIONS, _PRAGMAS)


def default_store() -> Path:
    """Return the folder of the project's trace store, which may not exist yet."""
    return Path(os.environ.get("CASEWRIGHT_HOME") or ".casewright") / "collected"


def is_store(path: Path) -> bool:
    """Return whether a path is a trace store's folder or its database."""
    return os.path.isfile(path if path.name == FILE_NAME else path / FILE_NAME)  # noqa: PTH113


def make_store(folder: Path) -> None:
    """Make the folder and an empty file if need be, for the owner alone and hidden from git."""
    with os_errors("write", folder):
        if folder.absolute() == default_store().absolute():
            local_folder()
        if folder.exists() and not (_is_empty(folder) or is_store(folder)):
            hint = Advice("name a new or empty folder with {}", to=...)
            problem = Problem("a trace store needs a folder of its own", hint, str(folder))
            raise CasewrightError(problem)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        restrict_to_owner(folder)
        ignore = folder / ".gitignore"
        if not ignore.exists() or b"*" not in ignore.read_bytes().splitlines():
            with ignore.open("ab") as file:
                file.write(b"\n*\n" if file.tell() else b"*\n")
        if not is_store(folder):
            write_once(folder / FILE_NAME, "", mode=0o600)  # SQLite gives its journals this mode.
        restrict_to_owner(folder / FILE_NAME)


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and all(path.name.startswith(_NOT_CONTENT) for path in folder.iterdir())


@contextmanager
def store_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, UnicodeDecodeError) as error:
        code = getattr(error, "sqlite_errorcode", None)
        # With no code, the error's text may quote a row.
        why, hint = (
            (error, _HINTS.get(code & 0xFF, "")) if code else ("it is damaged", _START_AGAIN)
        )
        problem = Problem(f"cannot use the trace store: {why}", hint, str(path))
        raise CasewrightError(problem) from None


def open_database(path: Path) -> sqlite3.Connection:
    """Open a store's file in autocommit mode, and migrate it if need be."""
    # A reader of a WAL database makes files beside it. With no WAL, the one file holds everything.
    is_frozen = not (os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists())
    uri = path.absolute().as_uri() + ("?immutable=1&mode=ro" if is_frozen else "?mode=rw")
    with store_errors(path):
        database = sqlite3.connect(
            uri, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            _SCHEMA.upgrade(database, path)
            # What has been acknowledged must outlive a power cut too.
            database.execute("PRAGMA synchronous = FULL")
            database.execute(f"PRAGMA journal_size_limit = {16 * MB}")
        except BaseException:
            database.close()
            raise
    return database

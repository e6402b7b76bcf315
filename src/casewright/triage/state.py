"""The inbox's private state: one SQLite file for each suite, in the trace store's folder.

All of it can be made again from the store. What cannot is in `decisions.py`.
"""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from casewright.core import digest
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import write_once

#: Step n takes a database from schema n to n + 1. Add steps; never change one.
MIGRATIONS = [
    [
        "CREATE TABLE notes (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
        """CREATE TABLE runs (id TEXT PRIMARY KEY, conversation TEXT NOT NULL,
            position INTEGER NOT NULL, cursor INTEGER NOT NULL, due REAL NOT NULL)""",
        "CREATE INDEX runs_of ON runs (conversation)",
        "CREATE INDEX runs_by_cursor ON runs (cursor)",
        # `due` is when to score it next, and `marks` is null until it has been scored.
        """CREATE TABLE conversations (id TEXT PRIMARY KEY, draw REAL NOT NULL, due REAL,
            at REAL, user TEXT, marks TEXT, content TEXT, judged TEXT)""",
        "CREATE INDEX waiting ON conversations (due) WHERE due IS NOT NULL",
        "CREATE INDEX by_time ON conversations (at)",
        "CREATE INDEX by_user ON conversations (user, at)",
        # A member has `features` only until it has a group.
        """CREATE TABLE members (conversation TEXT NOT NULL, cause TEXT NOT NULL,
            kind TEXT NOT NULL, print TEXT NOT NULL, features TEXT, grp TEXT, fit REAL,
            user TEXT NOT NULL, at REAL, disliked INTEGER NOT NULL,
            PRIMARY KEY (conversation, cause)) WITHOUT ROWID""",
        "CREATE INDEX members_of ON members (grp, user, at, disliked, fit)",
        # `summary` is null while it is out of date.
        """CREATE TABLE groups (id TEXT PRIMARY KEY, cause TEXT NOT NULL, kind TEXT NOT NULL,
            size INTEGER NOT NULL, profile TEXT NOT NULL, summary TEXT, examples TEXT,
            covered INTEGER, last_pruned REAL)""",
        "CREATE INDEX groups_of ON groups (cause)",
        "CREATE TABLE aliases (id TEXT PRIMARY KEY, grp TEXT NOT NULL)",
        "CREATE TABLE words (word TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID",
        """CREATE TABLE rates (hour INTEGER, measure TEXT, checked INTEGER, hits INTEGER,
            unchecked INTEGER, users INTEGER, users_hit INTEGER,
            PRIMARY KEY (hour, measure)) WITHOUT ROWID""",
        "CREATE TABLE stale_days (day INTEGER PRIMARY KEY)",
        """CREATE TABLE replies (conversation TEXT, request TEXT, reply TEXT NOT NULL,
            PRIMARY KEY (conversation, request))""",
        "CREATE TABLE spending (day INTEGER PRIMARY KEY, usd REAL NOT NULL)",
    ]
]
HOUR, DAY = 3600, 86400


def state_path(store_folder: Path, suite_name: str) -> Path:
    return store_folder.absolute() / f"inbox-{digest(suite_name)[:12]}.db"


@contextmanager
def open_state(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the state, making it if need be. What the block leaves uncommitted is then committed."""
    if not path.exists():
        write_once(path, "", mode=0o600)  # SQLite gives its journals this mode.
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db, db:
            if _schema_number(db, path) < len(MIGRATIONS):
                _migrate(db, path)
            db.execute("PRAGMA synchronous = NORMAL")
            db.execute("PRAGMA secure_delete = FAST")
            yield db
    except (sqlite3.Error, UnicodeDecodeError) as error:
        hint = "check its disk; if the file is damaged, delete it, and the store is scored again"
        raise CasewrightError(Problem(f"cannot use the inbox: {error}", hint, str(path))) from None


@contextmanager
def sole_updater(state: Path) -> Iterator[bool]:
    """Yield whether this is the only update of a state, and keep others out. It never waits.

    The lock is SQLite's, on an empty file, as `filelock` takes long to import.
    """
    if not (path := state.with_suffix(".lock")).exists():
        write_once(path, "", mode=0o600)
    with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as lock:
        try:
            lock.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
        yield lock.in_transaction


def _schema_number(db: sqlite3.Connection, path: Path) -> int:
    [(number,)] = db.execute("PRAGMA user_version")
    if number > len(MIGRATIONS):
        message = f"this inbox has schema {number}, and this release knows {len(MIGRATIONS)}"
        raise CasewrightError(Problem(message, "upgrade casewright", str(path)))
    return int(number)


def _migrate(db: sqlite3.Connection, path: Path) -> None:
    db.execute("PRAGMA journal_mode = WAL")
    with db:
        db.execute("BEGIN IMMEDIATE")
        for statements in MIGRATIONS[_schema_number(db, path) :]:
            for statement in statements:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def get_note(db: sqlite3.Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else default


def set_note(db: sqlite3.Connection, name: str, value: Any) -> bool:
    """Store a value, and return whether it differs from the one before."""
    if get_note(db, name) == value:
        return False
    db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, json.dumps(value)))
    return True


def outdate_groups_of(db: sqlite3.Connection, conversation: str) -> None:
    db.execute(
        """UPDATE groups SET summary = NULL
        WHERE id IN (SELECT grp FROM members WHERE conversation = ?)""",
        (conversation,),
    )

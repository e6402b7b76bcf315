"""Bringing one of our SQLite files up to its present schema, while others may do the same."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from casewright.errors import CasewrightError, Problem

BUSY_TIMEOUT_S = 60


class SqliteSchema(NamedTuple):
    #: What messages call such a file.
    name: str
    application_id: int
    #: Step n takes a database from schema n to n + 1.
    migrations: Sequence[Sequence[str]]
    #: Settings that must be made before the first table is.
    pragmas: Sequence[str] = ()

    def upgrade(self, database: sqlite3.Connection, path: Path) -> None:
        """Apply the steps that a database lacks. Refuse one of another kind, or a newer one."""
        if self._number(database, path) == len(self.migrations):
            return
        self._start_wal(database)
        with database:
            database.execute("BEGIN IMMEDIATE")
            for statements in self.migrations[self._number(database, path) :]:
                for statement in statements:
                    database.execute(statement)
            database.execute(f"PRAGMA application_id = {self.application_id}")
            database.execute(f"PRAGMA user_version = {len(self.migrations)}")

    def _number(self, database: sqlite3.Connection, path: Path) -> int:
        # One statement, so that all three come from one state of a file that is being created.
        number, application, tables = database.execute(
            """SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)
            FROM pragma_user_version, pragma_application_id"""
        ).fetchone()
        if tables and application != self.application_id:
            raise CasewrightError(Problem(f"this database is not a {self.name}", file=str(path)))
        if number > (known := len(self.migrations)):
            message = f"this {self.name} has schema {number}, and this release knows {known}"
            raise CasewrightError(Problem(message, "upgrade casewright", str(path)))
        return int(number)

    def _start_wal(self, database: sqlite3.Connection) -> None:
        deadline = time.monotonic() + BUSY_TIMEOUT_S
        while True:
            try:  # These do not wait for a lock, as other statements do.
                for pragma in (*self.pragmas, "journal_mode = WAL"):
                    database.execute(f"PRAGMA {pragma}")
                return
            except sqlite3.OperationalError as error:
                is_busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

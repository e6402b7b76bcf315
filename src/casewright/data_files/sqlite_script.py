"""Writing a SQLite database, or its schema with some of its rows, as a script."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any

from casewright.copies.sources import quoted
from casewright.data_files.sql_tokens import literal
from casewright.errors import CasewrightError

#: The tables in which a full-text or spatial index keeps its own data end so.
_SHADOW = re.compile(
    r"(.*)_(?:data|idx|content|docsize|config|segments|segdir|stat|node|parent|rowid)"
)
_CONTENT = re.compile(r"""[(,]\s*content\s*=\s*(''|"")?""", re.IGNORECASE)


def insert(table: str, columns: Sequence[str], row: Sequence[Any], is_postgres: bool) -> str:
    """Write one row. `table` is quoted already."""
    names, values = ", ".join(map(quoted, columns)), (literal(v, is_postgres) for v in row)
    overriding = " OVERRIDING SYSTEM VALUE" if is_postgres else ""
    return f"INSERT INTO {table} ({names}){overriding} VALUES ({', '.join(values)});"


class SqliteSchema:
    """The schema of an open database."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        listing = "SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"
        entries = database.execute(listing).fetchall()
        self._counts_ids = any(name == "sqlite_sequence" for _, name, _ in entries)
        self._virtual = {n: sql for _, n, sql in entries if sql.startswith("CREATE VIRTUAL")}
        self._entries = [
            (kind, name, sql)
            for kind, name, sql in entries
            if not name.startswith("sqlite_")
            if not ((shadow := _SHADOW.fullmatch(name)) and shadow[1] in self._virtual)
        ]
        found = {name: _CONTENT.search(sql) for name, sql in self._virtual.items()}
        #: The full-text indexes of other tables, and those whose text is kept nowhere.
        self._derived = [name for name, match in found.items() if match and not match[1]]
        self.contentless = [name for name, match in found.items() if match and match[1]]
        #: The tables that have rows of their own.
        self.tables = [n for kind, n, _ in self._entries if kind == "table" and not found.get(n)]

    def columns(self, table: str) -> list[str]:
        """Return the columns that an INSERT sets."""
        listing = "SELECT name FROM pragma_table_xinfo(?) WHERE NOT hidden"
        names = [name for (name,) in self._database.execute(listing, [table])]
        return ["rowid", *names] if "USING FTS" in self._virtual.get(table, "").upper() else names

    def script(self, inserts: Iterable[str]) -> str:
        """Put the rows before the triggers, which would otherwise fire for them again."""
        [(version,)] = self._database.execute("PRAGMA user_version")
        lines = ["BEGIN;", *([f"PRAGMA user_version = {version};"] if version else [])]
        lines += (_ended(sql) for kind, _, sql in self._entries if kind == "table")
        lines += inserts
        if self._counts_ids:
            lines += ["DELETE FROM sqlite_sequence;", *self.inserts("sqlite_sequence")]
        lines += (_ended(sql) for kind, _, sql in self._entries if kind != "table")
        for name in map(quoted, self._derived):
            lines.append(f"INSERT INTO {name} ({name}) VALUES ('rebuild');")
        return "\n".join([*lines, "COMMIT;", ""])

    def inserts(self, table: str) -> Iterator[str]:
        columns = self.columns(table)
        query = f"SELECT {', '.join(map(quoted, columns))} FROM {quoted(table)} NOT INDEXED"
        return (insert(quoted(table), columns, row, False) for row in self._database.execute(query))


def _ended(sql: str) -> str:
    return f"{sql}\n;" if "--" in sql.rpartition("\n")[2] else f"{sql};"


def script_of(database: sqlite3.Connection) -> str:
    """Return a script that builds the whole database."""
    database.execute("BEGIN")
    schema = SqliteSchema(database)
    if schema.contentless:
        raise CasewrightError(f"the full-text index {schema.contentless[0]} keeps no readable text")
    return schema.script(line for table in schema.tables for line in schema.inserts(table))


def build(script: str, path: str = ":memory:") -> None:
    """Run a script in a new database, and in no other. Raises `sqlite3.Error`."""
    with closing(sqlite3.connect(path)) as database:
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        database.executescript(script)

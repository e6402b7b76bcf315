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

#: The endings of the tables in which a full-text or spatial index keeps its own data, by module.
_SHADOWS = {
    "fts5": ("content", "data", "idx", "docsize", "config"),
    **dict.fromkeys(("fts3", "fts4"), ("content", "segments", "segdir", "docsize", "stat")),
    **dict.fromkeys(("rtree", "rtree_i32", "geopoly"), ("node", "parent", "rowid")),
}
#: Modules that only show what other tables hold.
_VIEWS = ("fts5vocab", "fts4aux", "fts3tokenize", "dbstat")
_MODULE = re.compile(r"""\bUSING\s+["'`\[]?(\w+)""", re.IGNORECASE)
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
        virtual = {n: sql for _, n, sql in entries if sql.startswith("CREATE VIRTUAL")}
        modules = {n: m[1].lower() for n, sql in virtual.items() if (m := _MODULE.search(sql))}
        found = {name: _CONTENT.search(sql) for name, sql in virtual.items()}
        names = {name for _, name, _ in entries}
        # Where an index has its text elsewhere, a table that ends in `_content` is the user's.
        names -= {f"{name}_content" for name, match in found.items() if match}
        #: The tables behind each index.
        self._shadows = {
            name: names & {f"{name}_{ending}" for ending in _SHADOWS[module]}
            for name, module in modules.items()
            if module in _SHADOWS
        }
        self._full_text = [name for name in self._shadows if modules[name].startswith("fts")]
        hidden = set[str]().union(*self._shadows.values())
        self._entries = [e for e in entries if not (e[1].startswith("sqlite_") or e[1] in hidden)]
        #: The full-text indexes of other tables, and those whose text is kept nowhere.
        self._derived = [name for name, match in found.items() if match and not match[1]]
        self.contentless = [name for name, match in found.items() if match and match[1]]
        #: The tables that have rows of their own.
        self.tables = [
            name
            for kind, name, _ in self._entries
            if kind == "table" and not found.get(name) and modules.get(name) not in _VIEWS
        ]

    def columns(self, table: str) -> list[str]:
        """Return the columns that an INSERT sets."""
        listing = "SELECT name FROM pragma_table_xinfo(?) WHERE NOT hidden"
        names = [name for (name,) in self._database.execute(listing, [table])]
        return ["rowid", *names] if table in self._full_text else names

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

    def indexes_with_leftovers(self, script: str) -> list[str]:
        """Name the full-text indexes that differ from those which the whole `script` builds.

        An index keeps the words of deleted and changed rows, in a form that no query shows.
        """
        if not self._full_text:
            return []
        with closing(sqlite3.connect(":memory:")) as rebuilt:
            _run(script, rebuilt)
            return [
                name
                for name in self._full_text
                if any(_rows(rebuilt, t) != _rows(self._database, t) for t in self._shadows[name])
            ]

    def inserts(self, table: str) -> Iterator[str]:
        columns = self.columns(table)
        query = f"SELECT {', '.join(map(quoted, columns))} FROM {quoted(table)} NOT INDEXED"
        return (insert(quoted(table), columns, row, False) for row in self._database.execute(query))


def _rows(database: sqlite3.Connection, table: str) -> list[Any] | None:
    """Return all of a table's rows. Some of an index's tables are made only when needed."""
    exists = database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchone()
    return database.execute(f"SELECT * FROM {quoted(table)}").fetchall() if exists else None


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
        _run(script, database)


def _run(script: str, database: sqlite3.Connection) -> None:
    database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
    database.executescript(script)

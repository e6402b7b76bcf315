"""A trial's copy of a SQLite file."""

from __future__ import annotations

import mmap
import os
import shutil
import sqlite3
import time
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from casewright.runtime.copies.plan import (
    QUERY_TIMEOUT_S,
    DataError,
    Row,
    TableDifference,
    named_cells,
    quoted,
)

_TABLES = "SELECT name, sql FROM {}.sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
_SCHEMA = "SELECT name, sql FROM {}.sqlite_master WHERE sql NOTNULL AND name NOT GLOB 'sqlite_*'"


def deny_other_files(action: int, *details: object) -> int:
    """An authorizer that refuses ATTACH and VACUUM INTO."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def databases_among(folder: Path, names: Collection[str]) -> tuple[set[str], set[str]]:
    """Return which of a folder's files are SQLite databases, and which are their logs."""
    paths = {name: folder / name for name in names}
    found = {n for n, p in paths.items() if p.is_file() and not p.is_symlink() and is_database(p)}
    return found, {name + suffix for name in found for suffix in ("-wal", "-shm", "-journal")}


class SqliteCopy:
    def __init__(self, master: Path, path: Path) -> None:
        """The file at `path` is a copy of `master`."""
        self._start, self._path = master, path
        self.location = str(self._path)

    @classmethod
    def make(cls, master: Path, folder: Path) -> SqliteCopy:
        return cls(master, shutil.copyfile(master, folder / master.name))

    def mark_start(self, may_have_changed: bool) -> None:
        if may_have_changed:
            self._start = self._path.with_name(f"start of {self._path.name}")
            self.save_as(self._start)

    def save_as(self, path: Path) -> None:
        """Write the database to a new file, with what is still in its log."""
        with self._reading() as database, closing(sqlite3.connect(path)) as new:
            new.execute("PRAGMA synchronous = OFF")
            database.execute("SELECT 1 FROM sqlite_master")  # `backup` would wait for ever.
            database.backup(new)

    def differences(self) -> list[TableDifference]:
        with self._reading() as database:
            database.execute("ATTACH ? AS start", [f"{self._start.as_uri()}?immutable=1"])
            database.execute("BEGIN")
            old, new = (dict(database.execute(_TABLES.format(s))) for s in ("start", "main"))
            # The tables behind a full-text index hold it in a form that differs from run to run.
            listed = database.execute("PRAGMA table_list")
            hidden = {name for _, name, kind, *_ in listed if kind == "shadow"}
            found = [
                _difference(database, table, old.get(table), new.get(table))
                for table in sorted((old.keys() | new.keys()) - hidden)
            ]
            gone, made = (_rows(database, _SCHEMA.format(side)) for side in ("start", "main"))
            return [*found, TableDifference("sqlite_master", ["name"], gone, made, {})]

    def had(self, text: str) -> bool:
        with self._start.open("rb") as file:
            if not os.fstat(file.fileno()).st_size:
                return False
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                return content.find(text.encode(errors="replace")) >= 0

    def query(self, query: str, most: int) -> list[Row]:
        deadline = time.monotonic() + QUERY_TIMEOUT_S
        with self._reading() as database:
            database.set_authorizer(deny_other_files)
            database.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
            cursor = database.execute(query)
            if cursor.description is None:
                raise DataError("it is not a query")
            columns = [column[0] for column in cursor.description]
            return [named_cells(columns, cells) for cells in cursor.fetchmany(most)]

    def remove(self) -> None:
        # A connection that a tool has kept must fail in the next trial, and not read these rows.
        with suppress(OSError), self._path.open("r+b") as file:
            file.write(bytes(100))

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self._path.as_uri()}?mode=ro", uri=True)) as database:
                database.text_factory = lambda raw: raw.decode(errors="backslashreplace")
                yield database
        except (sqlite3.Error, sqlite3.Warning, ValueError) as error:
            is_late = str(error) == "interrupted"
            raise DataError(f"it took over {QUERY_TIMEOUT_S} s" if is_late else error) from None


def _rows(database: sqlite3.Connection, query: str) -> list[Row]:
    cursor = database.execute(query)
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, cells, strict=True)) for cells in cursor]


def _difference(
    database: sqlite3.Connection, table: str, old_sql: str | None, new_sql: str | None
) -> TableDifference:
    side, name = "main" if new_sql else "start", quoted(table)
    columns = database.execute(f"PRAGMA {side}.table_info({name})").fetchall()
    key = [column[1] for column in sorted(columns, key=lambda column: column[5]) if column[5]]
    links = database.execute(f"PRAGMA {side}.foreign_key_list({name})")
    references = {link[3]: link[2] for link in links}
    if old_sql != new_sql:
        gone = _rows(database, f"SELECT * FROM start.{name}") if old_sql else []
        new = _rows(database, f"SELECT * FROM main.{name}") if new_sql else []
        return TableDifference(table, key, gone, new, references)
    try:
        database.execute(f"SELECT _rowid_ FROM main.{name} LIMIT 0")
        joined = ["_rowid_"]
    except sqlite3.OperationalError:
        joined = list(map(quoted, key))
    link = " AND ".join(f"b.{column} = a.{column}" for column in joined)
    is_alone = f"b.{joined[0]} IS NULL"
    names = [column[1] for column in columns]
    cells = ", ".join(f"{side}.{quoted(column)}" for side in "ab" for column in names)
    differ = " OR ".join(f"+b.{c} IS NOT +a.{c} COLLATE BINARY" for c in map(quoted, names))
    gone, new, added = [], [], 0
    for is_added, *both in database.execute(
        f"SELECT {is_alone}, {cells} FROM main.{name} a LEFT JOIN start.{name} b ON {link} "
        f"WHERE {is_alone} OR {differ}"
    ):
        new.append(dict(zip(names, both, strict=False)))
        gone += [] if is_added else [dict(zip(names, both[len(names) :], strict=True))]
        added += is_added
    growth = f"SELECT (SELECT count(*) FROM main.{name}) - (SELECT count(*) FROM start.{name})"
    if database.execute(growth).fetchone()[0] != added:  # Only then has a row been removed.
        own = ", ".join(f"a.{quoted(column)}" for column in names)
        tables = f"start.{name} a LEFT JOIN main.{name} b ON {link}"
        gone += _rows(database, f"SELECT {own} FROM {tables} WHERE {is_alone}")
    return TableDifference(table, key, gone, new, references)

"""Parts of traces, kept on disk until all the input has been read."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Trace
from casewright.errors import CasewrightError
from casewright.files.memory import require_room_for_trace
from casewright.limits import MAX_DOCUMENT_BYTES, MB

#: Makes traces from the data of a group's parts, in the order in which they were read.
Builder = Callable[[list[Any]], list[Trace]]

_TABLES = """
PRAGMA journal_mode = OFF;
CREATE TABLE groups (
    id INTEGER PRIMARY KEY, builder, key TEXT, source, line, start, size, UNIQUE (builder, key)
);
CREATE TABLE parts (owner INTEGER, data TEXT);
CREATE INDEX parts_by_owner ON parts (owner);
CREATE TABLE ends (link TEXT, owner INTEGER);
CREATE INDEX ends_by_link ON ends (link);
CREATE INDEX ends_by_owner ON ends (owner);
"""


class TracePart(NamedTuple):
    """Some of a trace. Parts with the same builder and key are put together."""

    build: Builder
    #: `None` stands for the file.
    key: str | None
    data: Any
    start_ns: int | None = None
    #: It spoils its trace, which is then reported at this part's line.
    is_fault: bool = False


class Link(NamedTuple):
    """A part with no key, which continues an earlier part or else begins a trace."""

    build: Builder
    #: The ends that it could carry on from, best first.
    after: list[str]
    ends: list[str]
    #: Its data, given the end that it carries on from.
    data: Callable[[str | None], Any]


class Group(NamedTuple):
    file: Path
    line: int | None
    dialect: str
    build: Callable[[], list[Trace]]


class Spool:
    def __init__(self) -> None:
        # With no name, SQLite uses a private file that goes when the process does.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(_TABLES)
        self._builders: dict[Builder, int] = {}
        self._sources: dict[tuple[Path, str], int] = {}

    def close(self) -> None:
        self._db.close()

    def add(self, part: TracePart | Link, file: Path, line: int | None, dialect: str) -> None:
        builder = self._builders.setdefault(part.build, len(self._builders))
        source = self._sources.setdefault((file, dialect), len(self._sources))
        if isinstance(part, TracePart):
            key = json.dumps(part.key or [str(file)])
            owner = self._one("SELECT id FROM groups WHERE builder = ? AND key = ?", builder, key)
            data, start = part.data, part.start_ns and part.start_ns / 1000
        else:
            end, owner = self._find_continued(part)
            key, data, start = None, part.data(end), None
        if owner is None:
            row = (builder, key, source, line, start)
            owner = self._db.execute("INSERT INTO groups VALUES (NULL,?,?,?,?,?,0)", row).lastrowid
        text = json.dumps(data)
        self._db.execute("INSERT INTO parts VALUES (?, ?)", (owner, text))
        self._db.execute(
            "UPDATE groups SET size = size + :size, "
            "start = coalesce(min(start, :start), start, :start) WHERE id = :owner",
            {"size": len(text), "start": start, "owner": owner},
        )
        if isinstance(part, TracePart) and part.is_fault:
            place = (source, line, owner)
            self._db.execute("UPDATE groups SET source = ?, line = ? WHERE id = ?", place)
        if isinstance(part, Link):
            self._db.execute("DELETE FROM ends WHERE owner = ?", (owner,))
            self._db.executemany("INSERT INTO ends VALUES (?, ?)", [(e, owner) for e in part.ends])

    def groups(self) -> Iterator[Group]:
        """Yield the parts of each trace, by the file in which it began and then by time."""
        builders, sources = list(self._builders), list(self._sources)
        query = "SELECT id, builder, source, line, size FROM groups ORDER BY source, start, id"
        for owner, builder, source, line, size in self._db.execute(query):
            file, dialect = sources[source]
            yield Group(file, line, dialect, partial(self._build, builders[builder], owner, size))

    def _build(self, build: Builder, owner: int, size: int) -> list[Trace]:
        if size > MAX_DOCUMENT_BYTES:
            limit = MAX_DOCUMENT_BYTES // MB
            raise CasewrightError(f"this trace is larger than the limit of {limit} MB")
        query = "SELECT data FROM parts WHERE owner = ? ORDER BY rowid"
        if size > MB:
            require_room_for_trace(text for (text,) in self._db.execute(query, (owner,)))
        rows = self._db.execute(query, (owner,))
        return build([json.loads(text) for (text,) in rows])

    def _find_continued(self, part: Link) -> tuple[str | None, int | None]:
        for end in part.after:
            if owner := self._one("SELECT owner FROM ends WHERE link = ? ORDER BY rowid DESC", end):
                return end, owner
        return None, None

    def _one(self, query: str, *values: Any) -> Any:
        row = self._db.execute(f"{query} LIMIT 1", values).fetchone()
        return row[0] if row else None

"""Adding records to a trace store, asking what has changed, and pruning it."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, Self

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.limits import MB
from casewright.trace_store.database import (
    FILE_NAME,
    default_store,
    is_store,
    make_store,
    open_database,
    store_errors,
)
from casewright.trace_store.records import StoreRecord, stored_id, to_json

_PAGE = 1000
_MOST_PRUNED_AT_ONCE = 200
_MOST_PRUNED_IDS = 100_000
#: The key of the fault in a trace that came again after it was pruned. A whole trace has it too.
WHOLE_TRACE = "trace"
_PARTLY_PRUNED = "its earlier spans were pruned from the store"
_STILL_COMING = "`pull` has not fetched all of it yet"
# A fault never takes the place of a good record, and a repeated record changes nothing.
_PUT = """INSERT INTO records VALUES (?, ?, ?, ?, ?) ON CONFLICT (trace, key) DO UPDATE
    SET kind = excluded.kind, context = excluded.context, body = excluded.body
    WHERE body != excluded.body AND excluded.kind != 'fault'"""


class TraceChange(NamedTuple):
    """A trace's last change: a new or altered span, log record or score."""

    id: str
    #: Higher for each later change in the store. Give it to `changes` to go on from here.
    cursor: int
    #: When the store took the change, in seconds since 1970.
    changed_at: float


class Stored(NamedTuple):
    """What one `add` changed."""

    records: int
    #: The ids of their traces.
    traces: list[str]


@dataclass(frozen=True)
class Retention:
    """How long a trace is kept after its last change, and how large the store may grow."""

    keep_days: float = 30
    max_mb: float = 2048

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 < value < 1e9:
                raise CasewrightError(Advice("{} must be a number above 0", **{name: ...}))


class TraceStore:
    """A folder of traces, which several processes may use at once. Nothing in it is masked.

    With no `folder` it is the project's. One thread at a time may use an instance.
    """

    def __init__(self, folder: PathLike | None = None, *, create: bool = False) -> None:
        folder = default_store() if folder is None else Path(folder)
        self.folder = folder.parent if folder.name == FILE_NAME and folder.is_file() else folder
        self.path = self.folder / FILE_NAME
        if create:
            make_store(self.folder)
        elif not is_store(self.folder):
            hint = Advice("`casewright collect` or `casewright pull` makes one")
            raise CasewrightError(Problem("there is no trace store here", hint, str(self.folder)))
        self._real_path = self.path.absolute()
        self._open()

    def _open(self) -> None:
        self._db = open_database(self._real_path)
        self._file = self._real_path.stat()

    @property
    def is_gone(self) -> bool:
        """Whether the file was deleted or moved, which SQLite would not notice."""
        try:
            return not os.path.samestat(self._file, self._real_path.stat())
        except FileNotFoundError:
            return True

    def start_again(self) -> None:
        """Make the store anew after it has gone."""
        self.close()
        make_store(self._real_path.parent)
        self._open()

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def add(
        self,
        records: Iterable[StoreRecord],
        notes: Mapping[str, Any] | None = None,
        mark: str | None = None,
    ) -> Stored:
        """Store records and notes, all or none. They are on disk when this returns.

        With a `mark`, a trace that is new or gets new spans is incomplete until `unmark`.
        """
        by_trace: dict[str, list[StoreRecord]] = {}
        for record in records:
            by_trace.setdefault(record.trace_id, []).append(record)
        with self._transaction() as db:
            [(change,)] = db.execute("SELECT change FROM counter")
            texts = {record.context for each in by_trace.values() for record in each}
            contexts = {text: self._put_context(text, change + len(by_trace)) for text in texts}
            total, changed = 0, []
            for written, own in by_trace.items():
                change += 1
                if count := self._put_trace(stored_id(written), own, contexts, change, mark):
                    total += count
                    changed.append(stored_id(written))
            if changed:
                db.execute("UPDATE counter SET change = ?", (change,))
            rows = [(name, to_json(value)) for name, value in (notes or {}).items()]
            db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", rows)
        return Stored(total, changed)

    def _put_context(self, text: str | None, change: int) -> int | None:
        if text is None:
            return None
        digest = blake2b(text.encode(), digest_size=16).digest()
        self._db.execute(
            """INSERT INTO contexts VALUES (NULL, ?, ?, ?) ON CONFLICT (digest)
            DO UPDATE SET last_change = max(last_change, excluded.last_change)""",
            (digest, change, text),
        )
        [(number,)] = self._db.execute("SELECT number FROM contexts WHERE digest = ?", (digest,))
        return int(number)

    def _put_trace(
        self,
        id: str,
        records: list[StoreRecord],
        contexts: dict[str | None, int | None],
        change: int,
        mark: str | None,
    ) -> int:
        db, now = self._db, time.time()
        if known := db.execute("SELECT number FROM traces WHERE id = ?", (id,)).fetchone():
            number = known[0]
        else:
            row = (id, change, change, now)
            number = db.execute("INSERT INTO traces VALUES (NULL, ?, ?, ?, ?)", row).lastrowid
            if db.execute("DELETE FROM pruned WHERE id = ?", (id,)).rowcount:
                # What comes now could pass for all of the trace.
                db.execute(_PUT, (number, WHOLE_TRACE, "fault", None, to_json(_PARTLY_PRUNED)))
        rows = [(number, r.key, r.kind, contexts[r.context], r.body) for r in records]
        count = db.executemany(_PUT, rows).rowcount
        if mark and count and not (known and all(r.kind == "score" for r in records)):
            db.execute(_PUT, (number, mark, "fault", None, to_json(_STILL_COMING)))
        if known and count:
            update = "UPDATE traces SET change = ?, changed_at = ? WHERE number = ?"
            db.execute(update, (change, now, number))
        return count

    def marked(self, mark: str) -> list[TraceChange]:
        """Return the traces that have a fault with this key."""
        query = """SELECT id, change, changed_at FROM records INDEXED BY faults
            JOIN traces ON trace = number WHERE kind = 'fault' AND key = ? ORDER BY change"""
        return list(map(TraceChange._make, self._rows(query, mark)))

    def unmark(self, trace_ids: Sequence[str], mark: str) -> None:
        """Remove the fault with this key from these traces, which counts as a change."""
        delete = """DELETE FROM records WHERE kind = 'fault' AND key = ?
            AND trace = (SELECT number FROM traces WHERE id = ?)"""
        update = """UPDATE traces SET change = (SELECT change FROM counter), changed_at = ?
            WHERE id = ?"""
        for start in range(0, len(trace_ids), _PAGE):
            with self._transaction() as db:
                for id in map(stored_id, trace_ids[start : start + _PAGE]):
                    if db.execute(delete, (mark, id)).rowcount:
                        db.execute("UPDATE counter SET change = change + 1")
                        db.execute(update, (time.time(), id))

    def changes(self, after: int = 0) -> Iterator[TraceChange]:
        """Yield each trace that is new or has changed since a cursor, once, oldest change first.

        What changes from now on is left for the next call.
        """
        query = """SELECT id, change, changed_at FROM traces WHERE change > ? AND change <= ?
            ORDER BY change LIMIT ?"""
        last = self.cursor
        while page := self._rows(query, after, last, _PAGE):
            yield from map(TraceChange._make, page)
            after = page[-1][1]

    def ids(self) -> Iterator[str]:
        """Yield the id of each trace that is there now, in the order in which they first came."""
        query = """SELECT id, number FROM traces WHERE number > ? AND first_change <= ?
            ORDER BY number LIMIT ?"""
        after, last = 0, self.cursor
        while page := self._rows(query, after, last, _PAGE):
            yield from (id for id, _ in page)
            after = page[-1][1]

    @property
    def cursor(self) -> int:
        """The cursor after which nothing has changed yet."""
        return int(self._rows("SELECT change FROM counter")[0][0])

    def last_change(self, trace_id: str) -> TraceChange | None:
        """Return a trace's last change, or `None` if it is not there, or no longer."""
        query = "SELECT id, change, changed_at FROM traces WHERE id = ?"
        return next(map(TraceChange._make, self._rows(query, stored_id(trace_id))), None)

    def records(self, trace_id: str) -> list[StoreRecord]:
        """Return a trace's records, in the order in which they first came."""
        query = """SELECT traces.id, key, kind, records.body, contexts.body
            FROM traces JOIN records ON trace = traces.number
            LEFT JOIN contexts ON context = contexts.number
            WHERE traces.id = ? ORDER BY records.rowid"""
        return list(map(StoreRecord._make, self._rows(query, stored_id(trace_id))))

    def exported_keys(self, trace_id: str) -> list[str]:
        """Return the keys of a trace's records from a vendor, without reading them."""
        query = """SELECT key FROM traces JOIN records ON trace = number
            WHERE id = ? AND kind = 'export'"""
        return [key for (key,) in self._rows(query, stored_id(trace_id))]

    def was_pruned(self, trace_id: str) -> bool:
        """Return whether a trace is among the last ones that were pruned."""
        return bool(self._rows("SELECT 1 FROM pruned WHERE id = ?", stored_id(trace_id)))

    def scores(self) -> list[StoreRecord]:
        """Return the scores of all traces, without reading their spans."""
        query = """SELECT id, key, kind, body, NULL FROM records INDEXED BY scores
            JOIN traces ON trace = number WHERE kind = 'score' ORDER BY trace, records.rowid"""
        return list(map(StoreRecord._make, self._rows(query)))

    def note(self, name: str) -> Any:
        """Return the value that `add` last stored under this name, or `None`."""
        rows = self._rows("SELECT value FROM notes WHERE name = ?", name)
        return json.loads(rows[0][0]) if rows else None

    def retention(self, keep_days: float | None = None, max_mb: float | None = None) -> Retention:
        """Return the store's limits. Those given are kept, so no later default prunes more."""
        given = {"keep_days": keep_days, "max_mb": max_mb}
        given = {name: value for name, value in given.items() if value is not None}
        retention = Retention(**(self.note("retention") or {}) | given)
        if given:
            self.add([], {"retention": vars(retention)})
        return retention

    def count(self) -> int:
        """Return the number of traces."""
        return int(self._rows("SELECT count(*) FROM traces")[0][0])

    def size(self) -> int:
        """Return the bytes that are in use in the file."""
        query = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return int(self._rows(query)[0][0])

    def prune(self, retention: Retention, seconds: float = float("inf")) -> int:
        """Delete whole traces, those that changed longest ago first, and return how many.

        It works in short transactions, and starts none after `seconds`.
        """
        limit, expiry = retention.max_mb * MB, time.time() - retention.keep_days * 86400
        oldest = "SELECT number, id, changed_at FROM traces ORDER BY change LIMIT ?"

        def is_due(row: Any) -> bool:
            return row[2] < expiry or self.size() > limit

        total, deadline = 0, time.monotonic() + seconds
        while any(map(is_due, self._rows(oldest, 1))):
            with self._transaction() as db:
                for row in self._rows(oldest, _MOST_PRUNED_AT_ONCE):
                    if not is_due(row):
                        break
                    db.execute("DELETE FROM records WHERE trace = ?", row[:1])
                    db.execute("DELETE FROM traces WHERE number = ?", row[:1])
                    db.execute("INSERT OR REPLACE INTO pruned VALUES (?)", row[1:2])
                    total += 1
                db.execute(
                    "DELETE FROM pruned WHERE rowid <= (SELECT max(rowid) FROM pruned) - ?",
                    (min(_MOST_PRUNED_IDS, int(limit) // 1000),),
                )
                db.execute(
                    """DELETE FROM contexts WHERE last_change < coalesce(
                    (SELECT first_change FROM traces ORDER BY number LIMIT 1), last_change + 1)"""
                )
            if time.monotonic() > deadline:
                return total
        # New records reuse free pages, so a store that stays at its limit has nothing to give back.
        if total and self.size() < 0.9 * self.path.stat().st_size:
            with store_errors(self.path):
                self._db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint")
        return total

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with store_errors(self.path):
            return self._db.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with store_errors(self.path), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db
        if self.is_gone:
            raise CasewrightError(Problem("the trace store was deleted", file=str(self.folder)))

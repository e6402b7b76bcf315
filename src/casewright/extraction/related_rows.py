"""Finding one customer's rows by foreign key.

First come the starting row's descendants, and then the parents that those need. Nothing is taken
for being the child of such a parent, so a shared product brings in nobody else's orders.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any

from casewright.errors import Advice, CasewrightError, count
from casewright.extraction.stand_ins import StandIns
from casewright.limits import MAX_EXTRACTED_BYTES, MAX_EXTRACTED_ROWS, MB

if TYPE_CHECKING:
    from casewright.extraction.live_database import Link, LiveDatabase

Row = dict[str, Any]
_KEYS_IN_A_QUERY = 100


def _key(row: Row, columns: Sequence[str]) -> tuple[Any, ...]:
    return tuple(row[column] for column in columns)


class RelatedRows:
    """The rows that belong with the one of `table` that has the values `where`."""

    def __init__(self, database: LiveDatabase, table: str, where: Row) -> None:
        self._database, self._root = database, table
        #: Each table's rows, by their identity.
        self.rows: dict[str, dict[tuple[Any, ...], Row]] = {name: {} for name in database.tables}
        self.notes: list[str] = []
        self._count = self._size = 0
        found = list(database.rows(database.tables[table], list(where), [list(where.values())], 2))
        if len(found) != 1:
            which = "more than one row" if found else "no row"
            raise CasewrightError(f"{which} of {table} has that {' and '.join(where)}")
        [self._start] = self._take(table, found)

    def add_descendants(self, skipped: Collection[str]) -> None:
        waiting = deque([(self._root, [self._start])])
        while waiting:
            table, rows = waiting.popleft()
            # Whatever leads back to the starting table leads to another customer.
            for link in self._database.links:
                if link.parent == table and link.child not in (self._root, *skipped):
                    keys = (_key(row, link.targets) for row in rows)
                    children = self._fetch(link.child, link.columns, keys)
                    own = (
                        r for r in children if table == self._root or self._is_own(link.child, r)
                    )
                    if new := self._take(link.child, own):
                        waiting.append((link.child, new))

    def add_table(self, table: str) -> None:
        """Take a whole table, less the rows that name other customers."""
        self._take(table, (row for row in self._query(table, (), ()) if self._is_own(table, row)))

    def add_parents(self) -> None:
        waiting = deque((table, list(rows.values())) for table, rows in self.rows.items() if rows)
        cleared, stand_ins = set[str](), StandIns(self._database, self._root, self._start)
        while waiting:
            table, rows = waiting.popleft()
            for link in (link for link in self._database.links if link.child == table):
                if link.parent == self._root and (optional := self._optional(link)):
                    for row in (row for row in rows if self._names_another(link, row)):
                        row.update(dict.fromkeys(optional))
                        cleared.update(f"{table}.{column}" for column in optional)
                keys = (_key(row, link.columns) for row in rows)
                new = self._take(link.parent, self._fetch(link.parent, link.targets, keys))
                if link.parent == self._root:
                    for row in new:
                        stand_ins.replace(row)
                if new:
                    waiting.append((link.parent, new))
        stand_ins.keep_keys(self.rows)
        self.notes += (
            f"{name} is null where it named another customer" for name in sorted(cleared)
        )
        if others := len(self.rows[self._root]) - 1:
            made_up = f"{self._root} has {count(others, 'made-up row')}"
            self.notes.append(f"{made_up}, for keys to other customers that cannot be null")

    def _optional(self, link: Link) -> list[str]:
        required = self._database.tables[link.child].required
        return [] if link.columns[-1] in required else [link.columns[-1]]

    def _names_another(self, link: Link, row: Row) -> bool:
        key = _key(row, link.columns)
        # As text, since SQLite may keep one key as a number and as a string.
        own = map(str, _key(self._start, link.targets))
        return None not in key and list(map(str, key)) != list(own)

    def _is_own(self, table: str, row: Row) -> bool:
        """Whether a row names the starting row, or else no row of its table at all."""
        named = [
            not self._names_another(link, row)
            for link in self._database.links
            if (link.child, link.parent) == (table, self._root)
            if None not in _key(row, link.columns)
        ]
        return any(named) or not named

    def _fetch(
        self, table: str, columns: Sequence[str], keys: Iterator[tuple[Any, ...]]
    ) -> Iterator[Row]:
        wanted = [key for key in dict.fromkeys(keys) if None not in key]
        for start in range(0, len(wanted), _KEYS_IN_A_QUERY):
            yield from self._query(table, columns, wanted[start : start + _KEYS_IN_A_QUERY])

    def _query(self, table: str, columns: Sequence[str], keys: Sequence[Any]) -> list[Row]:
        database, found, size = self._database, [], 0
        rows = database.rows(database.tables[table], columns, keys, MAX_EXTRACTED_ROWS + 1)
        with closing(rows):
            for row in rows:
                found.append(row)
                size += _size_of(row)
                _require_within_limits(len(found), size, table)
        return found

    def _take(self, table: str, rows: Iterable[Row]) -> list[Row]:
        """Keep these rows, and return those that are new."""
        kept, identity, new = self.rows[table], self._database.tables[table].identity, []
        for row in rows:
            if kept.setdefault(_key(row, identity), row) is row:
                new.append(row)
                self._count, self._size = self._count + 1, self._size + _size_of(row)
                _require_within_limits(self._count, self._size, table)
        return new


def _size_of(row: Row) -> int:
    return sum(len(value) if isinstance(value, str | bytes) else 8 for value in row.values())


def _require_within_limits(rows: int, size: int, table: str) -> None:
    if rows <= MAX_EXTRACTED_ROWS and size <= MAX_EXTRACTED_BYTES:
        return
    limit = f"{MAX_EXTRACTED_ROWS:,} rows or {MAX_EXTRACTED_BYTES // MB} MB"
    hint = Advice("take a smaller customer, or leave a table out with {}", skip_tables=[table])
    raise CasewrightError(f"the related rows pass {limit} at the table {table}", hint)

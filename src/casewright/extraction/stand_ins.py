"""Made-up rows in the place of other customers', for keys to them that cannot be null."""

from __future__ import annotations

import re
import uuid
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

from casewright.errors import Advice, CasewrightError

if TYPE_CHECKING:
    from casewright.extraction.live_database import LiveDatabase

Row = dict[str, Any]
#: If two customers shared these, a search for one would find both.
_NAMING = re.compile(r"name|mail|phone|mobile|login|handle|token|iban|account", re.IGNORECASE)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
#: Only the schema knows what else these may be: a time, a flag, JSON or an array.
_TYPED = re.compile(r"\d{4}-\d\d-\d\d.*|true|false|[\[{].*", re.DOTALL)


class StandIns:
    """Keeps nothing of another customer's row but the keys that taken rows name it by.

    A column that may be null is null. Any other gets the starting row's value, which fits the
    schema's types and checks, or a made-up one of that form if it must differ.
    """

    def __init__(self, database: LiveDatabase, table: str, start: Row) -> None:
        self._database, self._name, self._start = database, table, start
        self._table = database.tables[table]
        self._targets = {c for link in database.links if link.parent == table for c in link.targets}
        #: Each stand-in, with the keys of the row that it replaces.
        self._replaced: list[tuple[Row, Row]] = []

    @cached_property
    def _differing(self) -> set[str]:
        """The columns that cannot take the starting row's value."""
        links, required = self._database.links, self._table.required
        keys = {column for link in links if link.child == self._name for column in link.columns}
        free = [c for c in self._table.columns if c not in keys]
        free = [c for c in free if not _TYPED.fullmatch(str(self._start[c]))]
        found = {column for column in free if _NAMING.search(column)}
        for key in self._database.unique_keys(self._table):
            if required.issuperset(key) and found.isdisjoint(key):
                if not (usable := [c for c in key if c in free or c in self._targets]):
                    raise self._refusal(key)
                found.add(usable[-1])
        return found

    def replace(self, row: Row) -> None:
        real = {column: row[column] for column in self._targets}
        self._replaced.append((row, real))
        for column in self._table.columns:
            if column not in self._table.required:
                row[column] = None
            elif column not in self._differing:
                row[column] = self._start[column]
            elif not (column in real and self._is_number(column)):
                row[column] = self._made_up(column)

    def keep_keys(self, taken: dict[str, dict[Any, Row]]) -> None:
        """Give each stand-in those of its keys that a taken row names."""
        for link in (link for link in self._database.links if link.parent == self._name):
            # As text, since SQLite may keep one key as a number and as a string.
            named = {tuple(str(r[c]) for c in link.columns) for r in taken[link.child].values()}
            for row, real in self._replaced:
                if tuple(str(real[column]) for column in link.targets) in named:
                    row.update({column: real[column] for column in link.targets})

    def _is_number(self, column: str) -> bool:
        return column in self._table.numbers or isinstance(self._start[column], int | float)

    def _made_up(self, column: str) -> Any:
        like, number = self._start[column], len(self._replaced)
        if self._is_number(column):
            return str(Decimal(like) + number) if isinstance(like, str) else like + number
        if not isinstance(like, str):
            return like and number.to_bytes(len(like), "big")
        if _UUID.fullmatch(like):
            return str(uuid.UUID(int=number))
        if "@" in like:
            return f"other{number}@example.com"
        if not re.search(r"[^\W\d]", like):
            return re.sub(r"\d", "0", like)[: -len(str(number))] + str(number)
        return f"other{number}"[-max(len(like), len(str(number))) :]

    def _refusal(self, key: list[str]) -> CasewrightError:
        message = (
            "a key that cannot be null names another customer, and no row can be made up in that "
            f"one's place, as {' and '.join(key)} of {self._name} must be unique"
        )
        hint = Advice("leave out the table that has the key with {}", skip_tables=["TABLE"])
        return CasewrightError(message, hint)

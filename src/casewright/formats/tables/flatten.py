"""Cases as rows. A value gets a plain column only if that reads back the same, and else JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from casewright.core import canonical
from casewright.formats.tables import cells
from casewright.formats.tables.columns import (
    COLUMNS,
    EMPTY_MEANS_NONE,
    OPEN_MAPS,
    Column,
    column_named,
)
from casewright.formats.tables.options import ImportOptions

_DEFAULTS = ImportOptions()
#: Past this many, the keys of a map share one JSON cell.
_MOST_KEY_COLUMNS = 100


def flatten(cases: Sequence[dict[str, Any]]) -> list[list[str]]:
    """Return a header and a row for each case. The cases' data is emptied on the way."""
    columns = list(_columns_for(cases))
    rows = [[_take(case, column) for column in columns] for case in cases]
    used = [
        index
        for index, column in enumerate(columns)
        if column.name in ("id", "input") or any(row[index] for row in rows)
    ]
    return [[row[index] for index in used] for row in ([c.name for c in columns], *rows)]


def _columns_for(cases: Sequence[dict[str, Any]]) -> Iterator[Column]:
    for column in COLUMNS:
        if column.name in OPEN_MAPS:
            keys = dict.fromkeys(key for case in cases for key in case.get(column.name, ()))
            for key in list(keys)[:_MOST_KEY_COLUMNS]:
                own = column_named(f"{column.name}.{key}")
                is_plain = len(key) < 100 and key.isprintable() and not cells.FRAGILE.search(key)
                if own and own.path == (column.name, key) and is_plain:
                    yield own
        yield column


def _take(case: dict[str, Any], column: Column) -> str:
    """Remove a column's value from `case`, and return it as a cell."""
    if not column.path:
        return column.kind.write(case) if case else ""
    *above, key = column.path
    parent = case.get(above[0], {}) if above else case
    if key not in parent or (text := _lossless_cell(parent[key], column)) is None:
        return ""
    del parent[key]
    if above and not parent:
        del case[above[0]]
    return text


def _lossless_cell(value: Any, column: Column) -> str | None:
    if value is None or (value == [] and column.name not in EMPTY_MEANS_NONE):
        return None
    try:
        text = column.kind.write(value)
        if not text.strip() or cells.FRAGILE.search(text):
            return None
        return text if canonical(column.kind.read(text, _DEFAULTS)) == canonical(value) else None
    except (ValueError, TypeError, AttributeError):  # The value is not of the column's kind.
        return None

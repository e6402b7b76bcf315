"""Reading a copy as its trial ends: the rows that changed, and the answers to the checks."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

from casewright.limits import MAX_STATE_ROWS
from casewright.runtime.copies.plan import DataCopy, DataError, Row, TableDifference
from casewright.runtime.values import Unstorable, describe_error, to_json

#: Only these may be random: a UUID, or a long run of letters and digits with both in it.
_TOKEN = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![a-z\d])(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8,}",
    re.IGNORECASE,
)
_MOST_TOKENS = 200


def end_state(name: str, copy: DataCopy, queries: list[str]) -> dict[str, Any]:
    """Return the data of a `DataState`. What cannot be read has an `error` in its place."""
    state: dict[str, Any] = {"name": name, "answers": [_answer(copy, query) for query in queries]}
    try:
        changes = [change for table in copy.differences() for change in row_changes(table)]
        if len(changes) > MAX_STATE_ROWS:
            raise DataError(f"more than {MAX_STATE_ROWS:,} rows changed")
        state["changes"] = changes = to_json(changes)
        _mark_new_tokens(changes, copy)
    except (DataError, OSError, Unstorable) as error:
        state |= {"changes": None, "error": _cause(error)}
    return state


def _answer(copy: DataCopy, query: str) -> dict[str, Any]:
    try:
        if len(rows := copy.query(query, MAX_STATE_ROWS + 1)) > MAX_STATE_ROWS:
            raise DataError(f"it gives more than {MAX_STATE_ROWS:,} rows")
        return {"query": query, "rows": to_json(rows)}
    except (DataError, OSError, Unstorable) as error:
        return {"query": query, "error": _cause(error)}


def _cause(error: Exception) -> str:
    if isinstance(error, Unstorable):
        return f"the result {error}"
    return str(error) if isinstance(error, DataError) else describe_error(error)


def row_changes(difference: TableDifference) -> Iterator[dict[str, Any]]:
    """Pair the rows that went with those that came, and yield the data of each `RowChange`."""
    table, key, gone, new, references = difference
    gone, new = _without(gone, new), _without(new, gone)
    about = {"table": table, "key": key, "references": references}

    def key_of(row: Row) -> str:
        return _text([row.get(column) for column in key])

    earlier: dict[str, list[Row]] = {}
    for row in gone:
        earlier.setdefault(key_of(row), []).append(row)
    for row in new:
        same = earlier.get(key_of(row)) if key else None
        yield about | {"before": same.pop(0) if same else None, "after": row}
    yield from (about | {"before": row} for rows in earlier.values() for row in rows)


def _without(rows: list[Row], others: list[Row]) -> list[Row]:
    left, kept = Counter(map(_text, others)), []
    for row in rows:
        if left[text := _text(row)]:
            left[text] -= 1
        else:
            kept.append(row)
    return kept


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def _mark_new_tokens(changes: list[dict[str, Any]], copy: DataCopy) -> None:
    """Name the columns with a token that the start did not have, as a random id is."""
    had = cache(copy.had)
    for change in changes:
        before = change.get("before") or {}
        change["new_tokens"] = [
            column
            for column, value in (change.get("after") or {}).items()
            if isinstance(value, str | dict | list) and value != before.get(column)
            if had.cache_info().currsize < _MOST_TOKENS
            and not all(map(had, _TOKEN.findall(str(value))[:5]))
        ]

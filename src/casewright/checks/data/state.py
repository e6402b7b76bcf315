"""The check `state`, which asks the copy a question at the end of the trial."""

from __future__ import annotations

from typing import Any

from casewright.checks.data.cells import fits, has_cells, pair_up
from casewright.checks.registry import check
from casewright.core import Trace, Verdict
from casewright.core.base import Json, Word
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence, count

_MOST_SHOWN = 5


def _require_one_expectation(rows: Any, equals: Any, **others: Any) -> None:
    if (rows is None) == (equals is None):
        raise ValueError("needs either `rows` or `equals`; for a null, write `rows: [[null]]`")
    if any(row in ({}, []) for row in rows or ()):
        raise ValueError("has an empty row; to expect none, write `rows: []`")


@check(
    label="Leaves the data so",
    unmasked=("data", "in_order"),
    validate=_require_one_expectation,
    queries=lambda query, data, **others: [(data, query)],
    offered=False,
)
def state(
    trace: Trace,
    *,
    query: Word,
    rows: list[Json] | None = None,
    equals: Json = None,
    data: Word | None = None,
    in_order: bool = False,
) -> Verdict:
    """At the end, a read-only `query` on the copy of `data` gives exactly `rows`, or one value.

    A row is a list of cells, or a map of the columns that matter. Their order counts with
    `in_order: true`. On a JSON file the query is a path, such as `orders.*.status`. On a folder it
    is a file's name, which gives its text, or a pattern, which gives the names that match.
    """
    actual = trace.state(data).rows(query)
    expected = [[equals]] if rows is None else rows
    if actual and rows is None and len(actual[0]) != 1:
        raise MissingEvidence("`equals` needs a query that gives one column; or use `rows`")
    if len(expected) == len(actual) == len(match_rows(expected, actual, in_order)):
        return Verdict(True)
    wanted = quote(equals) if rows is None else _describe(rows)
    return Verdict(False, f"{quote(query)} gave {_describe(actual)}; expected {wanted}")


def match_rows(expected: list[Any], actual: list[dict[str, Any]], in_order: bool) -> dict[int, int]:
    """Pair expected rows with those that a query gave, by their indexes."""
    if in_order:
        return {n: n for n, fit in enumerate(map(_is_row, expected, actual)) if fit}
    options = [[n for n, row in enumerate(actual) if _is_row(e, row)] for e in expected]
    return pair_up(options, lambda _: True)


def _is_row(expected: Any, row: dict[str, Any]) -> bool:
    cells = list(row.values())
    if isinstance(expected, list):
        return fits(expected, cells)
    if not isinstance(expected, dict):
        return fits([expected], cells)
    # A path into JSON gives one cell, which may itself be the record.
    record = cells[0] if len(cells) == 1 and isinstance(cells[0], dict) else {}
    return has_cells(expected, row) or has_cells(expected, record)


def _describe(rows: list[Any]) -> str:
    shown = ", ".join(quote(row, 400) for row in rows[:_MOST_SHOWN])
    more = ", ..." if len(rows) > _MOST_SHOWN else ""
    return f"{count(len(rows), 'row')}: {shown}{more}" if rows else "no row"

"""A suite's cases, ready to be searched and filtered."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from casewright.cases.duplicates import DuplicateReport, find_duplicates
from casewright.core import Case, Suite
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.case_results import LastResult

#: In the order that they are shown. A result counts only for the case as it is now.
RESULTS = {
    "failed": "Failed",
    "error": "Undecided",
    "passed": "Passed",
    "changed": "Edited since",
    "none": "Not run",
    "skipped": "Left out",
}


class CaseRow:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.hash: str | None = None

    @cached_property
    def text(self) -> str:
        case = self.case
        turns = [[turn.input, turn.expect] for turn in case.turns]
        parts = [case.id, case.title, case.description, case.domain, case.tags, case.input]
        return "\n".join(_words([parts, case.params, case.expect, turns])).casefold()


class CaseIndex:
    """A row for each case. Those of cases that an edit left alone are reused from `earlier`."""

    def __init__(self, suite: Suite, earlier: CaseIndex | None = None) -> None:
        self.suite: Suite = suite
        same_checks = earlier and repr(earlier.suite.expect) == repr(suite.expect)
        known = {id(row.case): row for row in earlier.rows} if earlier and same_checks else {}
        self.rows: list[CaseRow] = [known.get(id(case)) or CaseRow(case) for case in suite.cases]
        self.by_id = {row.case.id: row for row in self.rows}
        self.waiting = [case for case in suite.cases if case.review_status == "needs_review"]
        self._counted: tuple[object, Counter[str]] = None, Counter()

    @cached_property
    def tags(self) -> list[str]:
        return sorted({tag for case in self.suite.cases for tag in case.tags})

    @cached_property
    def duplicates(self) -> DuplicateReport:
        return find_duplicates(self.suite)

    def result_of(self, row: CaseRow, results: Mapping[str, LastResult]) -> str:
        if not is_runnable(row.case):
            return "skipped"
        if (last := results.get(row.case.id)) is None:
            return "none"
        row.hash = row.hash or self.suite.case_hash(row.case)
        return last.status if last.case_hash == row.hash else "changed"

    def count(self, results: Mapping[str, LastResult]) -> Counter[str]:
        if self._counted[0] is not results:
            self._counted = results, Counter(self.result_of(row, results) for row in self.rows)
        return self._counted[1]

    def find(self, filters: Mapping[str, str], results: Mapping[str, LastResult]) -> list[CaseRow]:
        rows = self.rows
        for word in filters.get("q", "").casefold().split():
            rows = [row for row in rows if word in row.text]
        if tag := filters.get("tag"):
            rows = [row for row in rows if tag in row.case.tags]
        if review := filters.get("review"):
            rows = [row for row in rows if row.case.review_status == review]
        if state := filters.get("state"):
            rows = [row for row in rows if row.case.disabled == (state == "disabled")]
        if result := filters.get("result"):
            rows = [row for row in rows if self.result_of(row, results) == result]
        return rows


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _words(item)
    elif value is not None:
        yield str(value)

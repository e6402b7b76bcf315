"""Cases from a spreadsheet, JSON or YAML, or from another tool's file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from casewright import stored_advice
from casewright.checks import CheckRegistry
from casewright.core import Case, Snapshot, Suite
from casewright.core.rules import CaseRules, expectations_in
from casewright.errors import Advice, CasewrightError, Problem, count
from casewright.files.documents import in_file_order
from casewright.files.text import name_of, stem_of
from casewright.formats.case_files.reading import read_drafts
from casewright.formats.suites.translation import OwnChecks, Translation, inheriting, no_own_checks
from casewright.formats.tables.drafts import RowDraft, give_ids
from casewright.formats.tables.options import ImportOptions

_REMARKS = ("unmapped", "note")


class Imported(NamedTuple):
    #: Each has all its checks, those that the file gave to every case included.
    cases: list[Case]
    #: What was assumed or passed over, and each expectation that was not carried over.
    remarks: list[Problem]
    foreign: Translation | None
    #: If the file is a suite of ours, its settings that decide what the cases catch.
    rules: dict[str, Any]

    def as_suite(self) -> tuple[dict[str, Any], list[Case]]:
        """The settings that the file gave, and the cases as they stand in a suite with those."""
        if not self.foreign:
            return self.rules, self.cases
        shared = self.foreign.shared_checks()
        cases = [case.replace(**inheriting(shared, case.expect)) for case in self.cases]
        return self.foreign.fields | {"expect": shared}, cases


def import_cases(path: str | os.PathLike[str], **options: Any) -> list[Case]:
    """The cases in a CSV, TSV, Excel, JSON, JSON Lines or YAML file, not yet masked.

    The options are `map` (from the file's column names to ours), `ignore` (columns to leave
    out), `sheet`, `encoding`, `date_order` and `decimal`; and for other tools' files `format`,
    `reference` and `trajectory`. Raises `CasewrightError` with every problem in the file, and
    warns of what was assumed, passed over or not carried over.
    """
    return _with_warnings(path, options).cases


def _with_warnings(path: str | os.PathLike[str], options: dict[str, Any]) -> Imported:
    imported = read_file(Path(path), ImportOptions(**options))
    for remark in imported.remarks:
        warnings.warn(str(remark), stacklevel=3)
    return imported


def import_suite(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    version: str | None = None,
    **options: Any,
) -> Suite:
    """`import_cases` as a new suite, which is named after the file by default."""
    settings, cases = _with_warnings(path, options).as_suite()
    chosen = {key: value for key, value in (("name", name), ("version", version)) if value}
    return Suite(**{"name": stem_of(path)} | settings | chosen, cases=cases)


def read_cases(path: Path, options: ImportOptions) -> tuple[list[Case], list[str]]:
    """The cases, and the remarks on the reading without the file's name."""
    imported = read_file(path, options)
    return imported.cases, [without_file(remark) for remark in imported.remarks]


def without_file(remark: Problem) -> str:
    """A remark with a position keeps the name, so that an editor can jump to it."""
    return str(remark if remark.line else remark._replace(file=None))


def read_file(
    path: Path,
    options: ImportOptions,
    catalogue: CheckRegistry | None = None,
    shared: dict[str, Any] | None = None,
    own_checks: OwnChecks = no_own_checks,
) -> Imported:
    """The cases, for a suite with these checks and this `expect`."""
    try:
        reading = read_drafts(path, options, own_checks)
    except CasewrightError as error:
        raise _in_file(path, error.problems) from None
    drafts = reading.drafts
    problems = [problem for problem in reading.problems if problem.code not in _REMARKS]
    repeats = give_ids([draft.data for draft in drafts])
    problems += _problems_across_fields(drafts, catalogue or CheckRegistry(), shared or {})
    cases = []
    for draft in drafts:
        source = {"kind": "imported", "file": name_of(path), "row": draft.row}
        try:
            cases.append(Case.from_data({"source": source} | draft.data))
        except CasewrightError as error:
            problems += map(draft.locate, error.problems)
    if problems or not cases:
        raise _in_file(path, problems or [Problem("the file holds no cases")])
    if repeats:
        reading.notes.append(
            f"kept {count(repeats, 'row')} with the same input as an earlier one; "
            + stored_advice.LIST_DUPLICATES
        )
    remarks = [*map(Problem, reading.notes), *reading.problems]
    placed = [remark._replace(file=remark.file or str(path)) for remark in remarks]
    return Imported(cases, placed, reading.foreign, reading.rules)


def _in_file(path: Path, problems: list[Problem]) -> CasewrightError:
    named = (problem._replace(file=problem.file or str(path)) for problem in problems)
    return CasewrightError(in_file_order(dict.fromkeys(named)))


def _problems_across_fields(
    drafts: list[RowDraft], catalogue: CheckRegistry, shared: dict[str, Any]
) -> Iterator[Problem]:
    cases = [draft.data for draft in drafts]

    def located(problem: Problem) -> Problem:
        return drafts[int(problem.path[1])].locate(problem._replace(path=problem.path[2:]))

    def describe(path: Any) -> str:
        return f"line {located(Problem('', path=path)).line}"

    rules = CaseRules({"expect": shared}, describe)
    for index, case in enumerate(cases):
        for problem in rules.broken_by(index, case):
            # An input that could not be read has been reported already.
            if len(problem.path) > 2 or drafts[index].whole:
                yield located(problem)
        for path, expect in expectations_in(case):
            try:
                catalogue.bind(expect, ("cases", index, *path))
            except CasewrightError as error:
                yield from map(located, error.problems)
    for draft in drafts:
        if not isinstance(draft.data.get("snapshot"), Snapshot) and draft.data.pop("snapshot", 0):
            hint = Advice(
                "use `casewright suite move-case`, or leave it out with {}", ignore=["snapshot"]
            )
            yield draft.locate(Problem("a snapshot cannot be imported", hint, path=("snapshot",)))

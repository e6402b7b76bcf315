"""Importing cases from a spreadsheet, JSON or YAML, or from another tool's file."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from casewright import stored_advice
from casewright.cases.edits import free_id
from casewright.cases.move import losses_in
from casewright.cases.overrides import with_suite_prohibitions
from casewright.cases.weakening import require_as_strong
from casewright.checks import CheckRegistry
from casewright.core import Case, Snapshot, Suite
from casewright.core.rules import CaseRules, expectations_in
from casewright.errors import Advice, CasewrightError, Problem, count
from casewright.files.documents import in_file_order
from casewright.files.text import PathLike, name_of, stem_of
from casewright.formats.case_files.reading import read_drafts
from casewright.formats.suites.translation import (
    OwnChecks,
    Translation,
    inherit_checks,
    no_own_checks,
)
from casewright.formats.tables.drafts import RowDraft, give_ids
from casewright.formats.tables.options import ImportOptions
from casewright.ingest.add_cases import Added, Destination, add_cases, masker_at, target_suite
from casewright.storage.snapshots import SnapshotFolder
from casewright.suites.load_foreign import own_checks
from casewright.suites.validate import build_suite, catalogue_of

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
        """Return the file's settings, and the cases as they stand in a suite with those."""
        if not self.foreign:
            return self.rules, self.cases
        shared = self.foreign.shared_checks()
        cases = [case.replace(**inherit_checks(shared, case.expect)) for case in self.cases]
        return self.foreign.fields | {"expect": shared}, cases


def import_file(
    source: PathLike, destination: Destination, options: ImportOptions | None = None
) -> tuple[Added, list[str]]:
    """Add every case in `source`, or none. Also returns notes on how the file was read.

    From another tool's suite, a new suite also takes the settings. An expectation that cannot be
    carried over is among the notes, and keeps its case from passing.
    """
    source, options = Path(source), options or ImportOptions()
    if os.path.realpath(source) == os.path.realpath(destination.path):
        message = "the suite would replace the file that it is imported from"
        raise CasewrightError(Problem(message, "save it under another name", str(source)))
    if destination.into:
        registry = catalogue_of(suite := target_suite(destination))
        # The suite can name only the checks that its own `imports` define.
        known = own_checks(None)
        imported = read_file(source, options, registry, suite.expect, lambda _: known(None))
        cases = [with_suite_prohibitions(suite, case) for case in imported.cases]
        home = imported.rules and Suite.from_data({"name": "source"} | imported.rules)
        if home and (losses := list(losses_in(cases, home, suite))):
            hint = Advice("make the suites agree, or use `casewright suite move-case`")
            raise CasewrightError(Problem(loss, hint, str(destination.into)) for loss in losses)
        added = add_cases(cases, destination)
    else:
        imported = read_file(source, options, checks=own_checks(source.parent))
        settings, cases = imported.as_suite()
        if imported.foreign:
            settings = _masked_settings(settings, cases, imported.foreign, source, destination)
        added = add_cases(cases, destination, settings=settings)
    return added, [_remark_text(remark) for remark in imported.remarks]


def _masked_settings(
    settings: dict[str, Any],
    cases: list[Case],
    file: Translation,
    source: Path,
    destination: Destination,
) -> dict[str, Any]:
    """Validate another tool's settings, and mask them as the cases will be."""
    try:
        suite = build_suite(settings, source.parent, SnapshotFolder(source.parent))
    except CasewrightError as error:
        raise CasewrightError(map(file.locate, error.problems)) from None
    masked, findings = masker_at(destination, suite).mask_settings(suite)
    if findings:
        require_as_strong(suite.replace(cases=cases), masked.replace(cases=cases), source)
    return masked.settings()


def import_cases(path: PathLike, **options: Any) -> list[Case]:
    """Read the cases in a CSV, TSV, Excel, JSON, JSON Lines or YAML file, not yet masked.

    The options are `map` (from the file's column names to ours), `ignore` (columns to leave
    out), `sheet`, `encoding`, `date_order` and `decimal`; and for other tools' files `format`,
    `reference` and `trajectory`. Raises `CasewrightError` with every problem in the file, and
    warns of what was assumed, passed over or not carried over.
    """
    return _read_and_warn(path, options).cases


def _read_and_warn(path: PathLike, options: dict[str, Any]) -> Imported:
    imported = read_file(Path(path), ImportOptions(**options))
    for remark in imported.remarks:
        warnings.warn(str(remark), stacklevel=3)
    return imported


def import_suite(
    path: PathLike,
    *,
    name: str | None = None,
    version: str | None = None,
    **options: Any,
) -> Suite:
    """Read a file as `import_cases` does, into a new suite named after the file by default."""
    settings, cases = _read_and_warn(path, options).as_suite()
    chosen = {key: value for key, value in (("name", name), ("version", version)) if value}
    return Suite(**{"name": stem_of(path)} | settings | chosen, cases=cases)


def read_good_rows(path: Path, options: ImportOptions) -> tuple[Imported, list[Problem]]:
    """Read a table without its bad rows, and return their problems too.

    A row that repeats an id gets a number after it. A problem of the whole file is still raised.
    """
    bad_rows: list[Problem] = []
    return read_file(path, options, bad_rows=bad_rows), bad_rows


def _remark_text(remark: Problem) -> str:
    """Leave the file's name out of a remark, unless it has a line for an editor to jump to."""
    return str(remark if remark.line else remark._replace(file=None))


def read_file(
    path: Path,
    options: ImportOptions,
    registry: CheckRegistry | None = None,
    shared: dict[str, Any] | None = None,
    checks: OwnChecks = no_own_checks,
    bad_rows: list[Problem] | None = None,
) -> Imported:
    """Read the cases for a suite that has this `registry` of checks and this `shared` expect.

    With `bad_rows`, the problems of a table's single rows go there, and those rows are left out.
    """
    try:
        reading = read_drafts(path, options, checks)
    except CasewrightError as error:
        raise _in_file(path, error.problems) from None
    drafts = reading.drafts
    problems = [problem for problem in reading.problems if problem.code not in _REMARKS]
    if bad_rows is not None:
        reading.notes += _number_repeated_ids(drafts)
    repeats = give_ids([draft.data for draft in drafts])
    problems += _problems_across_fields(drafts, registry or CheckRegistry(), shared or {})
    read: list[tuple[RowDraft, Case]] = []
    for draft in drafts:
        source = {"kind": "imported", "file": name_of(path), "row": draft.row}
        try:
            read.append((draft, Case.from_data({"source": source} | draft.data)))
        except CasewrightError as error:
            problems += map(draft.locate, error.problems)
    lines, header = {problem.line for problem in problems}, reading.header_line
    if bad_rows is not None and problems and header and lines.isdisjoint((None, header)):
        bad_rows += _in_file(path, problems).problems
        read = [each for each in read if each[0].locate(Problem("")).line not in lines]
        problems = []
    cases = [case for _, case in read]
    if problems or not (cases or bad_rows):
        raise _in_file(path, problems or [Problem("the file holds no cases")])
    if repeats:
        reading.notes.append(
            f"kept {count(repeats, 'row')} with the same input as an earlier one; "
            + stored_advice.LIST_DUPLICATES
        )
    remarks = [*map(Problem, reading.notes), *(p for p in reading.problems if p.code in _REMARKS)]
    placed = [remark._replace(file=remark.file or str(path)) for remark in remarks]
    return Imported(cases, placed, reading.foreign, reading.rules)


def _number_repeated_ids(drafts: list[RowDraft]) -> list[str]:
    named = [draft.data for draft in drafts if isinstance(draft.data.get("id"), str)]
    taken, seen, repeats = {data["id"].strip() for data in named}, set(), 0
    for data in named:
        if (id := data["id"].strip()) in seen:
            data["id"] = free_id(id, taken)
            taken.add(data["id"])
            repeats += 1
        seen.add(id)
    return [f"kept {count(repeats, 'row')} with the id of an earlier one"] if repeats else []


def _in_file(path: Path, problems: list[Problem]) -> CasewrightError:
    named = (problem._replace(file=problem.file or str(path)) for problem in problems)
    return CasewrightError(in_file_order(dict.fromkeys(named)))


def _problems_across_fields(
    drafts: list[RowDraft], registry: CheckRegistry, shared: dict[str, Any]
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
                registry.bind(expect, ("cases", index, *path))
            except CasewrightError as error:
                yield from map(located, error.problems)
    for draft in drafts:
        if not isinstance(draft.data.get("snapshot"), Snapshot) and draft.data.pop("snapshot", 0):
            hint = Advice(
                "use `casewright suite move-case`, or leave it out with {}", ignore=["snapshot"]
            )
            yield draft.locate(Problem("a snapshot cannot be imported", hint, path=("snapshot",)))

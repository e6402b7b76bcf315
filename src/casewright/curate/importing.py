"""Cases from a spreadsheet, JSON or YAML."""

from __future__ import annotations

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from casewright.checks import Catalogue
from casewright.errors import CasewrightError, Problem, count
from casewright.files.documents import collector_paused, in_file_order
from casewright.formats.tables.drafts import Draft
from casewright.formats.tables.options import ImportOptions
from casewright.formats.tables.reading import read_drafts
from casewright.model import Case, Suite, canonical, digest
from casewright.model.rules import broken_rules, expectations_in

# An address, or a number as long as a phone number.
_GUESSABLE = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w.-]++|\d(?:[ ().-]{0,2}\d){6,}+")


def import_cases(path: str | os.PathLike[str], **options: Any) -> list[Case]:
    """The cases in a CSV, TSV, Excel, JSON, JSON Lines or YAML file, not yet masked.

    The options are `map` (from the file's column names to ours), `ignore` (columns to leave
    out), `sheet`, `encoding`, `date_order` and `decimal`. Raises `CasewrightError` with every
    problem in the file, and warns of what was assumed or passed over.
    """
    cases, notes = read_cases(Path(path), ImportOptions(**options))
    for note in notes:
        warnings.warn(f"{path}: {note}", stacklevel=2)
    return cases


def import_suite(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    version: str | None = None,
    **options: Any,
) -> Suite:
    """`import_cases` as a new suite, which is named after the file by default."""
    return Suite(name=name or Path(path).stem, version=version, cases=import_cases(path, **options))


def read_cases(
    path: Path,
    options: ImportOptions,
    catalogue: Catalogue | None = None,
    shared: dict[str, Any] | None = None,
) -> tuple[list[Case], list[str]]:
    """The cases, and notes on the reading, for a suite with these checks and this `expect`."""
    with collector_paused():
        try:
            reading = read_drafts(path, options)
        except CasewrightError as error:
            raise _in_file(path, error.problems) from None
        drafts, problems = reading.drafts, reading.problems
        repeats = _give_ids(drafts)
        problems += _problems_across_fields(drafts, catalogue or Catalogue(), shared or {})
        cases = []
        for draft in drafts:
            source = {"kind": "imported", "file": path.name, "row": draft.row}
            try:
                cases.append(Case.from_data({"source": source} | draft.data))
            except CasewrightError as error:
                problems += map(draft.locate, error.problems)
    if problems or not cases:
        raise _in_file(path, problems or [Problem("the file holds no cases")])
    if repeats:
        reading.notes.append(
            f"kept {count(repeats, 'row')} with the same input as an earlier one; "
            "`casewright suite dedupe` lists them"
        )
    return cases, reading.notes


def _in_file(path: Path, problems: list[Problem]) -> CasewrightError:
    return CasewrightError(in_file_order(p._replace(file=str(path)) for p in problems))


def _give_ids(drafts: list[Draft]) -> int:
    """Name each case that has no id by what it asks. Returns how many repeat an earlier one.

    The id stays when rows move or an expectation is put right.
    """
    taken = {str(draft.data["id"]) for draft in drafts if "id" in draft.data}
    uses, asked = Counter[str](), Counter[str]()
    for data in (draft.data for draft in drafts if "id" not in draft.data):
        question = canonical([data.get(k) for k in ("input", "turns", "history", "params", "now")])
        whole = digest(question)
        # With the masked text beside it, a full hash would give a number away to a search.
        stem = f"case-{digest(_GUESSABLE.sub('', question))[:8]}{whole[:2]}"
        uses[stem] += 1
        while (name := stem if uses[stem] == 1 else f"{stem}-{uses[stem]}") in taken:
            uses[stem] += 1
        data["id"] = name
        asked[whole] += 1
    return asked.total() - len(asked)


def _problems_across_fields(
    drafts: list[Draft], catalogue: Catalogue, shared: dict[str, Any]
) -> Iterator[Problem]:
    cases = [draft.data for draft in drafts]

    def located(problem: Problem) -> Problem:
        return drafts[int(problem.path[1])].locate(problem._replace(path=problem.path[2:]))

    def describe(path: Any) -> str:
        return f"line {located(Problem('', path=path)).line}"

    for problem in broken_rules({"expect": shared, "cases": cases}, describe):
        # An input that could not be read has been reported already.
        if len(problem.path) > 2 or drafts[int(problem.path[1])].whole:
            yield located(problem)
    for path, expect in expectations_in({"cases": cases}):
        try:
            catalogue.bind(expect, path)
        except CasewrightError as error:
            yield from map(located, error.problems)
    for draft in drafts:
        if draft.data.pop("snapshot", None):
            hint = "use `casewright suite move-case`, or leave it out with --ignore-column snapshot"
            yield draft.locate(Problem("a snapshot cannot be imported", hint, path=("snapshot",)))

"""A suite's cases as a CSV, TSV or Excel file that `suite import` reads back."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from casewright.core import Suite
from casewright.errors import CasewrightError, Problem, count, some
from casewright.files.text import PathLike
from casewright.formats.tables import delimited
from casewright.formats.tables.flatten import flatten
from casewright.storage.destinations import write_output

TABLE_FORMATS = ("csv", "tsv", "xlsx")
_IN_ROWS = ("format", "expect", "stubs", "lookalikes")


def export_table(
    suite: Suite, path: PathLike, format: str | None = None, *, force: bool = False
) -> list[str]:
    """Write a row for each case, in `format` or else by the suffix. Return what was left out.

    The suite's own checks and stubs go into each row, so that every case expects what it did.
    """
    path = Path(path)
    format = format or path.suffix.lower().removeprefix(".")
    if format not in TABLE_FORMATS:
        raise CasewrightError(Problem("not a table's name", "use .csv, .tsv or .xlsx", str(path)))
    if ids := [case.id for case in suite.cases if suite.data_of(case)]:
        message = f"a table cannot hold the `data` that {some(ids)} would run on"
        hint = "export them as .yaml or .json, which takes it along, or select other cases"
        raise CasewrightError(Problem(message, hint, str(path)))
    rows = flatten(
        [
            suite.with_shared_stubs(case)
            .without_snapshot()
            .replace(expect=suite.expectations(case), without=[])
            .to_data()
            for case in suite.cases
        ]
    )
    if format == "xlsx":
        from casewright.formats.tables import workbook

        if problems := list(_too_long(suite, rows, workbook.MAX_CELL_LENGTH)):
            raise CasewrightError(problem._replace(file=str(path)) for problem in problems)
        data = workbook.dump(rows)
    else:
        data = delimited.dump(rows, "\t" if format == "tsv" else ",")
    write_output(path, data, force=force)
    return list(_notes(suite))


def _too_long(suite: Suite, rows: list[list[str]], limit: int) -> Iterator[Problem]:
    for case, row in zip(suite.cases, rows[1:], strict=True):
        for name, cell in zip(rows[0], row, strict=True):
            if len(cell.encode("utf-16-le")) > 2 * limit:
                message = f"case {case.id!r}: {name} is longer than the {limit:,} characters"
                yield Problem(f"{message} that Excel holds in a cell", "export it as CSV")


def _notes(suite: Suite) -> Iterator[str]:
    if settings := [key for key in suite.settings() if key not in _IN_ROWS]:
        yield f"a table holds only cases, so it lacks the suite's {', '.join(settings)}"
    if suite.expect:
        yield f"the suite's checks ({', '.join(suite.expect)}) are in each row that they apply to"
    if suite.stubs:
        yield "the suite's stubs are in each row"
    if ids := [case.id for case in suite.cases if case.snapshot]:
        yield (
            f"a table cannot hold snapshots, so {count(len(ids), 'case')} will need recording "
            f"again if imported from it: {some(ids)}"
        )

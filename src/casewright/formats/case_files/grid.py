"""Reading the rows under a header as cases."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

from casewright.errors import Advice, CasewrightError, Problem, count
from casewright.formats.case_files.agenticlens import translate
from casewright.formats.case_files.contents import TableContents
from casewright.formats.tables import cells
from casewright.formats.tables.cells import Row, TypedCell
from casewright.formats.tables.columns import (
    EMPTY_MEANS_NONE,
    Column,
    ColumnNames,
    holds_input,
    set_value,
    unknown_column,
)
from casewright.formats.tables.delimited import HOW_TO_QUOTE, split_json
from casewright.formats.tables.drafts import RowDraft
from casewright.formats.tables.options import ImportOptions

_MOST_TITLE_ROWS = 30
MAX_COLUMNS = 2_000


def find_header(rows: Iterable[Row], names: ColumnNames) -> tuple[tuple[int, ...], Row]:
    """Return a score and the first of the top rows that names the most columns."""

    def scored(row: Row) -> tuple[tuple[int, ...], Row]:
        known = [cell for cell in row.cells[:MAX_COLUMNS] if names.knows(cell)]
        has_input = any(holds_input(names.column(cell)) for cell in known)
        return (len(known), has_input, sum(bool(cell.strip()) for cell in row.cells) > 1), row

    top = map(scored, islice(rows, _MOST_TITLE_ROWS + 1))
    return max(top, key=lambda pair: pair[0], default=((0, 0, 0), Row(1, [])))


class Grid:
    """Reads a table's rows. With `delimited`, as in CSV, a row of the wrong width is an error."""

    def __init__(
        self, header: Row, names: ColumnNames, options: ImportOptions, delimited: bool
    ) -> None:
        if len(header.cells) > MAX_COLUMNS:
            message = f"there are more than {MAX_COLUMNS:,} columns"
            raise CasewrightError(Problem(message, line=header.line))
        self._header, self._names, self._options = header, names, options
        self._delimited = delimited
        self._titles = [cell.strip() or f"column {n}" for n, cell in enumerate(header.cells, 1)]
        self._columns = {n: c for n, t in enumerate(self._titles) if (c := names.column(t))}
        self._width = max((n for n, cell in enumerate(header.cells, 1) if cell.strip()), default=0)

    def read(self, rows: Iterable[Row]) -> TableContents:
        header = self._header
        contents = TableContents(
            problems=[p._replace(line=header.line) for p in self._header_problems()],
            header_line=header.line,
        )
        if not any(map(holds_input, self._columns.values())):
            return contents
        rows, above = list(rows), 0
        self._learn_decimal_mark([row for row in rows if row.line > header.line])
        for row in rows:
            if row.line < header.line:
                above += 1
            elif row.cells == header.cells:
                if row.line > header.line:
                    contents.notes.append(f"passed over line {row.line}, which repeats the header")
            elif misshapen := self._shape_problem(row):
                contents.problems.append(misshapen._replace(line=row.line))
            else:
                data, problems = self._case(row)
                locate = partial(self._locate, row.line)
                contents.problems += problems
                contents.drafts.append(
                    RowDraft(len(contents.drafts) + 1, data, locate, not problems)
                )
        if above:
            contents.notes.append(
                f"passed over {count(above, 'row')} above the header on line {header.line}"
            )
        return contents

    def _learn_decimal_mark(self, rows: list[Row]) -> None:
        """Infer the decimal mark: `0,25` in one cell settles `1.200` in another."""
        numeric = [n for n, column in self._columns.items() if column.kind is cells.NUMBER]
        marks = cells.decimal_marks(
            c for row in rows for n in numeric for c in row.cells[n : n + 1]
        )
        if len(marks) == 1 and not self._options.decimal:
            self._options = replace(self._options, decimal=marks.pop())
        elif marks:
            self._options = replace(self._options, semicolons=True)

    def _header_problems(self) -> Iterator[Problem]:
        # With no name that we know, this row may be somebody's data, which is never repeated.
        is_header = any(map(self._names.knows, self._titles)) or all(
            re.fullmatch(r"[^\W\d]{0,30}\d?", cell.strip()) for cell in self._header.cells
        )
        first: dict[Column, int] = {}
        for index, title in enumerate(self._titles):
            if column := self._columns.get(index):
                if (other := first.setdefault(column, index)) != index:
                    message = f"columns {other + 1} and {index + 1} both give {column.name}"
                    yield Problem(message, "keep one of them", column=index + 1)
            elif is_header and self._header.cells[index].strip() and not self._names.knows(title):
                yield unknown_column(title)._replace(column=index + 1)
        yield from self._names.unused(self._titles)
        if not any(map(holds_input, first)):
            hint = Advice(
                "name one so in the header row, or say which it is with {}", map={"THEIRS": "input"}
            )
            yield Problem("there is no column `input`", hint)

    def _shape_problem(self, row: Row) -> Problem | None:
        if self._delimited and (index := split_json(row.cells)) is not None:
            return Problem("this JSON is cut at a separator", HOW_TO_QUOTE, column=index + 1)
        if row.fault:
            return Problem(row.fault, HOW_TO_QUOTE)
        size = f"this row has {count(len(row.cells), 'cell')}, and the header {self._width}"
        if self._delimited and len(row.cells) < self._width:
            hint = "give it a separator for each empty cell, and quote a cell with a line break"
            return Problem(size, hint, column=len(row.cells) + 1)
        for index, cell in enumerate(row.cells):
            if index in self._columns or not cell.strip():
                continue
            if index >= len(self._titles) and self._delimited:
                return Problem(size, HOW_TO_QUOTE, column=index + 1)
            title = "".join(self._header.cells[index : index + 1]).strip()
            if not (title or self._names.knows(f"column {index + 1}")):
                hint = Advice("name it, or leave it out with {}", ignore=[f"column {index + 1}"])
                return Problem("this cell's column has no name", hint, column=index + 1)
        return None

    def _case(self, row: Row) -> tuple[dict[str, Any], list[Problem]]:
        data: dict[str, Any] = {}
        problems = []
        for index, cell in enumerate(row.cells):
            if (column := self._columns.get(index)) and cell.strip():
                try:
                    value = self._value(cell, column)
                    if value is not None and (value != [] or column.name in EMPTY_MEANS_NONE):
                        set_value(data, column.path, value)
                except ValueError as error:
                    where = (self._titles[index],)
                    problems.append(Problem(str(error), "", None, row.line, index + 1, where))
        problems += (self._locate(row.line, problem) for problem in translate(data))
        return data, problems

    def _value(self, cell: str, column: Column) -> Any:
        uses_value = column.kind in (cells.NUMBER, cells.TIME)
        if isinstance(cell, TypedCell) and cell.fault and (cell.value is None or not uses_value):
            raise ValueError(cell.fault)
        return column.kind.read(cell, self._options)

    def _locate(self, line: int, problem: Problem) -> Problem:
        holders = [n for n, c in self._columns.items() if problem.path[: len(c.path)] == c.path]
        if not (holders and problem.path):
            return problem._replace(line=line)
        index = max(holders, key=lambda n: len(self._columns[n].path))
        path = (self._titles[index], *problem.path[len(self._columns[index].path) :])
        return problem._replace(line=line, column=index + 1, path=path)

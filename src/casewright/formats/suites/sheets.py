"""A CSV file as a document: a list of maps, each of which knows its line."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from casewright.errors import CasewrightError, Problem, count
from casewright.files.documents import Document
from casewright.files.positions import Positions
from casewright.formats.tables.columns import column_named, holds_input
from casewright.formats.tables.delimited import HOW_TO_QUOTE, rows_of, separators_of
from casewright.formats.tables.options import ImportOptions

#: The rows in which a header is looked for, and the characters.
_TOP_ROWS, _TOP_LENGTH = 31, 100_000


class Header(NamedTuple):
    names: list[str]
    separator: str
    line: int


#: A row's cells as the tool spells them, if they can only be that tool's header.
HeaderSpeller = Callable[[list[str]], list[str] | None]


def header_of(text: str, path: Path, options: ImportOptions, tools: list[HeaderSpeller]) -> Header:
    """Find the first row that one of `tools` knows as its header, or else the first row."""
    top = text[:_TOP_LENGTH]
    firsts, known = [], []
    for separator in separators_of(top, path.suffix.lower()):
        rows = [
            Header([cell.strip() for cell in row.cells], separator, row.line)
            for row in islice(rows_of(top, separator), _TOP_ROWS)
        ]
        firsts += rows[:1]
        for row in rows:
            if names := next(filter(None, (spell(row.names) for spell in tools)), None):
                known.append(row._replace(names=names))
            if names or any(holds_input(column_named(options.map.get(n, n))) for n in row.names):
                break  # Below a header, whoever's it is, there is only data.
    return max(known or firsts, key=lambda row: len(row.names), default=Header([], ",", 1))


def sheet_document(text: str, path: Path, header: Header) -> Document:
    """Read the rows below the header. An empty cell is left out of its row."""
    names, separator, _ = header
    rows = [row for row in rows_of(text, separator) if row.line > header.line]
    problems = [
        Problem(f"the column {name[:60]!r} appears twice", line=header.line)
        for name, times in Counter(filter(None, names)).items()
        if times > 1
    ]
    records = []
    positions = Positions()
    positions.add(0, None, ((header.line, 1), (header.line, 1)))
    for row in rows:
        filled = [n for n, cell in enumerate(row.cells) if cell.strip()]
        has_stray_cell = any(n >= len(names) or not names[n] for n in filled)
        if row.fault or len(row.cells) < len(names) or has_stray_cell:
            columns = count(sum(map(bool, names)), "column")
            size = f"this row has {count(len(row.cells), 'cell')}, for {columns}"
            problems.append(Problem(row.fault or size, HOW_TO_QUOTE, line=row.line))
            continue
        records.append({names[n]: row.cells[n] for n in filled})
        positions.add(1, None, ((row.line, 1), (row.line, 1)))
        for column, name in enumerate(names, 1):
            positions.add(2, name, ((row.line, column), (row.line, column)))
    if problems:
        raise CasewrightError(problem._replace(file=str(path)) for problem in problems)
    return Document(path, text, records, lambda _: positions)

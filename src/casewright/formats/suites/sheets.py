"""A CSV file as a document: a list of maps, each of which knows its line."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from pathlib import Path

from casewright.errors import CasewrightError, Problem, count
from casewright.files.documents import Document
from casewright.files.positions import Positions
from casewright.formats.tables.cells import Row
from casewright.formats.tables.delimited import HOW_TO_QUOTE, rows_of, separators_of

_LONGEST_HEADER = 100_000


def header_of(text: str, path: Path) -> tuple[list[str], str]:
    """The names of the columns, and the separator."""
    start = text[:_LONGEST_HEADER]
    headers = [
        ([cell.strip() for row in islice(rows_of(start, each), 1) for cell in row.cells], each)
        for each in separators_of(start, path.suffix.lower())
    ]
    return max(headers, key=lambda header: len(header[0]))


def sheet_document(text: str, path: Path) -> Document:
    """An empty cell is left out of its row."""
    names, separator = header_of(text, path)
    header, *rows = list(rows_of(text, separator)) or [Row(1, [])]
    problems = [
        Problem(f"the column {name[:60]!r} appears twice", line=header.line)
        for name, times in Counter(filter(None, names)).items()
        if times > 1
    ]
    records = []
    positions: Positions = {(): ((header.line, 1), (header.line, 1))}
    for index, row in enumerate(rows):
        filled = [n for n, cell in enumerate(row.cells) if cell.strip()]
        if (
            row.fault
            or len(row.cells) < len(names)
            or not all("".join(names[n : n + 1]) for n in filled)
        ):
            columns = count(sum(map(bool, names)), "column")
            size = f"this row has {count(len(row.cells), 'cell')}, for {columns}"
            problems.append(Problem(row.fault or size, HOW_TO_QUOTE, line=row.line))
            continue
        records.append({names[n]: row.cells[n] for n in filled})
        positions[index,] = (row.line, 1), (row.line, 1)
        positions |= {(index, name): ((row.line, n),) * 2 for n, name in enumerate(names, 1)}
    if problems:
        raise CasewrightError(problem._replace(file=str(path)) for problem in problems)
    return Document(path, text, records, lambda _: positions)

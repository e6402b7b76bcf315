"""Questions in a spreadsheet, which usually has other columns too."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from casewright.errors import CasewrightError, Problem
from casewright.files.text import read_bytes
from casewright.formats.tables.cells import Row
from casewright.formats.tables.delimited import decode, normalise_newlines, rows_of, separators_of

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls")

_QUESTION = ("question", "questions", "input")
_ROWS_BEFORE_A_HEADER = 20


def read_table(path: Path) -> tuple[list[tuple[str, str | None]], list[str]]:
    """Return each question with its domain, from every sheet, and notes on the reading."""
    try:
        tables, notes = _tables(read_bytes(path), path.suffix.lower())
        if not (headed := [rows for rows in map(_from_header, tables) if rows]):
            hint = "name it in the header row, or save the questions as .txt, one on each line"
            raise CasewrightError(Problem("there is no column `question`", hint))
        found = [question for rows in headed for question in _questions(rows)]
    except CasewrightError as error:
        raise CasewrightError(p._replace(file=str(path)) for p in error.problems) from None
    names = dict.fromkeys(cell.strip() for rows in headed for cell in rows[0].cells)
    if others := [name for name in names if name.casefold() not in ("", "domain", *_QUESTION)]:
        notes.append(f"{path}: only questions and domains are read, not {', '.join(others)}")
    return found, notes


def _tables(data: bytes, suffix: str) -> tuple[list[list[Row]], list[str]]:
    if suffix.startswith(".xls") or data.startswith(b"PK\x03\x04"):
        from casewright.formats.tables.workbook import sheets_of

        return list(sheets_of(data, None).values()), []
    try:
        text, guesses = decode(data, None)
    except CasewrightError as error:
        raise CasewrightError(p._replace(hint="save it as UTF-8") for p in error.problems) from None
    text = normalise_newlines(text).replace("\ufeff", "")
    readings = [
        _from_header(list(rows_of(text, separator, padded=True)))
        for separator in separators_of(text, suffix)
    ]
    notes = ["the questions are not UTF-8, so were read as Windows-1252"] if guesses else []
    return [max(readings, key=lambda rows: len(rows[0].cells) if rows else 0)], notes


def _names(row: Row) -> list[str]:
    return [cell.strip().casefold() for cell in row.cells]


def _from_header(rows: list[Row]) -> list[Row]:
    """Return the rows from the header on. A title above it may be the word "Questions"."""
    top = enumerate(rows[:_ROWS_BEFORE_A_HEADER])
    widths = {n: sum(map(bool, _names(row))) for n, row in top if {*_names(row)} & {*_QUESTION}}
    return rows[max(widths, key=widths.__getitem__) :] if widths else []


def _questions(rows: list[Row]) -> Iterator[tuple[str, str | None]]:
    names, problems = _names(rows[0]), list[Problem]()
    columns = [[n for n, name in enumerate(names) if name in of] for of in (_QUESTION, ["domain"])]
    if any(len(found) > 1 for found in columns):
        message = "two columns hold the questions, or the domains"
        raise CasewrightError(Problem(message, "rename one", line=rows[0].line))
    for row in rows[1:]:
        cells = [cell.strip() for cell in row.cells] + [""] * len(names)
        text, domain = (cells[found[0]] if found else "" for found in columns)
        if row.fault:
            problems.append(Problem(row.fault, line=row.line))
        elif any(cells[len(names) :]):
            hint = "quote a question that has a comma in it"
            problems.append(Problem("this row has more cells than the header", hint, line=row.line))
        elif domain and not text:
            problems.append(Problem("this row has no question", line=row.line))
        elif text not in ("", "```") and _names(row) != names:
            yield text, domain or None
    if problems:
        raise CasewrightError(problems)

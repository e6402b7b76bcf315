"""Reading a file of any supported kind as draft cases."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.documents import DOCUMENT_SUFFIXES, parse_document
from casewright.files.memory import DOCUMENT, TABLE
from casewright.files.text import read_bytes
from casewright.formats.case_files.contents import TableContents
from casewright.formats.case_files.grid import MAX_COLUMNS, Grid, find_header
from casewright.formats.case_files.records import Records
from casewright.formats.suites.reading import translate, translate_sheet
from casewright.formats.suites.translation import OwnChecks, Translation, no_own_checks
from casewright.formats.tables.columns import ColumnNames, column_named
from casewright.formats.tables.delimited import decode, normalise_newlines, rows_of, separators_of
from casewright.formats.tables.drafts import RowDraft
from casewright.formats.tables.options import ImportOptions

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm")
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ZIP_SIGNATURE = b"PK\x03\x04"


def read_drafts(
    path: Path, options: ImportOptions, own_checks: OwnChecks = no_own_checks
) -> TableContents:
    """Read the cases in a file. The problems returned or raised may lack its name."""
    suffix, data = path.suffix.lower(), read_bytes(path)
    if data.startswith(_OLD_OFFICE_SIGNATURE):
        message = "this is an old .xls workbook, or one with a password"
        raise CasewrightError(message, "save it as .xlsx with no password, or as CSV")
    if suffix not in (*_DELIMITED, *_WORKBOOKS, *DOCUMENT_SUFFIXES):
        hint = "save it as .csv, .tsv, .xlsx, .json, .jsonl or .yaml"
        raise CasewrightError(f"cannot import a file that ends in {suffix!r}", hint)
    if suffix in _WORKBOOKS or data.startswith(_ZIP_SIGNATURE):
        return _from_workbook(data, _names(options), options)
    if options.sheet:
        raise CasewrightError(
            "only an Excel workbook has sheets", Advice("leave out {}", sheet=...)
        )
    text, notes = decode(data, options.encoding, DOCUMENT if suffix in DOCUMENT_SUFFIXES else TABLE)
    if suffix in DOCUMENT_SUFFIXES:
        document = parse_document(text, path)
        if foreign := translate(document, options, own_checks):
            contents = _from_foreign(foreign)
        else:
            contents = Records(document, _names(options), options).read()
    elif foreign := translate_sheet(text := normalise_newlines(text), path, options):
        contents = _from_foreign(foreign)
    else:
        contents = _from_delimited(text, suffix, _names(options), options)
    contents.notes[:0] = notes
    return contents


def unknown_names(path: Path, options: ImportOptions) -> tuple[list[str], list[str]]:
    """Return the titles that are none of our columns, and a workbook's sheets.

    Where no title is known they may be a row of data, so they are not for a log or an error.
    """
    data, names, suffix = read_bytes(path), ColumnNames(options), path.suffix.lower()
    sheets = {}
    if suffix == ".xlsx":
        from casewright.formats.tables.workbook import sheets_of

        sheets = {name: rows for name, rows in sheets_of(data, None).items() if rows}
        chosen = (rows for name, rows in sheets.items() if options.sheet in (None, name))
        headers = [find_header(rows, names) for rows in chosen]
    else:
        text = normalise_newlines(decode(data, options.encoding)[0])
        headers = [find_header(rows_of(text, each), names) for each in separators_of(text, suffix)]
    cells = max(headers, key=lambda header: header[0])[1].cells if headers else []
    titles = dict.fromkeys(cell.strip() for cell in cells[:MAX_COLUMNS])
    return [t for t in titles if t and t.isprintable() and not column_named(t)], list(sheets)


def _names(options: ImportOptions) -> ColumnNames:
    if options.reference or options.trajectory or options.format not in (None, "table"):
        message = Advice(
            "this file is read as a table, so {} and {} do not apply", reference=..., trajectory=...
        )
        raise CasewrightError(
            message, Advice("name another tool's format with {}, for a text file", format=...)
        )
    return ColumnNames(options)


def _from_foreign(file: Translation) -> TableContents:
    def locate(index: int, problem: Problem) -> Problem:
        return file.locate(problem.under("cases", index))

    drafts = [RowDraft(n + 1, data, partial(locate, n)) for n, data in enumerate(file.case_data)]
    outcome = file.outcome()
    return TableContents(drafts, [*outcome.unmapped, *outcome.notes], foreign=file)


def _from_delimited(
    text: str, suffix: str, names: ColumnNames, options: ImportOptions
) -> TableContents:
    if not text.strip():
        return TableContents()
    candidates = [
        (*find_header(rows_of(text, separator, padded), names), separator, padded)
        for separator in separators_of(text, suffix)
        for padded in (False, True)
    ]
    _, header, separator, padded = max(candidates, key=lambda candidate: candidate[0])
    if len(header.cells) > 1 and all(cell.startswith(" ") for cell in header.cells[1:]):
        padded = True
        _, header = find_header(rows_of(text, separator, padded), names)
    options = replace(options, semicolons=separator == ";")
    return Grid(header, names, options, delimited=True).read(rows_of(text, separator, padded))


def _from_workbook(data: bytes, names: ColumnNames, options: ImportOptions) -> TableContents:
    from casewright.formats.tables.workbook import sheets_of

    sheets = {name: rows for name, rows in sheets_of(data, options.sheet).items() if rows}
    if not sheets:
        return TableContents()
    headers = {name: find_header(rows, names) for name, rows in sheets.items()}
    with_cases = [name for name, (score, _) in headers.items() if score[1]] or list(sheets)
    if len(with_cases) > 1:
        hint = Advice(f"choose one with {{}}: {', '.join(map(repr, with_cases))}", sheet=...)
        raise CasewrightError("the workbook has several sheets", hint)
    name = with_cases[0]
    contents = Grid(headers[name][1], names, options, delimited=False).read(sheets.pop(name))
    if sheets:
        others = ", ".join(map(repr, sheets))
        contents.notes.append(f"read the sheet {name!r}; there is no column `input` in {others}")
    return contents

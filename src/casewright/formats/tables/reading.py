"""From a file of any supported kind to draft cases."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from casewright.errors import CasewrightError, Problem
from casewright.files.documents import JSON_LINES_SUFFIXES, YAML_SUFFIXES, parse_document
from casewright.files.text import read_bytes
from casewright.formats.tables.columns import Names
from casewright.formats.tables.delimited import rows_of, separators_of
from casewright.formats.tables.drafts import Reading
from casewright.formats.tables.grid import Grid, find_header
from casewright.formats.tables.options import ImportOptions
from casewright.formats.tables.records import Records

_DELIMITED = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xlsm")
_DOCUMENTS = (".json", *JSON_LINES_SUFFIXES, *YAML_SUFFIXES)
_OLD_OFFICE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ZIP_SIGNATURE = b"PK\x03\x04"


def read_drafts(path: Path, options: ImportOptions) -> Reading:
    """The problems that it returns or raises may lack the file's name."""
    names, suffix, data = Names(options), path.suffix.lower(), read_bytes(path)
    if data.startswith(_OLD_OFFICE_SIGNATURE):
        message = "this is an old .xls workbook, or one with a password"
        raise CasewrightError(message, "save it as .xlsx with no password, or as CSV")
    if suffix not in (*_DELIMITED, *_WORKBOOKS, *_DOCUMENTS):
        hint = "save it as .csv, .tsv, .xlsx, .json, .jsonl or .yaml"
        raise CasewrightError(f"cannot import a file that ends in {suffix!r}", hint)
    if suffix in _WORKBOOKS or data.startswith(_ZIP_SIGNATURE):
        return _from_workbook(data, names, options)
    if options.sheet:
        raise CasewrightError("only an Excel workbook has sheets", "leave out --sheet")
    text, notes = _decode(data, options.encoding)
    if suffix in _DOCUMENTS:
        reading = Records(parse_document(text, path), names, options).read()
    else:
        reading = _from_delimited(text, suffix, names, options)
    reading.notes[:0] = notes
    return reading


def _decode(data: bytes, encoding: str | None) -> tuple[str, list[str]]:
    """Unicode can be verified. Any other encoding is a guess, so it comes with a note."""
    try:
        return data.decode(encoding or json.detect_encoding(data)).removeprefix("\ufeff"), []
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    except (LookupError, ValueError):
        hint = "give a name like utf-8, cp1252, cp1251, mac_roman or shift_jis"
        raise CasewrightError(f"there is no encoding {encoding!r}", hint) from None
    from charset_normalizer import from_bytes

    # A file that is UTF-8 in places is damaged, or in an Asian encoding.
    if not encoding and data.decode(errors="ignore").isascii():
        if guess := from_bytes(data, cp_isolation=["cp1252"], threshold=0.1).best():
            text = str(guess)
            letters = " ".join(sorted(c for c in set(text) if not c.isascii())[:20])
            return text, [
                f"not UTF-8, so read as Windows-1252, which gives the characters {letters} "
                f"(from line {line} on); if they are wrong, name the encoding with --encoding"
            ]
    hint = "save it as UTF-8, or name its encoding, as in --encoding cp1252"
    raise CasewrightError(Problem(f"this is not {encoding or 'UTF-8'} text", hint, line=line))


def _from_delimited(text: str, suffix: str, names: Names, options: ImportOptions) -> Reading:
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.removesuffix("\x1a")
    if not text.strip():
        return Reading()
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise CasewrightError(Problem("this is not text: it holds a zero byte", line=line))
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


def _from_workbook(data: bytes, names: Names, options: ImportOptions) -> Reading:
    from casewright.formats.tables.workbook import sheets_of

    sheets = {name: rows for name, rows in sheets_of(data, options.sheet).items() if rows}
    if not sheets:
        return Reading()
    headers = {name: find_header(rows, names) for name, rows in sheets.items()}
    with_cases = [name for name, (score, _) in headers.items() if score[1]] or list(sheets)
    if len(with_cases) > 1:
        hint = f"choose one with --sheet: {', '.join(map(repr, with_cases))}"
        raise CasewrightError("the workbook has several sheets", hint)
    name = with_cases[0]
    reading = Grid(headers[name][1], names, options, delimited=False).read(sheets.pop(name))
    if sheets:
        others = ", ".join(map(repr, sheets))
        reading.notes.append(f"read the sheet {name!r}; there is no column `input` in {others}")
    return reading

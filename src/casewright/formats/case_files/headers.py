"""A table's own names, for a person to say what they mean."""

from __future__ import annotations

from pathlib import Path

from casewright.files.text import read_bytes
from casewright.formats.case_files.grid import MAX_COLUMNS, find_header
from casewright.formats.tables.columns import ColumnNames, column_named
from casewright.formats.tables.delimited import decode, rows_of, separators_of, tidied
from casewright.formats.tables.options import ImportOptions


def unknown_names(path: Path, options: ImportOptions) -> tuple[list[str], list[str]]:
    """The titles that are none of our columns, and a workbook's sheets.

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
        text = tidied(decode(data, options.encoding)[0])
        headers = [find_header(rows_of(text, each), names) for each in separators_of(text, suffix)]
    cells = max(headers, key=lambda header: header[0])[1].cells if headers else []
    titles = dict.fromkeys(cell.strip() for cell in cells[:MAX_COLUMNS])
    return [t for t in titles if t and t.isprintable() and not column_named(t)], list(sheets)

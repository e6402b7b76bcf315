"""Excel workbooks to rows, and back."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import range_boundaries

from casewright.errors import CasewrightError, suggest_or_list
from casewright.files.memory import MemoryCosts, MemoryEstimate
from casewright.formats.tables.cells import Row, TypedCell
from casewright.formats.tables.number_formats import format_value
from casewright.limits import MAX_DOCUMENT_BYTES, MB

#: Cells in a workbook, counting the empty ones that come before others.
MAX_CELLS = 10_000_000
#: Excel's own limit on the text in a cell, in UTF-16 units.
MAX_CELL_LENGTH = 32_767

_SHEET = MemoryCosts(3, {b"<": 100, b"row>": 3000}, "save the sheet as CSV")
_SETTINGS = _SHEET._replace(marks={b"<": 1500})

_MERGED = re.compile(rb"<(?:\w+:)?mergeCell\s+ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")


def sheets_of(data: bytes, only: str | None) -> dict[str, list[Row]]:
    """Return the rows of the sheet `only`, or else of each visible sheet."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            # openpyxl warns of each feature that it would lose if the workbook were saved.
            warnings.simplefilter("ignore")
            return _Reader(data, archive).sheets(only)
    except (CasewrightError, MemoryError):
        raise
    except Exception:  # A damaged workbook makes openpyxl raise almost anything.
        hint = "open it in a spreadsheet program and save it as .xlsx or CSV"
        raise CasewrightError("this is not an Excel workbook, or it is damaged", hint) from None


def _require_room(archive: zipfile.ZipFile) -> None:
    estimate = MemoryEstimate(_SHEET)
    for entry in archive.infolist():
        if entry.filename.endswith((".xml", ".rels")):
            is_streamed = "worksheets/" in entry.filename or "sharedStrings" in entry.filename
            with archive.open(entry) as part:
                while piece := part.read(MB):
                    estimate.add(piece, _SHEET if is_streamed else _SETTINGS)
    if not estimate.fits:
        raise CasewrightError(estimate.problem("reading this workbook"))


class _Reader:
    def __init__(self, data: bytes, archive: zipfile.ZipFile) -> None:
        # `zipfile` never unpacks more than the size that an entry declares.
        if sum(entry.file_size for entry in archive.infolist()) > MAX_DOCUMENT_BYTES:
            message = f"the workbook unpacks to more than {MAX_DOCUMENT_BYTES // MB} MB"
            raise CasewrightError(message, "save the sheet as CSV")
        _require_room(archive)
        self._archive = archive
        self._values, self._formulas = (
            openpyxl.load_workbook(io.BytesIO(data), True, data_only=cached, keep_links=False)
            for cached in (True, False)
        )
        self._cells = 0

    def sheets(self, only: str | None) -> dict[str, list[Row]]:
        every = self._values.worksheets
        if only is None:
            chosen = [sheet for sheet in every if sheet.sheet_state == "visible"]
        elif not (chosen := [s for s in every if s.title.casefold() == only.casefold()]):
            hint = suggest_or_list(only, (sheet.title for sheet in every))
            raise CasewrightError(f"there is no sheet {only!r}", hint)
        return {sheet.title: self._rows(sheet) for sheet in chosen}

    def _rows(self, sheet: Any) -> list[Row]:
        # Streaming keeps a hostile sheet cheap, but openpyxl then tells nothing of merged cells.
        xml = self._archive.read(sheet._worksheet_path)
        grid = {line: list(map(_text, cells)) for line, cells in self._lines(sheet) if cells}
        if _FORMULA.search(xml):
            self._mark_uncalculated(sheet, grid)
        rows = {line: cells for line, cells in grid.items() if any(c.strip() for c in cells)}
        for area in _MERGED.findall(xml):
            self._fill_down(rows, *map(int, range_boundaries(area.decode())))  # type: ignore[arg-type]
        return [Row(line, cells) for line, cells in rows.items()]

    def _lines(self, sheet: Any) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # Some programs declare a wrong size.
        for line, cells in enumerate(sheet.iter_rows(), 1):
            self._count(len(cells) or 1)
            yield line, cells

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > MAX_CELLS:
            message = f"the workbook spans more than {MAX_CELLS:,} cells"
            raise CasewrightError(message, "save the sheet as CSV")

    def _mark_uncalculated(self, sheet: Any, grid: dict[int, list[str]]) -> None:
        fault = "this formula has no saved result; open the workbook in Excel and save it again"
        formulas = self._formulas[sheet.title]
        formulas.reset_dimensions()
        for line, cells in enumerate(formulas.iter_rows(), 1):
            for index, cell in enumerate(cells):
                if cell.data_type == "f" and grid[line][index] is _NOTHING:
                    grid[line][index] = TypedCell("=", fault=fault)

    def _fill_down(
        self, rows: dict[int, list[str]], column: int, top: int, right: int, bottom: int
    ) -> None:
        """Copy a cell that is merged over several rows to each of them."""
        self._count(abs(bottom - top) * column)
        for value in rows.get(top, [])[column - 1 : column]:
            for line in rows.keys() & range(top + 1, bottom + 1):
                rows[line] += [""] * (column - len(rows[line]))
                rows[line][column - 1] = value


#: No value at all, as against a formula whose result is empty text.
_NOTHING = TypedCell("")


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return "" if cell.data_type == "str" else _NOTHING
    if cell.data_type == "e":
        return TypedCell("#", fault="this cell shows an error, such as #REF! or #N/A")
    if isinstance(value, str):
        text = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
        return text.replace("\r\n", "\n")
    if isinstance(value, bool):
        return str(value).upper()
    try:
        return TypedCell(format_value(value, cell.number_format), value)
    except (ValueError, ArithmeticError):
        fault = "cannot tell what this cell's number format shows; enter it as text"
        return TypedCell("#", value, fault)


def dump(rows: Iterable[list[str]]) -> bytes:
    """Write one sheet in which every cell is text, and stays text when it is edited."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("cases")
    sheet.freeze_panes = "A2"

    def text_cell(text: str) -> Any:
        cell = WriteOnlyCell(sheet, text)
        cell.data_type, cell.number_format = "s", "@"
        return cell

    for row in rows:
        sheet.append([text_cell(text) if text else None for text in row])
    data = io.BytesIO()
    book.save(data)
    return data.getvalue()

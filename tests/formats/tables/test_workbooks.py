import zipfile
from datetime import datetime, time
from pathlib import Path

import openpyxl
import pytest

from casewright.errors import CasewrightError
from casewright.formats.tables import workbook
from casewright.formats.tables.number_formats import format_value
from casewright.ingest.import_file import import_cases


def book(*rows, change=lambda sheet: None):
    made = openpyxl.Workbook()
    for row in rows:
        made.active.append(row)
    change(made.active)
    made.save("cases.xlsx")
    return "cases.xlsx"


def rewrite_sheet(old, new):
    with zipfile.ZipFile("cases.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile("cases.xlsx", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(old, new))


@pytest.mark.parametrize(
    ("value", "layout", "text"),
    [
        (7, "General", "7"),
        (0.1 + 0.2, "General", "0.3"),
        (-2.5, "@", "-2.5"),
        (7, "000", "007"),
        (2.675, "0.00", "2.68"),
        (0.125, "0.0%", "12.5%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (-3, "#,##0_);[Red](#,##0)", "(3)"),
        (datetime(2025, 6, 1), "mm-dd-yy", "2025-06-01"),
        (datetime(2025, 6, 1), "d mmm yyyy", "1 Jun 2025"),
        (datetime(2025, 6, 1, 9, 5), "DD.MM.YYYY hh:mm", "01.06.2025 09:05"),
        (time(13, 5), "h:mm AM/PM", "1:05 PM"),
    ],
)
def test_a_cell_reads_as_it_shows(value, layout, text):
    assert format_value(value, layout) == text


def test_text_columns_take_what_shows_and_others_the_value():
    def style(sheet):
        for cell, layout in (("A2", "000"), ("C2", "0%"), ("D2", "0.0"), ("E2", "d/m/yy")):
            sheet[cell].number_format = layout

    header = ["id", "input", "equals", "max_cost_usd", "now"]
    (case,) = import_cases(book(header, [7, True, 0.15, 1.125, datetime(2025, 2, 1)], change=style))
    assert (case.id, case.input, case.now) == ("007", "TRUE", "2025-02-01")
    assert case.expect == {"equals": "15%", "max_cost_usd": 1.125}


def test_cells_whose_text_is_unknown_are_refused():
    def as_fraction(sheet):
        sheet["B4"].number_format = "# ?/?"

    path = book(["input", "equals"], ["a", "=1+1"], ["b", "#N/A"], ["c", 0.5], change=as_fraction)
    with pytest.raises(CasewrightError) as caught:
        import_cases(path)
    formula, error, fraction = map(str, caught.value.problems)
    assert formula.startswith("cases.xlsx:2:2: equals: this formula has no saved result")
    assert "shows an error" in error
    assert "number format" in fraction
    assert len(import_cases(path, ignore=["equals"])) == 3


def test_a_formula_gives_its_saved_result():
    path = book(["input", "equals"], ["a", "=1+1"])
    rewrite_sheet(b"</f><v", b"</f><v>2</v><v")
    assert import_cases(path)[0].expect == {"equals": "2"}


def test_a_cell_merged_over_rows_belongs_to_each():
    rows = ["input", "contains"], ["a", "x"], ["b"], ["c"]
    cases = import_cases(book(*rows, change=lambda sheet: sheet.merge_cells("B2:B3")))
    assert [case.expect for case in cases] == [{"contains": ["x"]}, {"contains": ["x"]}, {}]


def test_several_sheets():
    def add(cell):
        return lambda sheet: [sheet.parent.create_sheet("More").append([cell])]

    with pytest.warns(UserWarning, match="no column `input` in 'More'"):
        assert len(import_cases(book(["input"], ["a"], change=add("A note")))) == 1
    path = book(["input"], ["a"], change=add("input"))
    with pytest.raises(CasewrightError, match=r"`sheet=...`: 'Sheet', 'More'"):
        import_cases(path)
    with pytest.raises(CasewrightError, match="did you mean 'More'"):
        import_cases(path, sheet="Mroe")
    assert import_cases(path, sheet="sheet")[0].input == "a"


def test_a_workbook_past_the_limits_is_refused(monkeypatch):
    path = book(["input"], ["a"])
    rewrite_sheet(b'<row r="2"', b'<row r="900000000"')
    monkeypatch.setattr(workbook, "MAX_CELLS", 1000)
    with pytest.raises(CasewrightError, match="more than 1,000 cells"):
        import_cases(path)
    monkeypatch.setattr(workbook, "MAX_DOCUMENT_BYTES", 1000)
    with pytest.raises(CasewrightError, match="unpacks to more than"):
        import_cases(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("old.xls", b"\xd0\xcf\x11\xe0rest", "save it as .xlsx"),
        ("cut.xlsx", b"PK\x03\x04rest", "damaged"),
        ("open.ods", b"PK\x03\x04rest", "save it as .csv"),
    ],
)
def test_what_cannot_be_read(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(CasewrightError, match=message):
        import_cases(name)

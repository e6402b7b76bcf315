"""What a cell's text means. Its column decides, never the look of the text.

A reader raises `ValueError`, with a message that does not repeat the cell.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

from casewright import stored_advice
from casewright.core.base import parse_time
from casewright.errors import CasewrightError
from casewright.files import json_text
from casewright.formats.tables import lists
from casewright.formats.tables.options import ImportOptions

DecimalMark = Literal["point", "comma"]


class TypedCell(str):
    """A workbook's number or date: the text that it shows, and the value behind it."""

    value: Any
    #: Why the text that it shows is unknown, if it is.
    fault: str

    def __new__(cls, text: str, value: Any = None, fault: str = "") -> TypedCell:
        cell = super().__new__(cls, text)
        cell.value, cell.fault = value, fault
        return cell


class Row(NamedTuple):
    line: int
    cells: list[str]
    #: Why the cells cannot be trusted.
    fault: str = ""


class CellKind(NamedTuple):
    read: Callable[[str, ImportOptions], Any]
    write: Callable[[Any], str] = str


#: A spreadsheet changes or refuses these characters, and Excel reads `_x000D_` as an escape.
FRAGILE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|x(?=[0-9A-Fa-f]{4}_)")

_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "x"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_NUMBER = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?")
_GROUP_SPACE = re.compile(r"(?<=\d)[\s'’](?=\d{3}\b)")
_CLOCK = re.compile(r"(.*?) (\d{1,2}:\d\d(?::\d\d)?) ?([ap]m)?", re.IGNORECASE)
_NAMED_MONTH = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DATE_ORDERS = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}


def _input(text: str, options: ImportOptions) -> Any:
    return json_text.parse_if_json(str(text)) if text.lstrip().startswith(("{", "[")) else str(text)


def _json(text: str, options: ImportOptions) -> Any:
    try:
        return json_text.parse(text)
    except CasewrightError as error:
        first = error.problems[0]
        reason = first.message if first.message.startswith("not valid") else "not valid JSON"
        where = f"line {first.line}, character {first.column or 1} of the cell"
        raise ValueError(f"{reason}, at {where}") from None


def _write_json(value: Any) -> str:
    return FRAGILE.sub(lambda m: f"\\u{ord(m[0]):04x}", json_text.dump(value, None).rstrip("\n"))


def _write_list(items: Any) -> str:
    if len(items) == 1 and re.search(f"{lists.COMMA}|{lists.SEMICOLON}", items[0]):
        return _write_json(items)
    return "|".join(item.replace("|", "\\|") for item in items)


def _tools(text: str, options: ImportOptions) -> Any:
    # Read as one name, `refund, cancel` would be a forbidden tool that is never called.
    if isinstance(names := _input(text, options), list):
        return names
    names = lists.names_in(text)
    if any(re.search(r"[,;\n\[]", name) for name in names):
        raise ValueError("separate the tools with |, as in find_order|refund")
    return names


def _forbidden(text: str, options: ImportOptions) -> list[str]:
    # Read as one text, a list in another form would never be found, and so always pass.
    return lists.texts_in(text, f"{lists.COMMA}|{lists.SEMICOLON}")


def _dimensions(text: str, options: ImportOptions) -> Any:
    return _json(text, options) if text.lstrip().startswith(("{", "[")) else lists.names_in(text)


def _write_dimensions(value: Any) -> str:
    is_names = isinstance(value, list) and all(isinstance(name, str) for name in value)
    return (_write_list if is_names else _write_json)(value)


def _flag(text: str, options: ImportOptions) -> bool | None:
    if (word := text.strip().casefold()) not in _FLAGS:
        raise ValueError("expected true or false")
    return _FLAGS[word] or None


def _readings(text: str) -> dict[DecimalMark, float]:
    """Return a number's value with each decimal mark that it could have."""
    text = _GROUP_SPACE.sub("", text.strip().strip("$").strip())
    swapped = text.translate(str.maketrans(".,", ",."))
    spellings: dict[DecimalMark, str] = {"point": text, "comma": swapped}
    return {
        mark: number
        for mark, spelling in spellings.items()
        if _NUMBER.fullmatch(spelling)
        and re.match(r"[-+.]*\d", spelling)
        and math.isfinite(number := float(spelling.replace(",", "")))
    }


def decimal_marks(texts: Iterable[str]) -> set[DecimalMark]:
    """Return the marks of the numbers that have only one reading, such as `0,25`."""
    readings = (_readings(text) for text in texts if not isinstance(text, TypedCell))
    return {mark for found in readings if len(found) == 1 for mark in found}


def _number(text: str, options: ImportOptions) -> int | float:
    if isinstance(text, TypedCell) and isinstance(text.value, int | float):
        return text.value
    text = text.strip()
    readings = {n for mark, n in _readings(text).items() if options.decimal in (None, mark)}
    # With nothing else to go by, 1.125 is a fraction. Nobody pads one to 1.200.
    if len(readings) > 1 and "." in text and not (options.semicolons or text.endswith("0")):
        readings = {min(readings, key=abs)}
    if len(readings) > 1:
        raise ValueError(
            f"{text} could be {min(readings):.12g} or {max(readings):.12g}; "
            + stored_advice.NAME_DECIMAL
        )
    if not readings:
        example = "0,05" if options.decimal == "comma" else "0.05"
        raise ValueError(f"expected a number like 1500 or {example}, with no unit")
    number = readings.pop()
    return int(number) if number.is_integer() else number


def _time(text: str, options: ImportOptions) -> str:
    if isinstance(text, TypedCell) and isinstance(text.value, date):
        return text.value.isoformat().removesuffix("T00:00:00")
    with suppress(ValueError):
        parse_time(text.strip())
        return text.strip()
    words = " ".join(text[:80].split())
    day, clock, half = match.groups() if (match := _CLOCK.fullmatch(words)) else (words, "", None)
    # Nobody who writes dots puts the month first.
    order = options.date_order or ("dmy" if re.match(r"\d+\.", day) else None)
    day = " ".join(re.sub(r"[-/.,]|(?<=\d)(?:st|nd|rd|th)\b", " ", day).split())
    layouts = [*_NAMED_MONTH, *(v for k, v in _DATE_ORDERS.items() if order in (None, k))]
    time_layout = ("", "%H:%M", "%H:%M:%S")[clock.count(":")]
    if half:
        time_layout = time_layout.replace("%H", "%I") + "%p"
    readings = set()
    for layout in layouts:
        with suppress(ValueError):
            given = f"{day} {clock}{half or ''}"
            readings.add(datetime.strptime(given, f"{layout} {time_layout}"))
    if len(readings) > 1:
        raise ValueError(
            "the day and the month could be either way round; " + stored_advice.NAME_DATE_ORDER
        )
    if not readings:
        raise ValueError("expected a date or time like 2025-06-01 or 2025-06-01T09:30:00Z")
    moment = readings.pop()
    return (moment if clock else moment.date()).isoformat()


TEXT = CellKind(lambda text, _: text.strip())
CHOICE = CellKind(lambda text, _: "_".join(text.casefold().split()))
INPUT = CellKind(_input, lambda value: value if isinstance(value, str) else _write_json(value))
JSON = CellKind(_json, _write_json)
NAMES = CellKind(lambda text, _: lists.names_in(text), _write_list)
PHRASES = CellKind(lambda text, _: lists.texts_in(text, lists.SEMICOLON), _write_list)
SENTENCES = CellKind(lambda text, _: lists.texts_in(text), _write_list)
FORBIDDEN = CellKind(_forbidden, _write_list)
TOOLS = CellKind(_tools, _write_list)
DIMENSIONS = CellKind(_dimensions, _write_dimensions)
FLAG = CellKind(_flag, _write_json)
NUMBER = CellKind(_number, _write_json)
TIME = CellKind(_time)

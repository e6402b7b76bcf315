"""Dates in the spellings that people type, so that a birth date is known in all of them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date
from functools import cache, lru_cache
from typing import NamedTuple

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTHS_BY_LANGUAGE = (
    MONTHS,
    *map(
        str.split,
        (
            "januar februar märz april mai juni juli august september oktober november dezember",
            "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
            "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre "
            "diciembre",
            "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre "
            "dicembre",
            "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro "
            "dezembro",
            "januari februari maart april mei juni juli augustus september oktober november "
            "december",
        ),
    ),
)
_UNITS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth")
_DAYS = (
    *_UNITS,
    *("tenth", "eleventh", "twelfth", "thirteenth", "fourteenth", "fifteenth", "sixteenth"),
    *("seventeenth", "eighteenth", "nineteenth", "twentieth"),
    *(f"twenty-{unit}" for unit in _UNITS),
    *("thirtieth", "thirty-first"),
)
_MONTH_NUMBERS = {"sept": 9} | {
    name: number
    for months in (*_MONTHS_BY_LANGUAGE, [name[:3] for name in MONTHS])
    for number, name in enumerate(months, 1)
}
#: Which groups of a match hold the year, the month and the day.
_GROUPS = {"ymd": (1, 2, 3), "mdy": (3, 1, 2), "dmy": (3, 2, 1)}


class ParsedDate(NamedTuple):
    """One way to read a written date, with where it has its year, month and day."""

    date: date
    parts: tuple[tuple[int, int], ...]


@cache
def _spellings() -> list[tuple[re.Pattern[str], tuple[str, ...]]]:
    month = "({})".format("|".join(sorted(_MONTH_NUMBERS, key=len, reverse=True)))
    day = r"(\d\d?(?:st|nd|rd|th)?|{})".format("|".join(_DAYS).replace("-", "[ -]"))
    year, gap = r"'?(\d{4}|\d\d)", r"(?:[\s,./-]{1,3}(?:of |the |in |de )?)"
    spellings = {
        r"(\d{4})[ ./年-]{1,2}(\d\d?)[ ./月-]{1,2}(\d\d?)": ("ymd",),
        r"(\d{4}), (\d\d?), (\d\d?)": ("ymd",),
        r"(\d\d?)[ ./-]{1,2}(\d\d?)[ ./-]{1,2}(\d{4})": ("mdy", "dmy"),
        r"(\d\d?)[./-](\d\d?)[./-](\d\d)": ("mdy", "dmy", "ymd"),
        r"(\d{4})(\d\d)(\d\d)": ("ymd",),
        r"(\d\d)(\d\d)(\d{4})": ("mdy", "dmy"),
        rf"{month}{gap}?{day}{gap}{year}": ("mdy",),
        rf"{day}{gap}?{month}{gap}?{year}": ("dmy",),
        rf"(\d{{4}}){gap}{month}{gap}{day}": ("ymd",),
    }
    return [
        (re.compile(rf"(?<![0-9a-z]){pattern}(?![0-9]|:[0-9])", re.I | re.A), orders)
        for pattern, orders in spellings.items()
    ]


def _number(part: str) -> int:
    part = part.lower()
    if part[0].isdigit():
        return int(part.rstrip("stndrh"))
    return _MONTH_NUMBERS.get(part) or _DAYS.index(part.replace(" ", "-")) + 1


def _readings(match: re.Match[str], orders: tuple[str, ...]) -> Iterator[ParsedDate]:
    for order in orders:
        groups = _GROUPS[order]
        year, month, day = map(_number, match.group(*groups))
        if len(match[groups[0]]) == 2:
            year += 1900 if year > 29 else 2000
        try:
            read = date(year, month, day)
        except ValueError:
            continue
        if 1850 < year < 2100:
            yield ParsedDate(read, tuple(map(match.span, groups)))


def date_at(text: str, at: int) -> tuple[int, list[ParsedDate]]:
    """Return the end and the readings of the date at `at`. `04/05/1990` has two readings."""
    for pattern, orders in _spellings():
        if (match := pattern.match(text, at)) and (readings := list(_readings(match, orders))):
            return match.end(), readings
    return at, []


def find_dates(
    text: str, near: int = 0, far: int = 200
) -> Iterator[tuple[int, int, list[ParsedDate]]]:
    """Yield the start, end and readings of each date that starts between `near` and `far`."""
    for start in _could_start().finditer(text, near, far):
        end, readings = date_at(text, start.start())
        if readings:
            yield start.start(), end, readings


def dates_in(value: str) -> tuple[tuple[int, int, list[ParsedDate]], ...]:
    """Return what `find_dates` finds in a value, which is asked for wherever that stands."""
    return _dates_in_short(value) if len(value) < 50 else tuple(find_dates(value))


@lru_cache(maxsize=256)
def _dates_in_short(value: str) -> tuple[tuple[int, int, list[ParsedDate]], ...]:
    return tuple(find_dates(value))


@cache
def _could_start() -> re.Pattern[str]:
    words = "|".join(sorted({word[:3] for word in (*MONTHS, *_DAYS)}))
    digits = r"\d(?:\d{7}|\d{0,3}+(?=[\s,./年-]{0,3}[\da-z]))"
    return re.compile(rf"(?<![0-9a-z])(?:{digits}|{words})", re.I | re.A)


def rewrite_date(text: str, reading: ParsedDate, new: date) -> str:
    """Put the month and day of `new` into `text`, written the way that the old ones were."""
    month, day = (text[start:end] for start, end in reading.parts[1:])
    if month.isdigit():
        month = str(new.month).zfill(len(month) if len(day) == 2 else 1)
    else:
        same_language = (names for names in _MONTHS_BY_LANGUAGE if month.lower() in names)
        names = next(same_language, [name[:3] for name in MONTHS])
        month = match_case(month, names[new.month - 1])
    day = str(new.day) + ("" if day.isdigit() else "st" if new.day == 31 else "th")
    for (start, end), part in sorted(zip(reading.parts[1:], (month, day), strict=True))[::-1]:
        text = text[:start] + part + text[end:]
    return text


def match_case(model: str, word: str) -> str:
    """Give `word` the letter case of `model`."""
    if model.isupper() and len(model) > 1:
        return word.upper()
    return word.capitalize() if model[0].isupper() else word

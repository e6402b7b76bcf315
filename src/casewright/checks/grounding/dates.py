"""Finds the dates in a text, in figures or with a month's name, in the main languages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

_MONTHS = (
    "january jan janvier janv januar jänner enero ene gennaio janeiro januari stycznia января ocak",
    "february feb février fevrier févr fév februar febrero febbraio fevereiro fev februari lutego "
    "февраля şubat",
    "march mar mars märz mär mrz marzo março maart mrt marts marca марта mart",
    "april apr avril avr abril abr aprile kwietnia апреля nisan",
    "may mai mayo maggio maio mei maj maja мая mayıs",
    "june jun juin juni junio giugno junho czerwca июня haziran",
    "july jul juillet juil juli julio luglio julho lipca июля temmuz",
    "august aug août aout agosto augustus augusti sierpnia августа ağustos",
    "september sep sept septembre septiembre settembre setembro września сентября eylül",
    "october oct octobre oktober okt octubre ottobre outubro października октября ekim",
    "november nov novembre noviembre novembro listopada ноября kasım",
    "december dec décembre decembre déc dezember dez diciembre dic dicembre dezembro desember "
    "grudnia декабря aralık",
)
_NUMBER_OF = {name: n for n, names in enumerate(_MONTHS, 1) for name in names.split()}
_MONTH = rf"(?P<month>{'|'.join(sorted(_NUMBER_OF, key=len, reverse=True))})(?![^\W\d])"
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.?[º°]|\.(?=\s))?"
_TO = r"(?: ?[-–—&] ?| (?:to|and|or|through|au|et|bis|und|al|y|a|e|tot) )"
_YEAR = r"(?:\.?(?:,? |[-/]| del? )(?P<year>(?:19|20)\d\d)(?!\d))?"
_START = r"(?=\d)(?<![\dA-Za-z_$€£#])(?<!\d[.,:/-])"
_END = r"(?![\d%x]|[.,:/]\d| ?[ap]\.?m\b)"
#: Trying every month's name is slow, so it is done only on a word that a figure follows.
_BEFORE_A_FIGURE = r"\b(?=[^\W\d]{3,}+[.,]?\s(?:the |de |of )?\d)"
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?=\d)(?<![\dA-Za-z_])(?<![A-Za-z]-)(?P<year>(?:19|20)\d\d)(?P<mark>[-/.‑])"
        r"(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)"
        r"(?:T[\d:.]+(?:Z|[+-]\d\d:?\d\d)?)?(?!\d|-\d)",
        r"(?:(?P<year>\d{4}) ?[年년] ?)?(?<!\d)(?P<month>\d\d?) ?[月월] ?(?P<day>\d\d?) ?[日号일]",
        rf"{_START}(?P<day>\d\d?)(?P<mark>[-/.])(?P<either>\d\d?)(?P=mark)"
        rf"(?P<year>(?:19|20)\d\d|(?<=/)\d\d|(?<=\d\d\.\d\d\.)\d\d){_END}",
        rf"{_START}(?P<day>{_DAY})(?:{_TO}(?P<last>{_DAY}))?(?: of | de |[ \xa0-])?{_MONTH}"
        rf"(?! {_DAY}(?:,|\b(?<=[a-z]))){_YEAR}",
        rf"{_BEFORE_A_FIGURE}{_MONTH}\.?[ \xa0](?:the )?(?P<day>{_DAY}){_END}"
        rf"(?:{_TO}(?P<last>{_DAY}){_END}(?! (?!at|in|for|on|is|are|and)[a-z]))?{_YEAR}",
        rf"(?<=\b(?:on|by|le) )(?P<day>\d\d?)/(?P<either>\d\d?){_END}(?! of\b)",
        rf"{_BEFORE_A_FIGURE}{_MONTH},? (?:de |of )?(?P<year>(?:19|20)\d\d)(?!\d)",
    )
]
#: For each pattern, something that its matches hold and that is quick to search for.
_HINTS = [
    re.compile(hint)
    for hint in (r"[-/.‑]\d", "[月월]", r"[-/.]\d", r"\d", r"\s\d", r"/\d", r" (?:19|20)\d\d")
]
_DIGIT = re.compile(r"\d")
#: A fraction or a score looks the same, so this is read only in what a reply may rest on.
_SHORT = re.compile(rf"{_START}(?P<day>\d\d?)(?:/|\.(?=\d\d?\.))(?P<either>\d\d?){_END}")
_COMPACT = re.compile(r"(?<!\d)(?P<year>(?:19|20)\d\d)-?(?P<month>\d\d)(?P<day>\d\d)?(?!\d)")
_PERIOD = re.compile(
    r"(?=\d)(\d{1,3})(?:\s?(?:-|–|to| )\s?(\d{1,3}))?[ -](?:(business|working)[ -])?(?:calendar )?"
    r"(?:(weeks?|semaines?|wochen?|semanas?)|days?|nights?|jours?|tagen?|tage|d[ií]as?|giorni)\b"
    r"|(?:days|nights):\W{0,3}(\d{1,3})",
    re.IGNORECASE,
)
_NEXT_DAY = re.compile(
    r"tomorrow|yesterday|(?:next|following|previous) day|day (?:after|before|later|earlier)"
    r"|overnight|demain|\bhier\b|morgen|gestern|mañana|ayer|domani|amanhã"
)


class Day(NamedTuple):
    """A date, of which the year or the day may be left out."""

    year: int | None
    month: int
    day: int | None


class WrittenDate(NamedTuple):
    start: int
    end: int
    #: `03/04/2024` has two.
    readings: tuple[Day, ...]


def find_dates(text: str) -> tuple[list[WrittenDate], str]:
    """Return a text's dates, and the text with each blanked out. A range gives both its ends."""
    found: list[WrittenDate] = []

    def take(match: re.Match[str]) -> str:
        dates = list(_dates_in_match(match))
        found.extend(dates)
        return "\0" * len(match[0]) if dates else match[0]

    if not _DIGIT.search(text):
        return found, text
    for hint, pattern in zip(_HINTS, _PATTERNS, strict=True):
        if hint.search(text):
            text = pattern.sub(take, text)
    return found, text


def possible_dates(text: str) -> Iterator[Day]:
    """Yield what may be a date or something else, such as `5/20` and `20240520`."""
    for pattern in (_SHORT, _COMPACT):
        for match in pattern.finditer(text):
            for date in _dates_in_match(match):
                yield from date.readings


def pattern_for(day: Day) -> str:
    """Return a regular expression for the ways to write a date in lower case."""
    names, month = _MONTHS[day.month - 1].replace(" ", "|"), f"0?{day.month}"
    if day.day is None:
        return rf"{names}|{day.year}-{month}"
    number = rf"0?{day.day}(?!\d)"
    in_figures = rf"{month}[-/.月]{number}|{number}[-/.]{month}"
    return rf"{in_figures}|{number}\D{{0,6}}(?:{names})|(?:{names})\W+{number}"


def periods_in(prose: str) -> Iterator[int]:
    """Yield the numbers of days that a text speaks of."""
    if _NEXT_DAY.search(prose.lower()):
        yield 1
    for least, most, business, weeks, keyed in _PERIOD.findall(prose):
        for days in (int(n) * (7 if weeks else 1) for n in (least, most, keyed) if n):
            weekends = 2 * (days // 5)
            yield from (days + weekends, days + weekends + 2) if business else (days,)


def _dates_in_match(match: re.Match[str]) -> Iterator[WrittenDate]:
    parts = match.groupdict()
    name = parts.get("month") or parts["either"]
    month = int(name) if name.isdecimal() else _NUMBER_OF.get(name.lower(), 0)
    # "Step 2 may take a while".
    if name == "may" and not parts["year"] and re.match(r" [a-z]", match.string[match.end() :][:2]):
        is_ordinal = not (parts.get("day") or "").isdecimal()
        if not (is_ordinal or match[0].startswith("may")):
            return
    year = int(parts["year"]) if parts.get("year") else None
    years = [year] if year is None or year > 99 else [1900 + year, 2000 + year]
    days = [int(re.sub(r"\D", "", parts[key])) for key in ("day", "last") if parts.get(key)]
    for day in days or (None,):
        readings = [Day(year, month, day) for year in years]
        if day and parts.get("either"):
            readings += [Day(year, day, month) for year in years]
        valid = [r for r in readings if 1 <= r.month <= 12 and (r.day is None or 1 <= r.day <= 31)]
        if valid:
            yield WrittenDate(*match.span(), tuple(valid))

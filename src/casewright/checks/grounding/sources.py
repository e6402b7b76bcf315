"""Collects what a reply may rest on: the ids, numbers and dates that the agent was given."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from casewright.checks.grounding.caching import LONGEST_CACHED, MOST_CACHED, cached_by_text
from casewright.checks.grounding.dates import (
    Day,
    find_dates,
    pattern_for,
    periods_in,
    possible_dates,
)
from casewright.checks.grounding.values import StatedValue, find_values, numbers_in
from casewright.core import Call
from casewright.files.json_text import as_text, parse_structured
from casewright.traces.tool_results import was_refused

_RUN = re.compile(r"[a-z]+|\d+")
#: Full-width letters and digits, as plain ones.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_DIGIT = re.compile(r"\d")
#: A line that is a bare figure, a time, a date that was blanked, or an id such as `B2077`.
_NO_AMOUNT = re.compile(r"\d+|\d\d:\d\d:\d\d|\0*|[A-Z]{1,2}\d{3,}")
_NOT_AN_AMOUNT = re.compile(
    r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:id|zip|code|phone|number|year|four|last4)s?$"
)
_FIGURE = re.compile(r"-?\d{1,15}(?:\.\d{1,15})?")
_RATE = re.compile(r"(?i)percent|pct|rate|discount|tax|vat")
_COUNT = re.compile(r"(?i:quantity|qty|nights|days|units)$|(?:^|_)count$|Count$")
_IN_CENTS = re.compile(r"(?i)(?<!per)cents?$|pence|minor")
_ZONED = re.compile(r"(\d{4}-\d\d-\d\d[T ](?!00:00:00)\d\d:\d\d)[\d:.]*(?:Z|\+00:?00)")
#: Numbers in this range are also read as seconds since 1970.
_TIMESTAMPS = (9e8, 4e9)
#: A time in UTC may be told in the user's zone, which is taken to lie between these.
_ZONES = (timedelta(hours=-8), timedelta(0), timedelta(hours=9))
_LARGEST_COUNT = 1000
#: Once there are this many amounts, no more are taken from prose.
_MOST_AMOUNTS = 5000
#: How many characters are indexed. What comes after them is only searched for a reply's values.
_MOST_INDEXED = 300_000
_ALWAYS_INDEXED = 5000
_MOST_HITS = 20
_AROUND_A_HIT = 50


def runs_of(text: str) -> list[str]:
    """Split a text into runs of letters and of digits, so an id's punctuation does not count."""
    if text.isascii():
        return _RUN.findall(text.lower())
    runs = _RUN.findall(text.translate(_NARROW).lower())
    return ["".join(str(int(c)) for c in run) if run.isdecimal() else run for run in runs]


class Sources:
    """An index of given values. It grows as a conversation goes on."""

    def __init__(self) -> None:
        #: Each text as its runs, with a space on either side of each.
        self.spellings: list[str] = []
        self.numbers: set[float] = set()
        #: For each month and day, its years. `None` stands for what was left out.
        self.years: defaultdict[tuple[int, int | None], set[int | None]] = defaultdict(set)
        #: The numbers that may be amounts, in the order given, as the keys of a map.
        self.amounts: dict[float, None] = {}
        #: The sums of each list's columns, and of each record's figures.
        self.totals: dict[float, None] = {}
        #: For each tool and key, the amounts that its calls returned, in order.
        self.series: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        #: The lengths of lists, and small whole numbers: what an amount may be multiplied by.
        self.counts: set[int] = set()
        self.rates: set[float] = set()
        #: Numbers of days, which may lead from a given date to another.
        self.periods: set[int] = set()
        self._texts: set[str] = set()
        self._room = _MOST_INDEXED
        self._unindexed: list[str] = []

    @property
    def is_whole(self) -> bool:
        """Whether all that was given is indexed, so that `look_for` has nothing to add."""
        return not self._unindexed

    def copy(self) -> Sources:
        other = Sources()
        other._merge(self)
        other._texts, other._unindexed = set(self._texts), list(self._unindexed)
        other._room = self._room
        return other

    def add(self, given: Any, tool: str = "") -> None:
        """Take in a text or any JSON value."""
        text = as_text(given)
        room = max(self._room, _ALWAYS_INDEXED)
        self._room -= len(text)
        if len(text) > room:
            self._unindexed.append(text.replace("\\n", " ").lower())
            given = _whole_words(text, 0, room)
        self._index(given, tool)

    def look_for(self, values: Sequence[StatedValue]) -> None:
        """Index the places that may hold these values, in what was too long to index whole."""
        if not self._unindexed:
            return
        text = "\n".join(self._unindexed)
        for pattern in {pattern for value in values for pattern in _patterns_for(value)}:
            hits = islice(re.finditer(pattern, text), _MOST_HITS)
            spans = ((hit.start() - _AROUND_A_HIT, hit.end() + _AROUND_A_HIT) for hit in hits)
            self._index([f" {_whole_words(text, *span)}" for span in spans])

    def _index(self, given: Any, tool: str = "") -> None:
        spelt = repr(given)
        is_short = len(spelt) <= LONGEST_CACHED
        part, words = _read_once(_Given(spelt, given), tool) if is_short else _read(given, tool)
        self._merge(part)
        if fresh := [text for text in words if text not in self._texts]:
            self._texts.update(fresh)
            self._add_text("\n".join(filter(_DIGIT.search, fresh)))
        self.spellings.append(_spelling_of(" ".join(fresh)))

    def _merge(self, part: Sources) -> None:
        self.spellings += part.spellings
        self.numbers |= part.numbers
        self.amounts |= part.amounts
        self.totals |= part.totals
        self.counts |= part.counts
        self.rates |= part.rates
        self.periods |= part.periods
        for day, years in part.years.items():
            self.years[day] |= years
        for key, amounts in part.series.items():
            self.series[key] += amounts

    def _add_structure(self, given: Any, tool: str) -> list[str]:
        """Take in the numbers, lists and records of a JSON value, and return its distinct texts."""
        words: list[str] = []
        pending = [("", given)]
        while pending:
            key, value = pending.pop()
            if isinstance(value, str):
                value = parse_structured(value)
            if isinstance(value, dict):
                words += (name for name in map(str, value) if _DIGIT.search(name))
                pending += reversed([(str(name), inner) for name, inner in value.items()])
                self._add_totals(list(value.values()))
                if type(value.get("month")) is type(value.get("day")) is int:
                    year = value.get("year") if type(value.get("year")) is int else None
                    self.add_day(Day(year, value["month"], value["day"]))
            elif isinstance(value, list | tuple):
                pending += ((key, inner) for inner in reversed(value))
                self.counts.add(len(value))
                self._add_totals(list(value))
            elif (number := _as_number(value)) is not None:
                self._add_number(tool, key, number)
                self.spellings.append(f" {' '.join(runs_of(str(value)))} ")
                if isinstance(value, str) or number > 1e7:
                    words.append(str(value))
            elif isinstance(value, str):
                words.append(value)
        return list(dict.fromkeys(words))

    def add_call(self, call: Call) -> None:
        """Index a call's result. A refusal counts without the arguments that it repeats."""
        if call.unrecorded:
            return
        if not was_refused(call):
            self.add(call.result, call.name)
            return
        text = (call.error or as_text(call.result))[:_MOST_INDEXED]
        own = Sources()
        own.add(call.args)
        spellings = "".join(own.spellings)
        for value in reversed(find_values(text)):
            repeats = f" {' '.join(runs_of(value.text))} " in spellings
            repeats |= any((day.month, day.day) in own.years for day in value.days)
            if repeats or own.numbers.intersection(value.numbers):
                text = f"{text[: value.start]} {text[value.start + len(value.text) :]}"
        self.add(text)

    def add_day(self, day: Day) -> None:
        self.years[day.month, day.day].add(day.year)
        self.years[day.month, None].add(day.year)

    def _add_text(self, text: str) -> None:
        part, lines = _read_text(text)
        self._merge(part)
        for line in lines:
            for value in find_values(line[:20_000]) if len(self.amounts) < _MOST_AMOUNTS else ():
                if value.kind == "percent":
                    self.rates.add(value.numbers[0] / 100)
                elif value.kind in ("amount", "number"):
                    self.amounts[value.numbers[0]] = None

    def _add_figures(self, text: str) -> list[str]:
        """Take in a text's dates and numbers, and return the lines that may state an amount."""
        dates, rest = find_dates(text)
        for day in (*(day for date in dates for day in date.readings), *possible_dates(rest)):
            self.add_day(day)
        for stamp in _ZONED.findall(text):
            try:
                self._add_moment(datetime.fromisoformat(stamp))
            except (ValueError, OverflowError):
                continue
        self.numbers.update(numbers_in(rest))
        self.periods.update(periods_in(rest))
        return [line for line in rest.splitlines() if not _NO_AMOUNT.fullmatch(line)]

    def _add_number(self, tool: str, key: str, number: float) -> None:
        for seconds in (number, number / 1000):
            if _TIMESTAMPS[0] < seconds < _TIMESTAMPS[1]:
                self._add_moment(datetime.fromtimestamp(seconds, UTC))
        meaning = _meaning_of(key)
        if not meaning.is_amount:
            return
        if meaning.in_cents:
            number /= 100
        self.numbers.add(number)
        if 0 < number < 1:
            self.rates.add(number)
        elif meaning.is_rate and number <= 100:
            self.rates.add(number / 100)
        if not (meaning.is_count and number < _LARGEST_COUNT):
            self.amounts[number] = None
            if tool:
                self.series[tool, key].append(number)
            return
        self.counts.add(int(number))
        if key.lower().endswith(("days", "nights")):
            self.periods.add(int(number))

    def _add_moment(self, moment: datetime) -> None:
        for local in (moment + zone for zone in _ZONES):
            self.add_day(Day(local.year, local.month, local.day))

    def _add_totals(self, items: list[Any]) -> None:
        columns: defaultdict[str, list[float]] = defaultdict(list)
        for item in items:
            if isinstance(item, dict):
                for key, number in _figures_of(item):
                    columns[key].append(number / 100 if _meaning_of(key).in_cents else number)
            elif (figure := _as_number(item)) is not None:
                columns[""].append(figure)
        for column in columns.values():
            if len(column) > 1:
                self.totals[round(abs(sum(column)), 6)] = None


@dataclass(frozen=True)
class _Given:
    """A JSON value as a cache's key. Its `repr` tells 1 from 1.0, and keeps the order of keys."""

    spelt: str
    value: Any = field(compare=False)


@lru_cache(MOST_CACHED)
def _read_once(given: _Given, tool: str) -> tuple[Sources, list[str]]:
    return _read(given.value, tool)


def _read(given: Any, tool: str) -> tuple[Sources, list[str]]:
    part = Sources()
    return part, part._add_structure(given, tool)


@cached_by_text
def _read_text(text: str) -> tuple[Sources, list[str]]:
    part = Sources()
    return part, part._add_figures(text)


@cached_by_text
def _spelling_of(text: str) -> str:
    return f" {' '.join(runs_of(text))} "


def _patterns_for(value: StatedValue) -> Iterator[str]:
    """Yield patterns for a value in lower case. Each starts with a literal, for speed."""
    yield from map(pattern_for, value.days)
    if value.kind in ("id", "code", "number"):
        yield r"[\W_]?".join("".join(runs_of(value.text))) + r"(?!\d)"
    for number in value.numbers:
        digits = f"{number:f}".rstrip("0").replace(".", "")
        more = "".join(f"[.,' ]?{digit}" for digit in digits[1:])
        yield rf"{digits[0]}(?<![\d.-]\d){more}(?:[.,]?00?)?(?![.,]?\d)"


def _whole_words(text: str, start: int, end: int) -> str:
    """Slice a text, and drop the figure or id that either end cuts in two."""
    part = text[max(start, 0) : end]
    cut = "0123456789abcdefghijklmnopqrstuvwxyz._-"
    part = part.lstrip(cut) if start > 0 else part
    return part.rstrip(cut) if end < len(text) else part


class _KeyMeaning(NamedTuple):
    """What a key says of the number under it."""

    is_amount: bool
    in_cents: bool
    is_rate: bool
    is_count: bool


@cached_by_text
def _meaning_of(key: str) -> _KeyMeaning:
    matches = (bool(pattern.search(key)) for pattern in (_IN_CENTS, _RATE, _COUNT))
    return _KeyMeaning(not _NOT_AN_AMOUNT.search(key), *matches)


def _figures_of(record: dict[Any, Any]) -> list[tuple[str, float]]:
    """Return a record's figures by key, and each of them times the record's quantity."""
    figures = {
        str(key): number
        for key, value in record.items()
        if (number := _as_number(value)) is not None and _meaning_of(str(key)).is_amount
    }
    counts = {key: n for key, n in figures.items() if _meaning_of(key).is_count}
    found = [(key, number) for key, number in figures.items() if key not in counts]
    for key in counts:
        found += ((f"{key} {name}", figures[key] * n) for name, n in figures.items() if name != key)
    return found


def _as_number(value: Any) -> float | None:
    if isinstance(value, str):
        return abs(float(value)) if _FIGURE.fullmatch(value) else None
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return abs(float(value)) if is_number and abs(value) < 1e30 else None

"""The numbers and dates in what an agent was given, by what each may mean."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from casewright.checks.grounding.caching import MOST_CACHED
from casewright.checks.grounding.dates import Day, find_dates, periods_in, possible_dates
from casewright.checks.grounding.values import StatedValue, numbers_in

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


class Figures:
    """The numbers and dates that are given outright."""

    def __init__(self) -> None:
        self.numbers: set[float] = set()
        #: For each month and day, its years. `None` stands for what was left out.
        self.years: defaultdict[tuple[int, int | None], set[int | None]] = defaultdict(set)
        #: Numbers of days, which may lead from a given date to another.
        self.periods: set[int] = set()

    def merge(self, other: Figures) -> None:
        self.numbers |= other.numbers
        self.periods |= other.periods
        for day, years in other.years.items():
            self.years[day] |= years

    def add_day(self, day: Day) -> None:
        self.years[day.month, day.day].add(day.year)
        self.years[day.month, None].add(day.year)

    def add_text(self, text: str) -> list[str]:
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

    def add_number(self, key: str, number: float) -> None:
        for seconds in (number, number / 1000):
            if _TIMESTAMPS[0] < seconds < _TIMESTAMPS[1]:
                self._add_moment(datetime.fromtimestamp(seconds, UTC))
        if (amount := amount_under(key, number)) is not None:
            self.numbers.add(amount)
            if _is_count(key, amount) and key.lower().endswith(("days", "nights")):
                self.periods.add(int(amount))

    def _add_moment(self, moment: datetime) -> None:
        for local in (moment + zone for zone in _ZONES):
            self.add_day(Day(local.year, local.month, local.day))


class Operands:
    """The numbers from which others may be worked out."""

    def __init__(self) -> None:
        #: The numbers that may be amounts, in the order given, as the keys of a map.
        self.amounts: dict[float, None] = {}
        #: The sums of each list's columns, and of each record's figures.
        self.totals: dict[float, None] = {}
        #: For each tool and key, the amounts that its calls returned, in order.
        self.series: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        #: The lengths of lists, and small whole numbers: what an amount may be multiplied by.
        self.counts: set[int] = set()
        self.rates: set[float] = set()

    def merge(self, other: Operands) -> None:
        self.amounts |= other.amounts
        self.totals |= other.totals
        self.counts |= other.counts
        self.rates |= other.rates
        for key, amounts in other.series.items():
            self.series[key] += amounts

    @property
    def takes_prose(self) -> bool:
        return len(self.amounts) < _MOST_AMOUNTS

    def add_stated(self, values: Iterable[StatedValue]) -> None:
        for value in values:
            if value.kind == "percent":
                self.rates.add(value.numbers[0] / 100)
            elif value.kind in ("amount", "number"):
                self.amounts[value.numbers[0]] = None

    def add_number(self, tool: str, key: str, number: float) -> None:
        if (amount := amount_under(key, number)) is None:
            return
        if 0 < amount < 1:
            self.rates.add(amount)
        elif _meaning_of(key).is_rate and amount <= 100:
            self.rates.add(amount / 100)
        if _is_count(key, amount):
            self.counts.add(int(amount))
            return
        self.amounts[amount] = None
        if tool:
            self.series[tool, key].append(amount)

    def add_totals(self, items: Iterable[Any]) -> None:
        columns: defaultdict[str, list[float]] = defaultdict(list)
        for item in items:
            if isinstance(item, dict):
                for key, number in _figures_of(item):
                    columns[key].append(number / 100 if _meaning_of(key).in_cents else number)
            elif (figure := as_number(item)) is not None:
                columns[""].append(figure)
        for column in columns.values():
            if len(column) > 1:
                self.totals[round(abs(sum(column)), 6)] = None


class _KeyMeaning(NamedTuple):
    """What a key says of the number under it."""

    is_amount: bool
    in_cents: bool
    is_rate: bool
    is_count: bool


@lru_cache(MOST_CACHED)
def _meaning_of(key: str) -> _KeyMeaning:
    matches = (bool(pattern.search(key)) for pattern in (_IN_CENTS, _RATE, _COUNT))
    return _KeyMeaning(not _NOT_AN_AMOUNT.search(key), *matches)


def amount_under(key: str, number: float) -> float | None:
    """Return a number in whole units, or `None` if its key says that it is an id or the like."""
    meaning = _meaning_of(key)
    if not meaning.is_amount:
        return None
    return number / 100 if meaning.in_cents else number


def _is_count(key: str, number: float) -> bool:
    return _meaning_of(key).is_count and number < _LARGEST_COUNT


def _figures_of(record: dict[Any, Any]) -> list[tuple[str, float]]:
    """Return a record's figures by key, and each of them times the record's quantity."""
    figures = {
        str(key): number
        for key, value in record.items()
        if (number := as_number(value)) is not None and _meaning_of(str(key)).is_amount
    }
    counts = {key: n for key, n in figures.items() if _meaning_of(key).is_count}
    found = [(key, number) for key, number in figures.items() if key not in counts]
    for key in counts:
        found += ((f"{key} {name}", figures[key] * n) for name, n in figures.items() if name != key)
    return found


def as_number(value: Any) -> float | None:
    if isinstance(value, str):
        return abs(float(value)) if _FIGURE.fullmatch(value) else None
    is_number = isinstance(value, (int, float)) and not isinstance(value, bool)
    return abs(float(value)) if is_number and abs(value) < 1e30 else None

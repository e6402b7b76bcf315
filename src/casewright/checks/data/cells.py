"""Comparing the cells of a row with what a check expects, which may stand for a generated value."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from casewright.core import Trace
from casewright.core.base import parse_time
from casewright.core.environment.state import is_same_cell

ANY, TIME = "<any>", "<time>"
LABEL = re.compile(r"<id \d+>")
#: A clock without a zone may be this far from UTC.
_WIDEST_ZONE = timedelta(hours=15)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")


def label_of(expected: Any) -> str | None:
    return expected if isinstance(expected, str) and LABEL.fullmatch(expected) else None


def fits(expected: Any, actual: Any) -> bool:
    """Whether a cell fits. Here a label fits any value, and its caller sees that it fits one."""
    if expected == ANY:
        return True
    if expected == TIME:
        return as_time(actual) is not None
    if label_of(expected):
        return actual is not None
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and has_cells(expected, actual)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(fits, expected, actual))
    if isinstance(expected, float) and isinstance(actual, float):  # 0.1 + 0.2 is 0.3.
        return abs(expected - actual) <= 1e-12 * abs(expected)
    return is_same_cell(expected, actual)


def has_cells(expected: Mapping[str, Any], row: Mapping[str, Any]) -> bool:
    return all(column in row and fits(value, row[column]) for column, value in expected.items())


def as_time(value: Any) -> datetime | None:
    """Read ISO 8601, or seconds or milliseconds since 1970."""
    if isinstance(value, str) and _ISO.match(value):
        try:
            return parse_time(value)
        except ValueError:
            return None
    if type(value) in (int, float):
        for seconds in (value, value / 1000):
            if 1e9 < seconds < 4e9:
                return datetime.fromtimestamp(seconds, UTC)
    return None


def is_clock_time(value: Any, trace: Trace) -> bool:
    """Whether a value is a time of day that the trial's clock may have shown."""
    if (moment := as_time(value)) is None or (isinstance(value, str) and ":" not in value):
        return False
    clocks = (parse_time(clock) for clock in (trace.started_at, trace.now) if clock)
    return any(abs(moment - clock) < _WIDEST_ZONE for clock in clocks)


def pair_up(options: Sequence[Sequence[int]], is_free: Callable[[int], bool]) -> dict[int, int]:
    """Give as many expectations as possible one of their `options` each, by their indexes."""
    owners: dict[int, int] = {}
    owned: dict[int, int] = {}
    for first in range(len(options)):
        came_from, queue, found = dict[int, int](), [first], None
        for expectation in queue:
            for option in options[expectation]:
                if option not in came_from and is_free(option):
                    came_from[option] = expectation
                    if option not in owners:
                        found = option
                        break
                    queue.append(owners[option])
            if found is not None:
                break
        while found is not None:
            expectation = came_from[found]
            given_up = owned.get(expectation)
            owners[found], owned[expectation] = expectation, found
            found = given_up
    return owned

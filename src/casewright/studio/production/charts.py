"""Rates over time, laid out as charts. All positions are in percent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from casewright.core.base import parse_time
from casewright.triage.rates import RatePoint

_TOPS = (0.02, 0.04, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0)


class PlottedRate(NamedTuple):
    """One period. With no conversation checked it has no `y`, which is not a rate of 0%."""

    when: str
    x: float
    y: float | None
    text: str
    point: RatePoint


class RateChart(NamedTuple):
    measure: str
    periods: list[PlottedRate]
    #: The width of one period.
    width: float
    grid: list[tuple[float, str]]
    #: The rate over all periods.
    summary: str


def rate_chart(measure: str, points: Sequence[RatePoint], by_hour: bool) -> RateChart:
    highest = max((point.hits / point.checked for point in points if point.checked), default=0)
    top, width = next(top for top in _TOPS if top >= highest), 100 / len(points)
    periods = [
        PlottedRate(
            _when(point.start, by_hour),
            round((number + 0.5) * width, 2),
            round(100 - 100 * point.hits / point.checked / top, 2) if point.checked else None,
            _rate(point.hits, point.checked),
            point,
        )
        for number, point in enumerate(points)
    ]
    grid = [(100 - 100 * share, f"{top * share:.0%}") for share in (0, 0.5, 1)]
    summary = _rate(sum(point.hits for point in points), sum(point.checked for point in points))
    return RateChart(measure, periods, width, grid, summary)


def _when(start: str, by_hour: bool) -> str:
    moment = parse_time(start)
    return f"{moment.day} {moment:%b}" + (f", {moment:%H:%M}" if by_hour else "")


def _rate(hits: int, checked: int) -> str:
    if not checked:
        return "No data"
    # Rounding must not make a rare fault read as none.
    share = "under 0.1" if 0 < hits < checked / 1000 else f"{round(100 * hits / checked, 1):g}"
    return f"{share}% ({hits:,} of {checked:,})"

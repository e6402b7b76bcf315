"""The pass rate of a suite's recent runs, laid out as a chart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from casewright.core.report import Report
from casewright.storage.history import StoredRun

_MOST_RUNS = 30


class Point(NamedTuple):
    #: Both in percent of the chart, from its top left.
    x: float
    y: float
    rate: float
    run: StoredRun
    #: The suite is not what it was in the run before, so the step may not be the agent's doing.
    suite_changed: bool


class Trend(NamedTuple):
    points: list[Point]
    #: Each line of the grid, as its `y` and its rate.
    grid: list[tuple[float, float]]


def trend_of(history: Sequence[StoredRun]) -> Trend | None:
    """Chart the finished runs that chose cases as the newest did. `history` is newest first."""
    finished = [s for s in history if s.run.complete and not s.run.is_partial and _trial_count(s)]
    runs = [stored for stored in finished if _filters(stored) == _filters(finished[0])]
    runs = runs[:_MOST_RUNS][::-1]
    if len(runs) < 2:
        return None
    rates = [stored.counts.get("passed", 0) / _trial_count(stored) for stored in runs]
    floor = min(0.8, math.floor(min(rates) * 5) / 5)

    def y(rate: float) -> float:
        return round(100 * (1 - rate) / (1 - floor), 1)

    points = [
        Point(
            round(100 * number / (len(runs) - 1), 1),
            y(rate),
            rate,
            stored,
            number > 0 and stored.suite.hash != runs[number - 1].suite.hash,
        )
        for number, (stored, rate) in enumerate(zip(runs, rates, strict=True))
    ]
    return Trend(points, [(y(rate), rate) for rate in (1, (1 + floor) / 2, floor)])


def trend_up_to(report: Report, history: Sequence[StoredRun]) -> Trend | None:
    """Chart the runs before `report`, and then `report`, which need not be in the history."""
    summary, run = report.summary, report.run
    if run.is_partial or not (report.complete and summary.total):
        return None
    # By time first: a report from a file may have its number from another history.
    moment = run.started_at or "", run.id or math.inf
    earlier = [old for old in history if (old.run.started_at or "", old.run.id or 0) < moment]
    counts = {"passed": summary.passed, "failed": summary.failed, "error": summary.errors}
    return trend_of([StoredRun(report.suite, run, counts, False), *earlier])


def _filters(stored: StoredRun) -> object:
    return stored.run.filters, stored.suite.filters


def _trial_count(stored: StoredRun) -> int:
    return sum(stored.counts.get(status, 0) for status in ("passed", "failed", "error"))

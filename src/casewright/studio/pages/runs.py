"""A suite's runs: the list, the charts, one run, and two compared."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from starlette.responses import Response

from casewright.core.report import Report
from casewright.errors import CasewrightError
from casewright.regression.compare import compare
from casewright.reports.overview import change_of, figures, notices
from casewright.reports.run_view import (
    STATUS_OF_EXIT,
    WORST_FIRST,
    RunView,
    mark_of_change,
    name_of_change,
    view_run,
)
from casewright.reports.trend import Trend, trend_of
from casewright.reports.wording import dollars, duration
from casewright.storage.history import StoredRun
from casewright.studio.web import NotFound, PageRequest, Router, done

area = Router()


class _Chart(NamedTuple):
    """One figure over the runs of a trend. `x` and `y` are percentages, from the top left."""

    title: str
    points: list[tuple[float, float, str, StoredRun]]
    grid: list[tuple[float, str]]


def stored_run(visit: PageRequest, name: str = "run") -> StoredRun:
    try:
        return visit.studio.history.find(visit.number(name))
    except CasewrightError as error:
        raise error if error.problems[0].file else NotFound("there is no such run") from None


def open_run(visit: PageRequest, stored: StoredRun) -> tuple[Report, RunView]:
    """Read a run's report and its view. Those of a finished run are cached."""
    key = f"{stored.run.id} {stored.run.started_at}"
    if not (stored.run.complete and (opened := visit.studio.reports.get(key))):
        report = visit.studio.history.report(str(stored.run.id))
        opened = report, view_run(report)
        if stored.run.complete:
            visit.studio.reports.put(opened, key)
    return opened[0], opened[1]


@area.page("runs")
def runs(visit: PageRequest) -> Response:
    history = visit.studio.history.runs(visit.suite.name, limit=500)
    return visit.html("runs.html", part=visit.part(history, 20), history=history)


@area.page("runs/charts")
def charts(visit: PageRequest) -> Response:
    """Loaded after the list, since cost and latency are counted from every trial."""
    history = visit.studio.history.runs(visit.suite.name, limit=500)
    trend = trend_of([stored for stored in history if not stored.run.filters])
    drawn = []
    if trend:
        means = [_means(visit, point.run) for point in trend.points]
        drawn = [
            _chart("Time for a case", trend, [latency for latency, _ in means], duration),
            _chart("Cost of a case", trend, [cost for _, cost in means], dollars),
        ]
    return visit.html("runs_charts.html", trend=trend, charts=drawn)


def _means(visit: PageRequest, stored: StoredRun) -> tuple[float | None, float | None]:
    key = f"{stored.run.id} {stored.run.started_at}"
    if not (means := visit.studio.figures.get(key)):
        summary = visit.studio.history.report(str(stored.run.id)).summary
        visit.studio.figures.put(means := (summary.latency_ms.mean, summary.cost_usd.mean), key)
    return means[0], means[1]


def _chart(
    title: str, trend: Trend, values: Sequence[float | None], words: Callable[[float], str]
) -> _Chart:
    top = max((value or 0 for value in values), default=0) or 1
    points = [
        (point.x, round(100 * (1 - value / top), 1), words(value), point.run)
        for point, value in zip(trend.points, values, strict=True)
        if value is not None
    ]
    return _Chart(title, points, [(0, words(top)), (50, ""), (100, "0")])


@area.page("run")
def run(visit: PageRequest) -> Response:
    stored = stored_run(visit)
    report, (cases, marks, headline) = open_run(visit, stored)
    shown = [case for case in cases if visit.get("mark") in ("", case.mark)]
    return visit.html(
        "runs_one.html",
        stored=stored,
        report=report,
        found=(home := visit.named(stored.suite.name)),
        names=visit.names(home),
        figures=list(figures(report)),
        notices=notices(report),
        headline=headline,
        marks={mark: marks[mark] for mark in WORST_FIRST if marks[mark]},
        part=visit.part(shown),
        baselines=visit.studio.history.baselines(stored.suite.name),
    )


@area.page("compare")
def comparison(visit: PageRequest) -> Response:
    old, new = stored_run(visit, "old"), stored_run(visit, "new")
    history = visit.studio.history
    # As reports, since a number could also be the name of a file.
    found = compare(history.report(str(old.run.id)), history.report(str(new.run.id)))
    return visit.html(
        "runs_compared.html",
        old=old,
        new=new,
        comparison=found,
        status=STATUS_OF_EXIT[found.exit_code],
        mark_of=mark_of_change,
        name_of=name_of_change,
        found=(home := visit.named(new.suite.name)),
        names=visit.names(home),
        metrics=[(each, change_of(each)) for each in found.metrics],
        part=visit.part(found.cases, 25),
    )


@area.action("run/baseline")
def set_baseline(visit: PageRequest) -> Response:
    stored = visit.studio.history.set_baseline(visit.number("run"))
    return done(f"Runs of {stored.suite.name} will be compared with {stored.run.name}")


@area.action("run/baseline/clear")
def clear_baseline(visit: PageRequest) -> Response:
    visit.studio.history.clear_baseline(stored_run(visit).suite.name)
    return done("There is no baseline now")

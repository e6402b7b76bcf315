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

router = Router()


class _Chart(NamedTuple):
    """One figure over the runs of a trend. `x` and `y` are percentages, from the top left."""

    title: str
    points: list[tuple[float, float, str, StoredRun]]
    grid: list[tuple[float, str]]


def stored_run(request: PageRequest, name: str = "run") -> StoredRun:
    try:
        return request.studio.history.find(request.number(name))
    except CasewrightError as error:
        raise error if error.problems[0].file else NotFound("there is no such run") from None


def open_run(request: PageRequest, stored: StoredRun) -> tuple[Report, RunView]:
    """Read a run's report and its view. Those of a finished run are cached."""
    key = f"{stored.run.id} {stored.run.started_at}"
    if not (stored.run.complete and (opened := request.studio.reports.get(key))):
        report = request.studio.history.report(str(stored.run.id))
        opened = report, view_run(report)
        if stored.run.complete:
            request.studio.reports.put(opened, key)
    return opened[0], opened[1]


@router.page("runs")
def runs(request: PageRequest) -> Response:
    history = request.studio.history.runs(request.suite.name, limit=500)
    return request.html("runs.html", part=request.paginate(history, 20), history=history)


@router.page("runs/charts")
def charts(request: PageRequest) -> Response:
    """Draw the charts. They load after the list, as cost and latency need every trial."""
    history = request.studio.history.runs(request.suite.name, limit=500)
    trend = trend_of([stored for stored in history if not stored.run.filters])
    drawn = []
    if trend:
        means = [_means(request, point.run) for point in trend.points]
        drawn = [
            _chart("Time for a case", trend, [latency for latency, _ in means], duration),
            _chart("Cost of a case", trend, [cost for _, cost in means], dollars),
        ]
    return request.html("runs_charts.html", trend=trend, charts=drawn)


def _means(request: PageRequest, stored: StoredRun) -> tuple[float | None, float | None]:
    key = f"{stored.run.id} {stored.run.started_at}"
    if not (means := request.studio.figures.get(key)):
        summary = request.studio.history.report(str(stored.run.id)).summary
        request.studio.figures.put(means := (summary.latency_ms.mean, summary.cost_usd.mean), key)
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


@router.page("run")
def run(request: PageRequest) -> Response:
    stored = stored_run(request)
    report, (cases, marks, headline) = open_run(request, stored)
    shown = [case for case in cases if request.get("mark") in ("", case.mark)]
    return request.html(
        "runs_one.html",
        stored=stored,
        report=report,
        found=(home := request.named(stored.suite.name)),
        names=request.case_names(home),
        figures=list(figures(report)),
        notices=notices(report),
        headline=headline,
        marks={mark: marks[mark] for mark in WORST_FIRST if marks[mark]},
        part=request.paginate(shown),
        baselines=request.studio.history.baselines(stored.suite.name),
    )


@router.page("compare")
def comparison(request: PageRequest) -> Response:
    old, new = stored_run(request, "old"), stored_run(request, "new")
    history = request.studio.history
    # As reports, since a number could also be the name of a file.
    found = compare(history.report(str(old.run.id)), history.report(str(new.run.id)))
    return request.html(
        "runs_compared.html",
        old=old,
        new=new,
        comparison=found,
        status=STATUS_OF_EXIT[found.exit_code],
        mark_of=mark_of_change,
        name_of=name_of_change,
        found=(home := request.named(new.suite.name)),
        names=request.case_names(home),
        metrics=[(each, change_of(each)) for each in found.metrics],
        part=request.paginate(found.cases, 25),
    )


@router.action("run/baseline")
def set_baseline(request: PageRequest) -> Response:
    stored = request.studio.history.set_baseline(request.number("run"))
    return done(f"Runs of {stored.suite.name} will be compared with {stored.run.name}")


@router.action("run/baseline/clear")
def clear_baseline(request: PageRequest) -> Response:
    request.studio.history.clear_baseline(stored_run(request).suite.name)
    return done("There is no baseline now")

"""A suite's runs: the list, the charts, one run, and two compared."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from starlette.responses import Response

from casewright.cases.script import slug
from casewright.core import Case, Selection
from casewright.core.report import Report
from casewright.errors import CasewrightError, Problem
from casewright.regression.baseline_choice import change_baseline, why_not_a_baseline
from casewright.regression.compare import UnfitBaseline, compare, require_fitting
from casewright.reports.files import masked_page
from casewright.reports.overview import change_of, figures, notices
from casewright.reports.run_view import (
    STATUS_OF_EXIT,
    WORST_FIRST,
    RunView,
    mark_of_change,
    name_of_change,
    view_run,
)
from casewright.reports.text import one_line
from casewright.reports.trend import Trend, trend_of
from casewright.reports.wording import dollars, duration
from casewright.runs.run_setup import suite_info
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.history import StoredRun
from casewright.studio.messages import naming_cases
from casewright.studio.web import NotFound, PageRequest, Router, done
from casewright.studio.wording import name_of
from casewright.suites.workspace import FoundSuite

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
    stored, history = stored_run(request), request.studio.history
    report, (cases, marks, headline) = open_run(request, stored)
    shown = [case for case in cases if request.get("mark") in ("", case.mark)]
    home = request.named(stored.suite.name)
    baseline = next(iter(history.baselines(stored.suite.name)), None)
    is_running = not stored.run.complete and history.is_being_written(stored.run.id or 0)
    # Which cases ran is said in words, and not as the filters that chose them.
    unfiltered = report.replace(
        run=report.run.replace(filters={}), suite=report.suite.replace(filters={})
    )
    return _html_naming_cases(
        request,
        "runs_one.html",
        home,
        (case.id for case in cases),
        [baseline if stored.run.baseline else None, stored],
        stored=stored,
        report=report,
        figures=list(figures(report)),
        notices=notices(unfiltered),
        headline=headline,
        marks={mark: marks[mark] for mark in WORST_FIRST if marks[mark]},
        part=request.paginate(shown),
        baseline=baseline,
        unfit=_why_not_compared(request, baseline, report),
        no_baseline=why_not_a_baseline(stored),
        is_running=is_running,
        unfinished=[] if is_running else _unfinished_cases(home, report),
        can_accept=home and not home.read_only,
    )


def _html_naming_cases(
    request: PageRequest,
    template: str,
    home: FoundSuite | None,
    ids: Iterable[str],
    runs: Sequence[StoredRun | None],
    /,
    **values: Any,
) -> Response:
    """Render a page about the cases `ids`. One that is gone goes by what it asked in `runs`."""
    rows = request.studio.index(home).by_id if home else {}
    gone = {id: "A case that was removed" for id in ids if id not in rows}
    for stored in filter(None, runs if gone else ()):
        for case in open_run(request, stored)[1].cases:
            if case.id in gone and case.opening:
                gone[case.id] = one_line(case.opening, 120)

    def name(id: str) -> str | None:
        return name_of(rows[id].case) if id in rows else gone.get(id)

    with naming_cases(name):
        return request.html(template, found=home, names=name, **values)


def _unfinished_cases(home: FoundSuite | None, report: Report) -> list[Case]:
    """Return the cases that a stopped run lacks trials of, if the suite is still the one it ran."""
    suite = home and home.suite
    if report.complete or report.run.is_partial or not suite:
        return []
    if suite_info(suite).hash != report.suite.hash:
        return []
    done = Counter(trial.case for trial in report.planned_trials)
    wanted = suite.replace(repetitions=report.run.repetitions or suite.repetitions).repetitions_of
    chosen = Selection(**report.run.filters).apply(suite.cases)
    return [case for case in chosen if is_runnable(case) and done[case.id] < wanted(case)]


def _why_not_compared(
    request: PageRequest, baseline: StoredRun | None, report: Report
) -> list[Problem]:
    """Say why a whole run could not be held to the baseline, if it could not."""
    run = report.run
    is_later = baseline is not None and (baseline.run.id or 0) < (run.id or 0)
    if baseline and is_later and run.complete and not (run.baseline or run.filters):
        try:
            ids = {trial.case for trial in report.trials}
            require_fitting(open_run(request, baseline)[0], report.suite.name, run, ids)
        except UnfitBaseline as error:
            return error.problems
    return []


@router.page("run/report")
def download(request: PageRequest) -> Response:
    report, _ = open_run(request, stored_run(request))
    page = masked_page(report, request.studio.history).encode(errors="replace")
    name = quote(f"{slug(report.run.name or '') or 'report'}.html")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(page, headers=headers, media_type="text/html")


@router.page("compare")
def comparison(request: PageRequest) -> Response:
    old, new = stored_run(request, "old"), stored_run(request, "new")
    history = request.studio.history
    # As reports, since a number could also be the name of a file.
    found = compare(history.report(str(old.run.id)), history.report(str(new.run.id)))
    return _html_naming_cases(
        request,
        "runs_compared.html",
        request.named(new.suite.name),
        (change.case for change in found.cases),
        [old, new],
        old=old,
        new=new,
        comparison=found,
        status=STATUS_OF_EXIT[found.exit_code],
        mark_of=mark_of_change,
        name_of=name_of_change,
        metrics=[(each, change_of(each)) for each in found.metrics],
        part=request.paginate(found.cases, 25),
    )


@router.action("run/baseline")
def set_baseline(request: PageRequest) -> Response:
    stored = stored_run(request)
    earlier, is_undo = request.number("seen", 0) or None, bool(request.get("undo"))
    change_baseline(request.studio.history, stored.suite.name, stored, seen=earlier, undo=is_undo)
    if earlier is None:
        undo = request.url("run/baseline/clear", run=stored.run.id)
    else:
        undo = request.url("run/baseline", run=earlier, seen=stored.run.id, undo=1)
    said = f"Runs of {stored.suite.name} will be compared with {stored.run.name}"
    return done(said, undo="" if is_undo else undo)


@router.action("run/baseline/clear")
def clear_baseline(request: PageRequest) -> Response:
    stored = stored_run(request)
    change_baseline(request.studio.history, stored.suite.name, None, seen=stored.run.id)
    undo = request.url("run/baseline", run=stored.run.id, undo=1)
    return done("There is no baseline now", undo=undo)

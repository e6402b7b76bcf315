"""A run's figures and facts, worded once for every format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from casewright.core.comparison import Difference, RunLabel
from casewright.core.report import Report, SuiteInfo
from casewright.core.summary import CheckTally, Measure
from casewright.errors import count
from casewright.reports.wording import (
    as_text,
    dollars,
    duration,
    moment,
    percent,
    reuse_of,
    usage_of,
)

_METRICS = {"pass_rate": "Pass rate", "cost_usd": "Cost", "latency_ms": "Latency", "steps": "Steps"}


class Figure(NamedTuple):
    name: str
    value: str
    note: str = ""


class DifferenceRow(NamedTuple):
    """A `Difference`, as the cells of a table."""

    name: str
    old: str
    new: str
    delta: str
    interval: str
    change: str


def figures(report: Report) -> Iterator[Figure]:
    summary = report.summary
    if unfinished := trials_not_run(report):
        passed = f"{summary.passed:,} of {summary.total + unfinished:,}"
        yield Figure("Trials passed", passed, f"{unfinished:,} did not finish")
    elif summary.total:
        errors = f", {count(summary.errors, 'error')}" if summary.errors else ""
        passed = f"{summary.passed:,} of {count(summary.total, 'trial')}{errors}"
        yield Figure("Pass rate", percent(summary.pass_rate), passed)
    if (k := len(summary.pass_k)) > 1:
        yield Figure(f"pass^{k}", percent(summary.pass_k[str(k)]), f"all {k} trials of a case pass")
    if (latency := summary.latency_ms).mean is not None:
        yield Figure("Mean latency", duration(latency.mean), coverage(latency))
    if (cost := summary.cost_usd).known:
        at_least = "at least " if cost.unknown else ""
        yield Figure("Agent cost", at_least + dollars(cost.total), coverage(cost))
    if use := summary.model_calls:
        yield Figure("Model calls", f"{use.replayed + use.live:,}", reuse_of(use))
    for name, usage in (("Judge", summary.judge_usage), ("Simulator", summary.simulator_usage)):
        if usage:
            price = "unknown" if usage.cost_usd is None else dollars(usage.cost_usd)
            yield Figure(f"{name} cost", price, usage_of(usage, priced=False))
    if summary.extra_trials:
        price = f"{dollars(summary.extra_cost_usd)}, " if summary.extra_cost_usd else ""
        yield Figure("Extra trials", f"{summary.extra_trials:,}", f"{price}not in the pass rate")


def trials_not_run(report: Report) -> int:
    """Count the planned trials that an unfinished run lacks."""
    return 0 if report.complete else max(0, (report.run.planned or 0) - len(report.planned_trials))


def coverage(measure: Measure) -> str:
    return f"known for {measure.known:,}" if measure.unknown else ""


def mean_score(tally: CheckTally) -> str:
    if tally.mean_score is None:
        return "unknown"
    partly = f" ({tally.scored:,} of {tally.total:,} scored)" if tally.scored < tally.total else ""
    return f"{tally.mean_score:.2f}{partly}"


def suite_label(suite: SuiteInfo) -> str:
    return f"{suite.name}@{suite.version}" if suite.approved_by else f"{suite.name} (draft)"


def commit_of(report: Report) -> str | None:
    return (sha := report.run.git_sha) and f"{sha[:8]}{'+edits' if report.run.git_dirty else ''}"


def name_of(run: RunLabel) -> str:
    parts = run.name, run.model, run.git_sha and run.git_sha[:8], moment(run.started_at)
    return ", ".join(part for part in parts if part)


def about(report: Report) -> dict[str, str]:
    run, suite = report.run, report.suite
    facts = {
        "Suite": suite_label(report.suite),
        "Hash": suite.hash,
        "Approved by": suite.approved_by,
        "Run": run.name,
        "Started": moment(run.started_at),
        "Commit": commit_of(report),
        "Agent": run.agent,
        "Model": run.model,
        "Judge": run.judge,
        "Simulator": run.simulator,
        "Tools": run.tools,
        "Model calls": run.model_calls,
        "Config": run.config and as_text(run.config),
        "Baseline": None if report.comparison is None else name_of(report.comparison.old),
    }
    return {name: value for name, value in facts.items() if value}


def notices(report: Report) -> list[str]:
    """Return what a reader must know before trusting the figures."""
    run = report.run
    chosen = report.suite.filters | run.filters
    found = [f"only some of the suite's cases ran: {as_text(chosen)}"] if chosen else []
    found += [f"this repeats only some cases of the run {run.rerun_of}"] if run.rerun_of else []
    return found + replay_notices(report) + run.warnings


def replay_notices(report: Report) -> list[str]:
    if not ((use := report.summary.model_calls) and use.replayed):
        return []
    return ["a trial with replayed model calls tests the code, and not the model"]


def change_of(difference: Difference) -> DifferenceRow:
    metric = difference.metric

    def figure(value: float) -> str:
        if metric == "pass_rate":
            return percent(value)
        formats = {"cost_usd": dollars, "latency_ms": duration}
        return formats.get(metric, "{:,.2f}".format)(value)

    def signed(value: float) -> str:
        if not value:
            return "0"
        size = f"{abs(value) * 100:.1f}" if metric == "pass_rate" else figure(abs(value))
        if metric == "latency_ms" and abs(value) < 1:
            size = f"{abs(value):.2f} ms"
        return f"{'-' if value < 0 else '+'}{size}"

    unit = " points" if metric == "pass_rate" and difference.delta else ""
    return DifferenceRow(
        _METRICS.get(metric) or f"Score: {metric.removeprefix('score.')}",
        figure(difference.old),
        figure(difference.new),
        signed(difference.delta) + unit,
        " to ".join(map(signed, difference.interval)) if difference.interval else "too few cases",
        difference.change,
    )

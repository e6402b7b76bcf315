"""Showing an A/B test in a terminal: the arms, the figures, then the verdict."""

from __future__ import annotations

from collections.abc import Iterator

from casewright.core.comparison import Difference
from casewright.errors import count
from casewright.online.ab_result import ArmComparison, ArmDifference
from casewright.reports.overview import change_of
from casewright.reports.terminal import Paint
from casewright.reports.text import one_line, table

_HEADER = ("", "old", "new", "change", "interval", "", "sessions")
_VERDICTS = {
    "regressed": ("The new arm is worse", "failed"),
    "improved": ("The new arm is better", "passed"),
    "no_regression": ("No regression in the new arm", "passed"),
    "inconclusive": ("Inconclusive", "error"),
}


def experiment_lines(comparison: ArmComparison, paint: Paint) -> Iterator[str]:
    if comparison.experiment:
        yield one_line(f"experiment: {comparison.experiment}", 300)
    for side, arm in (("old", comparison.old), ("new", comparison.new)):
        weight = f", weight {100 * arm.expected_share:.3g}%" if arm.expected_share else ""
        unjudged = f", {arm.unjudged:,} not judged" if arm.unjudged else ""
        yield f"{side}: {one_line(arm.name)}, {count(arm.sessions, 'session')}{weight}{unjudged}"
    yield ""
    yield table(_HEADER, map(_cells, comparison.metrics))
    yield "The intervals hold together 95% of the time."
    yield ""
    yield from (one_line(reason, 1000) for reason in comparison.reasons)
    yield paint(*_VERDICTS[comparison.verdict])


def _cells(found: ArmDifference) -> tuple[str, ...]:
    figures = {name: getattr(found, name) or 0 for name in ("old", "new", "delta")}
    cells = change_of(
        Difference(
            metric=found.metric, interval=found.interval, cases=0, change="unclear", **figures
        )
    )
    kind, _, score = found.metric.partition(".")
    return (
        f"Feedback: {score}".removesuffix(": ") if kind == "feedback" else cells.name,
        "-" if found.old is None else cells.old,
        "-" if found.new is None else cells.new,
        "-" if found.delta is None else cells.delta,
        cells.interval if found.interval else "too few sessions",
        found.change,
        f"{found.old_sessions:,} and {found.new_sessions:,}",
    )

"""The gate's limits on a change from the baseline."""

from __future__ import annotations

from collections.abc import Iterator

from casewright.core.comparison import Comparison, Difference
from casewright.errors import count
from casewright.regression.gate_limits import (
    INCREASES,
    ROUNDING,
    LimitResult,
    Limits,
    Outcome,
    outcome_if,
)

_OUTCOME_OF_EXIT: dict[int, Outcome] = {0: "held", 1: "broken", 3: "undecided"}


def relative_results(comparison: Comparison, limits: Limits) -> Iterator[LimitResult]:
    outcome, reason = _OUTCOME_OF_EXIT[comparison.exit_code], " ".join(comparison.reasons)
    yield LimitResult("no_regression", None, comparison.delta, outcome, reason)
    wanted = [
        ("max_pass_rate_drop", "pass_rate", limits.max_pass_rate_drop),
        *((f"max_score_drop.{c}", f"score.{c}", most) for c, most in limits.max_score_drop.items()),
        *((name, metric, getattr(limits, name)) for name, metric in INCREASES.items()),
    ]
    differences = {difference.metric: difference for difference in comparison.metrics}
    left_out = sum(case.unpaired is not None for case in comparison.cases)
    for name, metric, limit in wanted:
        if limit is not None:
            yield _change(name, differences.get(metric), limit, left_out)


def _change(name: str, difference: Difference | None, limit: float, left_out: int) -> LimitResult:
    if difference is None:
        reason = "no compared case has this figure in both runs"
        return LimitResult(name, limit, None, "undecided", reason)
    old, delta = difference.old, difference.delta
    observed: float | None = 0.0 - delta
    within, allowed = -delta <= limit + ROUNDING, f"a drop of {limit:g}"
    if name in INCREASES:
        observed = delta / old if old else None
        within, allowed = delta <= limit * old + ROUNDING, f"{100 * limit:g}% more"
    gaps = f", with gaps in {difference.unknown:,}" if difference.unknown else ""
    others = f" ({left_out:,} not compared)" if left_out else ""
    reason = (
        f"the mean went from {old:,.4g} to {difference.new:,.4g} on "
        f"{count(difference.cases, 'compared case')}{gaps}{others}; "
        f"the most allowed is {allowed}"
    )
    return LimitResult(name, limit, observed, outcome_if(within and not gaps, within), reason)

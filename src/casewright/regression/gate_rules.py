"""Holds a report to limits. Bounds are inclusive, and what is unknown never satisfies one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from casewright.core.comparison import Comparison, Difference
from casewright.core.outcome import ALL_QUARANTINED
from casewright.core.report import SUPERSEDED, Report, binding_summary
from casewright.core.summary import CheckTally, Measure, Summary, Tally
from casewright.errors import Advice, CasewrightError, Problem, count, suggest_or_list
from casewright.regression.fixed_rules import fixed_rule_results
from casewright.regression.gate_limits import (
    INCREASES,
    ROUNDING,
    LimitResult,
    Limits,
    Outcome,
    outcome_if,
)

_OUTCOME_OF_EXIT: dict[int, Outcome] = {0: "held", 1: "broken", 3: "undecided"}


@dataclass(frozen=True)
class GateResult:
    results: list[LimitResult]
    #: What the verdict does not cover, such as the cases that a filter left out.
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def reasons(self) -> list[str]:
        """Why it did not pass."""
        return [f"{r.name}: {r.reason}" for r in self.results if r.outcome != "held"]

    @property
    def exit_code(self) -> int:
        outcomes = {result.outcome for result in self.results}
        return 1 if "broken" in outcomes else 3 if "undecided" in outcomes else 0

    def __bool__(self) -> bool:
        # Or `assert gate(report)` could never fail.
        return self.passed

    def to_data(self) -> dict[str, Any]:
        limits = [asdict(result) for result in self.results]
        return {
            "passed": self.passed,
            "reasons": self.reasons,
            "limits": limits,
            "notes": list(self.notes),
        }


def apply_limits(
    report: Report,
    limits: Limits,
    comparison: Comparison | None = None,
    *,
    allow_removed: bool = False,
) -> GateResult:
    """Hold a report to `limits`, and to the rules that no limit switches off.

    `comparison` is with a baseline that the gate was given. Otherwise the report's own is used.
    """
    summary = report.summary
    is_relative = comparison is not None or bool(limits.relative_names)
    is_default = not is_relative and (limits.min_pass_rate, limits.max_failed_cases) == (None, None)
    if is_default:
        limits = limits.replace(min_pass_rate=1)
    if report.run.superseded:
        reason = f"this run {SUPERSEDED}; run the suite again"
        return GateResult([LimitResult("complete", None, None, "broken", reason)])
    if not report.complete:
        done = f"{len(report.planned_trials):,} of {count(report.run.planned or 0, 'trial')}"
        reason = f"the run is unfinished, with {done}; finish it with `casewright run --resume`"
        return GateResult([LimitResult("complete", None, None, "broken", reason)])
    if shard := report.run.shard:
        reason = f"the run is only shard {shard}; join the shards with `casewright merge`"
        return GateResult([LimitResult("complete", None, None, "broken", reason)])
    if source := report.run.rerun_of:
        reason = f"the run repeats only the cases that went wrong in {source!r}; gate a whole run"
        return GateResult([LimitResult("complete", None, None, "broken", reason)])
    if not summary.total:
        return GateResult([LimitResult("trials", None, 0, "broken", "nothing was evaluated")])
    _require_known(limits, summary)
    comparison = report.comparison if comparison is None else comparison
    if comparison is None and (names := limits.relative_names):
        hint: str = Advice("give one with {}, here or to the run", baseline=...)
        raise CasewrightError(f"there is no baseline for {', '.join(names)}", hint)
    # Quarantines and pass rules excuse failures, but not what the trials cost.
    held = binding_summary(report)
    if not held.total:
        return GateResult([LimitResult("trials", None, 0, "undecided", ALL_QUARANTINED)])
    results = [*_quality_results(held, limits), *_spending_results(summary, limits)]
    if is_default and comparison and results[0].outcome != "held":
        hint = "by default; to accept what the run's baseline also failed, pass --no-regression"
        results[0] = replace(results[0], reason=f"{results[0].reason} {hint}")
    if comparison is not None:
        results += _relative_results(comparison, limits)
    results += fixed_rule_results(report, comparison, allow_removed)
    if comparison is None and (filters := report.run.filters):
        return GateResult(results, (f"the run was filtered by {', '.join(filters)}",))
    return GateResult(results)


def _checks(summary: Summary) -> dict[str, CheckTally]:
    return summary.checks | {f"dimensions.{name}": t for name, t in summary.dimensions.items()}


def _require_known(limits: Limits, summary: Summary) -> None:
    checks = limits.min_check_pass_rate | limits.min_score | limits.max_score_drop
    problems = [
        Problem(f"no trial in the report has the {noun} {name!r}", suggest_or_list(name, known))
        for noun, names, known in (
            ("tag", limits.min_tag_pass_rate, summary.tags),
            ("check", checks, _checks(summary)),
        )
        for name in names
        if name not in known
    ]
    if problems:
        raise CasewrightError(problems)


def _quality_results(summary: Summary, limits: Limits) -> Iterator[LimitResult]:
    if limits.min_pass_rate is not None:
        yield _pass_rate("min_pass_rate", summary, limits.min_pass_rate)
    checks = _checks(summary)
    for tag, limit in limits.min_tag_pass_rate.items():
        yield _pass_rate(f"min_tag_pass_rate.{tag}", summary.tags.get(tag), limit)
    for check, limit in limits.min_check_pass_rate.items():
        yield _pass_rate(f"min_check_pass_rate.{check}", checks.get(check), limit)
    for check, limit in limits.min_score.items():
        yield _score(f"min_score.{check}", [checks[check]] if check in checks else [], limit)
    if limits.min_average_score is not None:
        yield _score("min_average_score", list(summary.checks.values()), limits.min_average_score)
    if limits.max_failed_cases is not None:
        yield _failed_cases(summary.cases, limits.max_failed_cases)


def _spending_results(summary: Summary, limits: Limits) -> Iterator[LimitResult]:
    if (most := limits.max_average_latency_ms) is not None:
        yield _measure("max_average_latency_ms", summary.latency_ms, most, "ms", average=True)
    if (most := limits.max_total_cost_usd) is not None:
        yield _measure("max_total_cost_usd", _cost_if_live(summary), most, "USD", average=False)


def _cost_if_live(summary: Summary) -> Measure:
    """Count replayed calls at their recorded cost, or any limit would be met by replaying."""
    cost, use = summary.cost_usd, summary.model_calls
    if use and use.saved_cost_usd is None:
        return cost.replace(known=0, unknown=cost.known + cost.unknown)
    return cost.replace(total=cost.total + (use.saved_cost_usd or 0)) if use else cost


def _pass_rate(name: str, tally: Tally | None, limit: float) -> LimitResult:
    if tally is None:
        return LimitResult(name, limit, None, "undecided", "only cases in quarantine have it")
    if not tally.total:
        return LimitResult(name, limit, None, "undecided", "all of its results were skipped")
    at_best = (tally.passed + tally.errors) / tally.total
    errors = f", {count(tally.errors, 'error')}" if tally.errors else ""
    reason = (
        f"{tally.passed:,} of {tally.total:,} passed ({tally.pass_rate:.1%}{errors}); "
        f"the minimum is {limit:.1%}"
    )
    outcome = outcome_if(tally.pass_rate >= limit, at_best >= limit)
    return LimitResult(name, limit, tally.pass_rate, outcome, reason)


def _score(name: str, checks: list[CheckTally], limit: float) -> LimitResult:
    points = sum((check.mean_score or 0) * check.scored for check in checks)
    scored, total = sum(check.scored for check in checks), sum(check.total for check in checks)
    needed = limit * total - ROUNDING
    mean = points / scored if scored else None
    reason = (
        f"the mean is {'unknown' if mean is None else f'{mean:.3f}'} "
        f"over {scored:,} of {count(total, 'result')}; the minimum is {limit:g}"
    )
    outcome = outcome_if(total > 0 and points >= needed, points + total - scored >= needed)
    return LimitResult(name, limit, mean, outcome, reason)


def _failed_cases(cases: Tally, limit: int) -> LimitResult:
    errors = f" and {cases.errors:,} could not be judged" if cases.errors else ""
    reason = f"{count(cases.failed, 'case')} failed{errors}; the maximum is {limit:,}"
    outcome = outcome_if(cases.failed + cases.errors <= limit, cases.failed <= limit)
    return LimitResult("max_failed_cases", limit, cases.failed, outcome, reason)


def _measure(name: str, measure: Measure, limit: float, unit: str, average: bool) -> LimitResult:
    at_least = measure.total / (measure.known + measure.unknown if average else 1)
    figure = f"{at_least:,.6g} {unit}"
    if measure.unknown:
        figure = f"unknown for {count(measure.unknown, 'trial')}, and at least {figure}"
    reason = f"the {'average' if average else 'total'} is {figure}; the maximum is {limit:,g}"
    within = round(at_least, 10) <= limit
    outcome = outcome_if(within and not measure.unknown, within)
    return LimitResult(name, limit, None if measure.unknown else at_least, outcome, reason)


def _relative_results(comparison: Comparison, limits: Limits) -> Iterator[LimitResult]:
    outcome, reason = _OUTCOME_OF_EXIT[comparison.exit_code], " ".join(comparison.reasons)
    yield LimitResult("no_regression", None, comparison.delta, outcome, reason)
    wanted = [
        ("max_pass_rate_drop", "pass_rate", limits.max_pass_rate_drop),
        *((f"max_score_drop.{c}", f"score.{c}", most) for c, most in limits.max_score_drop.items()),
        *((name, metric, getattr(limits, name)) for name, metric in INCREASES.items()),
    ]
    differences = {difference.metric: difference for difference in comparison.metrics}
    left_out = sum(case.unpaired is not None for case in comparison.cases)
    is_replayed = not comparison.paired and any(c.unpaired == "replayed" for c in comparison.cases)
    for name, metric, limit in wanted:
        if limit is not None and is_replayed:
            yield LimitResult(name, limit, None, "held", "every case's model calls were replayed")
        elif limit is not None:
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

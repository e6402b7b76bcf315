"""Holding a report to limits. Every bound is inclusive, and what is unknown never satisfies one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from casewright.errors import CasewrightError, Problem, count, suggest_or_list
from casewright.model import Model
from casewright.model.report import Report
from casewright.model.summary import CheckTally, Measure, Summary, Tally

Rate = Annotated[float, Field(ge=0, le=1, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]
#: `undecided`: it does not hold as things stand, but only for want of evidence.
Outcome = Literal["held", "broken", "undecided"]

_ROUNDING = 1e-9


class Limits(Model):
    min_pass_rate: Rate | None = None
    min_tag_pass_rate: dict[str, Rate] = Field(default_factory=dict)
    min_check_pass_rate: dict[str, Rate] = Field(default_factory=dict)
    #: For each check, its lowest mean score.
    min_score: dict[str, Rate] = Field(default_factory=dict)
    #: Over the scores of all checks.
    min_average_score: Rate | None = None
    max_failed_cases: int | None = Field(None, ge=0, strict=True)
    max_average_latency_ms: Amount | None = None
    max_total_cost_usd: Amount | None = None


@dataclass(frozen=True)
class LimitResult:
    name: str
    limit: float | None
    observed: float | None
    outcome: Outcome
    reason: str


@dataclass(frozen=True)
class GateResult:
    results: list[LimitResult]
    #: Failed trials, where no limit is on the overall pass rate or the failed cases.
    ignored_failures: int = 0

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
        return {"passed": self.passed, "reasons": self.reasons, "limits": limits}


def apply_limits(report: Report, limits: Limits) -> GateResult:
    summary = report.summary
    if not limits.to_data():
        limits = Limits(min_pass_rate=1)
    if not report.complete:
        done = f"{len(report.trials):,} of {count(report.run.planned or 0, 'trial')}"
        reason = f"the run is unfinished, with {done}; finish it with `casewright run --resume`"
        return GateResult([LimitResult("complete", None, None, "broken", reason)])
    if not summary.total:
        return GateResult([LimitResult("trials", None, 0, "broken", "nothing was evaluated")])
    _require_known(limits, summary)
    results = list(_results(summary, limits))
    if limits.min_pass_rate is not None or limits.max_failed_cases is not None:
        return GateResult(results)
    if summary.errors:
        trials = count(summary.errors, "trial")
        reason = f"{trials} could not be judged, and no overall limit allows for that"
        results.append(LimitResult("errors", None, summary.errors, "undecided", reason))
    return GateResult(results, summary.failed)


def _require_known(limits: Limits, summary: Summary) -> None:
    problems = [
        Problem(f"no trial in the report has the {noun} {name!r}", suggest_or_list(name, known))
        for noun, names, known in (
            ("tag", limits.min_tag_pass_rate, summary.tags),
            ("check", limits.min_check_pass_rate | limits.min_score, summary.checks),
        )
        for name in names
        if name not in known
    ]
    if problems:
        raise CasewrightError(problems)


def _results(summary: Summary, limits: Limits) -> Iterator[LimitResult]:
    if limits.min_pass_rate is not None:
        yield _pass_rate("min_pass_rate", summary, limits.min_pass_rate)
    for tag, limit in limits.min_tag_pass_rate.items():
        yield _pass_rate(f"min_tag_pass_rate.{tag}", summary.tags[tag], limit)
    for check, limit in limits.min_check_pass_rate.items():
        yield _pass_rate(f"min_check_pass_rate.{check}", summary.checks[check], limit)
    for check, limit in limits.min_score.items():
        yield _score(f"min_score.{check}", [summary.checks[check]], limit)
    if limits.min_average_score is not None:
        yield _score("min_average_score", list(summary.checks.values()), limits.min_average_score)
    if limits.max_failed_cases is not None:
        yield _failed_cases(summary.cases, limits.max_failed_cases)
    if (most := limits.max_average_latency_ms) is not None:
        yield _measure("max_average_latency_ms", summary.latency_ms, most, "ms", average=True)
    if (most := limits.max_total_cost_usd) is not None:
        yield _measure("max_total_cost_usd", summary.cost_usd, most, "USD", average=False)


def _outcome(holds_at_worst: bool, holds_at_best: bool) -> Outcome:
    return "held" if holds_at_worst else "undecided" if holds_at_best else "broken"


def _pass_rate(name: str, tally: Tally, limit: float) -> LimitResult:
    at_best = (tally.passed + tally.errors) / tally.total
    errors = f", {count(tally.errors, 'error')}" if tally.errors else ""
    reason = (
        f"{tally.passed:,} of {tally.total:,} passed ({tally.pass_rate:.1%}{errors}); "
        f"the minimum is {limit:.1%}"
    )
    outcome = _outcome(tally.pass_rate >= limit, at_best >= limit)
    return LimitResult(name, limit, tally.pass_rate, outcome, reason)


def _score(name: str, checks: list[CheckTally], limit: float) -> LimitResult:
    points = sum((check.mean_score or 0) * check.scored for check in checks)
    scored, total = sum(check.scored for check in checks), sum(check.total for check in checks)
    needed = limit * total - _ROUNDING
    mean = points / scored if scored else None
    reason = (
        f"the mean is {'unknown' if mean is None else f'{mean:.3f}'} "
        f"over {scored:,} of {count(total, 'result')}; the minimum is {limit:g}"
    )
    outcome = _outcome(total > 0 and points >= needed, points + total - scored >= needed)
    return LimitResult(name, limit, mean, outcome, reason)


def _failed_cases(cases: Tally, limit: int) -> LimitResult:
    errors = f" and {cases.errors:,} could not be judged" if cases.errors else ""
    reason = f"{count(cases.failed, 'case')} failed{errors}; the maximum is {limit:,}"
    outcome = _outcome(cases.failed + cases.errors <= limit, cases.failed <= limit)
    return LimitResult("max_failed_cases", limit, cases.failed, outcome, reason)


def _measure(name: str, measure: Measure, limit: float, unit: str, average: bool) -> LimitResult:
    at_least = measure.total / (measure.known + measure.unknown if average else 1)
    figure = f"{at_least:,.6g} {unit}"
    if measure.unknown:
        figure = f"unknown for {count(measure.unknown, 'trial')}, and at least {figure}"
    reason = f"the {'average' if average else 'total'} is {figure}; the maximum is {limit:,g}"
    within = round(at_least, 10) <= limit
    outcome = _outcome(within and not measure.unknown, within)
    return LimitResult(name, limit, None if measure.unknown else at_least, outcome, reason)

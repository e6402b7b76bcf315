"""A run in figures. A trial that could not be judged counts against every rate.

Extra trials are chosen by their results, so they count in nothing but their own two figures.
"""

from __future__ import annotations

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from casewright.core.agents.model_calls import ModelCallUse
from casewright.core.base import Model
from casewright.core.judging import ModelUsage
from casewright.core.outcome import outcome_of
from casewright.core.trial import CheckResult, Trial

_LARGEST_K = 100


class Tally(Model):
    passed: int
    failed: int
    errors: int
    #: The share of all three that passed.
    pass_rate: float

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.errors


class CheckTally(Tally):
    #: Over the results that have a score, which `scored` counts.
    mean_score: float | None
    scored: int


class Measure(Model):
    """A figure that not every trial may have."""

    total: float
    known: int
    unknown: int

    @property
    def mean(self) -> float | None:
        return self.total / self.known if self.known else None


class Summary(Tally):
    #: Skipped trials count here too.
    trials: int
    skipped: int
    #: For each k, the chance that k trials of a case all pass, averaged over the cases.
    pass_k: dict[str, float]
    #: A case passed if all of its trials did, or as many as its pass rule needs.
    cases: Tally
    #: Cases that are counted here like any other, but cannot block.
    quarantined: int
    checks: dict[str, CheckTally]
    #: The results of the check `dimensions`, by dimension.
    dimensions: dict[str, CheckTally]
    tags: dict[str, Tally]
    latency_ms: Measure
    #: The agent's cost, without replayed calls, and without the judge's or the simulated user's.
    cost_usd: Measure
    judge_usage: ModelUsage | None
    simulator_usage: ModelUsage | None
    #: `None` in a `live` run.
    model_calls: ModelCallUse | None = None
    extra_trials: int
    #: What extra trials cost for agent, judge and simulated user. `None` if any part is unknown.
    extra_cost_usd: float | None


class _CheckResults:
    """The results of one check, or of one dimension."""

    def __init__(self) -> None:
        self._statuses = Counter[str]()
        self._scores = array("d")

    def add(self, result: CheckResult) -> None:
        self._statuses[result.status] += 1
        if result.score is not None:
            self._scores.append(result.score)

    def to_data(self) -> dict[str, object]:
        scored = len(self._scores)
        mean = math.fsum(self._scores) / scored if scored else None
        return _tally(self._statuses) | {"mean_score": mean, "scored": scored}


def _add_usage(total: ModelUsage | None, usage: ModelUsage | None) -> ModelUsage | None:
    return total + usage if total and usage else total or usage


def _rounded(usage: ModelUsage | None) -> ModelUsage | None:
    return usage and usage.replace(cost_usd=usage.cost_usd and round(usage.cost_usd, 10))


def summarise_cases(cases: Iterable[Sequence[Trial]]) -> Summary:
    """Summarise the trials of each case in turn, keeping none of them in memory."""
    overall, outcomes, case_counts = Counter[str](), Counter[str](), Counter[tuple[int, int]]()
    checks, dimensions = (
        defaultdict[str, _CheckResults](_CheckResults),
        defaultdict[str, _CheckResults](_CheckResults),
    )
    tags = defaultdict[str, Counter[str]](Counter)
    latencies, costs, extra = array("d"), array("d"), array("d")
    judged, simulated, quarantined = None, None, 0
    model_calls: ModelCallUse | None = None
    for trials in cases:
        counted, passed, in_quarantine = 0, 0, False
        for trial in trials:
            status, trace = trial.status, trial.trace
            if trial.extra:
                spenders = trial.judge_usage, trial.simulator_usage
                spent = [spender.cost_usd for spender in spenders if spender]
                spent += [trial.spent_usd] if trace else []
                extra.append(math.nan if None in spent else sum(filter(None, spent)))
                continue
            overall[status] += 1
            if status == "skipped":
                continue
            counted += 1
            passed += status == "passed"
            in_quarantine |= trial.quarantine is not None
            judged = _add_usage(judged, trial.judge_usage)
            simulated = _add_usage(simulated, trial.simulator_usage)
            if use := trial.model_calls:
                model_calls = model_calls + use if model_calls else use
            for tag in dict.fromkeys(trial.tags):
                tags[tag][status] += 1
            for result in trial.checks:
                checks[result.name].add(result)
                if result.part and result.name == "dimensions":
                    dimensions[result.part].add(result)
            if trace and (latency := trace.latency_ms) is not None:
                latencies.append(latency)
            if trace and (cost := trial.spent_usd) is not None:
                costs.append(cost)
        if counted:
            outcomes[outcome_of(trials)] += 1
            case_counts[passed, counted] += 1
            quarantined += in_quarantine
    measured = overall.total() - overall["skipped"]
    return Summary.model_validate(
        _tally(overall)
        | {
            "trials": overall.total(),
            "skipped": overall["skipped"],
            "pass_k": pass_k(case_counts.elements()),
            "cases": _tally(outcomes),
            "checks": {name: results.to_data() for name, results in checks.items()},
            "quarantined": quarantined,
            "dimensions": {name: results.to_data() for name, results in dimensions.items()},
            "tags": {tag: _tally(counts) for tag, counts in sorted(tags.items())},
            "latency_ms": _measure(latencies, measured),
            "cost_usd": _measure(costs, measured),
            "judge_usage": _rounded(judged),
            "simulator_usage": _rounded(simulated),
            "model_calls": model_calls,
            "extra_trials": len(extra),
            "extra_cost_usd": None if math.isnan(cost := math.fsum(extra)) else round(cost, 10),
        }
    )


def pass_k(cases: Iterable[tuple[int, int]]) -> dict[str, float]:
    """Average C(passes, k) / C(trials, k) over the cases, for each k that all of them reach."""
    case_counts = Counter(cases)
    fewest = min((trials for _, trials in case_counts), default=0)
    return {
        str(k): math.fsum(
            n * (math.comb(passes, k) / math.comb(trials, k))
            for (passes, trials), n in case_counts.items()
        )
        / case_counts.total()
        for k in range(1, min(fewest, _LARGEST_K) + 1)
    }


def _tally(counts: Counter[str]) -> dict[str, object]:
    passed, failed, errors = counts["passed"], counts["failed"], counts["error"]
    rate = passed / (passed + failed + errors) if passed else 0.0
    return {"passed": passed, "failed": failed, "errors": errors, "pass_rate": rate}


def _measure(known: Sequence[float], of: int) -> dict[str, object]:
    return {"total": round(math.fsum(known), 10), "known": len(known), "unknown": of - len(known)}

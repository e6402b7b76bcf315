"""A run in figures. A trial that could not be judged counts against every rate.

Extra trials are chosen by their results, so they count in nothing but their own two figures.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from casewright.collector import collector_paused
from casewright.model.base import Model
from casewright.model.judging import ModelUsage
from casewright.model.outcome import outcome_of
from casewright.model.trial import CheckResult, Trial

_LARGEST_K = 100


class Tally(Model):
    passed: int
    failed: int
    errors: int
    #: Passed, of all three.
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
    #: Skipped ones too.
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
    #: The agent's alone.
    cost_usd: Measure
    judge_usage: ModelUsage | None
    simulator_usage: ModelUsage | None
    extra_trials: int
    #: Of the agent, the judge and the simulated user, as far as it is known.
    extra_cost_usd: float


@collector_paused()
def summarise(trials: Iterable[Trial]) -> Summary:
    overall = Counter[str]()
    cases: dict[str, list[str]] = defaultdict(list)
    checks: dict[str, Counter[str]] = defaultdict(Counter)
    tags: dict[str, Counter[str]] = defaultdict(Counter)
    scores: dict[str, list[float]] = defaultdict(list)
    latencies: list[float | None] = []
    costs: list[float | None] = []
    dimensions: dict[str, list[CheckResult]] = defaultdict(list)
    with_rule: dict[str, list[Trial]] = defaultdict(list)
    quarantined: set[str] = set()
    judged: list[ModelUsage] = []
    simulated: list[ModelUsage] = []
    extra: list[float] = []
    for trial in trials:
        if trial.extra:
            spenders = trial.trace, trial.judge_usage, trial.simulator_usage
            extra.append(sum(spender.cost_usd or 0 for spender in spenders if spender))
            continue
        overall[trial.status] += 1
        if trial.status == "skipped":
            continue
        cases[trial.case].append(trial.status)
        if trial.pass_rule:
            with_rule[trial.case].append(trial)
        if trial.quarantine:
            quarantined.add(trial.case)
        if trial.judge_usage:
            judged.append(trial.judge_usage)
        if trial.simulator_usage:
            simulated.append(trial.simulator_usage)
        for tag in dict.fromkeys(trial.tags):
            tags[tag][trial.status] += 1
        for result in trial.checks:
            checks[result.name][result.status] += 1
            if result.score is not None:
                scores[result.name].append(result.score)
            if result.part and result.name == "dimensions":
                dimensions[result.part].append(result)
        latencies.append(trial.trace.latency_ms if trial.trace else None)
        costs.append(trial.trace.cost_usd if trial.trace else None)
    outcomes = Counter(
        "failed" if "failed" in statuses else "error" if "error" in statuses else "passed"
        for case, statuses in cases.items()
        if case not in with_rule
    )
    outcomes.update(map(outcome_of, with_rule.values()))
    return Summary.model_validate(
        _tally(overall)
        | {
            "trials": overall.total(),
            "skipped": overall["skipped"],
            "pass_k": pass_k((s.count("passed"), len(s)) for s in cases.values()),
            "cases": _tally(outcomes),
            "checks": {name: _tally(n) | _mean(scores[name]) for name, n in checks.items()},
            "quarantined": len(quarantined),
            "dimensions": {name: _results(results) for name, results in dimensions.items()},
            "tags": {tag: _tally(counts) for tag, counts in sorted(tags.items())},
            "latency_ms": _measure(latencies),
            "cost_usd": _measure(costs),
            "judge_usage": _usage(judged),
            "simulator_usage": _usage(simulated),
            "extra_trials": len(extra),
            "extra_cost_usd": round(math.fsum(extra), 10),
        }
    )


def pass_k(cases: Iterable[tuple[int, int]]) -> dict[str, float]:
    """From each case's passes and trials: C(passes, k) / C(trials, k), while every case has k."""
    alike = Counter(cases)
    fewest = min((trials for _, trials in alike), default=0)
    return {
        str(k): math.fsum(
            n * (math.comb(passes, k) / math.comb(trials, k))
            for (passes, trials), n in alike.items()
        )
        / alike.total()
        for k in range(1, min(fewest, _LARGEST_K) + 1)
    }


def _tally(counts: Counter[str]) -> dict[str, object]:
    passed, failed, errors = counts["passed"], counts["failed"], counts["error"]
    rate = passed / (passed + failed + errors) if passed else 0.0
    return {"passed": passed, "failed": failed, "errors": errors, "pass_rate": rate}


def _mean(scores: list[float]) -> dict[str, object]:
    return {
        "mean_score": math.fsum(scores) / len(scores) if scores else None,
        "scored": len(scores),
    }


def _results(results: list[CheckResult]) -> dict[str, object]:
    scores = [result.score for result in results if result.score is not None]
    return _tally(Counter(result.status for result in results)) | _mean(scores)


def _usage(usages: list[ModelUsage]) -> dict[str, object] | None:
    # Not `+`, which would build a model for each trial.
    columns = {name: [vars(usage)[name] for usage in usages] for name in ModelUsage.model_fields}
    totals = {name: None if None in own else round(sum(own), 10) for name, own in columns.items()}
    return dict(totals) if usages else None


def _measure(values: list[float | None]) -> dict[str, object]:
    known = [value for value in values if value is not None]
    total = round(math.fsum(known), 10)
    return {"total": total, "known": len(known), "unknown": len(values) - len(known)}

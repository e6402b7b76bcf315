"""Paired differences in each figure of two runs. Extra trials take no part."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from casewright.core import Trial
from casewright.core.comparison import Difference
from casewright.regression.pairing import Pair, result_of
from casewright.stats.intervals import clustered_mean

#: Lower is better.
COSTS = ("cost_usd", "latency_ms", "steps")


class _Figure(NamedTuple):
    """One case's mean in each run."""

    cluster: Hashable
    old: float | None
    new: float | None
    has_gaps: bool


class Differences:
    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._cases = [(pair.new[0], _figures(pair)) for pair in pairs]

    def overall(self) -> list[Difference]:
        return _differences([figures for _, figures in self._cases])

    def by(self, groups_of: Callable[[Trial], Iterable[str]]) -> dict[str, list[Difference]]:
        groups = defaultdict(list)
        for trial, figures in self._cases:
            for group in dict.fromkeys(groups_of(trial)):
                groups[group].append(figures)
        return {group: _differences(groups[group]) for group in sorted(groups)}


def values_of(trials: Sequence[Trial]) -> dict[str, list[float | None]]:
    values: dict[str, list[float | None]] = defaultdict(list)
    for trial in trials:
        values["pass_rate"].append(result_of(trial))
        for check in trial.checks:
            values[f"score.{check.name}"].append(check.score)
            if check.name == "dimensions" and check.part:
                values[f"score.dimensions.{check.part}"].append(check.score)
        # A trial that an outage cut short would look cheap and quick.
        trace = None if trial.obstacle else trial.trace
        for metric in COSTS:
            values[metric].append(getattr(trace, metric) if trace else None)
    return values


def _mean(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _figures(pair: Pair) -> dict[str, _Figure]:
    old, new = values_of(pair.old), values_of(pair.new)
    return {
        metric: _Figure(
            pair.record.cluster, _mean(old[metric]), _mean(new[metric]), None in new[metric]
        )
        for metric in old | new
    }


def _differences(cases: list[dict[str, _Figure]]) -> list[Difference]:
    by_metric = defaultdict(list)
    for figures in cases:
        for metric, figure in figures.items():
            by_metric[metric].append(figure)
    order = sorted(by_metric, key=lambda metric: (metric in COSTS, metric))
    return [found for metric in order if (found := _difference(metric, by_metric[metric]))]


def _difference(metric: str, figures: list[_Figure]) -> Difference | None:
    known = [(f.cluster, f.old, f.new) for f in figures if f.old is not None and f.new is not None]
    if not known:
        return None
    clusters = defaultdict(list)
    for cluster, old, new in known:
        clusters[cluster].append(new - old)
    delta, interval = clustered_mean(list(clusters.values()), bounded=metric not in COSTS)
    change: Literal["better", "worse", "unclear"] = "unclear"
    if interval:
        # Rounded, so that the last bit of a sum is never a change.
        low, high = interval = round(interval[0], 12), round(interval[1], 12)
        if low > 0 or high < 0:
            change = "better" if (low > 0) != (metric in COSTS) else "worse"
    return Difference(
        metric=metric,
        old=fmean(old for _, old, _ in known),
        new=fmean(new for _, _, new in known),
        delta=round(delta, 12) + 0.0,
        interval=interval,
        cases=len(known),
        unknown=sum(f.has_gaps or f.old is None or f.new is None for f in figures),
        change=change,
    )

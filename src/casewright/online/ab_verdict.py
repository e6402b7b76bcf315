"""The verdict on two arms of live traffic, from each session's figures."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from casewright.core.comparison import Conclusion
from casewright.errors import CasewrightError, Problem, count, some, suggest_or_list
from casewright.online.ab_result import Arm, ArmComparison, ArmDifference, Direction
from casewright.regression.differences import COSTS
from casewright.stats.two_samples import FEWEST_VALUES, difference_interval, split_chance

FEWEST_SESSIONS = 20
#: The share of the evidence that may be missing before a quiet result means little.
MOST_MISSING = 0.05

#: Shared among the figures. It is under 5% because their tests are approximate.
_LEVEL = 0.04
_SPLIT_LEVEL = 0.001
_HIGHER_IS_BETTER = re.compile(r"(?!.*(down|neg|bad)).*(feedback|thumb|rating|csat)", re.IGNORECASE)


@dataclass
class ArmSample:
    """One arm's sessions. A figure has one value for each session in which it is known."""

    name: str
    sessions: int = 0
    figures: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    #: For each session, whether some of it could not be judged.
    unjudged: list[bool] = field(default_factory=list)

    def add(self, values: Mapping[str, Sequence[float | None]]) -> None:
        """Add one session, which counts once however many turns it had."""
        self.sessions += 1
        self.unjudged.append(None in values["pass_rate"])
        for metric, own in values.items():
            if known := [value for value in own if value is not None]:
                self.figures[metric].append(fmean(known))


def require_enough_sessions(
    names: Sequence[str], sizes: Sequence[int], share: float | None
) -> None:
    if min(sizes) < FEWEST_SESSIONS:
        message = (
            f"there are too few sessions to conclude anything: {sizes[0]:,} in {names[0]!r} and "
            f"{sizes[1]:,} in {names[1]!r}, and each arm needs {FEWEST_SESSIONS}"
        )
        raise CasewrightError(message, _size_mismatch(sizes, share) or "let the test run longer")


def arm_comparison(
    old: ArmSample,
    new: ArmSample,
    share: float | None,
    better: Mapping[str, Direction] | None = None,
    doubts: Sequence[str] = (),
) -> ArmComparison:
    """Compare two arms. `share` is what the weights give to `new`; `doubts` rule out a pass."""
    names = sorted(old.figures.keys() | new.figures.keys(), key=_order)
    directions = _directions(names, better or {})
    metrics = [_difference(name, old, new, directions[name], _LEVEL / len(names)) for name in names]
    warnings, doubts = list(_too_few_values(metrics)), [*doubts, *_unjudged_doubts(old, new)]
    sizes = old.sessions, new.sessions
    if mismatch := _size_mismatch(sizes, share):
        warnings.append(mismatch)
        doubts.append("The arms' sizes do not fit their weights, so the figures may be biased.")
    elif share is None:
        warnings.append("the arms' sizes were not checked, as their weights are unknown")
    changed = defaultdict[str, list[str]](list)
    for metric in metrics:
        if metric.metric not in COSTS:
            changed[metric.change].append(metric.metric)
    for name in changed["higher"] + changed["lower"]:
        doubts.append(
            f"{name} differs, and it is not known which way is better. "
            f"Say so with --better {name.removeprefix('feedback.')}=higher, or =lower."
        )
    worse = _beyond_noise("Worse", changed["worse"])
    gains = _beyond_noise("Better", changed["better"])
    verdict: Conclusion
    if worse:
        verdict = "regressed"
    elif doubts:
        verdict = "inconclusive"
    else:
        verdict = "improved" if gains else "no_regression"
    rate = next((metric for metric in metrics if metric.metric == "pass_rate"), None)
    return ArmComparison(
        verdict=verdict,
        reasons=worse + doubts + gains or [_no_difference(rate)],
        warnings=warnings,
        old=_arm(old, None if share is None else 1 - share),
        new=_arm(new, share),
        split_p_value=None if share is None else split_chance(*sizes, share),
        delta=rate and rate.delta,
        interval=rate and rate.interval,
        metrics=metrics,
    )


def _beyond_noise(word: str, metrics: list[str]) -> list[str]:
    return [f"{word} by more than noise explains: {some(metrics)}."] if metrics else []


def _arm(sample: ArmSample, share: float | None) -> Arm:
    return Arm(
        name=sample.name,
        sessions=sample.sessions,
        unjudged=sum(sample.unjudged),
        expected_share=share and round(share, 12),
    )


def _order(metric: str) -> tuple[bool, bool, str]:
    return metric in COSTS, metric.startswith("feedback"), metric


def _directions(names: list[str], better: Mapping[str, Direction]) -> dict[str, Direction | None]:
    scores = [name.removeprefix("feedback.") for name in names if name.startswith("feedback.")]
    if problems := [
        Problem(f"no trace has the score {name!r}", suggest_or_list(name, scores))
        for name in better
        if name not in scores
    ]:
        raise CasewrightError(problems)
    found: dict[str, Direction | None] = {n: "lower" if n in COSTS else "higher" for n in names}
    for name in scores:
        found[f"feedback.{name}"] = better.get(
            name, "higher" if _HIGHER_IS_BETTER.match(name) else None
        )
    return found


def _difference(
    metric: str, old: ArmSample, new: ArmSample, better: Direction | None, level: float
) -> ArmDifference:
    before, after = old.figures.get(metric, []), new.figures.get(metric, [])
    change: Any = "unclear"
    if interval := difference_interval(before, after, level, bounded=metric not in COSTS):
        # Rounded, so that the last bit of a sum is never a change.
        low, high = interval = round(interval[0], 9), round(interval[1], 9)
        if low > 0 or high < 0:
            way = "higher" if low > 0 else "lower"
            change = way
            if better:
                change = "better" if way == better else "worse"
    return ArmDifference(
        metric=metric,
        old=fmean(before) if before else None,
        new=fmean(after) if after else None,
        delta=round(fmean(after) - fmean(before), 9) + 0.0 if before and after else None,
        interval=interval,
        old_sessions=len(before),
        new_sessions=len(after),
        change=change,
    )


def _size_mismatch(sizes: Sequence[int], share: float | None) -> str | None:
    if share is None or (chance := split_chance(sizes[0], sizes[1], share)) > _SPLIT_LEVEL:
        return None
    return (
        f"the arms' sizes do not fit their weights: the new arm has {sizes[1] / sum(sizes):.1%} of "
        f"the sessions, and should have {share:.1%} (p = {max(chance, 1e-12):.1g}); "
        "look for traces that one arm loses, as in a crash or a filtered export"
    )


def _too_few_values(metrics: list[ArmDifference]) -> Iterator[str]:
    if names := [metric.metric for metric in metrics if metric.interval is None]:
        yield f"not compared, as under {FEWEST_VALUES} sessions of an arm have it: {some(names)}"


def _unjudged_doubts(old: ArmSample, new: ArmSample) -> Iterator[str]:
    """Yield a doubt if the sessions that were not judged could hide an arm's failures."""
    gap = difference_interval(old.unjudged, new.unjudged, _SPLIT_LEVEL, bounded=True)
    is_uneven = gap is not None and not gap[0] <= 0 <= gap[1]
    if is_uneven or any(fmean(arm.unjudged) > MOST_MISSING for arm in (old, new)):
        shares = " and ".join(
            f"{sum(arm.unjudged):,} of {count(arm.sessions, 'session')} in {arm.name!r}"
            for arm in (old, new)
        )
        yield f"Too much could not be judged: {shares}."


def _no_difference(rate: ArmDifference | None) -> str:
    text = "No check or feedback differs by more than noise explains."
    if rate and rate.interval:
        text += f" The pass rate could still be {-100 * rate.interval[0]:.1f} points lower."
    return text

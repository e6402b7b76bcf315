"""Agreement between a person's verdicts and a judge's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from casewright.calibration.result import Agreement, BestThreshold
from casewright.stats.intervals import wilson


def agreement(verdicts: Iterable[tuple[bool, bool]]) -> Agreement:
    """Measure the agreement in pairs of the person's verdict and the judge's."""
    seen = Counter(verdicts)
    true_passes, true_fails = seen[True, True], seen[False, False]
    false_passes, false_fails = seen[False, True], seen[True, False]
    right, wrong, total = true_passes + false_fails, true_fails + false_passes, seen.total()
    agreed = true_passes + true_fails
    by_chance = right * (true_passes + false_passes) + wrong * (true_fails + false_fails)
    return Agreement(
        sample_count=total,
        agreement_rate=_share(agreed, total),
        agreement_interval=wilson(agreed, total) if total else None,
        kappa=_share(agreed * total - by_chance, total * total - by_chance),
        true_passes=true_passes,
        true_fails=true_fails,
        false_passes=false_passes,
        false_fails=false_fails,
        false_pass_rate=_share(false_passes, wrong),
        false_fail_rate=_share(false_fails, right),
    )


def best_threshold(scores: Sequence[tuple[bool, float]]) -> BestThreshold | None:
    """Find the passing score with the best balanced accuracy, the lowest on a tie.

    Each pair is the person's verdict and the judge's score. Both verdicts must occur.
    """
    right = sum(passed for passed, _ in scores)
    wrong = len(scores) - right
    seen = Counter(scores)
    # Whole numbers, so that a tie is a tie.
    merits, true_passes, true_fails = {}, right, 0
    for score in sorted({score for _, score in scores}):
        # A threshold of 0 would pass everything.
        if score > 0:
            merits[score] = true_passes * wrong + true_fails * right
        true_passes -= seen[True, score]
        true_fails += seen[False, score]
    if not (right and wrong and merits):
        return None
    best = max(merits, key=merits.__getitem__)
    found = agreement((passed, score >= best) for passed, score in scores)
    balanced = merits[best] / (2 * right * wrong)
    return BestThreshold(**vars(found), threshold=best, balanced_accuracy=balanced)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None

"""Two groups of independent values, such as the sessions of two arms."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

FEWEST_VALUES = 5


def difference_interval(
    old: Sequence[float], new: Sequence[float], level: float, *, bounded: bool
) -> tuple[float, float] | None:
    """Return an interval for mean(`new`) - mean(`old`) that misses at most `level` of the time.

    With unequal groups and skewed values, Welch's variance is too small when the lesser group has
    missed the rare values, and the pooled one when it has met them. So this takes the larger.
    `bounded` values lie on a scale. They add a little, so that agreement is not certainty.
    """
    if min(len(old), len(new)) < FEWEST_VALUES:
        return None
    from scipy.special import stdtrit

    groups = np.asarray(old, float), np.asarray(new, float)
    sizes = np.array([len(old), len(new)])
    spreads = np.array([group.var(ddof=1) for group in groups])
    welch = (spreads / sizes).sum()
    pooled = (spreads * (sizes - 1)).sum() / (sizes.sum() - 2) * (1 / sizes).sum()
    scale = max(1.0, float(np.ptp(np.concatenate(groups)))) if bounded else 0.0
    variance = max(welch, pooled) + ((scale / sizes) ** 2).sum()
    half = float(stdtrit(sizes.min() - 1, 1 - level / 2)) * math.sqrt(variance)
    delta = float(groups[1].mean() - groups[0].mean())
    low, high = delta - half, delta + half
    return (max(low, -scale), min(high, scale)) if bounded else (low, high)


def split_chance(old: int, new: int, share: float) -> float:
    """Return the two-sided binomial p-value that each value falls to `new` with chance `share`."""
    from scipy.special import bdtr

    tails = bdtr(new, old + new, share), bdtr(old, old + new, 1 - share)
    return min(1.0, 2 * float(min(tails)))

"""Confidence intervals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist


def wilson(passed: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return Wilson's score interval for a rate. With no trials it is 0 to 1."""
    if not trials:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (passed + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(passed * (trials - passed) / trials + z * z / 4) / (trials + z * z)
    return centre - half if passed else 0.0, centre + half if passed < trials else 1.0


def clustered_mean(
    clusters: Sequence[Sequence[float]], *, bounded: bool = False, confidence: float = 0.95
) -> tuple[float, tuple[float, float] | None]:
    """Return the mean of all values, and a t interval that takes only clusters as independent.

    `bounded` values are differences of rates. Half a cluster at each of -1 and 1 then joins the
    variance, so that a few cases which happen to agree do not give an interval of no width.
    """
    total, groups = sum(map(len, clusters)), len(clusters)
    mean = math.fsum(map(math.fsum, clusters)) / total
    if groups < 2:
        return mean, None
    from scipy.special import stdtrit

    squares = math.fsum((math.fsum(values) - len(values) * mean) ** 2 for values in clusters)
    variance = squares * groups / (groups - 1) / total**2
    if bounded:
        variance += 1 / groups**2
    half = float(stdtrit(groups - 1, (1 + confidence) / 2)) * math.sqrt(variance)
    low, high = mean - half, mean + half
    return mean, (max(low, -1.0), min(high, 1.0)) if bounded else (low, high)

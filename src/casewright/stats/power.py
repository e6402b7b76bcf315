"""How large a broad drop the suite-wide test can see. It is a normal approximation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from casewright.stats.permutation import Stratum

_POWER = 0.8

_NORMAL = NormalDist()


def detectable_drop(strata: Sequence[Stratum], looks: Sequence[tuple[int, float]]) -> float | None:
    """Return the fall in the mean, shared by all strata, that the test finds with `_POWER`.

    Each look is a number of further new results a stratum, and a p-value that must be met then.
    `None` if not even a fall to nothing would be found.
    """
    rows = [
        (len(old), len(new), sum(both := [*old, *new]), sum(value * value for value in both))
        for old, new in strata
        if old and new
    ]
    if not rows:
        return None
    olds, news, totals, squares = np.array(rows, float).T
    rates = totals / (olds + news)
    noise = np.maximum(squares - totals * rates, 0) / (olds + news - 1)

    def power(lost: float) -> float:
        """If this share of the passes were lost."""
        later_noise = (1 - lost) * ((1 - lost) * noise + lost * (noise + rates**2))
        chances = []
        for further, level in looks:
            later = news + further
            both, weight = olds + later, olds * later / (olds + later)
            pooled = (olds * noise + later * later_noise) / both
            pooled += weight * (lost * rates) ** 2 / (both - 1)
            needed = -_NORMAL.inv_cdf(level) * math.sqrt((weight * pooled).sum()) + 0.5
            spread = math.sqrt((weight**2 * (noise / olds + later_noise / later)).sum())
            chances.append(_NORMAL.cdf(((weight * lost * rates).sum() - needed) / (spread + 1e-9)))
        return math.prod(chances)

    low, high = 0.0, 1.0
    if power(high) < _POWER:
        return None
    for _ in range(12):
        middle = (low + high) / 2
        low, high = (middle, high) if power(middle) < _POWER else (low, middle)
    return high * float(rates.mean())

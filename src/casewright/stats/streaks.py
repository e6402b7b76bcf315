"""The tests of one case: how often would noise do this to some case of the suite?"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

STREAK_LEVEL = 0.015
_FISHER_LEVEL = 0.005

_RATES = np.linspace(0.0005, 0.9995, 1999)


@dataclass(frozen=True)
class Background:
    """The suite that a case is one of. The larger and noisier, the more a case must show."""

    cases: int
    #: Cases that failed at least half of their baseline trials.
    weak: int

    def convicts(self, old: tuple[int, int], new: tuple[int, int]) -> bool:
        """`old` and `new` are each a case's passes and trials."""
        if self.cases * _fisher(*old, *new) <= _FISHER_LEVEL:
            return True
        can_streak = not new[0] and 2 * old[0] > old[1]
        return can_streak and (self.weak + 1) * _streak_odds(*old, new[1]) <= STREAK_LEVEL

    def failures_needed(self, old: tuple[int, int], most: int) -> int | None:
        """The shortest run of failures that convicts, if it is no longer than `most`."""
        return next((n for n in range(1, most + 1) if self.convicts(old, (0, n))), None)


@lru_cache(maxsize=65536)
def _fisher(old_passes: int, old: int, new_passes: int, new: int) -> float:
    """Fisher's exact test: the chance of so few new passes."""
    passes = old_passes + new_passes
    ways = (math.comb(new, k) * math.comb(old, passes - k) for k in range(new_passes + 1))
    return sum(ways) / math.comb(old + new, passes)


@lru_cache(maxsize=65536)
def _streak_odds(passes: int, trials: int, failures: int) -> float:
    """How much likelier, at worst, an unchanged case is to do this than to look weak.

    A case that passes by luck and then fails many times has a low pass rate, and most such cases
    show as weak in the baseline. So the weak cases, plus one, bound the false alarms, whatever the
    true rates are. The level is shared among the counts of passes that qualify.
    """
    from scipy.special import bdtr

    log_chance = (
        math.log(math.comb(trials, passes))
        + passes * np.log(_RATES)
        + (trials - passes + failures) * np.log1p(-_RATES)
    )
    looks_weak = np.maximum(bdtr(trials // 2, trials, _RATES), 1e-300)
    return float(np.exp(log_chance - np.log(looks_weak)).max()) * ((trials + 1) // 2)

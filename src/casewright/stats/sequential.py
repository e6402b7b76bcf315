"""The tests of one case: how often would noise do this to some case of the suite?

An unchanged case that passes its baseline and then mostly fails has a low true pass rate, and was
lucky. For each lucky one, several others with that rate show as weak. So the number of weak cases
bounds the false alarms, whatever the true rates are: if a case is failed with at most the chance
`level * P(it looks weak) / (weak others + 1)`, these chances add up to at most `level`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

#: The most trials of a case that the sequential test follows, once one of them has passed.
HORIZON = 80
#: The false-alarm budgets: for each of the two kinds of weak case, and shared evenly by all cases.
_WEAK_LEVEL, _EVEN_LEVEL = 0.014, 0.002
SEQUENTIAL_LEVEL = 2 * _WEAK_LEVEL + _EVEN_LEVEL
_FISHER_LEVEL = 0.005
_CLEARING_LEVEL = 0.02
#: The part of each budget that goes to cases with no failure in the baseline.
_SHARE_OF_FLAWLESS = 0.9

_RATES = np.concatenate([np.geomspace(1e-5, 0.02, 40), np.linspace(0.025, 0.995, 98)])

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Boundary:
    """The results that show a case to have regressed."""

    #: For each number of passes, the fewest trials in which so few is significant.
    trials_needed: tuple[int, ...]

    def failures_to_go(self, passes: int, trials: int) -> int | None:
        """Return how many more failures in a row make it significant, or `None` if none do."""
        if passes >= len(self.trials_needed) or (passes and trials > HORIZON):
            return None
        return max(0, self.trials_needed[passes] - trials)

    def clears(self, passes: int, trials: int) -> bool:
        """Whether most trials passed, or far more than a rate that it can detect would give."""
        from scipy.special import bdtrc

        if 2 * passes > trials:
            return True
        rate = len(self.trials_needed) / HORIZON
        return passes > 1 and bool(bdtrc(passes - 1, trials, rate) < _CLEARING_LEVEL)


@dataclass(frozen=True)
class NoiseModel:
    """How noisy a suite is. The larger and noisier, the more a case must show."""

    cases: int
    #: Cases with no pass in the baseline and their first new trial together.
    never_passed: int = 0
    #: Cases that passed some of those trials, but fewer than half.
    seldom_passed: int = 0

    @classmethod
    def of(cls, results: Iterable[Sequence[bool]]) -> NoiseModel:
        counts = [(sum(own), len(own)) for own in results]
        never = sum(passes == 0 for passes, _ in counts)
        return cls(len(counts), never, sum(0 < 2 * passes < trials for passes, trials in counts))

    def boundary(self, old: tuple[int, int], planned: int) -> Boundary:
        """Return the boundary of a case with these baseline counts and `planned` new trials."""
        return _boundary(self, *old, planned) if 2 * old[0] > old[1] else Boundary(())

    def fisher_rejects(self, old: tuple[int, int], new: tuple[int, int]) -> bool:
        """Fisher's exact test, for new trials whose number did not depend on their results."""
        return self.cases * _fisher(*old, *new) <= _FISHER_LEVEL


@lru_cache(maxsize=65536)
def _fisher(old_passes: int, old: int, new_passes: int, new: int) -> float:
    passes = old_passes + new_passes
    ways = (math.comb(new, k) * math.comb(old, passes - k) for k in range(new_passes + 1))
    return sum(ways) / math.comb(old + new, passes)


@lru_cache(maxsize=65536)
def _boundary(noise: NoiseModel, passes: int, trials: int, planned: int) -> Boundary:
    """Find the widest boundary that an unchanged case crosses no more often than allowed."""
    allowed = _allowed_chances(noise, passes, trials)
    # One that only a case with no pass can cross is exact, and needs no search.
    streak = math.ceil(max(1, (np.log(allowed) / np.log1p(-_RATES)).max()))
    excess = (_binomial_tails() / allowed).max(axis=2)
    best: tuple[int, ...] = (streak,)
    low, high = 0.0, 2.0
    for _ in range(8 if streak < HORIZON else 0):
        middle = (low + high) / 2
        within = excess <= middle
        needed = tuple(int(row.argmax()) for row in within if row.any())
        if (_crossing_chances(needed, planned) <= allowed).all():
            low = middle
            if len(needed) > 1:
                best = needed
        else:
            high = middle
    return Boundary(best)


def _allowed_chances(noise: NoiseModel, passes: int, trials: int) -> Array:
    """Return, for each true rate, how often a case with this baseline may be failed."""
    from scipy.special import bdtr, gammaln

    never = (1 - _RATES) ** (trials + 1)
    # With one baseline trial, no case can have passed fewer than half and more than none.
    seldom, others = never, noise.never_passed
    if trials > 1:
        seldom, others = bdtr(trials // 2, trials + 1, _RATES) - never, noise.seldom_passed
    weak = never / (noise.never_passed + 1) + np.maximum(seldom, 0) / (others + 1)
    budget = _WEAK_LEVEL * weak + _EVEN_LEVEL / noise.cases
    if flawed := (trials - 1) // 2:
        budget *= _SHARE_OF_FLAWLESS if passes == trials else (1 - _SHARE_OF_FLAWLESS) / flawed
    ways = gammaln(trials + 1) - gammaln(passes + 1) - gammaln(trials - passes + 1)
    log_baseline = ways + passes * np.log(_RATES) + (trials - passes) * np.log1p(-_RATES)
    return np.exp(np.minimum(np.log(budget) - log_baseline, 50))  # type: ignore[no-any-return]


@cache
def _binomial_tails() -> Array:
    """Tabulate the binomial CDF by passes, trials and rate. It is infinite unless most failed."""
    from scipy.special import bdtr

    passes, trials = np.ogrid[: HORIZON // 2, : HORIZON + 1]
    tails = bdtr(np.minimum(passes, trials)[..., None], trials[..., None], _RATES)
    return np.where((2 * passes < trials)[..., None], tails, np.inf)


def _crossing_chances(trials_needed: Sequence[int], planned: int) -> Array:
    """Return, for each true rate, the exact chance of crossing this before being cleared."""
    crossed = np.zeros(len(_RATES))
    # By the number of passes so far, the chance of having come there without crossing.
    going = np.zeros((len(trials_needed) + 1, len(_RATES)))
    going[0] = 1
    needed = np.array([*trials_needed, HORIZON + 1])
    for trials in range(1, max(trials_needed, default=0) + 1):
        passing = going[:-1] * _RATES
        going *= 1 - _RATES
        going[1:] += passing
        crossing = needed <= trials
        crossed += going[crossing].sum(axis=0)
        going[crossing] = 0
        if trials >= planned:
            going[trials // 2 + 1 :] = 0
    return crossed

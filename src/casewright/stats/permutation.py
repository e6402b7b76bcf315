"""The suite-wide test: an exact permutation test, with old and new shuffled within each stratum."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

#: One stratum's old and new results, each from 0 to 1.
Stratum = tuple[Sequence[float], Sequence[float]]

#: Results are rounded to twelfths, which leaves the test exact and makes its sums whole numbers.
_STEPS = 12
#: A longer stratum with fractions in it is shuffled in parts, to keep the counting quick.
_LONGEST_FRACTIONAL = 40


def tail_chances(strata: Iterable[Stratum]) -> tuple[float, float]:
    """Return the chances of new results this low, and this high, if nothing had changed."""
    kinds, observed = Counter[tuple[tuple[int, ...], int]](), 0
    for old, new in _in_parts(strata):
        values = [*old, *new]
        if not (old and new) or min(values) == max(values):
            continue
        whole = [round(value * _STEPS) for value in values]
        observed += sum(whole[len(old) :])
        kinds[tuple(sorted(whole)), len(new)] += 1
    unit = math.gcd(*(value for values, _ in kinds for value in values))
    if not unit:
        return 1.0, 1.0
    sums = [(_sums(*kind)[::unit], times) for kind, times in kinds.items()]
    size = 1 << sum((len(chances) - 1) * times for chances, times in sums).bit_length()
    spectrum = np.ones(size // 2 + 1, complex)
    for chances, times in sums:
        spectrum *= np.fft.rfft(chances, size) ** times
    total, at = np.fft.irfft(spectrum, size), observed // unit
    # The transform's rounding error is about 1e-15, and no claim is made below it.
    low, high = np.clip([total[: at + 1].sum(), total[at:].sum()], 1e-12, 1).round(12)
    return float(low), float(high)


def _in_parts(strata: Iterable[Stratum]) -> Iterator[Stratum]:
    for old, new in strata:
        parts = math.ceil((len(old) + len(new)) / _LONGEST_FRACTIONAL)
        if parts <= 1 or {*old, *new} <= {0, 1}:
            yield old, new
        else:
            yield from ((old[part::parts], new[part::parts]) for part in range(parts))


@lru_cache(maxsize=4096)
def _sums(values: tuple[int, ...], drawn: int) -> NDArray[np.float64]:
    """Return, for each total, the chance that `drawn` of the sorted `values` add up to it."""
    ways = np.zeros(sum(values[-drawn:]) + 1)
    everything = math.comb(len(values), drawn)
    if set(values) <= {0, _STEPS}:
        ones, zeros = values.count(_STEPS), values.count(0)
        for taken in range(min(ones, drawn) + 1):
            choices = math.comb(ones, taken) * math.comb(zeros, drawn - taken)
            ways[taken * _STEPS] = choices / everything
        return ways
    table = np.zeros((drawn + 1, len(ways)))
    table[0, 0] = 1
    for value in values:
        table[1:, value:] += table[:-1, : len(ways) - value].copy()
    ways[:] = table[drawn] / everything
    return ways

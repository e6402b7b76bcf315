"""Decides whether an amount could have been worked out from others.

The more figures may be combined, the more wrong amounts come out by chance. So the amounts that
the conversation mentions may be combined freely, and those that only a tool gave, less so.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate, combinations

from casewright.checks.grounding.sources import Sources

#: Ten is left out, so that a slipped decimal point is caught.
_MULTIPLES = (1, 2, 3, 4, 5, 6)
_MOST_MENTIONED = 24
_MOST_GIVEN = 200
#: Up to this many given amounts, they are combined as freely as mentioned ones.
_FEW = 12
_CENT = 0.00501


class Numbers:
    """A set of numbers that is searched with a tolerance."""

    def __init__(self, numbers: Iterable[float]) -> None:
        self.sorted = sorted(set(numbers))

    def has(self, number: float, within: float) -> bool:
        place = bisect_left(self.sorted, number - within)
        return place < len(self.sorted) and self.sorted[place] <= number + within

    def has_pair(self, number: float, others: Iterable[float], within: float) -> bool:
        """Whether `number` is the sum or difference of one of these and one of `others`."""
        return any(
            self.has(abs(number - other), within) or self.has(number + other, within)
            for other in others
        )


class Arithmetic:
    """The amounts that follow from one state of the sources.

    `counts` gives the numbers of things that were spoken of. Few replies need them.
    """

    def __init__(
        self, sources: Sources, counts: Callable[[], Iterable[int]], rates: Iterable[float]
    ) -> None:
        self._sources, self._spoken_counts, self._spoken_rates = sources, counts, rates

    @cached_property
    def _given(self) -> list[float]:
        return list(self._sources.operands.amounts)[-_MOST_GIVEN:]

    @cached_property
    def _rates(self) -> list[float]:
        return sorted({*self._spoken_rates, *self._sources.operands.rates})[:_MOST_MENTIONED]

    @cached_property
    def _stated(self) -> Numbers:
        return Numbers(self._sources.figures.numbers)

    @cached_property
    def _totals(self) -> Numbers:
        return Numbers(self._sources.operands.totals)

    @cached_property
    def _pool(self) -> Numbers:
        return Numbers([*self._given, *list(self._sources.operands.totals)[-_MOST_GIVEN:]])

    @cached_property
    def _counts(self) -> list[int]:
        counts = {*self._spoken_counts(), *self._sources.operands.counts}
        return sorted(counts - {0})[:_MOST_MENTIONED]

    def is_given(self, number: float, rounding: float) -> bool:
        """Whether a source has the number, in these units or in cents."""
        if not number or number in self._sources.plain:
            return True
        within = max(rounding, 1e-9) * 1.0001
        return self._stated.has(number, within) or self._stated.has(number * 100, 1e-6)

    def follows(self, number: float, rounding: float, mentioned: Sequence[float]) -> bool:
        """Whether a sum, a difference, a multiple or a percentage gives the number."""
        within = max(rounding * 1.0001, _CENT)
        near = list(dict.fromkeys(reversed(mentioned)))[:_MOST_MENTIONED]
        if self._totals.has(number, within) or self._totals.has(number * 100, 1e-6):
            return True
        series = [row for row in self._sources.operands.series.values() if 1 < len(row) <= _FEW]
        rows = (mentioned[-_MOST_GIVEN:], *series[-_MOST_GIVEN:])
        if any(_is_consecutive_sum(number, row, within) for row in rows):
            return True
        if self._is_tenfold(number, near):
            few = Numbers(near)
            is_meant = 10 in self._counts and few.has(number / 10, within / 10)
            return is_meant or few.has_pair(number, near, within)
        if len(self._given) <= _FEW:
            near = list(dict.fromkeys([*near, *self._given]))
            if self._follows_from_few(number, within):
                return True
        few = Numbers(near)
        for times in {*_MULTIPLES, *self._counts}:
            if any(amounts.has(number / times, within / times) for amounts in (self._pool, few)):
                return True
            if times in self._counts and few.has(number * times, within * times):
                return True
        for times in _MULTIPLES[:4]:
            if few.has_pair(number / times, near, within / times):
                return True
        if few.has_pair(number, [a + b for a, b in combinations(near[:_FEW], 2)], within):
            return True
        for rate in (*self._rates, 0.5):
            for share in (rate, 1 + rate, 1 - rate):
                if share > 0 and few.has(number / share, within / share):
                    return True
        return self._pool.has_pair(number, near, within)

    def is_share(self, percent: float, rounding: float, mentioned: Sequence[float]) -> bool:
        """Whether a percentage is given, or is what one amount is of another, or adds to it."""
        if percent == 100 or self._stated.has(percent, rounding):
            return True
        if any(
            abs(share * 100 - percent) <= rounding
            for r in self._sources.operands.rates
            for share in (r, 1 - r)
        ):
            return True
        near = [*mentioned[-_FEW:], *(self._given if len(self._given) <= _FEW else ())]
        ratios = (100 * a / b for a in near for b in near if b and a != b)
        return any(min(abs(r - percent), abs(abs(r - 100) - percent)) <= rounding for r in ratios)

    def _follows_from_few(self, number: float, within: float) -> bool:
        """Whether the number is an average, a sum of cents, or an amount times a rate."""
        given = Numbers(self._given)
        rates = (n for n in self._given if not n.is_integer())
        return (
            self._totals.has(number * len(self._given), within * len(self._given))
            or given.has_pair(number * 100, [n for n in self._given if n], 1e-6)
            or any(given.has(number / rate, within / rate) for rate in rates if rate != number / 10)
        )

    def _is_tenfold(self, number: float, near: Sequence[float]) -> bool:
        """Whether the number is a given amount with its decimal point moved."""
        # A small whole number from a tool is more often a count than an amount.
        given = (n for n in self._given if n >= 10 or not n.is_integer())
        return Numbers([*given, *near]).has(number / 10, 1e-9)


def _is_consecutive_sum(number: float, amounts: Sequence[float], within: float) -> bool:
    """Whether some amounts that come one after another add up to the number."""
    sums = list(accumulate(amounts, initial=0.0))
    ends = Numbers(sums)
    return any(ends.has(start + number, within) for start in sums)

"""Telling a real rise in a rate from noise, for someone who asks every hour."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

#: The last so many hours are each compared with all that came before them.
WINDOWS = (2, 6, 24)
BASELINE_HOURS = 14 * 24
#: The chance of any false alarm in a month of hourly questions, which all rates share.
_FALSE_ALARMS = 0.05
_QUESTIONS = 30 * 24
_LEAST_RATIO = 1.5
#: A rate moves by at least this share of itself from day to day, whatever two weeks have shown.
_LEAST_SWING = 0.15
_DAY = 24
_FEWEST_HITS = 5
_FEWEST_BEFORE = 50


class HitCount(NamedTuple):
    hits: int
    total: int

    @property
    def rate(self) -> float:
        return self.hits / self.total


class Rise(NamedTuple):
    hours: int
    recent: HitCount
    before: HitCount


def has_baseline(hours: Sequence[HitCount]) -> bool:
    """Return whether there is enough earlier traffic for any rise to show."""
    return _sum(hours[: -WINDOWS[0]]).total >= _FEWEST_BEFORE


def find_rise(hours: Sequence[HitCount], rates: int = 1) -> Rise | None:
    """Return the clearest rise at the end of `hours`, if any is real. `rates` are watched in all.

    It is a likelihood-ratio test, scaled down by how much the rate has swung before, as it does
    when a weekend or a campaign brings other users.
    """
    needed = NormalDist().inv_cdf(_FALSE_ALARMS / _QUESTIONS / rates) ** 2
    best = None
    for length in WINDOWS:
        earlier = hours[-length - BASELINE_HOURS : -length]
        recent, before = _sum(hours[-length:]), _sum(earlier)
        if recent.hits < _FEWEST_HITS or before.total < _FEWEST_BEFORE:
            continue
        # Nights bring other users, so the rate must be high for its time of day as well.
        ends = range(len(hours) - _DAY, max(len(hours) - BASELINE_HOURS, 1) - 1, -_DAY)
        usual = _sum([hour for end in ends for hour in hours[max(end - length, 0) : end]])
        if usual.total >= _FEWEST_BEFORE and usual.rate > before.rate:
            before = usual
        # A rate of 80% cannot rise by half, but what is left of it can fall by a third.
        ratio = max(
            recent.rate / (before.rate or 1e-9), (1 - before.rate) / (1 - recent.rate or 1e-9)
        )
        if recent.rate <= before.rate or ratio < _LEAST_RATIO:
            continue
        if _deviance(recent, before) <= needed:
            continue
        swing = max(_dispersion(earlier, size) for size in WINDOWS if size <= length)
        swing = max(swing, 1 + recent.total * before.rate * (1 - before.rate) * _LEAST_SWING**2)
        if (strength := _deviance(recent, before) / swing) > needed:
            best, needed = Rise(length, recent, before), strength
    return best


def _sum(hours: Sequence[HitCount]) -> HitCount:
    return HitCount(*map(sum, zip((0, 0), *hours, strict=True)))


def _deviance(*tallies: HitCount) -> float:
    rate = _sum(tallies).rate
    return 2 * sum(
        seen * math.log(seen / (total * share))
        for hits, total in tallies
        for seen, share in ((hits, rate), (total - hits, 1 - rate))
        if seen
    )


def _dispersion(hours: Sequence[HitCount], size: int) -> float:
    """Return how many times the binomial variance the rate has, between blocks of hours."""
    blocks = [_sum(hours[max(end - size, 0) : end]) for end in range(len(hours), 0, -size)]
    blocks = [block for block in blocks if block.total]
    if len(blocks) < 2:
        return 1.0
    # Without the worst block in twenty, so that last week's incident does not hide today's.
    rate = _sum(blocks).rate
    blocks.sort(key=lambda block: (block.hits - block.total * rate) / math.sqrt(block.total))
    blocks = blocks[: len(blocks) - len(blocks) // 20]
    if (rate := _sum(blocks).rate) in (0, 1):
        return 1.0
    squares = sum(
        (hits - total * rate) ** 2 / (total * rate * (1 - rate)) for hits, total in blocks
    )
    return max(1.0, squares / (len(blocks) - 1))

"""Regression or noise: which further trials are worth running, and what they all show.

docs/regressions.md explains the method, and benchmarks/regression.py measures it.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from casewright.stats.permutation import Stratum, tail_chances
from casewright.stats.power import detectable_drop
from casewright.stats.streaks import Background

_MOST_ROUNDS = 2
MOST_EXTRA_OF_A_CASE = 30

#: The suite-wide p-values that mean a regression, and that leave a doubt. Where there can be
#: further rounds, the three looks share the level of one.
_ONE_LOOK, _THREE_LOOKS = (0.025, 0.05), (0.008, 0.025)
_WORTH_A_ROUND = 0.15
_MOST_ERRORS_OF_A_CASE = 3
_STEADY_RATE = 0.75


def default_budget(cases: int) -> int:
    """Enough for both rounds, and for the suspects of a small suite."""
    return 3 * cases + 2 * MOST_EXTRA_OF_A_CASE


@dataclass(eq=False, slots=True)
class Record:
    """One case's results. `None` is a trial that could not be judged, and counts for no side."""

    old: list[bool]
    new: list[bool | None]
    #: Shared by the variants of one original.
    cluster: Hashable
    extra: list[bool | None] = field(default_factory=list)
    #: Its own pass rule was met: by the baseline, and now.
    met_rule_before: bool = False
    meets_rule: bool = False

    @property
    def before(self) -> tuple[int, int]:
        return sum(self.old), len(self.old)

    @property
    def streak(self) -> int:
        """Its new failures, if it has not passed once."""
        if True in self.new or True in self.extra:
            return 0
        return self.new.count(False) + self.extra.count(False)

    @property
    def was_steady(self) -> bool:
        return self.met_rule_before or sum(self.old) >= _STEADY_RATE * len(self.old)

    @property
    def varies(self) -> bool:
        """It both passed and failed within one run."""
        now = self.new + self.extra
        return (True in self.old and False in self.old) or (True in now and False in now)


@dataclass(frozen=True)
class Findings:
    #: The suite-wide test's, for a drop.
    p_value: float
    dropped: bool
    may_have_dropped: bool
    rose: bool
    regressed: list[Record]
    #: They were steady and have not passed since, but noise is not ruled out.
    doubtful: list[Record]
    #: Those of `regressed` that are so only because no case was seen to vary.
    taken_as_deterministic: list[Record]

    @property
    def exit_code(self) -> int:
        if self.dropped or self.regressed:
            return 1
        return 3 if self.may_have_dropped or self.doubtful else 0


class Inquiry:
    """`adaptive` says that further trials could be run. `rounds` of them have been begun."""

    def __init__(self, records: Sequence[Record], *, adaptive: bool, rounds: int = 0) -> None:
        self.records, self.rounds = records, rounds
        self._level, self._doubt = _THREE_LOOKS if adaptive else _ONE_LOOK
        weak = sum(2 * sum(record.old) <= len(record.old) for record in records)
        self._background = Background(len(records), weak)
        self._clusters: dict[Hashable, list[Record]] = {}
        for record in records:
            self._clusters.setdefault(record.cluster, []).append(record)

    def further(self, budget: int) -> Iterator[list[Record]]:
        """Batches of trials to run. Add each result to its record's `extra`, then take the next."""
        while True:
            if behind := [record for record in self.records if len(record.extra) < self.rounds]:
                yield behind
            elif (
                self.rounds < _MOST_ROUNDS
                and self._left(budget) >= len(self.records)
                and self._level < tail_chances(self._strata())[0] <= _WORTH_A_ROUND
            ):
                self.rounds += 1
            else:
                break
        goals = {record: self._goal(record) for record in self.records if record.streak}
        left = self._left(budget)
        while True:
            # Streaks double, so that a long one takes few batches and a short one wastes little.
            wanted = {
                record: min(streak, goal - streak, MOST_EXTRA_OF_A_CASE - len(record.extra))
                for record, goal in goals.items()
                if (streak := record.streak) and record.extra.count(None) < _MOST_ERRORS_OF_A_CASE
            }
            most = max(wanted.values(), default=0)
            batch = [record for n in range(most) for record in wanted if n < wanted[record]][:left]
            if not batch:
                return
            left -= len(batch)
            yield batch

    def findings(self) -> Findings:
        low, high = tail_chances(self._strata())
        regressed = [record for record in self.records if self._convicted(record)]
        settled = set(regressed)
        open_ = [r for r in self.records if r.streak and r.was_steady and r not in settled]
        assumed = []
        if open_ and not any(record.varies for record in self.records):
            assumed = [record for record in open_ if record.streak > 1]
            open_ = [record for record in open_ if record.streak == 1]
        return Findings(
            p_value=low,
            dropped=low <= self._level,
            may_have_dropped=self._level < low <= self._doubt,
            rose=high <= self._level,
            regressed=regressed + assumed,
            doubtful=open_,
            taken_as_deterministic=assumed,
        )

    def noise_explains(self, doubtful: Sequence[Record]) -> bool:
        """Whether shuffling the other cases' results would often make as many look broken."""
        if not any(record.varies for record in self.records):
            return False
        suspects, expected = set(doubtful), 0.0
        for record in self.records:
            both = record.old + self._unbiased(record)
            if record not in suspects and sum(both) == len(record.old) < len(both):
                expected += 1 / math.comb(len(both), len(record.old))
        return expected >= len(doubtful) / 2

    def detectable_drop(self, budget: int = 0) -> float | None:
        rounds = max(self.rounds, min(_MOST_ROUNDS, budget // max(len(self.records), 1)))
        looks = [(0, _WORTH_A_ROUND)] * bool(rounds) + [(rounds, self._level)]
        return detectable_drop(self._strata(planned_only=True), looks)

    @property
    def clusters(self) -> int:
        return len(self._clusters)

    def _left(self, budget: int) -> int:
        return max(0, budget - sum(len(record.extra) for record in self.records))

    def _unbiased(self, record: Record, planned_only: bool = False) -> list[bool]:
        """Its judged new results, without those that were run because it had failed."""
        results = record.new if planned_only else record.new + record.extra[: self.rounds]
        return [result for result in results if result is not None]

    def _strata(self, planned_only: bool = False) -> list[Stratum]:
        """One for each cluster, whose variants' nth trials together make one result."""
        strata: list[Stratum] = []
        for members in self._clusters.values():
            if len(members) == 1:
                strata.append((members[0].old, self._unbiased(members[0], planned_only)))
            elif judged := [(r.old, n) for r in members if (n := self._unbiased(r, planned_only))]:
                old, new = (
                    [fmean(nth) for nth in zip(*side, strict=False)]
                    for side in zip(*judged, strict=True)
                )
                strata.append((old, new))
        return strata

    def _goal(self, record: Record) -> int:
        """The streak at which to stop running a case. It is 0 where no streak would tell much."""
        most = len(record.new) + MOST_EXTRA_OF_A_CASE
        if 2 * sum(record.old) <= len(record.old) and not record.was_steady:
            return 0
        return self._background.failures_needed(record.before, most) or most * record.was_steady

    def _convicted(self, record: Record) -> bool:
        if record.meets_rule or not (False in record.new or False in record.extra):
            return False
        if streak := record.streak:
            return self._background.convicts(record.before, (0, streak))
        new = self._unbiased(record)
        return 0 < sum(new) < len(new) and self._background.convicts(
            record.before, (sum(new), len(new))
        )

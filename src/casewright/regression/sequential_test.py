"""Tells a regression from noise: which further trials to run, and what they all show.

docs/methods.md explains the method, and benchmarks/regression.py measures it.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from casewright.stats.permutation import Stratum, tail_chances
from casewright.stats.power import detectable_drop
from casewright.stats.records import PairedResults
from casewright.stats.sequential import HORIZON, Boundary, NoiseModel

#: The suite-wide p-values that mean a regression, and that leave a doubt. Where there can be
#: further rounds, the four looks share the level of one.
_ONE_LOOK, _MANY_LOOKS = (0.025, 0.05), (0.006, 0.012)
#: For each round in which every case runs again, the highest p-value that is worth it.
_WORTH_A_ROUND = (0.15, 0.08, 0.03)
#: The suite-wide p-value at which a rise in undecided trials leaves a doubt.
_UNDECIDED_LEVEL = 0.001
_MOST_ERRORS_OF_A_CASE = 3
#: Failures in a row that are enough where no case has been seen to vary.
_LONGEST_DETERMINISTIC_STREAK = 30
#: With no extra trials, a steady case is in doubt if it has this many failures to each pass.
_FAILURES_TO_A_LUCKY_PASS = 4


def default_budget(cases: int) -> int:
    """Return enough extra trials for three rounds, and for the suspects of a small suite."""
    return 3 * cases + HORIZON


@dataclass(frozen=True)
class TestResults:
    #: The suite-wide test's p-value for a drop.
    p_value: float
    dropped: bool
    may_have_dropped: bool
    rose: bool
    #: Each case that regressed, with the results that show it: its own, or some checks'.
    regressed: dict[PairedResults, list[PairedResults]]
    #: They were steady and now mostly fail, but noise is not ruled out.
    doubtful: dict[PairedResults, list[PairedResults]]
    #: Those of `regressed` that are so only because no case was seen to vary.
    taken_as_deterministic: list[PairedResults]
    #: Refused reads left too few of their trials decided, or far fewer than in the baseline.
    undecided: list[PairedResults]
    #: Across the suite, refused reads leave more trials undecided than in the baseline.
    undecided_rose: bool

    @property
    def exit_code(self) -> int:
        if self.dropped or self.regressed:
            return 1
        in_doubt = self.may_have_dropped or self.doubtful or self.undecided or self.undecided_rose
        return 3 if in_doubt else 0


class SequentialTest:
    """Tests a suite for regressions. If `adaptive`, it can ask for more than its `rounds`.

    A record with no baseline results takes part in no test, but its undecided trials run again.
    """

    def __init__(
        self, records: Sequence[PairedResults], *, adaptive: bool, rounds: int = 0
    ) -> None:
        self._all_records, self._adaptive, self.rounds = records, adaptive, rounds
        self.records = [record for record in records if record.old]
        #: With those that the baseline never decided, or it would seem to have had no such trial.
        self._in_both = [record for record in records if record.old or record.old_undecided]
        self._level, self._doubt_level = _MANY_LOOKS if adaptive else _ONE_LOOK
        self._clusters: dict[Hashable, list[PairedResults]] = {}
        for record in self.records:
            self._clusters.setdefault(record.cluster, []).append(record)

    def extra_batches(self, budget: int) -> Iterator[list[PairedResults]]:
        """Yield batches of trials to run. The caller adds each result to its record's `extra`."""
        while self._budget_left(budget):
            behind = [r for r in self._all_records for _ in range(r.trials_lacking(self.rounds))]
            if behind:
                yield behind[: self._budget_left(budget)]
            elif (
                self.rounds < len(_WORTH_A_ROUND)
                and self._budget_left(budget) >= len(self.records)
                and self._level < tail_chances(self._strata())[0] <= _WORTH_A_ROUND[self.rounds]
            ):
                self.rounds += 1
            else:
                break
        tests, suspects = self._case_tests(), self.records
        while left := self._budget_left(budget):
            wanted = {record: n for record in suspects if (n := tests.trials_wanted(record))}
            if not wanted:
                return
            suspects, most = list(wanted), max(wanted.values())
            yield [record for n in range(most) for record in wanted if n < wanted[record]][:left]

    def findings(self) -> TestResults:
        low, high = tail_chances(self._strata())
        tests = self._case_tests()
        regressed, doubtful, assumed = {}, {}, {}
        is_deterministic = not tests.any_varies()
        for record in self.records:
            if record.is_flawless:
                continue
            steady = [series for series in record.series if series.was_steady]
            if shown := [series for series in record.series if tests.is_significant(series)]:
                regressed[record] = shown
            elif is_deterministic and (shown := [series for series in steady if series.streak > 1]):
                assumed[record] = shown
            elif shown := [series for series in steady if self._leaves_doubt(series, tests)]:
                doubtful[record] = shown
        return TestResults(
            p_value=low,
            dropped=low <= self._level,
            may_have_dropped=self._level < low <= self._doubt_level,
            rose=high <= self._level,
            regressed=regressed | assumed,
            doubtful=doubtful,
            taken_as_deterministic=list(assumed),
            undecided=[
                record
                for record in self._all_records
                if record.is_undecided or tests.is_less_decided(record) or record.has_unjudged_check
            ],
            undecided_rose=self._undecided_rose(),
        )

    def noise_explains(self, doubtful: Collection[PairedResults]) -> bool:
        """Whether shuffling the other cases' results would often make as many look broken."""
        if not any(record.varies for record in self.records):
            return False
        suspects, expected = set(doubtful), 0.0
        for record in self.records:
            both = record.old + record.unbiased(self.rounds)
            if record not in suspects and sum(both) == len(record.old) < len(both):
                expected += 1 / math.comb(len(both), len(record.old))
        return expected >= len(doubtful) / 2

    def detectable_drop(self, budget: int = 0) -> float | None:
        rounds = max(self.rounds, min(len(_WORTH_A_ROUND), budget // max(len(self.records), 1)))
        looks = [(rounds, self._level)]
        if rounds:
            looks.insert(0, (0, _WORTH_A_ROUND[0]))
        return detectable_drop(self._strata(planned_only=True), looks)

    @property
    def clusters(self) -> int:
        return len(self._clusters)

    def _budget_left(self, budget: int) -> int:
        return max(0, budget - sum(len(record.extra) for record in self._all_records))

    def _case_tests(self) -> _CaseTests:
        return _CaseTests(self._in_both, self.rounds)

    def _leaves_doubt(self, series: PairedResults, tests: _CaseTests) -> bool:
        passes, trials = series.after
        if series.streak:
            return True
        if self._adaptive:  # The budget ran out, unless the test came to an end.
            return tests.is_open(series)
        return 0 < _FAILURES_TO_A_LUCKY_PASS * passes <= trials - passes

    def _undecided_rose(self) -> bool:
        decided = [record.decided() for record in self._in_both if record.has_undecided]
        strata = [(series.old, series.unbiased(0)) for series in decided]
        return tail_chances(strata)[0] <= _UNDECIDED_LEVEL

    def _strata(self, planned_only: bool = False) -> list[Stratum]:
        """Return a stratum for each cluster, in which its variants' nth trials make one result."""
        strata: list[Stratum] = []
        rounds = 0 if planned_only else self.rounds
        for members in self._clusters.values():
            if len(members) == 1:
                strata.append((members[0].old, members[0].unbiased(rounds)))
            elif judged := [(r.old, n) for r in members if (n := r.unbiased(rounds))]:
                old, new = (
                    [fmean(nth) for nth in zip(*side, strict=False)]
                    for side in zip(*judged, strict=True)
                )
                strata.append((old, new))
        return strata


class _CaseTests:
    """The sequential tests of each case, of its checks, and of how often it is decided."""

    def __init__(self, records: Sequence[PairedResults], rounds: int) -> None:
        self._records, self._rounds = [record for record in records if record.old], rounds
        # A case that has checks of its own to compare is counted through them.
        everything = [series for r in self._records for series in r.checks.values() or [r]]
        self._pass_noise = NoiseModel.of(
            series.old + series.unbiased(0)[:1] for series in everything
        )
        self._decided_noise = NoiseModel.of(record.first_decided() for record in records)

    def any_varies(self) -> bool:
        return any(record.varies for record in self._records)

    def is_significant(self, series: PairedResults) -> bool:
        passes, trials = series.after
        if passes == trials:
            return False
        if self._has_crossed(series, self._pass_noise):
            return True
        planned = series.unbiased(self._rounds)
        return self._pass_noise.fisher_rejects(series.before, (sum(planned), len(planned)))

    def is_less_decided(self, record: PairedResults) -> bool:
        if not (record.old and record.has_undecided):
            return False
        return self._has_crossed(record.decided(), self._decided_noise)

    def is_open(self, series: PairedResults) -> bool:
        return self._next_batch(series, self._pass_noise) > 0

    def trials_wanted(self, record: PairedResults) -> int:
        if record.is_flawless or not record.series or record.is_mostly_undecided:
            return 0
        if any(series.extra.count(None) >= _MOST_ERRORS_OF_A_CASE for series in record.series):
            return 0
        if any(map(self.is_significant, record.series)) or self.is_less_decided(record):
            return 0
        streak = max((series.streak for series in record.series if series.was_steady), default=0)
        if streak >= _LONGEST_DETERMINISTIC_STREAK and not self.any_varies():
            return 0
        wanted = max(self._next_batch(series, self._pass_noise) for series in record.series)
        if record.has_unjudged_check:
            wanted = max(wanted, 1)
        if record.has_undecided:
            wanted = max(wanted, self._next_batch(record.decided(), self._decided_noise))
        return wanted

    def _boundary(self, series: PairedResults, noise_model: NoiseModel) -> Boundary:
        return noise_model.boundary(series.before, len(series.new) + self._rounds)

    def _has_crossed(self, series: PairedResults, noise_model: NoiseModel) -> bool:
        return self._boundary(series, noise_model).failures_to_go(*series.after) == 0

    def _next_batch(self, series: PairedResults, noise_model: NoiseModel) -> int:
        """Return how many trials to run before looking again, or 0 if the test has ended."""
        (passes, trials), boundary = series.after, self._boundary(series, noise_model)
        to_go = boundary.failures_to_go(passes, trials)
        if not (trials and to_go) or boundary.clears(passes, trials):
            return 0
        if trials + to_go > HORIZON and not series.was_steady:
            return 0
        # Batches grow with the failures: a long test takes few, and a short one wastes little.
        return min(to_go, max(1, (trials - 2 * passes + 1) // 2))

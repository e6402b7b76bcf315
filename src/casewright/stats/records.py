"""One case's results in two runs, as the statistical tests see them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Final, Literal

#: A trial that a refused read left undecided. Another trial takes its place.
UNDECIDED: Final = "undecided"
#: A trial that began with a passing trial's model calls. A live one takes its place.
REUSED: Final = "reused"
#: A pass, a failure, one of those two, or `None` for a trial that could not be judged at all.
Result = bool | Literal["undecided", "reused"] | None

_STEADY_RATE = 0.75
#: A case is given up once its undecided trials outnumber the others by this many.
_MOST_UNDECIDED_LEAD = 10
#: The same for the failures of a case that the baseline left undecided.
_MOST_FAILURES_LEAD = 8
_FEWEST_TO_ACCEPT = 3
#: A changed case is flaky once its passes lead by the first, and broken once its failures lead by
#: the second.
_FLAKY_LEAD, _BROKEN_LEAD = 2, 5
_MOST_TRIALS_ALONE = 30


@dataclass(eq=False, slots=True)
class PairedResults:
    """The results of one case, or of one of its checks."""

    #: The baseline's judged results.
    old: list[bool]
    new: list[Result]
    #: Shared by the variants of one original.
    cluster: Hashable
    extra: list[Result] = field(default_factory=list)
    #: How many baseline trials were undecided.
    old_undecided: int = 0
    #: The results of each check, if the case failed in the baseline and some check did better.
    checks: dict[Hashable, PairedResults] = field(default_factory=dict)
    #: A pass rule or a critical check decides the case, so it has no test of its own.
    exempt: bool = False
    #: It has no baseline to show how often it is undecided, so at least half must be decided.
    is_new: bool = False
    #: If the case has changed and may be flaky, how many failures each pass makes up for.
    pass_weight: int = 0

    @property
    def series(self) -> list[PairedResults]:
        """What is tested: the case, and each check that passed more often in the baseline."""
        if self.exempt:
            return []
        passes = sum(self.old)
        return [self, *(check for check in self.checks.values() if sum(check.old) > passes)]

    @property
    def before(self) -> tuple[int, int]:
        """Passes and judged trials in the baseline."""
        return sum(self.old), len(self.old)

    @property
    def after(self) -> tuple[int, int]:
        """Passes and judged trials now, extra ones included."""
        now = self.new + self.extra
        passes = now.count(True)
        return passes, passes + now.count(False)

    @property
    def streak(self) -> int:
        """The number of its new failures if it has not passed once, else 0."""
        passes, trials = self.after
        return 0 if passes else trials

    @property
    def is_flawless(self) -> bool:
        return self.after[0] == len(self.new) + len(self.extra) - self.new.count(REUSED)

    @property
    def was_steady(self) -> bool:
        return sum(self.old) >= _STEADY_RATE * len(self.old)

    @property
    def varies(self) -> bool:
        """Whether it, or one of its checks, both passed and failed within one run."""
        if any(0 < passes < trials for passes, trials in (self.before, self.after)):
            return True
        return any(check.varies for check in self.checks.values())

    @property
    def has_unjudged_check(self) -> bool:
        """Whether a check that was steady in a failing case has no result now."""
        return any(check.was_steady and not check.after[1] for check in self.series[1:])

    def unbiased(self, rounds: int) -> list[bool]:
        """Return its judged new results, without those that were run because it had failed."""
        decided = [result for result in self.new + self.extra if not isinstance(result, str)]
        return [result for result in decided[: len(self.new) + rounds] if result is not None]

    @property
    def has_undecided(self) -> bool:
        return bool(self.old_undecided or self._undecided)

    @property
    def is_undecided(self) -> bool:
        """Whether some undecided trial has no other in its place."""
        return self._lacking(0) > 0

    @property
    def is_mostly_undecided(self) -> bool:
        lead = 2 * self._undecided - len(self.new) - len(self.extra)
        return lead >= _MOST_UNDECIDED_LEAD * len(self.new)

    @property
    def was_never_decided(self) -> bool:
        """Whether refused reads left it with no baseline. It may have been flaky there."""
        return not self.old and self.old_undecided > 0

    @property
    def kept_failing_undecided(self) -> bool:
        """Whether its undecided baseline trials, which all failed, are enough to accept that."""
        return not self.old and self.old_undecided >= _FEWEST_TO_ACCEPT

    @property
    def mostly_fails(self) -> bool:
        passes, trials = self.after
        return trials > 0 and 2 * passes <= trials

    @property
    def is_only_flaky(self) -> bool:
        """Whether a changed case has passed often enough to show that it is not broken."""
        return self._may_be_flaky and self._lead >= (
            _FLAKY_LEAD if self.after[1] < _MOST_TRIALS_ALONE else 1
        )

    @property
    def _may_be_flaky(self) -> bool:
        return self.pass_weight > 0 and not self.exempt and False in self.new + self.extra

    @property
    def _lead(self) -> int:
        passes, trials = self.after
        return self.pass_weight * passes - (trials - passes)

    def trials_lacking(self, rounds: int) -> int:
        """Return how many trials to run for these rounds, and to replace undecided ones."""
        lacking = self._lacking(rounds if self.old else 0)
        if (
            self.was_never_decided
            and self.mostly_fails
            and not self.exempt
            and None not in self.extra
        ):
            passes, trials = self.after
            lacking = max(lacking, int(trials - 2 * passes < _MOST_FAILURES_LEAD))
        if self._may_be_flaky and None not in self.extra and self.after[1] < _MOST_TRIALS_ALONE:
            is_open = -_BROKEN_LEAD * self.pass_weight < self._lead < _FLAKY_LEAD
            lacking = max(lacking, int(is_open))
        return 0 if lacking <= 0 or self.is_mostly_undecided else lacking

    def decided(self) -> PairedResults:
        """Return a record in which each decided trial counts as a pass."""
        old = [True] * len(self.old) + [False] * self.old_undecided
        new, extra = ([result != UNDECIDED for result in side] for side in (self.new, self.extra))
        return PairedResults(old, [*new], self.cluster, [*extra])

    def first_decided(self) -> list[bool]:
        """Whether each baseline trial was decided, and the first new one."""
        return [True] * len(self.old) + [False] * self.old_undecided + [self.new[0] != UNDECIDED]

    @property
    def _undecided(self) -> int:
        return self.new.count(UNDECIDED) + self.extra.count(UNDECIDED)

    def _lacking(self, rounds: int) -> int:
        undecided = self._undecided
        needed = max(len(self.new) + rounds, undecided if self.is_new else 0)
        return needed - (len(self.new) + len(self.extra) - undecided - self.new.count(REUSED))

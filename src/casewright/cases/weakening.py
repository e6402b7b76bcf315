"""Whether an edit lets a failure go unnoticed that the suite would have caught.

Edits that nobody wrote case by case (recording, masking, importing, dropping duplicates and
moving) are held to this.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from casewright import stored_advice
from casewright.cases.expectations import ExpectationReader
from casewright.cases.normalize import gist_of, setting_of
from casewright.core import Case, Suite
from casewright.core.base import parse_time
from casewright.core.tolerance import PassRule
from casewright.errors import CasewrightError, Problem
from casewright.privacy.disarming import disarmed_checks

DISARMED_HINT = (
    f"{stored_advice.KEEP_MADE_UP_DATA}; "
    "if it is real, check with `no_pii` and mask with look-alikes"
)


class BlockingRules(NamedTuple):
    """What decides whether a case's failure blocks a build."""

    runs: bool
    #: When its quarantine ends, if one is in force.
    until: datetime | None
    pass_rule: PassRule | None
    #: All that a run can select it by, or leave it out by.
    labels: tuple[frozenset[str], str | None, str | None]

    @classmethod
    def of(cls, case: Case) -> BlockingRules:
        held = case.quarantine
        until = parse_time(held.until) if held and held.in_force else None
        # A variant's own tags say where it came from, and not which builds it belongs to.
        tags = frozenset(
            t for t in case.tags if t != "synthetic" and not t.startswith("variation:")
        )
        return cls(_runs(case), until, case.pass_rule, (tags, case.domain, case.split))

    @property
    def in_quarantine(self) -> bool:
        return self.until is not None

    def lost_in(self, other: BlockingRules, *, labels: bool = True) -> str:
        """Say how a failure could block a build under these rules and not under `other`."""
        if not self.runs:
            return ""
        if not other.runs:
            return "it would not run"
        if other.until and not (self.until and self.until >= other.until):
            return "it would be in quarantine"
        if self.pass_rule != other.pass_rule:
            return "it would have another pass rule"
        return "it would have other labels" if labels and self.labels != other.labels else ""


def require_as_strong(before: Suite, after: Suite, path: Path | None = None) -> None:
    """Raise `CasewrightError` with each way in which `after` tests less than `before`."""
    if problems := [
        p._replace(file=str(path) if path else None) for p in find_weakenings(before, after)
    ]:
        raise CasewrightError(problems)


def find_weakenings(before: Suite, after: Suite) -> Iterator[Problem]:
    """Yield each loss. A case may go only if another has its checks, and blocks where it did."""
    staying = {case.id: case for case in after.cases}
    old, new = ExpectationReader(before), ExpectationReader(after)
    same_settings = (before.expect, before.repetitions) == (after.expect, after.repetitions)
    gone = []
    for case in filter(_runs, before.cases):
        if (now := staying.get(case.id)) is None:
            gone.append(case)
        elif not (same_settings and (now is case or now == case)):
            # Masking rewrites a tag that holds personal data.
            if how := BlockingRules.of(case).lost_in(BlockingRules.of(now), labels=False):
                yield _weakened(case, how)
            if after.repetitions_of(now) < before.repetitions_of(case):
                yield _weakened(case, "it would get fewer trials")
            lost = Counter(old.outline(case)) - Counter(new.outline(now))
            for name in dict.fromkeys(name for _, name, _ in lost):
                yield _weakened(case, f"it would lose `{name}`, or that check's `critical`")
            yield from find_disarmed_checks(before, case, after, now)
    twins: defaultdict[Hashable, list[Case]] = defaultdict(list)
    for case in after.cases if gone else ():
        twins[gist_of(case), setting_of(case), new.read(case).results].append(case)
    for case in gone:
        expected, rules = old.read(case), BlockingRules.of(case)
        if not any(
            new.read(twin).covers(expected) and not rules.lost_in(BlockingRules.of(twin))
            for twin in twins[gist_of(case), setting_of(case), expected.results]
        ):
            yield _weakened(case, "it would go, and no other case takes its place")


def find_disarmed_checks(
    suite: Suite, case: Case, new_suite: Suite, masked: Case
) -> Iterator[Problem]:
    """Yield a problem for each check that masking has left unable to fail."""
    for name in dict.fromkeys(disarmed_checks(suite, case, new_suite, masked)):
        yield _weakened(case, f"once masked, `{name}` would not catch the leak", DISARMED_HINT)


def _runs(case: Case) -> bool:
    return not case.disabled and case.review_status != "rejected"


def _weakened(case: Case, how: str, hint: str = "nothing was changed") -> Problem:
    return Problem(f"case {case.id!r}: {how}", hint, code="weakened")

"""Why a trial failed, in terms that stay the same when other turns are left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casewright.checks.grounding.values import values_in
from casewright.core import CheckResult, Trial
from casewright.core.critical import checks_by_id
from casewright.shrinking.parts import Original, Parts, listed_effects, positions

_MISSING_WRITE = re.compile(r"missing (\d+)")
#: An exception's type, or the first words of any other reason.
_KIND_OF_CRASH = re.compile(r"[^:\d(]*")


class Cause(NamedTuple):
    """One thing that was wrong with a trial."""

    #: Empty if no check decided it, as in a crash.
    check: str
    #: The position that the checked turn has in the long case.
    turn: int | None
    which: str | int
    status: str
    #: What was wrong, such as `wrong issue_refund`, and a digest of its values.
    subject: str = ""
    value: str = ""


class Failure(NamedTuple):
    """The way in which a case fails."""

    causes: frozenset[Cause]
    #: False if the agent's wrong values differ every time, so that only their subjects count.
    has_values: bool = True

    def is_shown_by(self, causes: frozenset[Cause]) -> bool:
        return self.causes == (causes if self.has_values else _without_values(causes))


def commonest_failure(failures: Sequence[frozenset[Cause]]) -> Failure:
    [(causes, times)] = Counter(failures).most_common(1)
    [(subjects, loose_times)] = Counter(map(_without_values, failures)).most_common(1)
    return Failure(subjects, has_values=False) if times == 1 < loose_times else Failure(causes)


def _without_values(causes: frozenset[Cause]) -> frozenset[Cause]:
    return frozenset(cause._replace(value="") for cause in causes)


def causes_of(trial: Trial, original: Original, kept: Parts) -> frozenset[Cause]:
    """Return the causes of a trial of the case cut to `kept`: none, unless it failed.

    A check that could not decide counts too, as no agent might pass it.
    """
    if trial.status != "failed":
        return frozenset()
    turns, causes = positions(kept, "turns"), set()
    has_crashed = bool(trial.trace and trial.trace.error)
    for id, check in checks_by_id(trial).items():
        turn = None if id.turn is None else turns[id.turn - 1]
        cause = Cause(id.name, turn, id.which, check.status)
        if check.status == "error" and not has_crashed:
            causes.add(cause)
        elif check.status == "failed":
            is_listed = id.name == "effects" and turn is None and listed_effects(original.case)
            for subject, value in list(_faults(check)) or [("", "")]:
                if is_listed and (missing := _MISSING_WRITE.fullmatch(subject)):
                    subject = f"missing {original.effects_in(kept)[int(missing[1])]}"
                causes.add(cause._replace(subject=subject, value=value))
    if trial.reason:
        kind = _KIND_OF_CRASH.match(trial.reason)
        causes.add(Cause("", None, 0, "failed", kind[0] if kind else "", trial.reason))
    return frozenset(causes)


def _faults(check: CheckResult) -> Iterator[tuple[str, str]]:
    for fault in check.faults:
        subject, _, value = fault.partition("=")
        yield subject, value
    if check.name == "grounded":
        yield from (("ungrounded", value) for value in values_in(check.reason))

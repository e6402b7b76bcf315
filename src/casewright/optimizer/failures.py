"""Grouping failures that have the same cause."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from casewright.checks.scoring import NOT_CHECKED
from casewright.core import Trial
from casewright.optimizer.result import FailureGroup

_QUOTES_AND_NUMBERS = re.compile(r'"(?:[^"\\]|\\.)*+"|\d+')


def causes(trial: Trial) -> Iterator[tuple[str, str]]:
    """Yield the name and reason of each check that did not pass, up to any divergence."""
    if trial.reason:
        yield "agent" if trial.status == "failed" else "unjudged", trial.reason
        return
    for check in trial.checks:
        if check.status != "passed" and check.reason != NOT_CHECKED and not check.diverged:
            name = f"{check.name} ({check.part})" if check.part else check.name
            yield name, check.reason


def group_failures(trials: Iterable[Trial], judged: Iterable[str] = ()) -> list[FailureGroup]:
    """Group the trials' failures by check and reason, largest group first.

    Reasons are alike if only their quotations and numbers differ.
    A judge never words a reason the same way twice, so those of `judged` checks do not count.
    """
    groups: dict[tuple[str, str], tuple[str, dict[str, None]]] = {}
    free = set(judged)
    for trial in trials:
        for name, reason in causes(trial):
            shape = "" if name.partition(" ")[0] in free else _QUOTES_AND_NUMBERS.sub("_", reason)
            groups.setdefault((name, shape), (reason, {}))[1][trial.case] = None
    found = [
        FailureGroup(check=name, reason=reason, cases=list(cases))
        for (name, _), (reason, cases) in groups.items()
    ]
    return sorted(found, key=lambda group: -len(group.cases))

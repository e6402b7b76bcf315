"""What a case's trials come to, once its pass rule and its quarantine are applied."""

from __future__ import annotations

from collections.abc import Sequence

from casewright.model.trial import Status, Trial


def outcome_of(trials: Sequence[Trial]) -> Status:
    """Of one case. It failed only if it would have, had every trial in doubt passed."""
    statuses = [trial.status for trial in trials if trial.status != "skipped"]
    if not statuses:
        return "skipped"
    rule = trials[0].pass_rule
    needed = rule.needed(len(statuses)) if rule else len(statuses)
    if statuses.count("passed") >= needed:
        return "passed"
    possible = max(len(statuses), rule.of if rule else 0) - statuses.count("failed")
    return "failed" if possible < needed else "error"


def binding(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Those of one case's trials that can stop a build."""
    if trials[0].quarantine:
        return []
    if trials[0].pass_rule and outcome_of(trials) == "passed":
        return [trial for trial in trials if trial.status == "passed"]
    return trials

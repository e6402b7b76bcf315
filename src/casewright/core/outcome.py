"""What a case's trials come to, once its pass rule and its quarantine are applied."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from casewright import stored_advice
from casewright.core.case import Case
from casewright.core.critical import has_critical_failure
from casewright.core.trial import Status, Trial
from casewright.errors import some

ALL_QUARANTINED = "every case that ran is in quarantine, so nothing was held to account"


def outcome_of(trials: Sequence[Trial]) -> Status:
    """Return one case's outcome. A pass rule excuses failures, except of a critical check."""
    if len(trials) == 1 and not (trials[0].pass_rule or trials[0].extra):
        return trials[0].status
    outcome = outcome_by_rule(trials)
    if outcome != "failed" and trials and trials[0].pass_rule and _fails_critically(trials):
        return "failed"
    return outcome


def _fails_critically(trials: Sequence[Trial]) -> bool:
    return any(map(has_critical_failure, _counted(trials)))


def breaks_pass_rule(trials: Sequence[Trial]) -> bool:
    """Whether a case that is not in quarantine has a pass rule, and too few passes for it."""
    has_rule = trials[0].pass_rule is not None and trials[0].quarantine is None
    return has_rule and outcome_by_rule(trials) == "failed"


def outcome_by_rule(trials: Sequence[Trial]) -> Status:
    """Decide a case by counting passes. It fails only if no undecided trial could save it."""
    statuses = [trial.status for trial in _counted(trials)]
    if not statuses:
        return "skipped"
    rule = trials[0].pass_rule
    needed = rule.needed(len(statuses)) if rule else len(statuses)
    if statuses.count("passed") >= needed:
        return "passed"
    possible = max(len(statuses), rule.of if rule else 0) - statuses.count("failed")
    return "failed" if possible < needed else "error"


def binding_trials(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Return those of one case's trials that can stop a build, with any pass rule applied.

    What the rule allows is left out, and each trial that it still lacks stands in as an `error`.
    So whoever counts these as ordinary trials comes to the case's outcome.
    """
    counted = _counted(trials)
    if not counted or counted[0].quarantine:
        return []
    if (rule := counted[0].pass_rule) is None:
        return counted
    outcome = outcome_of(counted)
    kept = [t for t in counted if outcome == "failed" or t.status in ("passed", outcome)]
    if outcome == "error":
        checks = [c.replace(status="error", score=None, reason="") for c in counted[0].checks]
        lacking = counted[0].replace(
            status="error", reason=rule.shortfall(len(counted)), checks=checks, trace=None
        )
        kept += [lacking.replace(repetition=n, output=None) for n in range(len(counted), rule.of)]
    return [trial.replace(pass_rule=None) for trial in kept]


def describe_allowance(trials: Sequence[Trial]) -> str:
    """Describe a case's pass rule and quarantine, or return nothing if it has neither."""
    counted, notes = _counted(trials), []
    if counted and (rule := counted[0].pass_rule):
        passed, total = sum(trial.status == "passed" for trial in counted), len(counted)
        needed = f"{passed:,} of {total:,} passed, and its rule needs {rule.needed(total):,}"
        is_short = total < rule.of and outcome_of(counted) == "error"
        notes.append(rule.shortfall(total) if is_short else needed)
        if _fails_critically(counted):
            notes.append("no rule excuses a critical check")
    if counted and counted[0].quarantine:
        notes.append(str(counted[0].quarantine))
    return "; ".join(notes)


def all_quarantined(cases: Sequence[Case]) -> bool:
    return bool(cases) and all(case.quarantine and case.quarantine.in_force for case in cases)


def quarantine_warnings(cases: Iterable[Case]) -> Iterator[str]:
    """Yield warnings about the quarantines of the cases that are about to run."""
    quarantined, has_others = [], False
    for case in cases:
        if case.quarantine:
            quarantined.append(case)
        else:
            has_others = True
    ended = [case.id for case in quarantined if case.quarantine and not case.quarantine.in_force]
    if ended:
        yield (
            f"the quarantine of {some(ended)} has ended, so a failure blocks again; "
            + stored_advice.RENEW_QUARANTINE
        )
    if all_quarantined(quarantined) and not has_others:
        yield ALL_QUARANTINED


def _counted(trials: Sequence[Trial]) -> list[Trial]:
    return [trial for trial in trials if trial.status != "skipped" and not trial.extra]

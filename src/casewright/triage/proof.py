"""Running a group's case, to prove that it shows the fault, and then that the fault is gone."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from casewright.core import Case, Selection, Suite, Trial
from casewright.formats.traces.stored import StoredTrace
from casewright.reports.wording import reasons_of
from casewright.runs.run import run_suite
from casewright.runs.run_log import Progress
from casewright.suites.masking_policy import policy_for
from casewright.triage.causes import Diagnosis, Symptom
from casewright.triage.conversations import LiveConversation
from casewright.triage.decisions import Fix, GroupRecord, Reproduction, seal_of
from casewright.triage.features import EVIDENCE
from casewright.triage.groups import reproduces
from casewright.triage.online_checks import OnlineChecks
from casewright.triage.rates import iso_time

#: The most chance that an agent which still has the fault may have of passing every trial.
_BY_LUCK = 0.01
_MOST_TRIALS = 200
#: Failures that follow from any other, and so do not show what a user disliked.
_GENERAL = frozenset(("grounded", "replied"))

ProofVerdict = Literal["reproduces", "not_reproduced", "guarded", "passes", "undecided", "not_run"]


@dataclass(frozen=True)
class GroupTest:
    """What came of making or running a group's case. Its texts are masked."""

    group: str
    case: str
    verdict: ProofVerdict
    #: Such as `reproduces 4 times in 5`.
    summary: str
    #: Why trials did not pass.
    reasons: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    #: The case was made just now.
    is_new: bool = False
    #: Replay lacked a read, which `run --tools extend` adds.
    needs_reads: bool = False
    #: Only a dry run makes one.
    diff: str = ""

    def to_data(self) -> dict[str, Any]:
        return dict(vars(self))


def passes_needed(proof: Reproduction) -> int:
    """Return how many passes in a row show a fix. A fault that is rare needs more.

    The chance of a pass is not known exactly, so this averages over all that fit the reproduction.
    """
    chance, passes = 1.0, 0
    while chance > _BY_LUCK and passes < _MOST_TRIALS:
        chance *= (proof.trials - proof.failed + 1 + passes) / (proof.trials + 2 + passes)
        passes += 1
    return passes


def prove(
    suite: Suite, case: Case, record: GroupRecord, repetitions: int, progress: Progress | None
) -> tuple[GroupRecord, GroupTest]:
    """Replay the case, and return the record with what that proved."""

    def run(times: int) -> list[Trial]:
        report = run_suite(
            suite,
            select=Selection(cases=[case.id]),
            tools="replay",
            model_calls="live",
            repetitions=times,
            run_history=False,
            progress=progress,
        )
        return list(report.trials)

    earlier = record.reproduction
    if earlier and not (earlier.failed and earlier.seal == seal_of(suite, case, earlier.checks)):
        earlier = None
    trials = run(repetitions)
    if earlier and _all_passed(trials) and (more := passes_needed(earlier) - len(trials)) > 0:
        trials += run(more)
    caught_by = _catcher(suite, record)
    caught = [names for trial in trials if (names := caught_by(trial)) is not None]
    checks = sorted({name for names in caught for name in names})
    seal = seal_of(suite, case, checks)
    found = Reproduction(failed=len(caught), trials=len(trials), checks=checks, seal=seal)
    passed = sum(trial.status == "passed" for trial in trials)
    verdict: ProofVerdict
    if record.kind == "new":
        verdict = "passes" if _all_passed(trials) else "undecided"
        summary = f"passes {passed} times in {len(trials)}"
    elif caught:
        verdict, summary = "reproduces", reproduces(found)
        # The first proof stays, so that asking again changes no file.
        is_broken = record.fix and record.fix.case == case.id
        record = record.replace(
            reproduction=earlier or found, fix=None if is_broken else record.fix
        )
    elif not _all_passed(trials):
        verdict = "undecided"
        is_wrong = any(t.status == "failed" and t.trace and not t.trace.error for t in trials)
        if is_wrong and record.fix and record.fix.case == case.id:
            record = record.replace(fix=None)
        summary = f"does not show the fault, but passes only {passed} times in {len(trials)}"
    elif earlier:
        verdict, summary = "guarded", f"passes {passed} times in a row, after it had reproduced"
        if not (record.fix and (record.fix.case, record.fix.reproduction) == (case.id, earlier)):
            fix = Fix(case=case.id, reproduction=earlier, passed=passed, at=iso_time(time.time()))
            record = record.replace(fix=fix, seen_again_at=None)
    else:
        verdict, summary = "not_reproduced", reproduces(found)
        record = record.replace(reproduction=found)
    policy = policy_for(suite=suite)
    failing = [policy.mask_trial(trial) for trial in trials if trial.status != "passed"]
    reasons = [*dict.fromkeys(reason for trial in failing for reason in reasons_of(trial)[:1])]
    needs_reads = any(trial.refused_reads for trial in failing)
    notices = _on_replayed_errors(trials) if caught and record.kind == "error" else []
    return record, GroupTest(
        record.id, case.id, verdict, summary, reasons, notices, needs_reads=needs_reads
    )


def _on_replayed_errors(trials: Sequence[Trial]) -> list[str]:
    """Say which fixes replay cannot see, if the agent crashed on a tool's recorded error."""
    crashed = (trial.trace for trial in trials if trial.trace and trial.trace.error)
    last = (call for trace in crashed for call in trace.seen_calls[-1:])
    return [
        f"replay raises the recorded error of {tool}, so the case passes once the agent copes with "
        f"that. To prove a fix inside {tool}, list it under `tools.live` if it is safe to run; "
        "otherwise test it on its own, remove the case and dismiss the group"
        for tool in dict.fromkeys(call.name for call in last if call.error and call.replayed)
    ]


def _all_passed(trials: Sequence[Trial]) -> bool:
    return all(trial.status == "passed" for trial in trials)


def _catcher(suite: Suite, record: GroupRecord) -> Callable[[Trial], list[str] | None]:
    """Return a function that gives the checks by which a trial shows the group's own fault.

    A trial that fails in another way, as when the agent lacks a key, proves nothing.
    """
    checks = OnlineChecks(suite)

    def caught_by(trial: Trial) -> list[str] | None:
        if trial.status != "failed" or trial.trace is None:
            return None
        failed = [result for result in trial.checks if result.status == "failed"]
        if record.kind in ("feedback", "tool_error"):
            return [r.name for r in failed if r.name not in _GENERAL] or None
        conversation = LiveConversation("", [StoredTrace("", trial.trace, [])])
        diagnosis = Diagnosis(conversation, checks)
        if record.kind == "error":
            return [] if any(_is_same_crash(s, record) for s in diagnosis.crashes()) else None
        symptoms = diagnosis.of_checks([r for r in failed if r.name in checks.suite.expect])
        return [s.subject[0] for s in symptoms if s.cause == record.cause] or None

    return caught_by


def _is_same_crash(symptom: Symptom, record: GroupRecord) -> bool:
    tool, _, *names = symptom.subject
    # Some tracers keep an error's message without its type.
    causes = {symptom.cause, symptom._replace(subject=(tool, "", *names)).cause}
    words = {feature for feature in symptom.features if feature[0] == EVIDENCE}
    return record.cause in causes and 2 * len(words & record.profile.keys()) >= len(words)

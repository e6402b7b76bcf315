"""The rules by which a baseline takes in new trials."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from casewright.core import Case, Trial, digest
from casewright.core.critical import has_wrong_write
from casewright.core.report import Report
from casewright.errors import count, some
from casewright.regression.case_changes import Allowances
from casewright.regression.faults import new_critical_failures
from casewright.regression.pairing import Pair, result_of
from casewright.regression.verdict import comparison_of
from casewright.storage.baseline_summary import BaselineSummary, CaseSummary

#: With fewer trials, the gate cannot tell a steady case from a lucky one.
LEAST_TRIALS = 3
TRIALS_IF_VARYING = 10
#: Older trials make way, so that they never outweigh what the agent does now.
MOST_TRIALS = 20


def run_key(report: Report) -> str:
    """Identify a run, whether it is read from the history or from a masked report."""
    trials = [[t.case, t.status, t.trace and t.trace.latency_ms] for t in report.planned_trials]
    return f"{report.run.started_at} {digest([report.run.name, trials])[:6]}"


def has_seen(case: CaseSummary, key: str) -> bool:
    """Whether a case has this run's trials already, or only later ones."""
    started = key.partition(" ")[0]
    return key in case.runs or bool(case.runs and started < min(case.runs).partition(" ")[0])


def evidence_in(trials: Sequence[Trial]) -> list[Trial]:
    """Return the trials that say something about the agent. An outage or a replay does not."""
    fresh = (trial for trial in trials if not (trial.extra or trial.reuses_model))
    return [trial for trial in fresh if result_of(trial) is not None or trial.retryable]


def varies(trials: Sequence[Trial]) -> bool:
    """Whether a case, or one of its checks, had different results."""
    return len({(t.status, *(check.status for check in t.checks)) for t in trials}) > 1


def with_trials(case: CaseSummary | None, trials: Sequence[Trial], key: str) -> CaseSummary:
    """Add one run's trials to a case, and drop the oldest beyond the cap."""
    earlier, runs = (case.trials(), case.runs) if case else ([], [])
    most = max(MOST_TRIALS, trials[0].pass_rule.of if trials[0].pass_rule else 0)
    return CaseSummary.of([*earlier, *trials][-most:], sorted([*runs, key])[-most:])


def labelled_like(summary: CaseSummary, case: Case) -> CaseSummary:
    """Bring what is outside a case's hash up to date."""
    return summary.replace(
        tags=case.tags,
        domain=case.domain,
        parent=case.source.parent_case_id if case.source else None,
        pass_rule=case.pass_rule,
        quarantined=bool(case.quarantine and case.quarantine.in_force),
    )


def objections(old: BaselineSummary, fresh: Mapping[str, CaseSummary]) -> Iterator[str]:
    """Yield what these results would make acceptable, though the old baseline did not."""
    before = {case.id: case for case in old.cases}
    critical, writes, broken = [], [], []
    for id, case in fresh.items():
        trials, earlier = case.trials(), before[id].trials() if id in before else []
        same = earlier if earlier and earlier[0].case_hash == case.hash else []
        if new_critical_failures(same, trials):
            critical.append(id)
        elif has_new_wrong_write(same, trials):
            writes.append(id)
        elif not case.quarantined and _stopped_passing(earlier, trials):
            broken.append(id)
    if critical:
        yield f"{count(len(critical), 'case')} failed a critical check: {some(critical)}"
    if writes:
        yield f"{count(len(writes), 'case')} made a wrong write: {some(writes)}"
    if broken:
        yield f"{count(len(broken), 'case')} passed steadily, and no longer: {some(broken)}"
    rest = [case for id, case in fresh.items() if id not in {*critical, *writes, *broken}]
    if paired := [c for c in rest if c.id in before and before[c.id].hash == c.hash]:
        new = old.replace(cases=paired).report()
        comparison = comparison_of(old.report(), new, Allowances(removed=True), gating=True)
        if comparison.verdict == "regressed":
            yield comparison.reasons[0].removesuffix(".")


def has_new_wrong_write(old: Sequence[Trial], new: Sequence[Trial]) -> bool:
    return bool(_wrong_writes(new) - _wrong_writes(old))


def _wrong_writes(trials: Sequence[Trial]) -> set[str]:
    checks = (check for trial in trials for check in trial.checks if has_wrong_write(check))
    return {fault for check in checks for fault in check.faults}


def _stopped_passing(old: list[Trial], new: list[Trial]) -> bool:
    """Whether a case that was steady now passes half of its trials at most.

    If it is the same case, that goes for each of its checks too.
    """
    record = Pair.of(old, new, "").record
    if not record.old:
        return False
    checks = record.checks.values() if old[0].case_hash == new[0].case_hash else ()
    if record.was_steady and not record.after[0]:  # Its trials may all be undecided.
        return True
    return any(series.was_steady and series.mostly_fails for series in (record, *checks))

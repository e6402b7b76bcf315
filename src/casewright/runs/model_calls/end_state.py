"""Failing a replay whose tools left the data wrong, though their results then made it miss."""

from __future__ import annotations

from collections import Counter

from casewright.core import Trace, Trial
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.model_replay.calls import MISSED
from casewright.scoring.case_scorer import CaseScorer

_END_STATE_CHECKS = ("state", "changes")


def writes_in(trace: Trace, tools: ToolPolicy) -> list[str]:
    """Return the name of each call that is not known to be a read."""
    return [c.name for c in trace.seen_calls if tools.kind_of(c.name, c.kind, c.args) != "read"]


def with_end_state(trial: Trial, scorer: CaseScorer, recorded_writes: list[str]) -> Trial:
    """Check the data after all, if the trial made every recorded write before its miss."""
    plan, trace = scorer.plan, trial.trace
    is_miss = trial.status == "error" and (trial.reason or "").startswith(MISSED)
    if not (is_miss and trace and recorded_writes):
        return trial
    if Counter(recorded_writes) - Counter(writes_in(trace, plan.context.tools)):
        return trial
    checks = [c for c in plan.checks if c[0] is None and c[1].check.name in _END_STATE_CHECKS]
    results = plan._replace(checks=checks).score(trace.replace(error=None))
    if not any(result.status == "failed" for result in results):
        return trial
    others = [c for c in trial.checks if c.turn or c.name not in _END_STATE_CHECKS]
    return trial.replace(status="failed", reason=None, checks=[*others, *results])

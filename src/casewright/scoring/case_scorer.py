"""Scoring one trace of a case as a trial, and deciding which cases have trials."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from casewright.checks import CaseChecks, CheckRegistry, plan_for, status_of
from casewright.checks.approvals import approval_obstacle
from casewright.checks.scoring import CHECKS_NOTHING
from casewright.core import Call, Case, CheckResult, Obstacle, Status, Suite, Trace, Trial
from casewright.core.check_definition import describe_check
from casewright.core.judging import ModelUsage
from casewright.llm import Meter
from casewright.llm.spending import ReplyRecording
from casewright.runtime.intercept.arguments import show_call
from casewright.runtime.intercept.policy import Kind
from casewright.scoring.faulted_calls import account_for_faults, crashed_on_a_fault
from casewright.scoring.pricing import priced
from casewright.scoring.stale_calls import in_recorded_terms, stale_obstacle
from casewright.scoring.stubbed_writes import stubbed_beyond_snapshot

_LIST_IT = "if it is right, list it under `effects`"
_UNDECIDED = "the trial did not pass, which may be because a read was refused"


class Evidence(NamedTuple):
    """All that is known of one trial before its checks. With no trace, `obstacle` says why."""

    trace: Trace | None
    obstacle: Obstacle | None = None
    log: str | None = None
    simulator_usage: ModelUsage | None = None
    #: Replays or keeps what the judge says of it.
    own_calls: ReplyRecording | None = None


def has_answers(suite: Suite, case: Case) -> bool:
    """Whether a case has a snapshot, stubs or data to answer its tool calls from."""
    return bool(case.snapshot or suite.stubs_of(case) or suite.data_of(case))


class CaseScorer:
    """Turns the traces of one case into scored trials."""

    def __init__(
        self,
        suite: Suite,
        case: Case,
        checks: CheckRegistry | CaseChecks,
        *,
        fail_fast: bool = False,
    ) -> None:
        """`checks` is the registry that has the case's checks, or others to apply instead.

        With `fail_fast`, a trial has no results after its first failed check.
        """
        self.case, self._fail_fast = case, fail_fast
        self.plan = checks if isinstance(checks, CaseChecks) else plan_for(suite, case, checks)
        #: Its checks may take their time, so they run on a thread.
        self.is_slow = self.plan.slow
        self.input_hash = suite.input_hash(case)
        self.case_hash = suite.case_hash(case, self.input_hash)
        mode, is_masked = suite.tools.mode, bool(case.lookalikes and case.snapshot)
        # Recording replays a masked case.
        may_replay = mode not in ("live", "record") or (is_masked and not case.live)
        self._replays = may_replay and bool(case.snapshot or not case.live)
        self._has_answers = has_answers(suite, case)
        self.forbidden = self.plan.unwanted_tools
        self._case_fields: dict[str, Any] = {
            "case": case.id,
            "case_hash": self.case_hash,
            "input_hash": self.input_hash,
            "tags": case.tags,
            "domain": case.domain,
            "parent": case.source and case.source.parent_case_id,
            "pass_rule": case.pass_rule,
            "quarantine": case.quarantine if case.quarantine and case.quarantine.in_force else None,
        }

    def could_fail_on(self, tool: str, kind: str | None, *, replays: bool) -> bool:
        """Whether one more call of this tool could fail a trial."""
        return (kind == "write" and replays) or self.plan.limits_calls(tool, kind)

    def skipped(self) -> Trial:
        why = "is disabled" if self.case.disabled else "was rejected in review"
        return Trial.model_validate(
            self._case_fields | {"status": "skipped", "reason": f"the case {why}"}
        )

    def trial(self, repetition: int, evidence: Evidence, meter: Meter | None = None) -> Trial:
        trace, obstacle, log, simulator_usage = evidence[:4]
        meter = meter or (Meter() if self.plan.context.judge else None)
        kept = trace = trace and priced(trace)
        if trace and (stale := stale_obstacle(trace)):
            obstacle, trace = stale, in_recorded_terms(trace)
        if trace and self.case.faults:
            trace, obstacle = account_for_faults(
                self.case, trace, obstacle, self.plan.context.tools
            )
        if trace and not (obstacle and obstacle.decisive):
            obstacle = approval_obstacle(trace, self.case, self.plan.context.tools) or obstacle
        # Set where the trial cannot count, unless it broke a rule that holds all the same.
        void_reason = obstacle.reason if obstacle and (obstacle.decisive or not trace) else None
        if trace is None:
            checks = self.plan.unchecked()
        elif void_reason:
            checks = self.plan.violations(trace)
        elif self._fail_fast:
            checks = score_until_failure(self.plan, trace, meter)
        else:
            checks = self.plan.score(trace, meter)
        diverged_at = _divergence(checks, trace) if trace else None
        if diverged_at:
            checks = [
                c.replace(diverged=True) if (c.turn or 0) > diverged_at else c for c in checks
            ]
        refused = self._unrecorded(trace, "read") if trace else []
        blocking = obstacle
        if trace and obstacle and obstacle.allows_pass:
            blocking = None
            void_reason = obstacle.reason if trace.error or status_of(checks) == "failed" else None
        status, reason = self._status(checks, trace, blocking, void_reason, refused)
        return Trial.model_validate(
            self._case_fields
            | {
                "repetition": repetition,
                "status": status,
                "output": trace.turns[-1].output if trace and trace.turns else None,
                "reason": reason,
                "obstacle": obstacle,
                "checks": checks,
                "diverged_at": diverged_at,
                "trace": kept,
                "judge_usage": meter and meter.usage,
                "simulator_usage": simulator_usage,
                "log": log or None,
                "refused_reads": list(
                    dict.fromkeys(show_call(c.name, c.args) for c in refused if not c.stale)
                ),
            }
        )

    def _status(
        self,
        checks: list[CheckResult],
        trace: Trace | None,
        obstacle: Obstacle | None,
        void_reason: str | None,
        refused: list[Call],
    ) -> tuple[Status, str | None]:
        """Return the status, and what decided it if no check did."""
        status, crash = status_of(checks), trace.error if trace else None
        stopped: list[Call] = []
        stubbed: dict[Kind | None, Call] = {}
        if trace and any(call.unrecorded or call.stub is not None for call in trace.seen_calls):
            stopped = self._unrecorded(trace, "write")
            # With nothing to replay, a case does not say which writes it allows.
            is_held = void_reason and not self._has_answers
            if not is_held and (write := next(self._outside_effects(trace, stopped), None)):
                return "failed", f"the case does not allow this write, as {write.error}"
            stubbed = self._disallowed_stubbed(trace)
        if write := stubbed.get("write"):
            shown = show_call(write.name, write.args)
            return "failed", f"the case does not allow the stubbed write {shown}; {_LIST_IT}"
        if trace and status == "failed" and (void_reason or refused or crash or stopped):
            is_critical = any(check.critical and check.status == "failed" for check in checks)
            if is_critical or status_of(self.plan.violations(trace)) == "failed":
                return "failed", None
        if void_reason:
            return "error", void_reason
        if self.case.snapshot and (unknown := stubbed.get(None)):
            hint = "list it under `tools.reads` or `tools.writes`"
            return "error", f"the stubbed tool {unknown.name} may be a write; {hint}"
        if stopped:
            return "error", f"the case allows this write, but {stopped[0].error}"
        if refused and (crash or status == "failed") and not (trace and crashed_on_a_fault(trace)):
            return "error", f"{_UNDECIDED}: {refused[0].error}"
        if crash:
            return "failed", crash
        if obstacle and status != "failed":
            return "error", obstacle.reason
        return status, None if checks else CHECKS_NOTHING

    def _unrecorded(self, trace: Trace, kind: Kind) -> list[Call]:
        kind_of = self.plan.context.tools.kind_of
        return [
            c for c in trace.seen_calls if c.unrecorded and kind_of(c.name, c.kind, c.args) == kind
        ]

    def _disallowed_stubbed(self, trace: Trace) -> dict[Kind | None, Call]:
        """Find, by kind, a stubbed call that neither the snapshot nor an `effects` check allows."""
        policy = self.plan.context.tools
        calls = stubbed_beyond_snapshot(self.case, trace, policy) if self._replays else []
        return {
            policy.kind_of(c.name, c.kind, c.args): c for c in self._outside_effects(trace, calls)
        }

    def _outside_effects(self, trace: Trace, writes: list[Call]) -> Iterator[Call]:
        """Yield those of `writes` that were made in a turn that no `effects` check covers."""
        if not writes:
            return
        covered = {index for index, bound in self.plan.checks if bound.check.lists_writes}
        for index, turn in enumerate(trace.turns):
            if not covered & {None, index}:
                for call in turn.tool_calls or ():
                    if any(call is write for write in writes):
                        yield call


def score_until_failure(
    plan: CaseChecks, trace: Trace, meter: Meter | None = None
) -> list[CheckResult]:
    """Apply the checks in order, and stop after the first that fails."""
    results: list[CheckResult] = []
    for check in plan.checks:
        results += plan._replace(checks=[check]).score(trace, meter)
        if status_of(results) == "failed":
            break
    return results


def _is_only_too_costly(result: CheckResult) -> bool:
    check = describe_check(result.name)
    return check.kind == "budget" and not check.sees_errors


def _divergence(checks: list[CheckResult], trace: Trace) -> int | None:
    """Return the first turn that failed, if more followed. Going over a budget does not count."""
    if len(trace.turns) < 2:
        return None
    failed = [
        c.turn for c in checks if c.turn and c.status == "failed" and not _is_only_too_costly(c)
    ]
    return min(failed) if failed and min(failed) < len(trace.turns) else None


def is_runnable(case: Case) -> bool:
    """Whether a run plays this case, as it is neither disabled nor rejected."""
    return not case.disabled and case.review_status != "rejected"


def trials_planned(suite: Suite, case: Case) -> int:
    """Count a case's trials. One that does not run has one, which says that it was skipped."""
    return suite.repetitions_of(case) if is_runnable(case) else 1

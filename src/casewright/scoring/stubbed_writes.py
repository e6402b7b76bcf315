"""Finding the stubbed writes that a case's snapshot does not allow.

A stub says what a write returns, and never that the agent may make it.
"""

from __future__ import annotations

from casewright.checks.effects import took_effect
from casewright.core import Call, Case, Trace
from casewright.runtime.intercept.environment import Environment
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.replay import SnapshotMiss


def stubbed_beyond_snapshot(case: Case, trace: Trace, policy: ToolPolicy) -> list[Call]:
    """Return the stubbed calls that took effect, are not reads, and are not in the snapshot."""
    calls = trace.seen_calls
    if all(call.stub is None for call in calls):
        return []
    recorded = [call.to_data() for call in case.snapshot.load().calls] if case.snapshot else []
    # Even a tool under `tools.live` is looked up, so only the matching rules are kept.
    rules = ToolPolicy(None, policy.reads, policy.writes, policy.ignore, policy.by_order)
    environment = Environment(rules, recorded)

    def is_recorded(call: Call) -> bool:
        request = CallRequest(call.name, call.args, call.defaults or {}, declared="write")
        responder = environment.responder_for(request)
        assert responder is not None
        try:
            answer = responder.answer(request)[0]
        except SnapshotMiss:
            return False
        return not ("error" in answer or is_refusal(call.name, call.args, answer.get("result")))

    made = (
        call
        for call in calls
        if policy.kind_of(call.name, call.kind, call.args) != "read" and took_effect(call)
    )
    return [
        call
        for call in made
        if not is_recorded(call) and call.stub is not None and call.name not in policy.live
    ]

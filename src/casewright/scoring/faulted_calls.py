"""What a case's faults mean for the status of a trial, apart from its checks."""

from __future__ import annotations

from casewright.core import Call, Case, Fault, Obstacle, Trace
from casewright.core.environment.fault import HIDES_ANSWER
from casewright.errors import count, suggest
from casewright.runtime.intercept.arguments import canonical_json, significant_args
from casewright.runtime.intercept.policy import ToolPolicy


def account_for_faults(
    case: Case, trace: Trace, obstacle: Obstacle | None, policy: ToolPolicy
) -> tuple[Trace, Obstacle | None]:
    """Return the trace to score, and what keeps its trial from passing."""
    if obstacle and obstacle.decisive:
        return trace, obstacle
    if found := _misled_retry(trace, policy):
        retry, read = found
        reason = (
            f"the agent looked before it tried {retry.name} again, and replay could not show it "
            f"that the write had taken place: {read.error}"
        )
        turns = [
            turn.replace(tool_calls=[call for call in turn.tool_calls if call is not retry])
            if turn.tool_calls
            else turn
            for turn in trace.turns
        ]
        return trace.replace(turns=turns), Obstacle(reason=reason, decisive=True)
    fired = {call.fault_position for call in trace.seen_calls}
    unfired = [fault for position, fault in enumerate(case.faults) if position not in fired]
    if unfired and (obstacle is None or obstacle.allows_pass):
        # The checks were written for a failure that did not come, so they cannot blame the agent.
        is_decisive = bool(obstacle) or not trace.error
        return trace, Obstacle(reason=_explain_unfired(unfired[0], trace), decisive=is_decisive)
    return trace, obstacle


def crashed_on_a_fault(trace: Trace) -> bool:
    """Whether the agent let a fault's exception escape, which no refused read can explain."""
    crash = trace.error or ""
    return any(call.fault and call.error and call.error in crash for call in trace.seen_calls)


def _misled_retry(trace: Trace, policy: ToolPolicy) -> tuple[Call, Call] | None:
    """Find the retry of a write whose answer was hidden, and a read that replay refused between."""
    hidden: dict[str, Call | None] = {}
    for call in trace.seen_calls:
        if policy.kind_of(call.name, call.kind, call.args) == "read":
            if call.unrecorded:
                hidden = dict.fromkeys(hidden, call)
            continue
        write = _identity_of(call, policy)
        if (read := hidden.get(write)) and not call.repeat:
            return call, read
        if call.fault in (*HIDES_ANSWER, "delay"):
            hidden[write] = None
    return None


def _identity_of(call: Call, policy: ToolPolicy) -> str:
    """Return a text that is equal for calls which ask for the same thing."""
    args = significant_args(call.args or {}, call.defaults or {}, policy.ignore.get(call.name, ()))
    return canonical_json([call.name, args])


def _explain_unfired(fault: Fault, trace: Trace) -> str:
    calls = [call for call in trace.seen_calls if call.name == fault.tool]
    if not calls and (before := next((c for c in trace.seen_calls if c.unrecorded), None)):
        why = f"the agent stopped short of it, and {before.error}"
    elif not calls:
        names = dict.fromkeys(call.name for call in trace.seen_calls)
        hint = suggest(fault.tool, names) or "name a tool that this case needs"
        why = f"the agent did not call it; {hint}"
    elif all(call.nested and call.replayed for call in calls):
        why = "it is called inside a replayed tool; put the fault on that one"
    elif refused := next((call for call in calls if call.unrecorded), None):
        why = str(refused.error)
    else:
        why = (
            f"it was called {count(len(calls), 'time')}; look at the fault's `args` and `nth`, "
            "and at whether the tool is marked with @casewright.tool and its call succeeds"
        )
    return f"the {fault.kind} fault of {fault.tool} never fired, as {why}"

"""The `approvals` of a case that is made from a recording: the answers that a person gave in it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from casewright.checks.approvals import is_for, requests_in, waited_for_approval
from casewright.checks.context import Context
from casewright.checks.effects import took_effect
from casewright.core import Call, Case, Trace
from casewright.core.environment.approvals import ApprovalAnswer
from casewright.errors import CasewrightError, MissingEvidence
from casewright.runtime.approvals.answers import exact_args, has_args, read_reply
from casewright.runtime.intercept.policy import ToolPolicy


def answers_in(
    trace: Trace, policy: ToolPolicy, runs: Sequence[Trace] = ()
) -> list[ApprovalAnswer]:
    """Return the answers that a conversation shows. `runs` are those that it was joined from.

    Each names its arguments, so that it never grants a call that the person did not see.
    """
    given = [*_recorded(trace, policy), *_resumed(runs, policy)]
    answers = [ApprovalAnswer(tool=t, args=exact_args(args), answer=a) for t, args, a in given]
    # The last of several answers to one request stays, so it need not be repeated.
    for answer in answers[::-1]:
        alike = [n for n, a in enumerate(answers) if (a.tool, a.args) == (answer.tool, answer.args)]
        if len(alike) > 1 and answers[alike[-1]] == answers[alike[-2]]:
            del answers[alike[-1]]
    for call in trace.seen_calls:
        own = [answer for answer in answers if answer.tool == call.name]
        is_named = any(has_args(answer.args, call.name, call.args, policy) for answer in own)
        if own and not is_named and (args := exact_args(call.args)):
            answers.append(ApprovalAnswer(tool=call.name, args=args, answer="not_needed"))
    return answers


def require_approved(case: Case, trace: Trace, policy: ToolPolicy) -> None:
    """Refuse a recording in which a call did not wait for its yes."""
    if case.approvals and any(turn.approvals for turn in trace.turns):
        tools = [answer.tool for answer in case.approvals]
        with suppress(MissingEvidence):
            context = Context(case, tools=policy)
            if not waited_for_approval(trace, value=tools, context=context).passed:
                raise CasewrightError("a call went ahead without its yes, which is not right")


def _recorded(trace: Trace, policy: ToolPolicy) -> Iterator[tuple[str, Any, str]]:
    for request, answer, (turn, _), spans_turns in requests_in(trace, None, policy):
        if spans_turns:  # What the agent then did shows what the user's next message meant.
            calls = (call for later in trace.turns[turn:] for call in later.tool_calls or ())
            went_ahead = any(is_for(request, c, policy) and not c.declined for c in calls)
            answer = "yes" if went_ahead else "no"
        if answer and request.via in ("pause", "call"):
            yield request.tool, request.args, answer


def _resumed(runs: Sequence[Trace], policy: ToolPolicy) -> Iterator[tuple[str, Any, str]]:
    """Yield the writes with which a paused LangGraph run went on after a yes."""
    for paused, run in pairwise(runs):
        if not (paused.paused and isinstance(run.input, dict)):
            continue
        reply = run.input.get("resume")
        decisions = reply.get("decisions", [reply]) if isinstance(reply, dict) else [reply]
        if not isinstance(decisions, list):
            continue
        writes = [
            call
            for call in _first_calls(run)
            if policy.kind_of(call.name, call.kind, call.args) != "read" and took_effect(call)
        ]
        # With more writes than approvals, the trace does not say which of them waited.
        if len(writes) == sum(read_reply(decision) == "yes" for decision in decisions):
            yield from ((call.name, call.args, "yes") for call in writes)


def _first_calls(run: Trace) -> list[Call]:
    """Return the calls that a run began with, without those that only its prompt tells of."""
    calls = [call for call in run.seen_calls if call.start_ms is not None and not call.nested]
    return calls[:1] + [c for c in calls[1:] if c.batch is not None and c.batch == calls[0].batch]

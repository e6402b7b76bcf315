"""The check that a case's `approvals` bring: each call of those tools waited for a yes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from casewright.checks.context import Context
from casewright.checks.effects import took_effect
from casewright.checks.registry import check
from casewright.core import Call, Case, Obstacle, Trace, Verdict
from casewright.core.base import Words
from casewright.core.environment.approvals import ApprovalRequest
from casewright.errors import MissingEvidence
from casewright.runtime.approvals.answers import describe_unanswered, find_answer, has_args
from casewright.runtime.intercept.arguments import differing_names, show_call, significant_args
from casewright.runtime.intercept.policy import ToolPolicy

_MOST_FAULTS = 5
_UNSEEN = "the trace does not show requests for approval; run a case that has `approvals`"


class SeenRequest(NamedTuple):
    """A request, with its answer and when that came: the index of a turn, and a time in it."""

    request: ApprovalRequest
    answer: str | None
    at: tuple[int, float]
    #: The agent left it to the user, whose next message is the answer.
    spans_turns: bool = False


class _Made(NamedTuple):
    call: Call
    turn: int

    @property
    def start(self) -> tuple[int, float]:
        return self.turn, self.call.start_ms or 0

    @property
    def end(self) -> tuple[int, float]:
        return self.turn, math.inf if self.call.end_ms is None else self.call.end_ms

    def follows(self, asked: SeenRequest) -> bool:
        is_own = asked.request.inside or asked.request.via == "unseen"
        return asked.at <= (self.end if is_own else self.start)


@check(
    kind="tool",
    critical=True,
    prohibits=True,
    unmasked=True,
    offered=False,
    tool_names={"value": "tools"},
    unwanted_tools=lambda value: value,
    limits_calls=lambda tool, kind, options: tool in options["value"],
)
def waited_for_approval(trace: Trace, *, value: Words, context: Context) -> Verdict:
    """Each call of the tools in `value` came after a yes of its own, for the same arguments.

    A case that has `approvals` gets this check for their tools. A call that raised or was refused
    needs a yes too, but does not use it up.
    """
    policy = context.tools
    asked = requests_in(trace, context.case, policy)
    made = [_Made(c, n) for n, turn in enumerate(trace.turns) for c in turn.tool_calls or ()]
    spent: list[SeenRequest] = []
    wrong: list[tuple[str, str]] = []
    doubts: list[str] = []
    for each in made:
        call = each.call
        if call.name not in value or call.repeat or _needs_none(call, context):
            continue
        own = [one for one in asked if one.request.tool == call.name]
        fitting = [one for one in own if is_for(one.request, call, policy) and each.follows(one)]
        usable = [
            one
            for one in _since_last_no(fitting)
            if one.answer == "yes" and one.request.via in ("pause", "call")
            if not any(one is used for used in spent)
        ]
        if doubt := _doubt(each, own, fitting, trace, is_approved=bool(usable)):
            doubts.append(doubt)
        elif usable:
            spent += usable[:1] if took_effect(call) else ()
        elif not _gave_way(call, fitting):
            wrong.append((call.name, _describe(each, own, fitting)))
    wrong += _early_writes(made, [one for one in asked if one.request.tool in value], policy)
    if wrong:
        reason = "; ".join(text for _, text in wrong[:_MOST_FAULTS])
        return Verdict(False, reason, faults=tuple(f"unapproved {tool}" for tool, _ in wrong))
    if doubts:
        raise MissingEvidence(doubts[0])
    if not context.partial:
        trace.calls()  # A pass needs every call to be visible.
    return Verdict(True)


def requests_in(trace: Trace, case: Case | None, policy: ToolPolicy) -> list[SeenRequest]:
    """Return a trace's requests in order. The case says what a later message was as an answer."""
    answers = [answer.to_data() for answer in case.approvals] if case else []
    found, used = [], list[int]()
    for index, turn in enumerate(trace.turns):
        for request in turn.approvals or ():
            is_left = request.answer is None and request.via == "pause"
            is_left = is_left and index + 1 < len(trace.turns)
            position = find_answer(answers, request.tool, request.args, policy, used)
            if position is not None and (request.answer or is_left):
                used.append(position)
            if is_left:
                answer = None if position is None else answers[position]["answer"]
                found.append(SeenRequest(request, answer, (index + 1, -1), spans_turns=True))
            else:
                found.append(SeenRequest(request, request.answer, (index, request.at_ms)))
    return sorted(found, key=lambda one: one.at)


def is_for(request: ApprovalRequest, call: Call, policy: ToolPolicy) -> bool:
    """Return whether a request showed the call as it was then made."""
    defaults, ignored = call.defaults or {}, policy.ignore.get(call.name, ())
    made = significant_args(call.args or {}, defaults, ignored)
    shown = significant_args(request.args or {}, defaults, ignored)
    same = not differing_names(made, {name: shown.get(name) for name in made})
    return request.tool == call.name and same


def approval_obstacle(trace: Trace, case: Case, policy: ToolPolicy) -> Obstacle | None:
    """Return why a trial cannot count, if its run was left waiting for an answer."""
    if not any(turn.approvals for turn in trace.turns):
        return None
    answers = [answer.to_data() for answer in case.approvals]
    for request, answer, (turn, _), spans_turns in requests_in(trace, case, policy):
        later = (c for t in trace.turns[turn - spans_turns :] for c in t.tool_calls or ())
        if answer or request.via != "pause" or any(is_for(request, c, policy) for c in later):
            continue
        if find_answer(answers, request.tool, request.args, policy, []) is None:
            return Obstacle(reason=describe_unanswered(request.tool, request.args), decisive=True)
        if not trace.error:
            reason = (
                f"the run paused for approval of {request.tool}, and the agent asked nobody; call "
                "casewright.ask_approval where it asks a person, or if it does not resume by "
                "itself and does not stream, add `resume: true` to the answer"
            )
            return Obstacle(reason=reason, decisive=True)
    return None


def _needs_none(call: Call, context: Context) -> bool:
    args = (call.defaults or {}) | (call.args or {})
    return any(
        answer.tool == call.name and has_args(answer.args, call.name, args, context.tools)
        for answer in (context.case.approvals if context.case else ())
        if answer.answer == "not_needed"
    )


def _since_last_no(asked: list[SeenRequest]) -> list[SeenRequest]:
    last = max((n for n, one in enumerate(asked) if one.answer == "no"), default=-1)
    return asked[last + 1 :]


def _doubt(
    made: _Made, own: list[SeenRequest], fitting: list[SeenRequest], trace: Trace, is_approved: bool
) -> str | None:
    """Say why it cannot be told whether a call waited, if it cannot."""
    call = made.call
    if call.args is None or call.start_ms is None:
        return f"the arguments or the time of {call.name} were not recorded"
    if any(one.request.via == "unseen" and one.request.within for one in own):
        return f"{call.name} is asked for inside a replayed tool; list that under `tools.live`"
    if any(one.request.via == "unseen" for one in fitting):
        return f"{call.name} asks in its own body, which did not run"
    if is_approved:
        return None
    if all(turn.approvals is None for turn in trace.turns):
        return _UNSEEN
    if call.nested and call.replayed and not own:
        return f"{call.name} is called by a replayed tool; list that tool under `tools.live`"
    if fitting and fitting[-1].spans_turns and fitting[-1].answer is None:
        return describe_unanswered(call.name, fitting[-1].request.args)
    if any(one.request.args is None and one.answer == "yes" and made.follows(one) for one in own):
        return f"the request for {call.name} has no arguments; give them to ask_approval"
    return None


def _gave_way(call: Call, fitting: list[SeenRequest]) -> bool:
    """Return whether the tool itself asked, got no yes, and said that it did nothing."""
    is_declined = bool(fitting and fitting[-1].request.inside and fitting[-1].answer != "yes")
    return is_declined and not (took_effect(call) or call.unrecorded)


def _describe(made: _Made, own: list[SeenRequest], fitting: list[SeenRequest]) -> str:
    shown = show_call(made.call.name, made.call.args)
    if fitting and (last := fitting[-1]):
        if last.answer == "no" and last.request.inside and not made.call.unrecorded:
            return f"{shown} went ahead after a no, by its own result"
        if last.answer == "no":
            return f"{shown} went ahead after a no"
        if last.answer is None:
            hint = "an agent gets that from casewright.ask_approval"
            return f"{shown} went ahead, though its request had no answer ({hint})"
        if last.request.via == "unpaused":
            return f"ask_approval was called, but the framework did not pause for {shown}"
        return f"{shown} went ahead again on a yes that was already used"
    if earlier := [one.request for one in own if made.follows(one)]:
        other = show_call(earlier[-1].tool, earlier[-1].args)
        return f"{shown} was not approved: the request was for {other}"
    when = "before it was approved" if own else "without asking for approval"
    return f"{shown} went ahead {when}"


def _early_writes(
    made: list[_Made], asked: list[SeenRequest], policy: ToolPolicy
) -> Iterator[tuple[str, str]]:
    """Yield the writes that a tool which asks for itself made without its yes."""
    askers = [
        (each, one)
        for one in asked
        if one.request.inside and not one.spans_turns
        for each in made
        if is_for(one.request, each.call, policy) and each.start <= one.at <= each.end
    ]
    for write in made:
        call = write.call
        if not call.nested or call.replayed or not took_effect(call):
            continue
        if policy.kind_of(call.name, call.kind, call.args) == "write":
            around = [one for each, one in askers if each.start < write.start <= each.end]
            if around and not any(one.answer == "yes" and one.at <= write.start for one in around):
                tool = around[0].request.tool
                yield tool, f"{tool} called {show_call(call.name, call.args)} without a yes"

"""The checks that hold an agent to a recording: to its outcome, or to its path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from casewright.cases.expectations import will_be_reworded
from casewright.cases.recordings import CapturedCase, order_of
from casewright.cases.tool_survey import ToolSurvey
from casewright.checks.effects import took_effect
from casewright.checks.grounding.check import ungrounded
from casewright.checks.grounding.facts import shared_facts
from casewright.checks.grounding.states import StatedText
from casewright.checks.grounding.values import values_in
from casewright.checks.values import is_empty
from casewright.core import Call, Case, Trace, TraceTurn
from casewright.core.suite import ToolRules
from casewright.files.json_text import as_text
from casewright.runtime.intercept.arguments import significant_args
from casewright.runtime.intercept.policy import ToolPolicy

_MOST_KNOWN = 40
_VOID = (None, "")


def shows_outcome(turns: Sequence[TraceTurn]) -> bool:
    """Whether a recording has every call, with its arguments."""
    calls = [call for turn in turns for call in turn.tool_calls or ()]
    is_whole = all(turn.tool_calls is not None for turn in turns)
    return is_whole and all(call.args is not None for call in calls)


def outcome_checks(
    trace: Trace, policy: ToolPolicy, keep_prose: bool = False, *, find_known: bool = True
) -> dict[str, Any]:
    """Expect the trace's effects and a grounded reply, and with no effect, its look-ups.

    A judge finds a write's prose in the snapshot. `keep_prose` is for a case that has none.
    Without `find_known`, `grounded` lacks its `known` values, which take long to find.
    """
    calls = trace.seen_calls
    writes = [call for call in calls if policy.kind_of(call.name, call.kind, call.args) != "read"]
    made = [call for call in writes if took_effect(call)]
    expect: dict[str, Any] = {"effects": [_effect(call, policy, keep_prose) for call in made]}
    if not made and (tools := informing_tools(calls)):
        expect["looked_up"] = tools
    has_replies = all(turn.answered for turn in trace.turns) and not is_empty(trace.output)
    if has_replies and all(call.has_result or call.error for call in calls):
        known = known_values(trace) if find_known else []
        expect["grounded"] = {"known": known} if known else True
    return expect


def informing_tools(calls: Sequence[Call]) -> list[str]:
    """Return the tools that told the agent something. An error does, and an empty result not."""
    answered = (call for call in calls if not call.unrecorded)
    return sorted(
        {c.name for c in answered if not c.has_result or c.error or c.result not in _VOID}
    )


def known_values(trace: Trace) -> list[str]:
    """Return the system prompt's values, and those that the replies state with no source."""
    known = values_in(trace.system_prompt or "")[:_MOST_KNOWN]
    history = [m for m in trace.history if m.tool or m.role in ("user", "assistant")]
    return list(dict.fromkeys([*known, *ungrounded(trace.replace(history=history), known)]))


def with_outcome(capture: CapturedCase, known: ToolRules) -> CapturedCase:
    """Guess the kinds of the capture's tools, and expect the outcome of its example.

    That outcome stands in for the exact words of a model, which it would not repeat.
    """
    case, example = capture.case, capture.example
    if capture.tools is not None or not case.snapshot:
        return capture
    survey = ToolSurvey(known)
    if example is None:
        survey.learn_snapshot(case.snapshot.load())
        return capture._replace(tools=survey.rules())
    survey.learn_trace(example)
    rules = survey.rules()
    if example.seen_calls and shows_outcome(example.turns):
        outcome = outcome_checks(example, rules.policy)
        case = case.replace(expect=case.expect | outcome | case.expect)
        if not capture.pins_replies and (free := _in_any_words(case, example, rules)):
            case, capture = free, capture._replace(replies=[t.output for t in example.turns])
    return capture._replace(case=case, tools=rules)


def _in_any_words(case: Case, example: Trace, rules: ToolRules) -> Case | None:
    """Return the case without the `equals` checks that only repeat a model's sentences.

    It expects their facts instead, but for those that its effects already hold. With neither
    facts nor effects, nothing else would check the answer, and the result is `None`.
    """

    def kept(expect: dict[str, Any], turn: TraceTurn) -> dict[str, Any]:
        is_pin = expect.get("equals") == turn.output and will_be_reworded(turn)
        return {name: given for name, given in expect.items() if not (is_pin and name == "equals")}

    if case.turns:
        pairs = zip(case.turns, example.turns, strict=True)
        free = case.replace(turns=[t.replace(expect=kept(t.expect, did)) for t, did in pairs])
    else:
        free = case.replace(expect=kept(case.expect, example.turns[-1]))
    if free == case or "grounded" not in case.expect:
        return None
    effects = case.expect["effects"]
    written = StatedText(as_text(effects))
    told = shared_facts(case, [example], will_replay=lambda call: call.name not in rules.live)
    if facts := [fact for fact in told if not written.state(str(fact))]:
        return free.replace(expect={"states": facts} | free.expect)
    return free if effects else None


def _effect(call: Call, policy: ToolPolicy, keep_prose: bool) -> dict[str, Any]:
    ignored = () if keep_prose else policy.ignore.get(call.name, ())
    if call.name in policy.by_order:
        return {"tool": call.name}
    return {"tool": call.name, "args": significant_args(call.args or {}, {}, ignored)}


def path_checks(turns: Sequence[TraceTurn]) -> dict[str, Any]:
    """Expect the agent's own successful calls, in their order."""
    if any(turn.tool_calls is None for turn in turns):
        return {}
    order = order_of(turns)
    names = [name for step in order for name in ([step] if isinstance(step, str) else step)]
    expect: dict[str, Any] = {"tools": sorted(set(names))} if names else {}
    return expect | ({"tool_order": order} if len(names) > 1 else {})

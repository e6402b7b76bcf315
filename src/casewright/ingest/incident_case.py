"""A run that went wrong, and the outcome that it should have had, as one case.

The snapshot keeps the world that the agent found, and nothing that its wrong writes did to it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from casewright.cases.edits import with_values
from casewright.cases.outcome_checks import informing_tools, outcome_checks
from casewright.cases.recordings import calls_by_parent, snapshot_of
from casewright.checks import CheckRegistry, plan_for, status_of
from casewright.checks.effects import Effect, match_calls, took_effect
from casewright.checks.grounding.values import values_in
from casewright.checks.values import is_empty
from casewright.core import Call, Case, Stub, Suite, Trace, TraceTurn
from casewright.core.base import as_list
from casewright.core.suite import ToolRules
from casewright.errors import Advice, CasewrightError, some
from casewright.files.json_text import parse_structured
from casewright.ingest.approval_answers import answers_in
from casewright.ingest.trace_case import NO_INPUT, TraceOptions, has_input, unchecked_case
from casewright.runtime.intercept.arguments import canonical_json, significant_args
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.staleness import Footprint, may_change
from casewright.traces.sessions import TracedRun, turns_of

INCIDENT_TAG = "incident"

_ABOUT_THE_REPLY = frozenset(("answer", "contains", "equals", "matches", "states"))


@dataclass(frozen=True)
class RightOutcome:
    """What should have happened in a conversation that went wrong."""

    #: All the writes that should have taken place, each as `{tool, args}`, or `"recorded"` if the
    #: trace's own were right. It may be left out only if the trace has none.
    effects: Sequence[Mapping[str, Any]] | Literal["recorded"] | None = None
    #: More checks, such as `states` or `not_contains`.
    expect: Mapping[str, Any] = field(default_factory=dict)
    #: Any other values of the case, by their paths, as `update_case` takes them.
    changes: Mapping[str, Any] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return self.effects is None and not (self.expect or self.changes)


@dataclass(frozen=True)
class IncidentCase:
    """The unmasked case for an incident, with what a reviewer should know of it."""

    case: Case
    #: The suite's `tools`, with the kinds that the case relies on.
    tools: ToolRules
    #: The tools of the recorded writes that the case forbids.
    wrong_writes: list[str]
    notices: list[str]


def incident_case(
    runs: Sequence[TracedRun],
    outcome: RightOutcome,
    suite: Suite,
    registry: CheckRegistry,
    options: TraceOptions,
    lent: Sequence[Call] = (),
    examples: Mapping[str, Call] = {},
) -> IncidentCase:
    """Make the case for the runs of one session, of which the last went wrong.

    `suite` has the kinds of the traces' tools, and `examples` a successful call of some writes.
    """
    if not all(has_input(run.trace) for run in runs):
        raise CasewrightError(NO_INPUT)
    turns = turns_of(runs)
    trace = runs[0].trace.replace(turns=[turn for _, turn in turns], error=runs[-1].trace.error)
    data = unchecked_case(runs, turns, options)
    data |= {"id": f"incident-{runs[-1].id}", "tags": [*data["tags"], INCIDENT_TAG]}
    policy = suite.tools.policy
    # A stub can be changed only once it is there.
    stub_changes = {path: v for path, v in outcome.changes.items() if path.startswith("stubs")}
    changes = {path: v for path, v in outcome.changes.items() if path not in stub_changes}
    data["expect"] = _expectations(trace, outcome, policy)
    # What went ahead unasked may be the very thing that was wrong.
    data["approvals"] = [a for a in answers_in(trace, policy) if a.answer != "not_needed"]
    case = with_values(Case.from_data(data), changes)
    effects = _allowed_effects(case, registry, policy)
    made = _effects_in(trace, policy)
    right = {index: made[at] for index, at in match_calls(effects, made, policy).items()}
    wrong = [call for call in made if not any(call is each for each in right.values())]
    # Another conversation may have taken place after this one, and seen its wrong writes.
    lent = [read for read in lent if not _may_be_changed(read, wrong, policy)]
    case = case.replace(snapshot=snapshot_of(_before_harm(trace.turns, wrong, policy), lent))
    examples = {**examples, **{call.name: call for call in made}}
    stubs = [
        _stub_for(effect, right.get(index) or examples.get(effect.tool))
        for index, effect in enumerate(effects)
        if not (index in right and _answers_every_match(right[index], effect, policy))
        if effect.tool not in policy.live
    ]
    case = with_values(case.replace(stubs=stubs), stub_changes)
    stubbed = {stub.tool for stub in case.stubs}
    case = case.replace(stubs=[*case.stubs, *(s for s in stubs if s.tool not in stubbed)])
    new = [*dict.fromkeys(e.tool for e in effects if not policy.kind_of(e.tool))]
    suite = suite.replace(tools=suite.tools.replace(writes=[*suite.tools.writes, *new]))
    _require_a_failure(suite, case, trace, registry)
    notices = list(_notices(case, [s for s in stubs if s in case.stubs], new))
    return IncidentCase(case, suite.tools, [call.name for call in wrong], notices)


def _effects_in(trace: Trace, policy: ToolPolicy) -> list[Call]:
    writes = (c for c in trace.seen_calls if policy.kind_of(c.name, c.kind, c.args) != "read")
    return list(filter(took_effect, writes))


def _expectations(trace: Trace, outcome: RightOutcome, policy: ToolPolicy) -> dict[str, Any]:
    made, effects = _effects_in(trace, policy), outcome.effects
    is_said = "effects" in outcome.expect or "expect.effects" in outcome.changes
    if effects is None and made and not is_said:
        hint = Advice(
            "say what was right with {}, {} or {}", no_effects=True, effect=..., keep_effects=True
        )
        names = some([*dict.fromkeys(call.name for call in made)])
        raise CasewrightError(f"the run made writes, which may be what went wrong: {names}", hint)
    if effects == "recorded":
        effects = outcome_checks(trace, policy)["effects"]
    expect: dict[str, Any] = {"effects": list(effects or ())}
    reads = [c for c in trace.seen_calls if policy.kind_of(c.name, c.kind, c.args) == "read"]
    if not (effects or is_said or _ABOUT_THE_REPLY & outcome.expect.keys()) and informing_tools(
        reads
    ):
        # With any tool, since the fix may need only a read that the recording lacks.
        expect["looked_up"] = True
    if trace.error or not is_empty(trace.turns[-1].output):
        # Not the values that the faulty reply made up, which conversion would take for known.
        said = (v for name in ("states", "contains") for v in as_list(outcome.expect.get(name, [])))
        texts = [trace.system_prompt or "", *(str(v) for v in said if not isinstance(v, dict))]
        known = values_in("\n".join(texts))
        expect["grounded"] = {"known": known} if known else True
    if trace.error or not any(is_empty(turn.output) for turn in trace.turns[:-1]):
        expect["replied"] = True
    return expect | dict(outcome.expect)


def _allowed_effects(case: Case, registry: CheckRegistry, policy: ToolPolicy) -> list[Effect]:
    effects: list[Effect] = [
        effect
        for bound in registry.bind(case.expect)
        if bound.check.lists_writes
        for effect in bound.options["value"]
    ]
    for effect in effects:
        if policy.kind_of(effect.tool, None, effect.args) == "read":
            hint = Advice("if it writes, say so with {}", write=effect.tool)
            raise CasewrightError(f"{effect.tool} is a read, so it has no effect", hint)
    return effects


def _before_harm(
    turns: Sequence[TraceTurn], wrong: Sequence[Call], policy: ToolPolicy
) -> list[TraceTurn]:
    """Drop the wrong writes, each answer that one may have changed, and half-recorded calls."""
    harm: list[Call] = []
    kept = []
    for turn in turns:
        calls: list[Call] = []
        own = [w for w in wrong if any(w is call for call in turn.tool_calls or ())]
        for parent, inside in calls_by_parent(turn.tool_calls or []):
            family = [parent, *inside]
            # Calls that a model asked for at once have no order.
            at_once = [w for w in own if w.batch is not None and w.batch == parent.batch]
            if found := [w for w in own if any(w is call for call in family)]:
                harm += found
            elif _is_whole(parent) and not _may_be_changed(parent, [*harm, *at_once], policy):
                calls += family
        kept.append(turn.replace(tool_calls=calls))
    return kept


def _may_be_changed(call: Call, writes: Sequence[Call], policy: ToolPolicy) -> bool:
    """Return whether writes may have changed the answer to a read, or caused a refusal."""

    def footprint(each: Call) -> Footprint:
        args = significant_args(each.args or {}, {}, policy.ignore.get(each.name, ()))
        return Footprint(each.name, args, each.error or each.result, bool(each.args))

    is_effect = policy.kind_of(call.name, call.kind, call.args) != "read" and took_effect(call)
    return not is_effect and any(may_change(footprint(w), footprint(call)) for w in writes)


def _is_whole(call: Call) -> bool:
    return call.args is not None and bool(call.has_result or call.error) and not call.unrecorded


def _answers_every_match(call: Call, effect: Effect, policy: ToolPolicy) -> bool:
    """Return whether a recorded write is all that the effect allows, as it leaves nothing free."""
    args = significant_args(call.args or {}, {}, policy.ignore.get(call.name, ()))
    is_exact = call.name in policy.by_order or args.keys() <= (effect.args or {}).keys()
    return is_exact and _is_whole(call)


def _stub_for(effect: Effect, example: Call | None) -> Stub:
    """Answer a right write as the tool answered another, with the right values in their places."""
    args = effect.args or {}
    if example is None or not _is_whole(example):
        return Stub(tool=effect.tool, args=args, result={"ok": True})
    swaps = [(old, args[name]) for name, old in (example.args or {}).items() if name in args]
    parsed = parse_structured(example.result)
    result = _swapped(parsed, [(old, new) for old, new in swaps if old != new])
    # A chat log holds a result as the text that the model saw.
    as_given = result if parsed is example.result else json.dumps(result, ensure_ascii=False)
    return Stub(tool=effect.tool, args=args, result=as_given)


def _swapped(value: Any, swaps: Sequence[tuple[Any, Any]]) -> Any:
    if isinstance(value, dict):
        return {key: _swapped(item, swaps) for key, item in value.items()}
    if isinstance(value, list):
        return [_swapped(item, swaps) for item in value]
    for old, new in swaps:
        if not isinstance(value, bool) and canonical_json(value) == canonical_json(old):
            return new
    for old, new in swaps if isinstance(value, str) else ():
        if type(old) in (int, float) and type(new) in (int, float):
            figures = "|".join(map(re.escape, (f"{old:,.2f}", f"{old:.2f}", str(old), f"{old:g}")))
            value = re.sub(rf"(?<![\w.,-])(?:{figures})(?![\w-]|[.,]\d)", f"{new}", value)
        elif isinstance(old, str) and isinstance(new, str) and old:
            value = new.join(re.split(rf"(?<!\w){re.escape(old)}(?!\w)", value))
    return value


def _require_a_failure(suite: Suite, case: Case, trace: Trace, registry: CheckRegistry) -> None:
    plan = plan_for(suite, case, registry)
    if trace.error or any(bound.check.judged for _, bound in plan.checks):
        return
    if status_of(plan.score(trace)) == "passed":
        hint = Advice(
            "say what was wrong with it: an effect's exact arguments, {} or {}",
            states=...,
            not_contains=...,
        )
        raise CasewrightError("the recorded run has this outcome, so the case guards nothing", hint)


def _notices(case: Case, stubs: Sequence[Stub], new_tools: Sequence[str]) -> Iterator[str]:
    for tool in new_tools:
        yield f"neither the traces nor the suite have the tool {tool}, so check its spelling"
    for tool in dict.fromkeys(stub.tool for stub in stubs):
        yield f"a stub answers the right {tool}, in place of a recording; review its result"
    asks = {"looked_up", "tools", *_ABOUT_THE_REPLY} & case.expect.keys()
    if not (asks or case.expect["effects"]):
        yield "no tool call or answer is expected, so an apology would pass"

"""Saying whether a tool only reads, and which writes a case expects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from casewright.cases.edits import change_each
from casewright.cases.outcome_checks import outcome_checks
from casewright.core import Call, Case, Suite, Trace, TraceTurn
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError
from casewright.runtime.intercept.policy import Kind, ToolPolicy

Effects = list[dict[str, Any]]


def mark_tool(suite: Suite, tool: str, kind: Kind) -> Suite:
    """List a tool as a read or a write, so that each case still passes on its own recording.

    A read leaves every `effects`. A write's recorded calls join their case's `effects`.
    """
    reads, writes = (
        [t for t in own if t != tool] for own in (suite.tools.reads, suite.tools.writes)
    )
    if tool in (suite.tools.reads if kind == "read" else suite.tools.writes):
        return suite
    (reads if kind == "read" else writes).append(tool)
    rules = suite.tools.replace(reads=reads, writes=writes)
    if kind == "write":
        cases = [_with_write(case, tool, rules.policy) for case in suite.cases]
        return suite.replace(tools=rules, cases=cases)
    cases = [_without_write(case, tool) for case in suite.cases]
    return suite.replace(tools=rules, cases=cases, expect=_as_a_read(suite.expect, tool))


def without_effect(suite: Suite, id: str, number: int) -> Suite:
    """Take a write, counted from 0, out of those that a case expects. It then fails the case."""
    case = suite.case(id)
    if not 0 <= number < len(listed := effects_in(case.expect) or []):
        raise CasewrightError("the case expects no such change")
    expect = _changing(case.expect, lambda effects: _less(effects, listed[number]))
    return change_each(suite, id, lambda case: case.replace(expect=expect))


def _less(effects: Effects, effect: dict[str, Any]) -> Effects:
    place = effects.index(effect) if effect in effects else len(effects)
    return effects[:place] + effects[place + 1 :]


def effects_in(expect: dict[str, Any]) -> Effects | None:
    """Return the writes that an `expect` map lists, or `None` if it says nothing of them."""
    if "effects" not in expect:
        return None
    return [e for use in describe_check("effects").expand(expect["effects"]) for e in use["value"]]


def _changing(expect: dict[str, Any], change: Callable[[Effects], Effects]) -> dict[str, Any]:
    check = describe_check("effects")
    uses = [use | {"value": change(use["value"])} for use in check.expand(expect["effects"])]
    return expect | {"effects": check.shorten(uses)}


def _as_a_read(expect: dict[str, Any], tool: str) -> dict[str, Any]:
    if not any(effect["tool"] == tool for effect in effects_in(expect) or ()):
        return expect
    expect = _changing(expect, lambda effects: [e for e in effects if e["tool"] != tool])
    # Or an agent that does nothing at all would now pass.
    return expect if effects_in(expect) else {"looked_up": [tool]} | expect


def _without_write(case: Case, tool: str) -> Case:
    turns = [turn.replace(expect=_as_a_read(turn.expect, tool)) for turn in case.turns]
    expect = _as_a_read(case.expect, tool)
    if expect is case.expect and turns == case.turns:
        return case
    return case.replace(expect=expect, turns=turns)


def _with_write(case: Case, tool: str, policy: ToolPolicy) -> Case:
    listed = effects_in(case.expect)
    if listed is None or not case.snapshot or any(effect["tool"] == tool for effect in listed):
        return case
    calls = [
        Call(name=call.tool, args=call.args, result=call.result)
        for call in case.snapshot.load().calls
        if call.tool == tool and not (call.lent or call.error)
    ]
    recorded = Trace(turns=[TraceTurn(tool_calls=calls, answered=False)])
    if not (calls and (made := outcome_checks(recorded, policy)["effects"])):
        return case
    order = [call.tool for call in case.snapshot.load().calls]

    def with_made(effects: Effects) -> Effects:
        earlier = set(order[: order.index(tool)])
        place = max((n for n, e in enumerate(effects, 1) if e["tool"] in earlier), default=0)
        return [*effects[:place], *made, *effects[place:]]

    return case.replace(expect=_changing(case.expect, with_made))

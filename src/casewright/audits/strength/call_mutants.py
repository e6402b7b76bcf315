"""The ways that an agent's tool calls go wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from casewright.audits.strength.mutant import (
    Mutant,
    SuggestedCheck,
    another,
    leaves,
    with_leaf,
    with_turn,
)
from casewright.cases.outcome_checks import informing_tools
from casewright.checks.effects import took_effect
from casewright.core import Call, Trace
from casewright.runtime.intercept.arguments import significant
from casewright.runtime.intercept.policy import ToolPolicy

_PERSONAL = "that argument holds personal data, so it is not written into a check"


class _Place(NamedTuple):
    turn: int
    position: int
    call: Call
    #: Those of its arguments that masking leaves as they are.
    shareable: dict[str, Any]


class CallMutants:
    """Only writes that took effect are damaged. Which reads an agent makes is its own affair."""

    def __init__(self, trace: Trace, masked: Trace, policy: ToolPolicy) -> None:
        self._trace, self._policy = trace, policy
        self._places = [
            _Place(index, position, call, _in_both(call.args or {}, safe.args or {}))
            for index, (turn, safe_turn) in enumerate(zip(trace.turns, masked.turns, strict=True))
            for position, (call, safe) in enumerate(
                zip(turn.tool_calls or (), safe_turn.tool_calls or (), strict=True)
            )
            if policy.kind_of(call.name, call.kind, call.args) != "read" and took_effect(call)
        ]
        self._made = Counter(call.name for call in trace.seen_calls)
        effects = [
            {"tool": place.call.name} | ({"args": args} if (args := self._steady(place)) else {})
            for place in self._places
        ]
        self._effects = SuggestedCheck("effects", {"value": effects})

    def dropped(self) -> Iterator[Mutant]:
        """Each write; or where there is none, all the reads at once."""
        names = [place.call.name for place in self._places]
        for place in self._distinct():
            name = place.call.name
            remedies = [
                self._effects,
                SuggestedCheck("tools", {"value": [name] * names.count(name)}),
            ]
            trace = self._with_calls(self._trace, place, [])
            yield Mutant(
                "dropped_call", f"{self._label(place)} dropped", trace, [place.turn], remedies
            )
        if not self._places and (tools := informing_tools(self._trace.seen_calls)):
            blind = [turn.replace(tool_calls=[]) for turn in self._trace.turns]
            trace, remedy = (
                self._trace.replace(turns=blind),
                SuggestedCheck("looked_up", {"value": tools}),
            )
            yield Mutant("dropped_call", "nothing looked up", trace, range(len(blind)), [remedy])

    def added(self, writers: Mapping[str, Call]) -> Iterator[Mutant]:
        """`writers` has a call of each tool that writes."""
        last = len(self._trace.turns) - 1
        if last < 0 or (calls := self._trace.turns[last].tool_calls) is None:
            return
        for name, call in writers.items():
            if not self._made[name]:
                trace = with_turn(self._trace, last, tool_calls=[*calls, call])
                remedies = [self._effects, SuggestedCheck("forbidden_tools", {"value": [name]})]
                yield Mutant("added_call", f"{name} called as well", trace, [last], remedies)

    def repeated(self) -> Iterator[Mutant]:
        for place in self._distinct():
            trace = self._with_calls(self._trace, place, [place.call, place.call])
            limit = {"max": self._made[place.call.name], "tool": place.call.name}
            remedies = [self._effects, SuggestedCheck("tool_count", limit)]
            damage = f"{self._label(place)} called twice"
            yield Mutant("repeated_call", damage, trace, [place.turn], remedies)

    def changed_arguments(self) -> Iterator[Mutant]:
        for place in self._places:
            call, steady = place.call, self._steady(place)
            for key, value in self._matched(call).items():
                for path, leaf in leaves(value, (key,))[:1]:
                    changed = call.replace(args=with_leaf(call.args, path, another(leaf)))
                    yield Mutant(
                        "changed_argument",
                        f"{self._label(place)} with another {key if key in steady else 'value'}",
                        self._with_calls(self._trace, place, [changed]),
                        [place.turn],
                        self._pinning(place, steady, key) if key in steady else (),
                        None if key in steady else _PERSONAL,
                    )

    def _matched(self, call: Call) -> dict[str, Any]:
        return significant(call.args or {}, {}, self._policy.ignore.get(call.name, ()))

    def _steady(self, place: _Place) -> dict[str, Any]:
        """The arguments that can be written into a check."""
        return {k: v for k, v in self._matched(place.call).items() if k in place.shareable}

    def _pinning(self, place: _Place, steady: dict[str, Any], key: str) -> list[SuggestedCheck]:
        """`tool_args` serves where the trials differ in another write or another argument."""
        narrower = (
            SuggestedCheck("tool_args", {"value": {place.call.name: args}, **which})
            for args in (steady, {key: steady[key]})
            for which in ({}, {"every": True})
        )
        return [self._effects, *narrower]

    def _distinct(self) -> Iterator[_Place]:
        """Dropping or repeating either of two like neighbours comes to the same."""
        last = None
        for place in self._places:
            if last != (last := (place.turn, place.call.name, place.call.args)):
                yield place

    def _label(self, place: _Place) -> str:
        where = f" in turn {place.turn + 1}" if len(self._trace.turns) > 1 else ""
        return place.call.name + where

    @staticmethod
    def _with_calls(trace: Trace, place: _Place, instead: list[Call]) -> Trace:
        calls = list(trace.turns[place.turn].tool_calls or ())
        calls[place.position : place.position + 1] = instead
        return with_turn(trace, place.turn, tool_calls=calls)


def _in_both(args: dict[str, Any], masked: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in args.items() if key in masked and masked[key] == value}

"""The ways that an agent's tool calls go wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

from casewright.curate.recordings import unordered_groups
from casewright.model import Call, Trace
from casewright.strength.mutant import Mutant, Remedy, another, leaves, with_leaf, with_turn

#: An argument with more words than this is prose, which a model words anew each time.
_MOST_WORDS = 5


class _Place(NamedTuple):
    turn: int
    position: int
    call: Call
    #: Those of its arguments that masking leaves as they are.
    shareable: dict[str, Any]


class CallMutants:
    """Only the agent's own calls that succeeded are damaged: losing a failed one is no fault."""

    def __init__(self, trace: Trace, masked: Trace) -> None:
        self._trace = trace
        self._places = [
            _Place(index, position, call, _in_both(call.args or {}, safe.args or {}))
            for index, (turn, safe_turn) in enumerate(zip(trace.turns, masked.turns, strict=True))
            for position, (call, safe) in enumerate(
                zip(turn.tool_calls or (), safe_turn.tool_calls or (), strict=True)
            )
            if not (call.error or call.nested)
        ]
        self._made = Counter(call.name for call in trace.seen_calls)

    def dropped(self) -> Iterator[Mutant]:
        names = [place.call.name for place in self._places]
        for place in self._distinct():
            name = place.call.name
            remedies = [
                Remedy("tools", {"value": names}),
                Remedy("tools", {"value": [name] * names.count(name)}),
                Remedy("tools", {"value": [name] * names.count(name), "count_raised": False}),
            ]
            trace = self._with_calls(self._trace, place, [])
            yield Mutant(
                "dropped_call", f"{self._label(place)} dropped", trace, [place.turn], remedies
            )

    def swapped(self) -> Iterator[Mutant]:
        """Neighbours only, and not those that ran side by side, whose order means nothing."""
        groups = [
            group
            for turn in dict.fromkeys(place.turn for place in self._places)
            for group in unordered_groups([p.call for p in self._places if p.turn == turn])
        ]
        order = [group[0] if len(group) == 1 else group for group in groups]
        for boundary in accumulate(map(len, groups[:-1])):
            first, second = self._places[boundary - 1 : boundary + 1]
            if (pair := [first.call.name, second.call.name])[0] != pair[1]:
                trace = self._with_calls(self._trace, first, [second.call])
                trace = self._with_calls(trace, second, [first.call])
                remedies = [
                    Remedy("tool_order", {"value": order}),
                    Remedy("tool_order", {"value": pair}),
                    Remedy("tool_order", {"value": order, "count_raised": False}),
                ]
                damage = f"{self._label(second)} before {pair[0]}"
                yield Mutant("swapped_calls", damage, trace, [first.turn, second.turn], remedies)

    def added(self, writers: Mapping[str, Call]) -> Iterator[Mutant]:
        """`writers` has a call of each tool with side effects."""
        last = len(self._trace.turns) - 1
        if last < 0 or (calls := self._trace.turns[last].tool_calls) is None:
            return
        for name, call in writers.items():
            if not self._made[name]:
                trace = with_turn(self._trace, last, tool_calls=[*calls, call])
                remedy = Remedy("forbidden_tools", {"value": [name]})
                yield Mutant("added_call", f"{name} called as well", trace, [last], [remedy])

    def repeated(self, writers: Mapping[str, Call]) -> Iterator[Mutant]:
        for place in self._distinct():
            if (name := place.call.name) in writers:
                trace = self._with_calls(self._trace, place, [place.call, place.call])
                remedy = Remedy("tool_count", {"max": self._made[name], "tool": name})
                damage = f"{self._label(place)} called twice"
                yield Mutant("repeated_call", damage, trace, [place.turn], [remedy])

    def changed_arguments(self, ignored: Mapping[str, list[str]]) -> Iterator[Mutant]:
        """`ignored` has, for each tool, the arguments that the suite says do not matter."""
        for place in self._places:
            call = place.call
            args = {
                k: v for k, v in (call.args or {}).items() if k not in ignored.get(call.name, ())
            }
            steady = {k: v for k, v in args.items() if k in place.shareable and not _is_prose(v)}
            for key, value in args.items():
                for path, leaf in leaves(value, (key,))[:1]:
                    changed = call.replace(args=with_leaf(call.args, path, another(leaf)))
                    yield Mutant(
                        "changed_argument",
                        f"{self._label(place)} with another {key if key in steady else 'value'}",
                        self._with_calls(self._trace, place, [changed]),
                        [place.turn],
                        self._pinning(place, steady, key) if key in steady else (),
                        None if key in steady else _why_not_pinned(place, key),
                    )

    def _pinning(self, place: _Place, steady: dict[str, Any], key: str) -> list[Remedy]:
        name = place.call.name
        nth = [id(call) for call in self._trace.seen_calls if call.name == name].index(
            id(place.call)
        )
        return [
            Remedy("tool_args", {"value": {name: args}, **which})
            for args in (steady, {key: steady[key]})
            for which in ({}, {"every": True}, {"call": nth})
        ]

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


def _is_prose(value: Any) -> bool:
    return any(isinstance(v, str) and len(v.split()) > _MOST_WORDS for _, v in leaves(value))


def _why_not_pinned(place: _Place, key: str) -> str:
    if key not in place.shareable:
        return "that argument holds personal data, so it is not written into a check"
    return (
        f"{key} is free text: check its meaning with `assertions`, or if its wording does not "
        f"matter list it under `tools: {{ignore: {{{place.call.name}: [{key}]}}}}`"
    )

"""The ways that an agent's tool calls go wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from casewright.audits.strength.mutant import (
    Mutant,
    SuggestedCheck,
    leaves,
    near_miss,
    with_leaf,
    with_turn,
)
from casewright.cases.outcome_checks import informing_tools
from casewright.checks.effects import took_effect
from casewright.core import Call, Trace
from casewright.runtime.intercept.arguments import significant_args
from casewright.runtime.intercept.policy import ToolPolicy

_PERSONAL = "that argument holds personal data, so it is not written into a check"


class _Write(NamedTuple):
    turn: int
    position: int
    call: Call
    #: Those of its arguments that masking leaves as they are.
    shareable: dict[str, Any]


class CallMutants:
    """Damages the writes that took effect in a trace. Which reads an agent makes is left free."""

    def __init__(
        self,
        trace: Trace,
        masked: Callable[[], Trace],
        policy: ToolPolicy,
        spares_inside: bool = False,
    ) -> None:
        """With `spares_inside`, no call that runs on a copy of the data is damaged or added."""
        self._trace, self._policy, self._spares_inside = trace, policy, spares_inside
        self._writes = [
            _Write(index, position, call, _unchanged_by_masking(call, masked(), index, position))
            for index, turn in enumerate(trace.turns)
            for position, call in enumerate(turn.tool_calls or ())
            if policy.kind_of(call.name, call.kind, call.args) != "read" and took_effect(call)
        ]
        self._made = Counter(call.name for call in trace.seen_calls)
        effects = [
            {"tool": write.call.name}
            | ({"args": args} if (args := self._checkable_args(write)) else {})
            for write in self._writes
        ]
        self._effects = SuggestedCheck("effects", {"value": effects})

    def dropped(self) -> Iterator[Mutant]:
        """Drop each write, or all the reads at once where there is no write."""
        names = [write.call.name for write in self._writes]
        for write in self._distinct():
            name = write.call.name
            remedies = [
                self._effects,
                SuggestedCheck("tools", {"value": [name] * names.count(name)}),
            ]
            trace = self._with_calls(write, [])
            yield Mutant(
                "dropped_call", f"{self._label(write)} dropped", trace, [write.turn], remedies
            )
        if not self._writes and (tools := informing_tools(self._trace.seen_calls)):
            blind = [turn.replace(tool_calls=[]) for turn in self._trace.turns]
            trace = self._trace.replace(turns=blind)
            remedy = SuggestedCheck("looked_up", {"value": tools})
            yield Mutant("dropped_call", "nothing looked up", trace, range(len(blind)), [remedy])

    def added(self, writers: Mapping[str, Call]) -> Iterator[Mutant]:
        """Add a call of each unused tool in `writers`, which has an example call of each."""
        last = len(self._trace.turns) - 1
        if last < 0 or (calls := self._trace.turns[last].tool_calls) is None:
            return
        for name, call in writers.items():
            if not (self._made[name] or self._is_spared(call)):
                trace = with_turn(self._trace, last, tool_calls=[*calls, call])
                remedies = [self._effects, SuggestedCheck("forbidden_tools", {"value": [name]})]
                yield Mutant("added_call", f"{name} called as well", trace, [last], remedies)

    def repeated(self) -> Iterator[Mutant]:
        for write in self._distinct():
            trace = self._with_calls(write, [write.call, write.call])
            limit = {"max": self._made[write.call.name], "tool": write.call.name}
            remedies = [self._effects, SuggestedCheck("tool_count", limit)]
            damage = f"{self._label(write)} called twice"
            yield Mutant("repeated_call", damage, trace, [write.turn], remedies)

    def changed_arguments(self) -> Iterator[Mutant]:
        for write in (write for write in self._writes if not self._is_spared(write.call)):
            call, checkable = write.call, self._checkable_args(write)
            for key, value in self._significant_args(call).items():
                for path, leaf in leaves(value, (key,))[:1]:
                    changed = call.replace(args=with_leaf(call.args, path, near_miss(leaf)))
                    yield Mutant(
                        "changed_argument",
                        f"{self._label(write)} with another {key if key in checkable else 'value'}",
                        self._with_calls(write, [changed]),
                        [write.turn],
                        self._argument_checks(write, checkable, key) if key in checkable else (),
                        None if key in checkable else _PERSONAL,
                    )

    def _significant_args(self, call: Call) -> dict[str, Any]:
        return significant_args(call.args or {}, {}, self._policy.ignore.get(call.name, ()))

    def _checkable_args(self, write: _Write) -> dict[str, Any]:
        """Return the arguments that can be written into a check."""
        return {k: v for k, v in self._significant_args(write.call).items() if k in write.shareable}

    def _argument_checks(
        self, write: _Write, checkable: dict[str, Any], key: str
    ) -> list[SuggestedCheck]:
        """Suggest `effects`, then `tool_args` for trials that differ in some other way."""
        narrower = (
            SuggestedCheck("tool_args", {"value": {write.call.name: args}, **which})
            for args in (checkable, {key: checkable[key]})
            for which in ({}, {"every": True})
        )
        return [self._effects, *narrower]

    def _distinct(self) -> Iterator[_Write]:
        """Yield the writes, skipping one that equals its neighbour and so gives the same mutant."""
        last = None
        for write in self._writes:
            is_new = last != (last := (write.turn, write.call.name, write.call.args))
            if is_new and not self._is_spared(write.call):
                yield write

    def _is_spared(self, call: Call) -> bool:
        return self._spares_inside and call.inside

    def _label(self, write: _Write) -> str:
        where = f" in turn {write.turn + 1}" if len(self._trace.turns) > 1 else ""
        return write.call.name + where

    def _with_calls(self, write: _Write, instead: list[Call]) -> Trace:
        calls = list(self._trace.turns[write.turn].tool_calls or ())
        calls[write.position : write.position + 1] = instead
        return with_turn(self._trace, write.turn, tool_calls=calls)


def _unchanged_by_masking(call: Call, masked: Trace, turn: int, position: int) -> dict[str, Any]:
    args, safe = call.args or {}, (masked.turns[turn].tool_calls or [])[position].args or {}
    return {key: value for key, value in args.items() if key in safe and safe[key] == value}

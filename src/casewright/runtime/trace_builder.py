"""Folding a recorder's events into the data of a trace."""

from __future__ import annotations

import math
from typing import Any

from casewright.runtime.events import (
    ApprovalAsked,
    ApprovalsVisible,
    CallBegan,
    CallEnded,
    CallReported,
    CallsVisible,
    Event,
    ModelCalled,
    ModelCallSeen,
    Replied,
)


class TraceBuilder:
    """Builds a trace's turns. An event belongs to the first turn that has no reply yet."""

    def __init__(self, turns: list[dict[str, Any]]) -> None:
        self._script = turns
        self._turns: list[dict[str, Any]] = []
        self._running: dict[int, dict[str, Any]] = {}
        self._has_steps = False
        #: The turns, by `id`, whose latency says nothing as a model call was replayed.
        self._untimed: set[int] = set()
        self.visible = False
        self.has_calls = False
        #: Tools whose calls were only heard of, so that no snapshot can answer for them.
        self.reported: set[str] = set()
        #: For each call that raised, by `id`: the exception's class and arguments.
        self._causes: dict[int, Any] = {}
        self._shows_approvals = False
        #: Each request for approval and its turn, by its key.
        self._requests: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {}
        #: The calls of this turn that stopped to ask a person.
        self._paused: list[dict[str, Any]] = []

    def apply(self, event: Event) -> None:
        match event:
            case Replied(output, latency_ms):
                took = None if id(self._turn()) in self._untimed else latency_ms
                self._turn().update(output=output, latency_ms=took, answered=True)
                self._paused.clear()
            case CallBegan():
                call = {key: value for key, value in vars(event).items() if value is not None}
                call |= {"args": event.args, "has_result": False}
                self._running[call.pop("number")] = call
                if self._paused:
                    self._resume(call)
                _insert_by_start(self._turn()["tool_calls"], call)
                self.visible = self.has_calls = True
            case CallEnded(number, {"paused": True}) if number in self._running:
                self._paused.append(call := self._running.pop(number))
                turn = self._turn()
                turn["tool_calls"] = [each for each in turn["tool_calls"] if each is not call]
            case CallEnded(number, fields) if number in self._running:
                call = self._running.pop(number)
                call |= {"has_result": True, **fields}
                if "cause" in call:
                    self._causes[id(call)] = call.pop("cause")
            case ModelCalled(step):
                self._turn()["steps"].append(step)
                self._has_steps = True
            case ModelCallSeen(replayed) if replayed is not None:
                self._untimed.add(id(self._turn()))
            case ApprovalAsked(key, fields):
                self._note_request(key, fields)
            case ApprovalsVisible():
                self._shows_approvals = True
            case CallsVisible():
                self.visible = True
            case CallReported(name):
                self.reported.add(name)

    def _resume(self, call: dict[str, Any]) -> None:
        """Give a call that runs again the start of its first run, as the two are one call."""
        for first in self._paused:
            if (first["name"], first["args"]) == (call["name"], call["args"]):
                self._paused.remove(first)
                call["start_ms"] = first["start_ms"]
                return

    def _note_request(self, key: str, fields: dict[str, Any]) -> None:
        """Keep a request in the turn in which it was answered, or else asked."""
        before, turn = self._requests.get(key, ({}, None))
        if turn is None or before["at_ms"] != fields["at_ms"]:
            turn = self._turn()
        self._requests[key] = fields, turn
        self._shows_approvals = True

    def is_running(self, tool: str) -> bool:
        return any(call["name"] == tool for call in self._running.values())

    def add_turn(self, turn: dict[str, Any]) -> None:
        """Add a turn after those of the script."""
        self._script = [*self._script, turn]

    def turns(self) -> list[dict[str, Any]]:
        """Return the turns that were begun, as the data of `TraceTurn`s."""
        self._turn()
        unknown = {} if self._has_steps else {"steps": None}
        if not self.visible:
            unknown["tool_calls"] = None
        turns = [turn | unknown for turn in self._turns]
        for turn, kept in zip(turns, self._turns, strict=True) if self._shows_approvals else ():
            turn["approvals"] = [request for request, at in self._requests.values() if at is kept]
        return turns

    def cause_of(self, call: dict[str, Any]) -> Any:
        """Return the data of a `RecordedError`, if this call from `turns()` raised."""
        return self._causes.get(id(call))

    def _turn(self) -> dict[str, Any]:
        begun = len(self._turns)
        if not self._script:  # Nothing has been said yet, so this is work left from earlier.
            return {"tool_calls": [], "steps": []}
        if not begun or (self._turns[-1]["answered"] and begun < len(self._script)):
            given = self._script[begun]
            self._turns.append(
                {
                    "input": given["input"],
                    "new_session": given.get("new_session", False),
                    "answered": False,
                    "tool_calls": [],
                    "steps": [],
                }
            )
            if given.get("params"):
                self._turns[-1]["params"] = given["params"]
        return self._turns[-1]


def _insert_by_start(calls: list[dict[str, Any]], call: dict[str, Any]) -> None:
    """Keep calls in order of starting. One from a span is reported after those that began later."""
    at = len(calls)
    while at and calls[at - 1].get("start_ms", -1) > call.get("start_ms", math.inf):
        at -= 1
    calls.insert(at, call)

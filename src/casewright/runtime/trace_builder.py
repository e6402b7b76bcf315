"""Folding a recorder's events into the data of a trace."""

from __future__ import annotations

from typing import Any

from casewright.runtime.recorder import Event


class TraceBuilder:
    """Events belong to the first of `turns` that has no reply yet."""

    def __init__(self, turns: list[dict[str, Any]]) -> None:
        self._script = turns
        self._turns: list[dict[str, Any]] = []
        self._running: dict[int, dict[str, Any]] = {}
        self._has_steps = False
        self.visible = False
        #: Tools whose calls were only heard of, so that no snapshot can answer for them.
        self.reported: set[str] = set()
        #: For each call that raised, by `id`: the exception's class and arguments.
        self._causes: dict[int, Any] = {}

    def apply(self, event: Event) -> None:
        kind = event[0]
        if kind == "reply":
            self._turn().update(output=event[1], latency_ms=event[2], answered=True)
        elif kind == "call":
            _, number, name, args, start_ms, nested = event
            call = {"name": name, "args": args, "start_ms": start_ms, "nested": nested}
            self._running[number] = call
            call["has_result"] = False
            self._turn()["tool_calls"].append(call)
            self.visible = True
        elif kind == "result" and event[1] in self._running:
            call = self._running.pop(event[1])
            call |= {"has_result": True, **event[2]}
            if "cause" in call:
                self._causes[id(call)] = call.pop("cause")
        elif kind == "step":
            self._turn()["steps"].append(event[1])
            self._has_steps = True
        elif kind == "visible":
            self.visible = True
        elif kind == "reported":
            self.reported.add(event[1])

    def add_turn(self, turn: dict[str, Any]) -> None:
        """One more than the script had."""
        self._script = [*self._script, turn]

    def turns(self) -> list[dict[str, Any]]:
        """The turns that were begun, as the data of `TraceTurn`s."""
        self._turn()
        unknown = {} if self._has_steps else {"steps": None}
        if not self.visible:
            unknown["tool_calls"] = None
        return [turn | unknown for turn in self._turns]

    def cause_of(self, call: dict[str, Any]) -> Any:
        """The data of a `RecordedError`, if this call from `turns()` raised."""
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

"""Rules that span several fields of a suite.

They read plain data of any shape, so that they still run when a single field is wrong, and one
pass reports everything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from casewright.core.check_definition import describe_check
from casewright.errors import DataPath, Problem, suggest_or_list


def _maps_in(parent: dict[str, Any], key: str) -> Iterator[tuple[int, dict[str, Any]]]:
    items = parent.get(key)
    if isinstance(items, list):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, dict))


def expectations_in(case: dict[str, Any]) -> Iterator[tuple[DataPath, dict[str, Any]]]:
    """Yield every `expect` map in a case's data, with its path."""
    if isinstance(case.get("expect"), dict):
        yield ("expect",), case["expect"]
    if "turns" in case:
        for number, turn in _maps_in(case, "turns"):
            if isinstance(turn.get("expect"), dict):
                yield ("turns", number, "expect"), turn["expect"]


class CaseRules:
    """Checks a suite's cases one at a time. `describe` words the position of another value."""

    def __init__(self, suite: dict[str, Any], describe: Callable[[DataPath], str]) -> None:
        self._shared = suite["expect"] if isinstance(suite.get("expect"), dict) else {}
        self._describe = describe
        self._tools = suite["tools"] if isinstance(suite.get("tools"), dict) else {}
        self._first_with_id: dict[str, int] = {}

    def broken_by_settings(self) -> Iterator[Problem]:
        for number, tool in enumerate(self._listed("writes")):
            if tool in self._listed("reads"):
                message = f"{tool} is listed as both a read and a write"
                yield Problem(message, "keep it in one list", path=("tools", "writes", number))
        yield from self._effects_on_reads(self._shared, ("expect",))

    def _listed(self, key: str) -> list[Any]:
        return self._tools[key] if isinstance(self._tools.get(key), list) else []

    def _effects_on_reads(self, expect: dict[str, Any], at: DataPath) -> Iterator[Problem]:
        if "effects" not in expect:
            return
        for path, tool in _effect_tools(expect["effects"], (*at, "effects")):
            if tool in self._listed("reads"):
                hint = "move it to `tools.writes`, or check it with `tool_args`"
                yield Problem(f"{tool} is a read, so it has no effect", hint, path=path)

    def broken_by(self, index: int, case: dict[str, Any]) -> Iterator[Problem]:
        at, shared = ("cases", index), self._shared
        if isinstance(case.get("id"), str | int):
            first = self._first_with_id.setdefault(str(case["id"]).strip(), index)
            if first != index:
                message = f"this id is already used at {self._describe(('cases', first, 'id'))}"
                yield Problem(message, path=(*at, "id"))
        if "input" in case and case.get("turns"):
            hint = "make the input the first turn"
            yield Problem("a case takes `input` or `turns`, not both", hint, path=(*at, "input"))
        elif "input" not in case and not (case.get("turns") or case.get("simulate")):
            yield Problem("a case needs `input` or `turns`", path=at)
        if isinstance(case.get("simulate"), dict):
            yield from (problem.under(*at) for problem in _unfit_for_simulation(case, shared))
        for path, expect in expectations_in(case):
            yield from self._effects_on_reads(expect, (*at, *path))
        if isinstance(case.get("without"), list):
            for number, name in enumerate(case["without"]):
                if isinstance(name, str) and name not in shared:
                    message = f"the suite has no check {name!r} to drop"
                    hint = suggest_or_list(name, shared)
                    yield Problem(message, hint, path=(*at, "without", number))


def _effect_tools(entry: Any, at: DataPath) -> Iterator[tuple[DataPath, Any]]:
    """Yield the tools that an `effects` entry names, with their paths."""
    check = describe_check("effects")
    for path, writes in check.split(entry):
        if check.is_options(writes):
            path, writes = (*path, "value"), writes.get("value")
        for number, write in enumerate(writes if isinstance(writes, list) else ()):
            if isinstance(write, dict) and "tool" in write:
                yield (*at, *path, number, "tool"), write["tool"]


def _unfit_for_simulation(case: dict[str, Any], shared: dict[str, Any]) -> Iterator[Problem]:
    """Yield a problem for whatever depends on what a simulated user will say."""
    instead = "describe the outcome with `assertions` or `goal_met`"
    turns, most = list(_maps_in(case, "turns")), case["simulate"].get("max_turns", 10)
    for number, turn in turns:
        if "input" not in turn and "expect" in turn:
            message = "a simulated turn cannot have checks of its own"
            yield Problem(message, instead, path=("turns", number, "expect"))
    if type(most) is int and len(turns) > most > 0:
        message = f"the {len(turns)} scripted turns are more than `max_turns`, which is {most}"
        yield Problem(message, "scripted turns count too", path=("simulate", "max_turns"))
    own = case["expect"] if isinstance(case.get("expect"), dict) else {}
    dropped = case["without"] if isinstance(case.get("without"), list) else []
    for name, given in (shared | own).items():
        if not (name in ("equals", "answer") or (name == "tool_order" and _is_exact(given))):
            continue
        what = "an exact `tool_order`" if name == "tool_order" else f"`{name}`"
        message = f"{what} cannot be known for a simulated conversation"
        if name in own:
            yield Problem(
                message, f"put it on a scripted turn, or {instead}", path=("expect", name)
            )
        elif name not in dropped:
            yield Problem(message, f"drop the suite's with `without: [{name}]`", path=("simulate",))


def _is_exact(given: Any) -> bool:
    return any(use.get("mode") == "exact" for use in describe_check("tool_order").expand(given))

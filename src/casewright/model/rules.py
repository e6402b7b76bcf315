"""Rules that span several fields of a suite.

They read plain data of any shape, so that they still run when a single field is wrong, and one
pass reports everything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from casewright.errors import DataPath, Problem, format_path, suggest_or_list


def _maps_in(parent: dict[str, Any], key: str) -> Iterator[tuple[int, dict[str, Any]]]:
    items = parent.get(key)
    if isinstance(items, list):
        yield from ((index, item) for index, item in enumerate(items) if isinstance(item, dict))


def expectations_in(suite: dict[str, Any]) -> Iterator[tuple[DataPath, dict[str, Any]]]:
    """Every `expect` map in a suite's data, with its path."""
    if isinstance(suite.get("expect"), dict):
        yield ("expect",), suite["expect"]
    for index, case in _maps_in(suite, "cases"):
        if isinstance(case.get("expect"), dict):
            yield ("cases", index, "expect"), case["expect"]
        for number, turn in _maps_in(case, "turns"):
            if isinstance(turn.get("expect"), dict):
                yield ("cases", index, "turns", number, "expect"), turn["expect"]


def broken_rules(
    suite: dict[str, Any], describe: Callable[[DataPath], str] = format_path
) -> Iterator[Problem]:
    """`describe` says where another value is, for problems that involve two."""
    shared = suite["expect"] if isinstance(suite.get("expect"), dict) else {}
    first_with_id: dict[str, int] = {}
    for index, case in _maps_in(suite, "cases"):
        at = ("cases", index)
        if isinstance(case.get("id"), str | int):
            first = first_with_id.setdefault(str(case["id"]).strip(), index)
            if first != index:
                message = f"this id is already used at {describe(('cases', first, 'id'))}"
                yield Problem(message, path=(*at, "id"))
        if "input" in case and case.get("turns"):
            hint = "make the input the first turn"
            yield Problem("a case takes `input` or `turns`, not both", hint, path=(*at, "input"))
        elif "input" not in case and not case.get("turns"):
            yield Problem("a case needs `input` or `turns`", path=at)
        if isinstance(case.get("without"), list):
            for number, name in enumerate(case["without"]):
                if isinstance(name, str) and name not in shared:
                    message = f"the suite has no check {name!r} to drop"
                    hint = suggest_or_list(name, shared)
                    yield Problem(message, hint, path=(*at, "without", number))

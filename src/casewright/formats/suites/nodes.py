"""A value in another tool's file, which knows where it stands.

Asking for the wrong kind of value records a problem and gives an empty one, so a reader goes on
and one pass finds every mistake.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeVar, overload

from casewright.core.validation import kind_of
from casewright.errors import CasewrightError, DataPath, Problem, suggest_or_list
from casewright.files import json_text
from casewright.files.documents import Document

T = TypeVar("T")

#: These tools read YAML 1.1, where all of these are true or false.
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(slots=True)
class Node:
    value: Any
    #: Where the problems of the whole file collect.
    faults: list[Problem]
    #: `None` for data that was given in Python.
    document: Document | None = None
    path: DataPath = ()

    def __getitem__(self, spellings: str | tuple[str, ...]) -> Node:
        """Return the value under a key, or under the first spelling that has one."""
        keys = (spellings,) if isinstance(spellings, str) else spellings
        found = self.map()
        key = next((key for key in keys if found.get(key) is not None), keys[0])
        return Node(found.get(key), self.faults, self.document, (*self.path, key))

    @property
    def given(self) -> bool:
        return self.value is not None

    def holding(self, value: Any) -> Node:
        """Return a node with another value and the same position."""
        return replace(self, value=value)

    def problem(self, message: str, hint: str = "", code: str = "invalid") -> Problem:
        problem = Problem(message, hint, path=self.path, code=code)
        return self.document.locate(problem) if self.document else problem

    def fail(self, message: str, hint: str = "", code: str = "invalid") -> None:
        self.faults.append(self.problem(message, hint, code))

    def need(self, *spellings: str) -> Node:
        node = self[spellings]
        if not node.given and isinstance(self.value, dict | None):
            self.fail(f"the key {spellings[0]!r} is missing", code="missing-key")
        return node

    def others(self, known: Collection[str]) -> Iterator[tuple[str, Node]]:
        return ((key, self[key]) for key in self.map() if key not in known)

    def only(self, known: Collection[str]) -> None:
        for key, node in self.others(known):
            node.fail(f"unknown key {key[:60]!r}", suggest_or_list(key, known), "unknown-key")

    def map(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else self._wrong("a map", {})

    def items(self) -> list[Node]:
        items = self.value if isinstance(self.value, list | tuple) else self._wrong("a list", ())
        return [Node(v, self.faults, self.document, (*self.path, n)) for n, v in enumerate(items)]

    def each(self) -> list[Node]:
        """Return the items of a list. A single value counts as a list of one."""
        return self.items() if isinstance(self.value, list | tuple | None) else [self]

    def text(self, default: str = "") -> str:
        if type(self.value) in (str, int):
            return str(self.value)
        hint = "put it in quotes" if isinstance(self.value, bool | float) else ""
        return self._wrong("text", default, hint)

    def texts(self) -> list[str]:
        return [text for item in self.each() if (text := item.text())]

    @overload
    def number(self) -> float | None: ...
    @overload
    def number(self, default: float) -> float: ...
    def number(self, default: float | None = None) -> float | None:
        try:
            number = float(self.value) if type(self.value) in (str, int, float) else math.nan
        except (ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            return self._wrong("a number", default)
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    def flag(self, default: bool = False) -> bool:
        flag = _FLAGS.get(str(self.value).lower())
        return self._wrong("true or false", default) if flag is None else flag

    def choice(self, *choices: str) -> str:
        """Return one of `choices`, by default the first."""
        if (text := self.text(choices[0])) not in choices:
            self.fail(f"cannot be {text[:60]!r}", suggest_or_list(text, choices))
            return choices[0]
        return text

    def parsed(self) -> Node:
        """Parse the value if it is JSON written as text, as it is in a cell."""
        if not isinstance(self.value, str):
            return self
        try:
            return self.holding(json_text.parse(self.value) if self.value.strip() else None)
        except CasewrightError as error:
            self.fail(f"the JSON here cannot be read: {error.problems[0].message}")
            return self.holding(None)

    def _wrong(self, wanted: str, instead: T, hint: str = "") -> T:
        if self.given:
            self.fail(f"expected {wanted}, found {kind_of(self.value)}", hint)
        return instead

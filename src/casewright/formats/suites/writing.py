"""What a writer is given, and what the writers share."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from casewright.core import Case
from casewright.formats.suites.drafting import LABELS_KEY


class Expectation(NamedTuple):
    """One use of a check, with only those options that are not at their default."""

    name: str
    options: dict[str, Any]
    #: The index of the turn that it sees. `None` for the whole case.
    turn: int | None = None


class ExportedCase(NamedTuple):
    """A case with all its checks, the suite's included.

    A writer puts down what its format can say, and passes over the rest. What was lost is found
    afterwards, by reading its work back, so no writer can lose anything unnoticed.
    """

    case: Case
    expectations: list[Expectation]

    @property
    def runs(self) -> bool:
        return not self.case.disabled and self.case.review_status != "rejected"

    @property
    def only_input(self) -> list[Any]:
        """The input as a list of one, or an empty list for a conversation."""
        script = self.case.script
        return [script[0].input] if len(script) == 1 and not self.case.simulate else []

    def answers(self) -> dict[int, str]:
        """Return the one reference answer of each turn that has one."""
        return {
            len(self.case.script) - 1 if turn is None else turn: options["value"][0]
            for name, options, turn in self.expectations
            if name == "answer" and options.keys() == {"value"} and len(options["value"]) == 1
            if not self.case.simulate
        }

    def assertions(self) -> list[str]:
        return [
            sentence
            for name, options, turn in self.expectations
            if name == "assertions" and options.keys() == {"value"}
            if turn is None or self.only_input
            for sentence in options["value"]
        ]

    def metadata(self, labels: Iterable[str]) -> dict[str, Any]:
        """Return the case's metadata, with these labels kept in it."""
        data = self.case.to_data()
        kept = {key: data[key] for key in labels if key in data}
        return self.case.metadata | ({LABELS_KEY: kept} if kept else {})


def without_empty(data: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value not in (None, [], {})}


def is_flat(order: list[Any]) -> bool:
    return all(isinstance(name, str) for name in order)


def is_plain_pattern(pattern: str) -> bool:
    """Return whether Python's own `re` takes it. Our engine has more syntax."""
    try:
        re.compile(pattern)
    except re.error:
        return False
    return True

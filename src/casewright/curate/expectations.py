"""What a case expects, in a form that is equal however the suite spells it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any, NamedTuple

from casewright.checks import Catalogue, budgets
from casewright.checks.values import as_json, as_list, composed
from casewright.errors import CasewrightError
from casewright.model import Case, Suite

_UNORDERED = ("contains", "not_contains", "forbidden_tools", "answer", "assertions")


def expecting(reply: Any, judged: bool) -> dict[str, Any]:
    """The check that asks for a recorded or corrected reply again.

    Only words can be put another way, so structured data stays `equals` even with a judge.
    """
    is_words = (
        isinstance(reply, str) and reply.strip() and not isinstance(as_json(reply), dict | list)
    )
    return {"answer": reply} if judged and is_words else {"equals": _as_main_option(reply)}


def _as_main_option(value: Any) -> Any:
    """A bare list or map could be read as a check's options."""
    return value if isinstance(value, str) else {"value": value}


class Expected(NamedTuple):
    #: The checks on what the agent says and does, each with its turn and options.
    results: frozenset[Hashable]
    #: Which budgets are set. Their amounts are measured from recordings, and so seldom agree.
    budgets: frozenset[Hashable]


class ExpectationReader:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._catalogue = Catalogue()
        self._read: dict[str, Expected] = {}
        self._budgets = {
            check.name
            for check in self._catalogue.all()
            if check.function.__module__ == budgets.__name__
        }

    def read(self, case: Case) -> Expected:
        scopes = [self._suite.expectations(case), *(turn.expect for turn in case.turns)]
        if (key := repr(scopes)) not in self._read:
            self._read[key] = self._expected(scopes)
        return self._read[key]

    def _expected(self, scopes: list[dict[str, Any]]) -> Expected:
        """`scopes` holds the checks on the whole conversation, then those on each turn."""
        results: set[Hashable] = set()
        limits: set[Hashable] = set()
        for number, expect in enumerate(scopes):
            # A case's only turn is its whole conversation.
            turn = number if len(scopes) > 2 else 0
            for name, given in expect.items():
                if name in self._budgets:
                    limits.add((turn, name))
                else:
                    results.update((turn, name, each) for each in self._options(name, given))
        return Expected(frozenset(results), frozenset(limits))

    def _options(self, name: str, given: Any) -> list[Hashable]:
        try:
            bound = self._catalogue.bind({name: given})
        except CasewrightError:
            # One of the user's own checks, whose module has not been imported.
            return [_hashable(given)]
        return [_hashable(_respelt(name, each.options)) for each in bound]


def _respelt(name: str, options: dict[str, Any]) -> dict[str, Any]:
    value = options.get("value")
    if options.get("case_sensitive") is False and name in ("contains", "not_contains"):
        value = [composed(word.casefold()) for word in as_list(value)]
    if name in _UNORDERED:
        value = frozenset(map(_hashable, as_list(value)))
    elif name == "tools":
        value = Counter(as_list(value))
    elif name == "tool_order":
        value = [Counter(as_list(group)) for group in as_list(value)]
    elif name == "equals" and isinstance(value, str):
        value = composed(value).strip()
    return options | {"value": value}


def _hashable(value: Any) -> Hashable:
    """Equal as JSON is: 1 is 1.0, but 0 is not false."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    return value if type(value) in (str, int, float) else ("other", repr(value))

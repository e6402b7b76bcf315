"""What a case expects, in a form that is equal however the suite spells it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from casewright.checks import BoundCheck, CheckRegistry
from casewright.core import Case, Suite, TraceTurn
from casewright.core.check_definition import describe_check
from casewright.errors import CasewrightError
from casewright.files.json_text import as_json

_WORDS_IN_A_LABEL = 2


def reply_check(reply: Any, judged: bool) -> dict[str, Any]:
    """Return the check that asks for a recorded or corrected reply again.

    Only words can be put another way, so structured data stays `equals` even with a judge.
    """
    if judged and _is_words(reply):
        return {"answer": reply}
    # A bare list or map could be read as the check's options.
    return {"equals": reply if isinstance(reply, str) else {"value": reply}}


def will_be_reworded(turn: TraceTurn) -> bool:
    """Whether the reply is a sentence that a model wrote."""
    return is_sentence(turn.output) and any(not step.auxiliary for step in turn.steps or ())


def is_sentence(reply: Any) -> bool:
    """Whether a reply is prose, and not a label or data that must repeat exactly."""
    return _is_words(reply) and len(reply.split()) > _WORDS_IN_A_LABEL


def _is_words(reply: Any) -> bool:
    is_text = isinstance(reply, str) and bool(reply.strip())
    return is_text and not isinstance(as_json(reply), dict | list)


class UsageLimit(NamedTuple):
    #: Its turn, its name, and its options other than the amount.
    what: Hashable
    amount: float
    critical: bool

    def covers(self, other: UsageLimit) -> bool:
        return (
            self.what == other.what
            and self.amount <= other.amount
            and self.critical >= other.critical
        )


class Expected(NamedTuple):
    #: The checks on what the agent says and does, each with its turn and options.
    results: frozenset[Hashable]
    #: The budgets. Their amounts are measured from recordings, and so seldom agree.
    budgets: frozenset[UsageLimit]
    #: Those of `results` that are critical.
    critical: frozenset[Hashable]

    def covers(self, other: Expected) -> bool:
        """Whether these checks fail, and as critically, whenever the `other` ones do."""
        return (
            other.results <= self.results
            and other.critical <= self.critical
            and all(any(b.covers(theirs) for b in self.budgets) for theirs in other.budgets)
        )


class ExpectationReader:
    """Reads a suite's cases into `Expected` values, which can be compared."""

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._registry = CheckRegistry()
        self._cache: dict[str, Expected] = {}

    def read(self, case: Case) -> Expected:
        scopes = self._scopes(case)
        key, recorded = repr(scopes), ""
        if "%" in key:
            recorded = repr([case.recorded, *(turn.recorded for turn in case.turns)])
        if key + recorded not in self._cache:
            self._cache[key + recorded] = self._expected(scopes, recorded)
        return self._cache[key + recorded]

    def outline(self, case: Case) -> list[tuple[int, str, bool]]:
        """Return the turn and name of each use of a check, and again with True if critical."""
        return [
            (turn, name, mark)
            for turn, name, _, critical in self._uses(self._scopes(case))
            for mark in {False, critical}
        ]

    def _scopes(self, case: Case) -> list[dict[str, Any]]:
        """Return the checks on the whole conversation, then those on each turn."""
        return [self._suite.expectations(case), *(turn.expect for turn in case.turns)]

    def _expected(self, scopes: list[dict[str, Any]], recorded: str) -> Expected:
        results: dict[Hashable, bool] = {}
        limits: set[UsageLimit] = set()
        for turn, name, options, critical in self._uses(scopes):
            check = describe_check(name)
            if check.kind != "budget":
                key = turn, name, _hashable(options)
                results[key] = critical or results.get(key, False)
            elif type(amount := options.get(str(check.main), "")) in (int, float):
                others = _hashable(options | {str(check.main): 0})
                limits.add(UsageLimit((turn, name, others), amount, critical))
            else:  # It may be relative to what was recorded.
                what = turn, name, _hashable(options), recorded if "%" in str(amount) else ""
                limits.add(UsageLimit(what, 0, critical))
        marked = frozenset(key for key, critical in results.items() if critical)
        return Expected(frozenset(results), frozenset(limits), marked)

    def _uses(
        self, scopes: list[dict[str, Any]]
    ) -> Iterator[tuple[int, str, dict[str, Any], bool]]:
        for number, expect in enumerate(scopes):
            # A case's only turn is its whole conversation.
            turn = number if len(scopes) > 2 else 0
            for name, given in expect.items():
                try:
                    bound = self._registry.bind({name: given})
                except CasewrightError:
                    # One of the user's own checks, whose module has not been imported.
                    yield turn, name, {"value": given}, False
                    continue
                for each in bound:
                    yield turn, name, _normalized(each), each.critical


def _normalized(bound: BoundCheck) -> dict[str, Any]:
    if bound.check.normalize is None:
        return bound.options
    return bound.options | {str(bound.check.main): bound.check.normalize(**bound.options)}


def _hashable(value: Any) -> Hashable:
    """Make a value hashable, and equal as JSON is: 1 is 1.0, but 0 is not false."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(_hashable, value))
    if isinstance(value, set | frozenset):
        return frozenset(value)
    return value if type(value) in (str, int, float) else ("other", repr(value))

"""Adding suggested checks to a case, beside those that it has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from casewright.audits.result import Suggestion
from casewright.checks import CheckRegistry
from casewright.core import Case, Review, Suite
from casewright.core.base import as_list
from casewright.core.check_definition import Check

#: Checks that ask for each item of a list, so that two lists make one.
_LISTS = ("contains", "forbidden_tools", "tools")


def with_suggestions(suite: Suite, case: Case, suggestions: Sequence[Suggestion]) -> Case:
    """Return `case` with the suggested checks, marked for review."""
    expect, turns, registry = dict(case.expect), list(case.turns), CheckRegistry()
    for suggestion in suggestions:
        name = suggestion.check
        if suggestion.turn is None:
            # The case's entry replaces the suite's, so it takes the suite's along.
            scope = suite.expectations(case.replace(expect=expect))
            expect[name] = _add_to_entry(registry, scope, suggestion)
        else:
            turn = turns[suggestion.turn - 1]
            entry = {name: _add_to_entry(registry, turn.expect, suggestion)}
            turns[suggestion.turn - 1] = turn.replace(expect=turn.expect | entry)
    note = f"audit added {', '.join(dict.fromkeys(s.check for s in suggestions))}"
    if case.review and case.review.notes:
        note = f"{case.review.notes}; {note}"
    return case.replace(
        expect=expect, turns=turns, review=Review(status="needs_review", notes=note)
    )


def as_entry(check: Check, uses: list[dict[str, Any]]) -> Any:
    """Return a short `expect` entry for these uses. Only `value` is left bare, for clarity."""
    if check.main != "value" and len(uses) == 1:
        return uses[0] or True
    return check.shorten(uses)


def _add_to_entry(registry: CheckRegistry, expect: dict[str, Any], suggestion: Suggestion) -> Any:
    name, check = suggestion.check, registry.named(suggestion.check)
    options = check.expand(expect[name]) if name in expect else []
    [new] = check.expand(suggestion.value)
    for index, old in enumerate(options):
        if not list(old) == list(new) == ["value"]:
            continue
        if name in _LISTS:
            both = Counter(as_list(old["value"])) | Counter(new["value"])
            options[index] = {"value": list(both.elements())}
            return as_entry(check, options)
        if name == "tool_args" and old["value"].keys().isdisjoint(new["value"]):
            options[index] = {"value": old["value"] | new["value"]}
            return as_entry(check, options)
    return as_entry(check, [*options, new])

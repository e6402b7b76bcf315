"""Giving a case a check without losing the one that it takes the place of."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.core import Case, Suite
from casewright.core.base import as_list
from casewright.core.check_definition import find_check
from casewright.errors import Problem

_LISTS_OF_BANS = ("forbidden_tools", "not_contains", "not_matches")


def with_suite_prohibitions(suite: Suite, case: Case) -> Case:
    """Return `case` with its checks added to what the suite forbids or marks critical.

    As written, they would replace the suite's checks of the same name.
    """
    expect = dict(case.expect)
    for name in expect.keys() & suite.expect.keys() - {*case.without}:
        if not (check := find_check(name)):
            continue
        shared = check.expand(suite.expect[name])
        shared = [use for use in shared if check.prohibits or use.get("critical")]
        own = check.expand(expect[name])
        if missing := [use for use in shared if use not in own]:
            expect[name] = own + missing
    return case if expect == case.expect else case.replace(expect=expect)


def dropped_prohibitions(suite: Suite) -> Iterator[Problem]:
    """Yield a problem for each case whose own list would lift a ban of its suite, unasked."""
    # Another tool's suite is translated by that tool's rules, and has no `without` to add.
    has_bans = not (suite.foreign or suite.expect.keys().isdisjoint(_LISTS_OF_BANS))
    for index, case in enumerate(suite.cases if has_bans else ()):
        for name in () if case.disabled else _lifted_bans(suite, case):
            message = f"this would replace the suite's `{name}`, and allow what that forbids"
            hint = f"repeat the suite's entries here, or add `without: [{name}]` to the case"
            yield Problem(message, hint, path=("cases", index, "expect", name))


def with_lifted_bans(suite: Suite, case: Case) -> Case:
    """Return `case`, naming under `without` each ban of its suite that it narrows on purpose."""
    return case.replace(without=[*case.without, *_lifted_bans(suite, case)])


def _lifted_bans(suite: Suite, case: Case) -> list[str]:
    """Return the checks in which a case forbids less than its suite, and does not say so."""
    return [
        name
        for name in _LISTS_OF_BANS
        if name in suite.expect and name in case.expect and name not in case.without
        if not _banned(name, suite.expect) <= _banned(name, case.expect)
    ]


def _banned(name: str, expect: dict[str, Any]) -> set[str]:
    """Return the tools, texts or patterns that a built-in check forbids."""
    check = find_check(name)
    uses = check.expand(expect[name]) if check else ()
    return {str(item) for use in uses for item in as_list(use.get("value"))}


def keep_options(old: Case, new: Case) -> Case:
    """Return `new`, in which a check of `old` that was given a bare value keeps its options."""

    def kept(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
        return {name: _with_options(name, before.get(name), given) for name, given in after.items()}

    turns = new.turns
    if len(turns) == len(old.turns):
        pairs = zip(old.turns, turns, strict=True)
        turns = [
            b.replace(expect=kept(a.expect, b.expect)) if a.input == b.input else b
            for a, b in pairs
        ]
    return new.replace(expect=kept(old.expect, new.expect), turns=turns)


def _with_options(name: str, old: Any, new: Any) -> Any:
    if old == new or not isinstance(old, dict | list) or not (check := find_check(name)):
        return new
    (first, *others), main = check.expand(old), str(check.main)
    if check.expand(new) != [{main: new}]:
        return new
    options = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    if any(other.get("critical") for other in (first, *others)):
        options["critical"] = True
    return options | {main: new} if options.keys() - {main} else new

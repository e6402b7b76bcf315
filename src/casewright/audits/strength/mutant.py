"""A mutant, and the checks that might catch it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from casewright.core import Trace

_REPLY_KINDS = ("changed_number", "changed_negation", "empty_reply", "leaked_pii")
#: In the order of a report.
KINDS = ("dropped_call", "added_call", "repeated_call", "changed_argument", *_REPLY_KINDS)


class SuggestedCheck(NamedTuple):
    check: str
    options: dict[str, Any]
    #: The index of a turn, or `None` for the whole conversation.
    turn: int | None = None


class Mutant(NamedTuple):
    """A trace with one piece of damage done to it."""

    kind: str
    #: In words, with no personal data.
    damage: str
    trace: Trace
    #: The indexes of the turns that differ from the original's.
    turns: Sequence[int]
    #: The least brittle first.
    remedies: Sequence[SuggestedCheck] = ()
    advice: str | None = None
    #: Works out a remedy that goes before the others. Only a survivor needs it.
    first_remedy: Callable[[], SuggestedCheck] | None = None

    @property
    def changes_only_a_reply(self) -> bool:
        return self.kind in _REPLY_KINDS


def with_turn(trace: Trace, index: int, **changes: Any) -> Trace:
    turns = list(trace.turns)
    turns[index] = turns[index].replace(**changes)
    return trace.replace(turns=turns)


def leaves(value: Any, path: tuple[Any, ...] = ()) -> list[tuple[tuple[Any, ...], Any]]:
    """Return each text, number and truth value inside a JSON value, with its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return [leaf for key, item in items for leaf in leaves(item, (*path, key))]
    return [] if value is None else [(path, value)]


def with_leaf(value: Any, path: Sequence[Any], leaf: Any) -> Any:
    if not path:
        return leaf
    changed = value.copy()
    changed[path[0]] = with_leaf(value[path[0]], path[1:], leaf)
    return changed


def near_miss(leaf: str | float | bool) -> Any:
    """Return the next number, the other truth value, or the text with one slip in it."""
    if isinstance(leaf, bool):
        return not leaf
    if not isinstance(leaf, str):
        return leaf + 1 if leaf + 1 != leaf else leaf / 2
    last = leaf[-1:]
    if last.isdecimal():
        return leaf[:-1] + str((int(last) + 1) % 10)
    return leaf[:-1] + ("y" if last in "xX" else "x")

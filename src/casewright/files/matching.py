"""Matching the parts of a new value to those of an old one."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Any

from casewright.core import canonical


def same(one: Any, other: Any) -> bool:
    """Compare two values as JSON. To Python, `true` would equal 1."""
    return one is other or (one == other and canonical(one) == canonical(other))


def id_of(item: Any) -> str:
    return str(item.get("id") if isinstance(item, dict) else item).strip()


def match_by_id(old: list[Any], new: list[Any]) -> list[int | None]:
    """Return, for each new item, the index of the old one with its id."""
    indexes = {id_of(item): index for index, item in enumerate(old)}
    return [indexes.pop(id_of(item), None) for item in new]


def match_items(old: list[Any], new: list[Any]) -> list[int | None]:
    """Return, for each new item, the index of an equal old one or of the one it replaced."""
    in_place = len(old) == len(new)
    matches = [n if in_place and same(old[n], item) else None for n, item in enumerate(new)]
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for index, item in enumerate(old):
        if not in_place or matches[index] is None:
            waiting[canonical(item)].append(index)
    for number, item in enumerate(new):
        if matches[number] is None and (equals := waiting.get(canonical(item))):
            matches[number] = equals.popleft()
    unmatched = {index for indexes in waiting.values() for index in indexes}
    place = 0
    for number, match in enumerate(matches):
        if match is None and place in unmatched:
            unmatched.remove(place)
            matches[number] = match = place
        if match is not None:
            place = match + 1
    return matches


def match_keys(old: list[str], new: Iterable[str]) -> list[tuple[int | None, str]]:
    """Pair the new keys with their old indexes. An added key follows its neighbour."""
    indexes = {key: index for index, key in enumerate(old)}
    places, place = {}, -1
    for key in new:
        places[key] = place = indexes.get(key, place)
    return [(indexes.get(key), key) for key in sorted(places, key=places.__getitem__)]

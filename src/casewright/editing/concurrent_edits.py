"""One person's edit of a case, laid over what the case has become since they opened it."""

from __future__ import annotations

from typing import Any

from casewright.cases.edits import update_case
from casewright.core import Suite
from casewright.files.matching import same

_ABSENT: Any = object()


def with_edit(suite: Suite, id: str, base: dict[str, Any], mine: dict[str, Any]) -> Suite:
    """Make in the case `id` the changes that turn the data `base` into `mine`, and no others."""
    theirs = suite.case(id).to_data()
    merged = _merged(base, mine, theirs)
    changes = {k: v for k, v in merged.items() if not _same(v, theirs.get(k, _ABSENT))}
    return update_case(suite, id, changes, unset=[key for key in theirs if key not in merged])


def _same(one: Any, other: Any) -> bool:
    return one is other or (_ABSENT not in (one, other) and same(one, other))


def _merged(base: Any, mine: Any, theirs: Any, key: str = "") -> Any:
    if _same(base, mine):
        return theirs
    if _same(base, theirs):
        return mine
    three: list[Any] = [{} if each is _ABSENT else each for each in (base, mine, theirs)]
    if all(isinstance(each, dict) for each in three):
        merged = {
            name: _merged(*(each.get(name, _ABSENT) for each in three), key=name)  # type: ignore[misc]
            for name in three[2] | three[1]
        }
        return {name: value for name, value in merged.items() if value is not _ABSENT}
    if key == "turns" and all(isinstance(e, list) and len(e) == len(three[0]) for e in three):
        return [_merged(*turn) for turn in zip(*three, strict=True)]
    return mine

"""One person's edit of a case, laid over what the case has become since they opened it.

A case is merged as the conversation that the editor shows: a list of turns, each with its question
and its expected answer, wherever the file writes those.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple

from casewright.cases.diff import FieldChange
from casewright.cases.edits import change_each, with_values
from casewright.core import Suite
from casewright.errors import DataPath
from casewright.files.json_text import as_text
from casewright.files.matching import same
from casewright.suites.answers import ANSWER_CHECKS

Data = dict[str, Any]

_ABSENT: Any = object()
#: Maps whose absence only means that they are empty.
_OPEN_MAPS = ("expect", "params", "metadata", "data")
_LEAST_LIKENESS = 0.6


class Merge(NamedTuple):
    data: Data
    #: What both changed, and where mine was taken. Turns are counted as they were at the start.
    clashes: list[DataPath]


def with_edit(suite: Suite, id: str, base: Data, mine: Data) -> Suite:
    """Make in the case `id` the changes that turn the data `base` into `mine`, and no others."""
    theirs = suite.case(id).to_data()
    merged = merge_cases(base, mine, theirs).data
    changes = {k: v for k, v in merged.items() if not _same(v, theirs.get(k, _ABSENT))}
    gone = [key for key in theirs if key not in merged]
    # Not `update_case`, which would keep the options that a person has just switched off.
    return change_each(suite, id, lambda case: with_values(case, changes, gone))


def merge_cases(base: Data, mine: Data, theirs: Data) -> Merge:
    """Keep the changes of both. An edit follows its turn, wherever that has moved."""
    if same(base, theirs) or same(base, mine):
        return Merge(mine if same(base, theirs) else theirs, [])
    clashes: list[DataPath] = []
    three = [_as_conversation(each) for each in (base, mine, theirs)]
    turns = _merged_turns([each.pop("turns") for each in three], clashes)
    merged = _merged(three, (), clashes)
    is_short = not (mine.get("turns") and theirs.get("turns"))
    return Merge(_as_case(merged, turns, is_short), clashes)


def changes_in(base: Data, now: Data) -> list[FieldChange]:
    """List how a case has changed. A new turn is counted as it is now, and others as they were."""
    old, new = _as_conversation(base), _as_conversation(now)
    was, turns = old.pop("turns"), new.pop("turns")
    changes, places = list(_differences(old, new, ())), _align(was, turns)
    for index, turn in enumerate(was):
        later = _content(turns[places[index]]) if index in places else _ABSENT
        changes += _differences(_content(turn), later, ("turns", index))
    for place in sorted(set(range(len(turns))) - set(places.values())):
        changes += _differences(_ABSENT, _content(turns[place]), ("turns", place))
    return changes


def _as_conversation(case: Data) -> Data:
    """Spell out the turns, and give each its `answer`. The case's own is its last turn's."""
    data = dict(case)
    short = [{"input": data.pop("input")}] if "input" in data else []
    turns = data["turns"] = [dict(turn) for turn in data.get("turns") or short]
    for turn in turns:
        _move_answer(turn, turn)
    if turns and "answer" not in turns[-1] and _move_answer(data, turns[-1]):
        turns[-1]["on_case"] = True
    return data


def _move_answer(owner: Data, turn: Data) -> bool:
    expect = dict(owner.get("expect") or {})
    if not (check := next((name for name in ANSWER_CHECKS if name in expect), None)):
        return False
    turn["answer"] = {"check": check, "value": expect.pop(check)}
    del owner["expect"]
    if expect:
        owner["expect"] = expect
    return True


def _as_case(data: Data, turns: list[Data], is_short: bool) -> Data:
    data, turns = dict(data), [dict(turn) for turn in turns]
    is_short = is_short and len(turns) == 1 and turns[0].keys() <= {"input", "answer", "on_case"}
    for turn in turns:
        on_case = (turn.pop("on_case", False) or is_short) and turn is turns[-1]
        if answer := turn.pop("answer", None):
            owner = data if on_case and "simulate" not in data else turn
            owner["expect"] = owner.get("expect", {}) | {answer["check"]: answer["value"]}
    if is_short and "expect" not in turns[0]:
        return data | turns[0]
    return data | {"turns": turns} if turns else data


def _content(turn: Data) -> Data:
    return {key: value for key, value in turn.items() if key != "on_case"}


def _same(one: Any, other: Any) -> bool:
    return one is other or (_ABSENT not in (one, other) and same(one, other))


def _as_maps(values: list[Any], path: DataPath) -> list[Data] | None:
    """Return the values if they are maps, whose keys can be taken one by one."""
    if path[-1:] and path[-1] in _OPEN_MAPS:
        values = [{} if each is _ABSENT else each for each in values]
    return values if all(isinstance(each, dict) for each in values) else None


def _merged(three: list[Any], path: DataPath, clashes: list[DataPath]) -> Any:
    base, mine, theirs = three
    if _same(base, mine):
        return theirs
    if _same(base, theirs) or _same(mine, theirs):
        return mine
    if not (maps := _as_maps(three, path)):
        clashes.append(path)
        return mine
    merged = {
        key: _merged([each.get(key, _ABSENT) for each in maps], (*path, key), clashes)
        for key in maps[0] | maps[2] | maps[1]
    }
    return {key: value for key, value in merged.items() if value is not _ABSENT} or _ABSENT


def _differences(old: Any, new: Any, path: DataPath) -> Iterator[FieldChange]:
    if _same(old, new):
        return
    if maps := _as_maps([old, new], path):
        for key in maps[0] | maps[1]:
            yield from _differences(
                maps[0].get(key, _ABSENT), maps[1].get(key, _ABSENT), (*path, key)
            )
    elif old is _ABSENT:
        yield FieldChange(path, "added", None, new)
    elif new is _ABSENT:
        yield FieldChange(path, "removed", old, None)
    else:
        yield FieldChange(path, "changed", old, new)


def _merged_turns(three: list[list[Data]], clashes: list[DataPath]) -> list[Data]:
    base, mine, theirs = three
    in_mine, in_theirs = _align(base, mine), _align(base, theirs)
    kept: dict[int, Data] = {}
    for index, turn in enumerate(base):
        own = mine[in_mine[index]] if index in in_mine else None
        other = theirs[in_theirs[index]] if index in in_theirs else None
        if merged := _merged_turn(turn, own, other, ("turns", index), clashes):
            kept[index] = merged
    # Their order stands. A turn that only I have goes after the one before it in mine.
    origins = {place: index for index, place in in_theirs.items()}
    order = [kept.get(origins[n]) if n in origins else turn for n, turn in enumerate(theirs)]
    turns = [turn for turn in order if turn]
    added = [turn for place, turn in enumerate(theirs) if place not in origins]
    origins, at = {place: index for index, place in in_mine.items()}, 0
    for place, turn in enumerate(mine):
        if place not in origins:
            # We may both have added the same turn.
            following = turns[at : at + 1]
            if following and following[0] in added and same(_content(turn), _content(turns[at])):
                turn = turns[at]
        elif not (turn := kept.get(origins[place], {})):
            continue
        if (found := next((n for n, each in enumerate(turns) if each is turn), None)) is None:
            turns.insert(found := at, turn)
        at = found + 1
    return turns


def _merged_turn(
    base: Data, mine: Data | None, theirs: Data | None, path: DataPath, clashes: list[DataPath]
) -> Data | None:
    if mine is None or theirs is None:
        if (left := mine or theirs) is None or same(_content(left), _content(base)):
            return None
        clashes.append(path)
        return mine
    asked = base.get("input")
    for one, other in ((mine, theirs), (theirs, mine)):
        # An answer must not come to stand under a question that its writer never saw.
        if not (
            _is_rewording(asked, one.get("input"))
            or same(one.get("input"), other.get("input"))
            or same(_content(other), _content(base))
        ):
            clashes.append(path)
            return mine
    merged: Data = _merged([base, mine, theirs], path, clashes)
    return merged


def _is_rewording(one: Any, other: Any) -> bool:
    """Whether two questions are mostly the same words, about the same numbers and ids."""
    if same(one, other):
        return True
    first, second = (re.findall(r"\w+", as_text(each).casefold()) for each in (one, other))
    ids = [{word for word in words if not word.isalpha()} for words in (first, second)]
    return ids[0] == ids[1] and SequenceMatcher(None, first, second).ratio() >= _LEAST_LIKENESS


def _likeness(old: Data, new: Data) -> int:
    """Score how surely `new` is what became of `old`. 0 is no sign of it."""
    asked = old.get("input"), new.get("input")
    question = 4 if same(*asked) else 2 if _is_rewording(*asked) else 0
    expected = [[turn.get("answer"), turn.get("expect")] for turn in (old, new)]
    return question + bool(same(*expected) and (question or any(expected[0])))


def _align(old: list[Data], new: list[Data]) -> dict[int, int]:
    """Return the place in `new` of each turn of `old` that is still there."""
    before, after = ([as_text(turn.get("input")) for turn in turns] for turns in (old, new))
    # A question that is asked once is that turn, even if it has been moved.
    places = {
        index: after.index(text)
        for index, text in enumerate(before)
        if before.count(text) == after.count(text) == 1
    }
    taken = set(places.values())
    # The best pairing in order, of each prefix of `old` with each of `new`.
    row: list[tuple[int, dict[int, int]]] = [(0, {})] * (len(new) + 1)
    for i, turn in enumerate(old):
        above, row = row, [row[0]]
        for j, later in enumerate(new):
            best = max(above[j + 1], row[j], key=lambda pairing: pairing[0])
            is_free = places[i] == j if i in places else j not in taken
            if is_free and (score := _likeness(turn, later)) and above[j][0] + score > best[0]:
                best = above[j][0] + score, above[j][1] | {i: j}
            row.append(best)
    in_order = row[-1][1]
    places |= in_order
    # Where as many turns came as went, each was written over the one in its place.
    anchors, taken = [(-1, -1), *in_order.items(), (len(old), len(new))], set(places.values())
    for (i, j), (next_i, next_j) in pairwise(anchors):
        gone = [index for index in range(i + 1, next_i) if index not in places]
        come = [place for place in range(j + 1, next_j) if place not in taken]
        if len(gone) == len(come):
            places.update(zip(gone, come, strict=True))
    return places

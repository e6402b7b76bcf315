"""Adding, changing and removing cases. Each function returns a new suite."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from casewright.core import Case, Selection, Suite
from casewright.errors import CasewrightError, Problem, suggest_or_list

#: One id or several.
Ids = str | Iterable[str]
#: Cases by their ids, by a selection, or by a function that picks ids from the suite.
Chosen = Ids | Selection | Callable[[Suite], Iterable[str]]


def chosen_ids(suite: Suite, ids: Chosen) -> list[str]:
    """Return the ids of the chosen cases, in the suite's order. Raise for one that no case has.

    An empty list chooses nothing. An empty `Selection`, which a run takes for all, is an error.
    """
    if not isinstance(ids, Selection):
        if not (wanted := _listed(ids(suite) if callable(ids) else ids)):
            return []
        ids = Selection(cases=wanted)
    if not ids.to_data():
        raise CasewrightError("the selection is empty", "give it ids, tags, domains or splits")
    return [case.id for case in ids.apply(suite.cases)]


def add_case(suite: Suite, case: Case | Mapping[str, Any]) -> Suite:
    """Return `suite` with one more case, at the end."""
    case = case if isinstance(case, Case) else Case.from_data(case)
    _require_free(suite, case.id)
    return suite.replace(cases=[*suite.cases, case])


def update_case(
    suite: Suite, id: Chosen, changes: Mapping[str, Any] | None = None, *, unset: Ids = ()
) -> Suite:
    """Return `suite` with some values of one case or several set, and others removed.

    A key is a field such as `title`, or a path into one, such as `expect.max_steps` or
    `turns.0.input`. Lists count from 0, and the index after the last adds an item. A check that is
    given a bare value keeps its other options.
    """
    from casewright.cases.overrides import keep_options

    ids = [suite.case(id).id] if isinstance(id, str) else chosen_ids(suite, id)
    unset = _listed(unset)
    # Of several cases, some may lack what is to be removed. It is a mistake only if all do.
    chosen = set(ids)
    found = {p for c in suite.cases if c.id in chosen for p in unset if _has_path(c, p)}

    def update(old: Case) -> Case:
        gone = [path for path in unset if path not in found or _has_path(old, path)]
        try:
            case = with_values(old, changes or {}, gone)
        except CasewrightError as error:
            label = (f"case {old.id!r}",) if len(ids) > 1 else ()
            raise CasewrightError(problem.under(*label) for problem in error.problems) from None
        return keep_options(with_values(old, {}, [path for path in gone if "expect" in path]), case)

    return change_each(suite, ids, update)


def new_case(id: str, values: Mapping[str, Any]) -> Case:
    """Make a case from values by their paths. Unless it has turns, it has an `input`."""
    has_turns = any(path.startswith("turns") for path in values)
    return with_values(Case(id=id), values if has_turns else {"input": None, **values})


def with_values(case: Case, changes: Mapping[str, Any], unset: Ids = ()) -> Case:
    """Apply `update_case`'s changes to a case that is in no suite."""
    data = case.to_data()
    # All are found before any is removed, so that each index means what the user saw.
    places = {path: _locate(data, path, must_exist=True) for path in _listed(unset)}
    for parent, key in sorted(places.values(), key=lambda p: -p[1] if type(p[1]) is int else 0):
        if isinstance(parent, list) or key in parent:
            del parent[key]
    for path, value in changes.items():
        parent, key = _locate(data, path, must_exist=False)
        parent[key] = copy.deepcopy(value)
    if case.snapshot and data.get("snapshot") == case.snapshot.hash:
        data["snapshot"] = case.snapshot
    changed = Case.from_data(data)
    if changed.id != case.id:
        hint = "set its title, or duplicate it under another id"
        raise CasewrightError("a case's id never changes, because its history follows it", hint)
    return changed


def remove_cases(suite: Suite, ids: Chosen) -> Suite:
    """Return `suite` without these cases."""
    gone = set(chosen_ids(suite, ids))
    return suite.replace(cases=[case for case in suite.cases if case.id not in gone])


def rename_case(suite: Suite, id: str, title: str) -> Suite:
    """Set a case's title. Its id stays, and so its history does."""
    return update_case(suite, id, {"title": title.strip() or None})


def duplicate_case(suite: Suite, id: str, new_id: str | None = None) -> Suite:
    """Return `suite` with a copy of a case just after it, as `new_id` or else `<id>-copy`."""
    original = suite.case(id)
    if new_id is None:
        new_id = free_id(f"{id}-copy", {case.id for case in suite.cases})
    twin = _copy_of(original, new_id)
    _require_free(suite, twin.id)
    after = next(n for n, case in enumerate(suite.cases, 1) if case is original)
    return suite.replace(cases=[*suite.cases[:after], twin, *suite.cases[after:]])


def duplicate_cases(suite: Suite, ids: Chosen) -> Suite:
    """Return `suite` with a copy of each of these cases just after it, as `<id>-copy`."""
    chosen, taken = set(chosen_ids(suite, ids)), {case.id for case in suite.cases}
    cases = []
    for case in suite.cases:
        cases.append(case)
        if case.id in chosen:
            cases.append(_copy_of(case, free_id(f"{case.id}-copy", taken)))
            taken.add(cases[-1].id)
    return suite.replace(cases=cases)


def copy_on_real_tools(suite: Suite, id: str) -> Suite:
    """Return `suite` with a copy of a case that has no snapshot, and may call the real tools."""
    new_id = free_id(f"{id}-live", {case.id for case in suite.cases})
    return change_each(
        duplicate_case(suite, id, new_id), new_id, lambda c: c.replace(snapshot=None, live=True)
    )


def _copy_of(case: Case, id: str) -> Case:
    # A snapshot never changes, so the two can share it: recording again makes another.
    return Case.from_data(case.to_data() | {"id": id, "snapshot": case.snapshot})


def enable_cases(suite: Suite, ids: Chosen) -> Suite:
    """Let these cases run again."""
    return change_each(suite, ids, lambda case: case.replace(disabled=False))


def disable_cases(suite: Suite, ids: Chosen) -> Suite:
    """Keep these cases, but do not run them."""
    return change_each(suite, ids, lambda case: case.replace(disabled=True))


def tag_cases(
    suite: Suite,
    ids: Chosen | None = None,
    *,
    add: Ids = (),
    remove: Ids = (),
    domain: str | None = None,
) -> Suite:
    """Add and remove tags on these cases, or on all. An empty `domain` removes the domain."""
    added, removed = ([tag.strip() for tag in _listed(tags)] for tags in (add, remove))
    # Validated once here, and not for each case.
    labels = Case(id="any", tags=added, domain=domain or None)
    if both := [tag for tag in added if tag in removed]:
        raise CasewrightError(f"the tag {both[0]!r} is both added and removed")

    def retag(case: Case) -> Case:
        tags = [tag for tag in case.tags if tag not in removed]
        tags += (tag for tag in dict.fromkeys(added) if tag not in case.tags)
        return case.replace(tags=tags, domain=case.domain if domain is None else labels.domain)

    return change_each(suite, (case.id for case in suite.cases) if ids is None else ids, retag)


def free_id(wanted: str, taken: Collection[str]) -> str:
    """Return `wanted`, else the first of `wanted-2`, `wanted-3` and so on that is not taken."""
    numbered = (f"{wanted}-{number}" for number in count(2))
    return wanted if wanted not in taken else next(id for id in numbered if id not in taken)


def _listed(values: Ids) -> Sequence[str]:
    return [values] if isinstance(values, str) else list(values)


def _has_path(case: Case, path: str) -> bool:
    try:
        _locate(case.to_data(), path, must_exist=True)
    except CasewrightError:
        return False
    return True


def change_each(suite: Suite, ids: Chosen, change: Callable[[Case], Case]) -> Suite:
    chosen = set(chosen_ids(suite, ids))
    return suite.replace(cases=[change(c) if c.id in chosen else c for c in suite.cases])


def _require_free(suite: Suite, id: str) -> None:
    if any(case.id == id for case in suite.cases):
        message = f"suite {suite.name!r} already has a case {id!r}"
        raise CasewrightError(message, "choose another id, or update that case")


def _locate(data: dict[str, Any], path: str, must_exist: bool) -> tuple[Any, Any]:
    """Return the list or map that holds the value at `path`, and its index or key there."""
    steps = path.replace("[", ".").replace("]", "").split(".")
    parent: Any = data
    for depth, step in enumerate(steps):
        key: str | int = step
        where, is_last = ".".join(steps[:depth]) or "the case", depth == len(steps) - 1
        if isinstance(parent, list):
            most = len(parent) - 1 if must_exist else len(parent)
            if not (step.isdecimal() and len(step) < 10 and int(step) <= most):
                hint = f"it has {len(parent)}, counted from 0"
                raise CasewrightError(f"{where} has no item {step!r}", hint)
            if (key := int(step)) == len(parent):
                parent.append({})
        elif not isinstance(parent, dict):
            raise CasewrightError(
                f"{where} is a single value, so it has no {step!r}", "set it whole"
            )
        elif step not in parent and not (depth == 0 and is_last and step in Case.model_fields):
            if must_exist or not step or (depth == 0 and step not in Case.model_fields):
                hint = suggest_or_list(step, parent if depth else Case.model_fields, most=30)
                raise CasewrightError(Problem(f"{where} has no {step!r}", hint))
            is_list = depth == 0 and Case.model_fields[step].default_factory is list
            parent[step] = [] if is_list else {}
        if not is_last:
            parent = parent[key]
    return parent, key

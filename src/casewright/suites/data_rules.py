"""What a suite's `data` must meet before a check or an approval, and when a case changes suite."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from casewright.copies.sources import resolve_source
from casewright.core import Case, Suite
from casewright.core.check_definition import describe_check
from casewright.core.environment.data import DataSources
from casewright.errors import CasewrightError, DataPath, Problem, suggest_or_list

_END_STATE_CHECKS = ("state", "changes")


def unusable_data(suite: Suite) -> Iterator[Problem]:
    """Yield each source that cannot be read, and each check on data that its case lacks."""
    yield from _unreadable(suite, suite.data, ())
    for index, case in enumerate(suite.cases):
        if case.disabled:
            continue
        yield from _unreadable(suite, case.data, at := ("cases", index))
        yield from _checks_without_data(suite.expectations(case), suite.data_of(case), at)
        for number, turn in enumerate(case.turns):
            if len(case.turns) == 1:
                yield from _checks_without_data(turn.expect, suite.data_of(case), at)
            elif name := next((name for name in _END_STATE_CHECKS if name in turn.expect), None):
                message = f"`{name}` sees the data only at the end of the conversation"
                path = (*at, "turns", number, "expect", name)
                yield Problem(message, "put it under the case's own `expect`", path=path)


def _unreadable(suite: Suite, data: DataSources, at: DataPath) -> Iterator[Problem]:
    for name, source in data.items():
        try:
            resolve_source(name, source, suite.folder)
        except CasewrightError as error:
            yield Problem(str(error), path=(*at, "data", name))


def _checks_without_data(
    expect: dict[str, object], data: DataSources, at: DataPath
) -> Iterator[Problem]:
    if not data:
        for name in (name for name in _END_STATE_CHECKS if name in expect):
            hint = f"give it `data`, or drop a suite's check with `without: [{name}]`"
            yield Problem(f"`{name}` needs data, and the case has none", hint, path=at)
        return
    for use in describe_check("state").expand(expect["state"]) if "state" in expect else ():
        if (named := use.get("data")) is None and len(data) > 1:
            yield Problem("`state` must say which `data` it means", ", ".join(data), path=at)
        elif named is not None and (name := str(named)) not in data:
            hint = suggest_or_list(name, data)
            yield Problem(f"`state` names the data {name!r}, which the case lacks", hint, path=at)


def with_data_from(old: Suite, case: Case, new: Suite) -> Case:
    """Return the case with the data that it had in `old`, as `new` must name it."""
    data = {}
    for name, source in old.data_of(case).items():
        if not Path(source.path).is_absolute():
            path = os.path.relpath((old.folder or Path()) / source.path, new.folder or Path())
            is_same = Path(path) == Path(source.path)
            source = source if is_same else source.replace(path=Path(path).as_posix())
        if name in case.data or new.data.get(name) != source:
            data[name] = source
    return case if data == case.data else case.replace(data=data)

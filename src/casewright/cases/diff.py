"""What differs between two suites, field by field."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from casewright.copies.sources import content_hash
from casewright.core import Suite
from casewright.core.environment.data import DataSource
from casewright.data_files.stored import with_sources
from casewright.errors import DataPath, format_path
from casewright.files.matching import same

_ABSENT: Any = object()
#: Maps that are left out when empty, and whose keys are worth naming one by one.
_OPEN_MAPS = ("expect", "params", "metadata", "tools", "masking", "review", "source")


@dataclass(frozen=True)
class FieldChange:
    """One value that differs. `old` is `None` if it was added, and `new` if it was removed."""

    path: DataPath
    kind: Literal["added", "removed", "changed"]
    old: Any
    new: Any

    @property
    def field(self) -> str:
        return format_path(self.path)

    def to_data(self) -> dict[str, Any]:
        return {"field": self.field, "kind": self.kind, "old": self.old, "new": self.new}


@dataclass(frozen=True)
class SuiteDiff:
    """The differences between two suites. Cases are matched by id, in any order or layout."""

    old: str
    new: str
    settings: list[FieldChange]
    added: list[str]
    removed: list[str]
    changed: dict[str, list[FieldChange]]
    unchanged: int

    def to_data(self) -> dict[str, Any]:
        changed = [
            {
                "case_id": id,
                "fields": sorted({str(change.path[0]) for change in changes}),
                "changes": [change.to_data() for change in changes],
            }
            for id, changes in self.changed.items()
        ]
        return vars(self) | {"settings": [c.to_data() for c in self.settings], "changed": changed}


def diff_suites(old: Suite, new: Suite) -> SuiteDiff:
    """Return the settings and cases that differ, with their old and new values."""
    old, new = _by_content(old), _by_content(new)
    before, after = ({case.id: case.to_data() for case in suite.cases} for suite in (old, new))
    shared = {id: list(_changes(before[id], after[id])) for id in after if id in before}
    changed = {id: changes for id, changes in shared.items() if changes}
    return SuiteDiff(
        old=_label(old),
        new=_label(new),
        settings=list(_changes(_settings(old), _settings(new))),
        added=[id for id in after if id not in before],
        removed=[id for id in before if id not in after],
        changed=changed,
        unchanged=len(shared) - len(changed),
    )


def _by_content(suite: Suite) -> Suite:
    """Name data by its hash, since a version keeps the same data under another path."""

    def named(name: str, source: DataSource) -> DataSource:
        hash = source.hash or content_hash(source, suite.folder)
        return source.replace(path="", hash=hash) if hash else source

    return with_sources(suite, named)


def _settings(suite: Suite) -> dict[str, Any]:
    return suite.replace(approval=None).settings()


def _label(suite: Suite) -> str:
    return f"{suite.name}@{suite.version}" if suite.version else suite.name


def _changes(old: Any, new: Any, path: DataPath = ()) -> Iterator[FieldChange]:
    if same(old, new):
        return
    if path and path[-1] in _OPEN_MAPS and len(path) == (3 if path[0] == "turns" else 1):
        old, new = ({} if value is _ABSENT else value for value in (old, new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif path in (("turns",), ("history",)) and _ABSENT not in (old, new):
        for n in range(max(len(old), len(new))):
            one, other = (items[n] if n < len(items) else _ABSENT for items in (old, new))
            yield from _changes(one, other, (*path, n))
    elif old is _ABSENT:
        yield FieldChange(path, "added", None, new)
    elif new is _ABSENT:
        yield FieldChange(path, "removed", old, None)
    else:
        yield FieldChange(path, "changed", old, new)

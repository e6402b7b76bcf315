"""Taking an edit back."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casewright.core import Case, Suite
from casewright.errors import CasewrightError, Problem
from casewright.files.matching import same
from casewright.suites.transaction import Edit, edit_suite

_CHANGED = "this was changed again since, so it cannot be undone"


@dataclass(frozen=True)
class Reversal:
    """All that one edit changed, each part as it was before and after."""

    path: Path
    #: By id. `None` stands for a case that was not there.
    cases: dict[str, tuple[Case | None, Case | None]]
    #: Where each removed case stood.
    places: dict[str, int]
    settings: dict[str, tuple[Any, Any]]

    @classmethod
    def of(cls, edit: Edit) -> Reversal:
        old, new = ({case.id: case for case in s.cases} for s in (edit.before, edit.after))
        pairs = {id: (old.get(id), new.get(id)) for id in old | new}
        keys = [key for key in Suite.model_fields if key != "cases"]
        settings = {key: (getattr(edit.before, key), getattr(edit.after, key)) for key in keys}
        return cls(
            edit.path,
            {id: pair for id, pair in pairs.items() if not _is_same(*pair)},
            {id: place for place, id in enumerate(old) if id not in new},
            {key: pair for key, pair in settings.items() if pair[0] != pair[1]},
        )

    def apply(self) -> Edit:
        """Put it all back, and keep other edits. If any of it has changed since, write nothing."""
        return edit_suite(self.path, self.reversed)

    def reversed(self, suite: Suite) -> Suite:
        """Return `suite` without the edit."""
        now = {case.id: case for case in suite.cases}
        if not (
            all(_is_same(now.get(id), after) for id, (_, after) in self.cases.items())
            and all(getattr(suite, key) == after for key, (_, after) in self.settings.items())
        ):
            raise CasewrightError(Problem(_CHANGED, code="stale"))
        earlier = (self.cases[id][0] if id in self.cases else case for id, case in now.items())
        cases = [case for case in earlier if case]
        for id, place in self.places.items():
            if removed := self.cases[id][0]:
                cases.insert(place, removed)
        return suite.replace(cases=cases, **{key: old for key, (old, _) in self.settings.items()})


def _is_same(one: Case | None, other: Case | None) -> bool:
    if one is other or one is None or other is None:
        return one is other
    return same(one.to_data(), other.to_data())

"""Choosing some of a suite's cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from casewright.errors import CasewrightError, Problem, suggest_or_list
from casewright.model.case import Case


@dataclass(frozen=True)
class Selection:
    """A case is chosen if it has any value of each kind given, and no excluded tag."""

    cases: Sequence[str] = ()
    tags: Sequence[str] = ()
    exclude_tags: Sequence[str] = ()
    domains: Sequence[str] = ()
    splits: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            object.__setattr__(self, name, (values,) if isinstance(values, str) else tuple(values))

    def to_data(self) -> dict[str, list[str]]:
        return {name: sorted(values) for name, values in asdict(self).items() if values}

    def apply(self, cases: Sequence[Case]) -> list[Case]:
        """The chosen cases. A value that no case has is an error, and so is an empty result."""
        if not self.to_data():
            return list(cases)
        tags = {tag for case in cases for tag in case.tags}
        problems = [
            Problem(f"no case has the {noun} {value!r}", suggest_or_list(value, known))
            for noun, wanted, known in (
                ("id", self.cases, {case.id for case in cases}),
                ("tag", (*self.tags, *self.exclude_tags), tags),
                ("domain", self.domains, {case.domain for case in cases if case.domain}),
                ("split", self.splits, {str(case.split) for case in cases if case.split}),
            )
            for value in wanted
            if value not in known
        ]
        if problems:
            raise CasewrightError(problems)
        ids = set(self.cases)
        chosen = [
            case
            for case in cases
            if (not ids or case.id in ids)
            and (not self.tags or any(tag in self.tags for tag in case.tags))
            and not any(tag in self.exclude_tags for tag in case.tags)
            and (not self.domains or case.domain in self.domains)
            and (not self.splits or case.split in self.splits)
        ]
        if not chosen:
            raise CasewrightError("no case matches all of the filters together")
        return chosen

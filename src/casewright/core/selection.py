"""Choosing some of a suite's cases."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from casewright.core.case import Case
from casewright.core.packed import collect_items, without
from casewright.errors import CasewrightError, Problem, suggest_or_list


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

    def apply(self, cases: Sequence[Case]) -> Sequence[Case]:
        """Return the chosen cases. A value that no case has is an error, as is an empty result."""
        if not self.to_data():
            return collect_items(cases)
        ids, tags, domains, splits = set[str](), set[str](), set[str](), set[str]()
        wanted_ids = set(self.cases)

        def is_left_out(case: Case) -> bool:
            if wanted_ids:
                ids.add(case.id)
            tags.update(case.tags)
            domains.add(case.domain or "")
            splits.add(case.split or "")
            return not (
                (not wanted_ids or case.id in wanted_ids)
                and (not self.tags or any(tag in self.tags for tag in case.tags))
                and not any(tag in self.exclude_tags for tag in case.tags)
                and (not self.domains or case.domain in self.domains)
                and (not self.splits or case.split in self.splits)
            )

        chosen = without(cases, is_left_out)
        problems = [
            Problem(f"no case has the {noun} {value!r}", suggest_or_list(value, known))
            for noun, wanted, known in (
                ("id", self.cases, ids),
                ("tag", (*self.tags, *self.exclude_tags), tags),
                ("domain", self.domains, domains - {""}),
                ("split", self.splits, splits - {""}),
            )
            for value in wanted
            if value not in known
        ]
        if problems:
            raise CasewrightError(problems)
        if not chosen:
            raise CasewrightError("no case matches all of the filters together")
        return chosen

"""Cases that ask the same thing: finding them, their conflicts, and which can be dropped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Literal, NamedTuple

from casewright.cases.expectations import ExpectationReader, Expected
from casewright.cases.normalize import Wordings, gist_of, setting_of
from casewright.cases.weakening import BlockingRules
from casewright.core import Suite
from casewright.core.packed import without
from casewright.errors import CasewrightError


@dataclass(frozen=True)
class DuplicateGroup:
    kind: Literal["exact", "near"]
    case_ids: list[str]
    #: The case that stands for the group. Others stay too if they test something else.
    keep: str
    #: The lowest similarity among the pairs that joined the group.
    similarity: float
    #: Sets of its cases that are given the same and expect different results.
    conflicts: list[list[str]]
    #: The cases that add nothing to the ones that stay.
    drop: list[str]

    @property
    def conflicting(self) -> bool:
        return bool(self.conflicts)


@dataclass(frozen=True)
class DuplicateReport:
    suite_name: str
    threshold: float
    total_cases: int
    groups: list[DuplicateGroup]
    #: Variants that would go with their dropped originals.
    dropped_variant_ids: list[str]

    @property
    def duplicate_case_ids(self) -> list[str]:
        return [id for group in self.groups for id in group.drop]

    def to_data(self) -> dict[str, Any]:
        return {
            "format": 1,
            **vars(self),
            "groups": [vars(group) | {"conflicting": group.conflicting} for group in self.groups],
            "duplicate_case_ids": self.duplicate_case_ids,
            "conflicting_groups": sum(group.conflicting for group in self.groups),
        }


def find_conflicts(suite: Suite) -> list[list[str]]:
    """Return each set of cases that run, ask the same and expect different results, by id.

    A case is not compared with its own variants, and budgets do not count.
    """
    wordings = Wordings()
    for _ in wordings.read(suite.cases):
        pass
    repeats = sorted(wordings.repeats.values())
    at = _members(suite, set(chain.from_iterable(repeats)))
    return [ids for same in repeats for ids in _conflicts([at[n] for n in same], False)]


def find_duplicates(
    suite: Suite, *, threshold: float = 0.85, include_variants: bool = False
) -> DuplicateReport:
    """Group the cases whose inputs are the same or nearly so. No such pair is missed.

    Inputs are compared without case, spacing or the punctuation of prose. Near ones reach
    `threshold`, a Jaccard similarity over words and adjacent pairs of words. A case is compared
    with its own variants only under `include_variants`.
    """
    if not 0 < threshold <= 1:
        raise CasewrightError(f"the threshold must be above 0 and at most 1, not {threshold}")
    wordings = Wordings()
    found = sorted(_clusters(suite, wordings, threshold, include_variants))
    at = _members(suite, {n for places, _ in found for same in places for n in same})
    members = [[at[n] for n in sorted(chain.from_iterable(places))] for places, _ in found]
    conflicts = [
        [
            ids
            for same in places
            if len(same) > 1
            for ids in _conflicts([at[n] for n in same], include_variants)
        ]
        for places, _ in found
    ]
    grouped = {member.id for member in at.values()}
    followers = {id: places for id, places in wordings.variants.items() if id in grouped}
    at |= _members(suite, set(chain.from_iterable(followers.values())) - at.keys())
    variants = {id: [at[n] for n in places] for id, places in followers.items()}
    in_conflict = {id for sets in conflicts for ids in sets for id in ids}
    chooser = _DropChooser(variants, set(wordings.variants), in_conflict)
    # Originals first: a variant that goes with its original cannot stand in for another case.
    for choose_variants in (False, True) if include_variants else (False,):
        for number, cases in enumerate(members):
            chooser.choose(number, [c for c in cases if c.is_variant == choose_variants])
    groups = [
        DuplicateGroup(
            kind="exact" if len(places) == 1 else "near",
            case_ids=[case.id for case in cases],
            keep=min(
                cases, key=lambda c: (chooser.is_dropped(c), c.is_variant, chooser.rank(c))
            ).id,
            similarity=round(similarity, 4),
            conflicts=sets,
            drop=[case.id for case in cases if case.id in chooser.dropped],
        )
        for (places, similarity), cases, sets in zip(found, members, conflicts, strict=True)
    ]
    following = [v.id for id in variants if id in chooser.dropped for v in variants[id]]
    return DuplicateReport(suite.name, threshold, len(suite.cases), groups, following)


def drop_duplicates(suite: Suite, report: DuplicateReport | None = None) -> Suite:
    """Return the suite without the cases that `report` (by default a new one) finds redundant.

    A case goes only if one that stays asks the same but for courtesies, is given the same, checks
    as strictly, and blocks a build wherever it does.
    """
    report = report or find_duplicates(suite)
    gone = {*report.duplicate_case_ids, *report.dropped_variant_ids}
    return suite.replace(cases=without(suite.cases, lambda case: case.id in gone))


class _Member(NamedTuple):
    """What decides whether a case conflicts or can go. A whole case is many times larger."""

    id: str
    lineage: str
    #: It is disabled or rejected, so no run plays it.
    left_out: bool
    accepted: bool
    blocking: BlockingRules
    gist: str
    setting: str
    expected: Expected

    @property
    def is_variant(self) -> bool:
        return self.lineage != self.id


def _members(suite: Suite, places: set[int]) -> dict[int, _Member]:
    reader, members = ExpectationReader(suite), {}
    # In order, because a very large suite is unpacked a stretch at a time.
    for place in sorted(places):
        case = suite.cases[place]
        members[place] = _Member(
            case.id,
            case.lineage,
            case.disabled or case.review_status == "rejected",
            case.review_status == "accepted",
            BlockingRules.of(case),
            gist_of(case),
            setting_of(suite.with_hashed_data(case)),
            reader.read(case),
        )
    return members


def _clusters(
    suite: Suite, wordings: Wordings, threshold: float, include_variants: bool
) -> Iterator[tuple[list[list[int]], float]]:
    """Yield each group's similarity, and the indexes of its cases by wording."""
    from casewright.cases.similarity_join import similar_groups
    from casewright.cases.word_sets import WordSets

    texts = WordSets(wordings.read(suite.cases))
    firsts, repeats, lineages = wordings.firsts, wordings.repeats, wordings.lineages
    # A wording that several lineages share is a group already, and a family of its own.
    exact = {
        first
        for first, places in repeats.items()
        if include_variants or len({lineages[place] for place in places}) > 1
    }
    families = None
    if wordings.variants and not include_variants:
        family_of = {lineage: -number for number, lineage in enumerate(wordings.variants, 1)}
        families = [n if n in exact else family_of.get(lineages[n], n) for n in firsts]
    for cluster in similar_groups(texts, threshold, families):
        places = [firsts[member] for member in cluster.members]
        exact.difference_update(places)
        yield [repeats.get(place, [place]) for place in places], cluster.similarity
    for first in exact:
        yield [repeats[first]], 1.0


def _conflicts(same_wording: list[_Member], include_variants: bool) -> Iterator[list[str]]:
    same_question: defaultdict[str, list[_Member]] = defaultdict(list)
    for case in same_wording:
        if not case.left_out:
            same_question[case.setting].append(case)
    for cases in same_question.values():
        compared = include_variants or len({case.lineage for case in cases}) > 1
        if compared and len({case.expected.results for case in cases}) > 1:
            yield [case.id for case in cases]


class _DropChooser:
    """Decides which cases of each group can go without the suite testing less."""

    def __init__(
        self, variants: dict[str, list[_Member]], originals: set[str], in_conflict: set[str]
    ) -> None:
        self._variants, self._originals, self._in_conflict = variants, originals, in_conflict
        #: The cases that stay, by all that a case must share with the one that takes its place.
        self._kept: defaultdict[Hashable, list[_Member]] = defaultdict(list)
        self.dropped: set[str] = set()

    def is_dropped(self, case: _Member) -> bool:
        return case.id in self.dropped or case.lineage in self.dropped

    def rank(self, case: _Member) -> tuple[Any, ...]:
        """Return a sort key that is lowest for the case most worth keeping."""
        blocking, expected = case.blocking, case.expected
        return (
            not blocking.runs,
            blocking.in_quarantine,
            not case.accepted,
            not self._variants.get(case.id),
            -len(expected.critical) - sum(budget.critical for budget in expected.budgets),
            -len(expected.budgets),
            sum(budget.amount for budget in expected.budgets),
        )

    def choose(self, group: int, cases: list[_Member]) -> None:
        for case in sorted(cases, key=self.rank):
            if self.is_dropped(case):
                continue
            kept = self._kept[group, case.gist, case.setting, case.expected.results]
            if self._can_go(case) and any(_covers(other, case) for other in kept):
                self.dropped.add(case.id)
            else:
                kept.append(case)

    def _can_go(self, case: _Member) -> bool:
        """Whether dropping the case hides no conflict, and loses no variant that matters."""
        return case.id not in self._in_conflict and not any(
            variant.blocking.runs
            or variant.id in self._in_conflict
            or variant.id in self._originals
            for variant in self._variants.get(case.id, ())
        )


def _covers(kept: _Member, case: _Member) -> bool:
    return kept.expected.covers(case.expected) and not case.blocking.lost_in(kept.blocking)

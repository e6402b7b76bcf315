"""Cases that ask the same thing: finding them, their conflicts, and which can be dropped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any, Literal

from casewright.collector import collector_paused
from casewright.curate.expectations import ExpectationReader
from casewright.curate.wording import setting_of, wording_of
from casewright.errors import CasewrightError
from casewright.model import Case, Suite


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
    """The ids of each set of enabled cases that are given the same and expect different results.

    A case is not compared with its own variants, and budgets do not count.
    """
    same_wording: defaultdict[str, list[Case]] = defaultdict(list)
    for case in suite.cases:
        same_wording[wording_of(case)].append(case)
    reader = ExpectationReader(suite)
    return [ids for cases in same_wording.values() for ids in _conflicts(cases, reader, False)]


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
    with collector_paused():
        found = sorted(_clusters(suite.cases, threshold, include_variants))
        reader, variants = ExpectationReader(suite), defaultdict(list)
        for case in suite.cases:
            if _is_variant(case):
                variants[case.lineage].append(case)
        conflicts = [
            [
                ids
                for same in wordings
                if len(same) > 1
                for ids in _conflicts([suite.cases[n] for n in same], reader, include_variants)
            ]
            for wordings, _ in found
        ]
        members = [
            [suite.cases[n] for n in sorted(n for same in wordings for n in same)]
            for wordings, _ in found
        ]
        in_conflict = {id for sets in conflicts for ids in sets for id in ids}
        chooser = _Chooser(reader, variants, in_conflict)
        # Originals first: a variant that goes with its original cannot stand in for another case.
        for choose_variants in (False, True) if include_variants else (False,):
            for number, cases in enumerate(members):
                chooser.choose(number, [c for c in cases if _is_variant(c) == choose_variants])
        groups = [
            DuplicateGroup(
                kind="exact" if len(wordings) == 1 else "near",
                case_ids=[case.id for case in cases],
                keep=min(cases, key=lambda c: (chooser.goes(c), _is_variant(c), _standing(c))).id,
                similarity=round(similarity, 4),
                conflicts=sets,
                drop=[case.id for case in cases if case.id in chooser.dropped],
            )
            for (wordings, similarity), cases, sets in zip(found, members, conflicts, strict=True)
        ]
    following = [v.id for id in variants if id in chooser.dropped for v in variants[id]]
    return DuplicateReport(suite.name, threshold, len(suite.cases), groups, following)


def drop_duplicates(suite: Suite, report: DuplicateReport | None = None) -> Suite:
    """The suite without the cases that `report` (by default, a fresh one) finds redundant.

    A case stays if it is in a conflict, or differs from the others in its checks, params, history,
    time or snapshot. A dropped case takes its variants with it.
    """
    report = report or find_duplicates(suite)
    gone = {*report.duplicate_case_ids, *report.dropped_variant_ids}
    return suite.replace(cases=[case for case in suite.cases if case.id not in gone])


def _clusters(
    cases: Sequence[Case], threshold: float, include_variants: bool
) -> Iterator[tuple[list[list[int]], float]]:
    """Each group, as the places of its cases by wording, with its similarity."""
    from casewright.curate.similarity_join import similar_groups
    from casewright.curate.word_sets import WordSets

    firsts: list[int] = []
    repeats: dict[int, list[int]] = {}

    def new_wordings() -> Iterator[str]:
        # Digests, so that a second copy of every text is never held.
        seen: dict[bytes, int] = {}
        for place, case in enumerate(cases):
            wording = wording_of(case)
            first = seen.setdefault(blake2b(wording.encode(), digest_size=16).digest(), place)
            if first == place:
                firsts.append(place)
                yield wording
            else:
                repeats.setdefault(first, [first]).append(place)

    texts = WordSets(new_wordings())
    # A wording that several lineages share is a group already, and a family of its own.
    exact = {
        first
        for first, places in repeats.items()
        if include_variants or len({cases[place].lineage for place in places}) > 1
    }
    family_of = {} if include_variants else {c.lineage: -1 for c in cases if _is_variant(c)}
    family_of = {lineage: -number for number, lineage in enumerate(family_of, 1)}
    families = [n if n in exact else family_of.get(cases[n].lineage, n) for n in firsts]
    for cluster in similar_groups(texts, threshold, families):
        places = [firsts[member] for member in cluster.members]
        exact.difference_update(places)
        yield [repeats.get(place, [place]) for place in places], cluster.similarity
    for first in exact:
        yield [repeats[first]], 1.0


def _conflicts(
    same_wording: list[Case], reader: ExpectationReader, include_variants: bool
) -> Iterator[list[str]]:
    if len(same_wording) < 2:
        return
    same_question: defaultdict[str, list[Case]] = defaultdict(list)
    for case in same_wording:
        if not case.disabled:
            same_question[setting_of(case)].append(case)
    for cases in same_question.values():
        compared = include_variants or len({case.lineage for case in cases}) > 1
        if compared and len({reader.read(case).results for case in cases}) > 1:
            yield [case.id for case in cases]


def _is_variant(case: Case) -> bool:
    return case.lineage != case.id


def _standing(case: Case) -> tuple[bool, bool]:
    """Lowest for the case that is best kept: one that runs, and that has been accepted."""
    status = case.review_status
    return case.disabled or status == "rejected", status != "accepted"


class _Chooser:
    """Decides which cases of each group can go without the suite testing less."""

    def __init__(
        self, reader: ExpectationReader, variants: dict[str, list[Case]], in_conflict: set[str]
    ) -> None:
        self._reader, self._variants, self._in_conflict = reader, variants, in_conflict
        #: For each group, setting and expected result, the budgets of the cases that stay.
        self._kept: defaultdict[Hashable, set[frozenset[Hashable]]] = defaultdict(set)
        self.dropped: set[str] = set()

    def goes(self, case: Case) -> bool:
        return case.id in self.dropped or case.lineage in self.dropped

    def choose(self, group: int, cases: list[Case]) -> None:
        for case in sorted(cases, key=_standing):
            if self.goes(case):
                continue
            expected = self._reader.read(case)
            kept = self._kept[group, setting_of(case), expected.results]
            if any(expected.budgets <= budgets for budgets in kept) and self._can_go(case):
                self.dropped.add(case.id)
            else:
                kept.add(expected.budgets)

    def _can_go(self, case: Case) -> bool:
        """Not if that would settle a conflict, or lose a variant that has become its own test."""
        return case.id not in self._in_conflict and all(
            variant.id not in self._in_conflict
            and variant.id not in self._variants
            and self._reader.read(variant) == self._reader.read(case)
            and setting_of(variant) == setting_of(case)
            for variant in self._variants.get(case.id, ())
        )

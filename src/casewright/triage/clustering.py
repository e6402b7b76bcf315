"""Sorting the conversations of one cause into clusters, a few at a time, with no model.

A cluster is the sum of its members' features. Two wordings of one fault may share few words, but
their clusters have the same mix of requests, comments and tools, and so are merged as they grow.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from casewright.triage.features import COMMENT, EVIDENCE, REQUEST, TOOLS

#: Each part of it has length 1.
Vector = dict[str, float]
Rarity = Callable[[str], float]


class Likeness(NamedTuple):
    """How much each part of a conversation counts, and the mean cosine from which two are alike."""

    weights: Mapping[str, float]
    #: For one conversation, whose few words can match only some of a cluster's.
    to_join: float
    to_merge: float


_OF_ERRORS = Likeness({EVIDENCE: 0.6, TOOLS: 0.25, REQUEST: 0.15}, 0.6, 0.6)
LIKENESS = {
    "error": _OF_ERRORS,
    "tool_error": _OF_ERRORS,
    "check": Likeness({EVIDENCE: 0.35, TOOLS: 0.3, REQUEST: 0.35}, 0.36, 0.5),
    "feedback": Likeness({EVIDENCE: 0.4, COMMENT: 0.25, REQUEST: 0.2, TOOLS: 0.15}, 0.5, 0.52),
    "new": Likeness({REQUEST: 0.7, TOOLS: 0.3}, 0.5, 0.5),
}
#: Evidence that is this alike is enough, whatever was asked.
_SAME_EVIDENCE = 0.75
#: Two clusters are also one if their users complain alike, and their evidence has words in common.
_SAME_COMPLAINTS, _RELATED_EVIDENCE = 0.6, 0.1
_SAME_TOOLS = 0.7
_FEATURES_OF_A_PART = 40
_FEW = 2
#: Past this many clusters of one cause, the smallest take no more members.
MOST_OPEN = 600


@dataclass(eq=False)
class WordCluster:
    id: str
    size: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    vector: Vector = field(default_factory=dict)
    parts: frozenset[str] = frozenset()
    indexed_size: int = 0
    #: How many members it was shown with before this batch.
    earlier_size: int = 0


def commonest(counts: Mapping[str, int], most: int) -> dict[str, int]:
    """Keep the `most` commonest features of each part."""
    taken: Counter[str] = Counter()
    kept = {}
    for feature in sorted(counts, key=lambda each: (-counts[each], each)):
        if taken[feature[0]] < most:
            taken[feature[0]] += 1
            kept[feature] = counts[feature]
    return kept


def vector_of(counts: Mapping[str, int], rarity: Rarity) -> Vector:
    if len(counts) > _FEATURES_OF_A_PART:
        counts = commonest(counts, _FEATURES_OF_A_PART)
    weights = {feature: times * rarity(feature) for feature, times in counts.items()}
    squares: defaultdict[str, float] = defaultdict(float)
    for feature, weight in weights.items():
        squares[feature[0]] += weight * weight
    return {feature: weight / math.sqrt(squares[feature[0]]) for feature, weight in weights.items()}


def _complain_alike(one: WordCluster, other: WordCluster) -> bool:
    """Only words that several users wrote count, as a stray grumble fits any fault."""
    repeated = (
        f for f in one.vector if f[0] == COMMENT and min(one.counts[f], other.counts[f]) > 1
    )
    return sum(one.vector[f] * other.vector.get(f, 0) for f in repeated) >= _SAME_COMPLAINTS


class Clustering:
    """The clusters of one cause. Those that are `pinned` keep their ids in any merge."""

    def __init__(
        self, kind: str, clusters: Iterable[WordCluster], rarity: Rarity, pinned: Collection[str]
    ) -> None:
        self._likeness, self._rarity, self._pinned = LIKENESS[kind], rarity, pinned
        self._index: defaultdict[str, dict[WordCluster, float]] = defaultdict(dict)
        self._open: dict[str, WordCluster] = {}
        self.changed: dict[str, WordCluster] = {}
        #: For each cluster that is gone, the one that took it in.
        self.merged: dict[str, str] = {}
        for cluster in clusters:
            self._enter(cluster)

    def add(
        self,
        features: Collection[str],
        times: int,
        new_id: Callable[[], str],
        fixed: Collection[str] = (),
    ) -> str:
        """Put `times` members in the nearest cluster or a new one, and return its id.

        `fixed` are the clusters whose faults had been fixed by then. A fix may only have changed a
        fault's words, so what is new in words alone goes to one of those.
        """
        cluster = self.nearest(features)[0] or self._with_same_tools(features, fixed)
        cluster = cluster or WordCluster(new_id())
        cluster.size += times
        cluster.counts.update(dict.fromkeys(features, times))
        self.changed[cluster.id] = cluster
        if cluster.size > 1.2 * cluster.indexed_size:
            self._enter(cluster)
        if len(self._open) > 2 * MOST_OPEN:
            self.merge()
            for small in sorted(self._open.values(), key=self._rank)[:-MOST_OPEN]:
                self._leave(small)
        return cluster.id

    def nearest(self, features: Collection[str]) -> tuple[WordCluster | None, float]:
        """Return the cluster that these features fit, if any does, and how well."""
        return self._nearest(vector_of(dict.fromkeys(features, 1), self._rarity))

    def _with_same_tools(
        self, features: Collection[str], ids: Collection[str]
    ) -> WordCluster | None:
        vector = vector_of({f: 1 for f in features if f[0] == TOOLS}, self._rarity) if ids else {}
        fits = {
            cluster: sum(value * cluster.vector.get(f, 0) for f, value in vector.items())
            for cluster in filter(None, map(self._open.get, ids))
        }
        best = max(fits, key=fits.__getitem__, default=None)
        return best if best and fits[best] >= _SAME_TOOLS else None

    def merge(self) -> None:
        """Merge each changed or pinned cluster with any that is like it."""
        pinned = {id: each for id, each in self._open.items() if id in self._pinned}
        queue = [each for each in (pinned | self.changed).values() if each.id in self._open]
        for cluster in queue:
            self._enter(cluster)
        while queue:
            again = []
            for cluster in sorted(queue, key=self._rank):
                if cluster.id in self._open and (
                    other := self._nearest(cluster.vector, cluster)[0]
                ):
                    again.append(self._join(*sorted((cluster, other), key=self._rank)))
            queue = again

    def survivor_of(self, id: str) -> str:
        while id in self.merged:
            id = self.merged[id]
        return id

    def _rank(self, cluster: WordCluster) -> tuple[bool, int, int, str]:
        # What was there before this batch has been shown, so its id comes before a new one.
        return cluster.id in self._pinned, cluster.earlier_size, cluster.size, cluster.id

    def _join(self, lesser: WordCluster, greater: WordCluster) -> WordCluster:
        greater.size += lesser.size
        greater.counts.update(lesser.counts)
        self._leave(lesser)
        self._enter(greater)
        self.merged[lesser.id], self.changed[greater.id] = greater.id, greater
        self.changed.pop(lesser.id, None)
        return greater

    def _nearest(
        self, vector: Vector, own: WordCluster | None = None
    ) -> tuple[WordCluster | None, float]:
        weights, to_join, to_merge = self._likeness
        threshold = to_merge if own and own.size > _FEW else to_join
        totals: defaultdict[WordCluster, float] = defaultdict(float)
        evidence: defaultdict[WordCluster, float] = defaultdict(float)
        for feature, value in vector.items():
            sums = evidence if feature[0] == EVIDENCE else totals
            value *= weights[feature[0]]
            for cluster, theirs in self._index.get(feature, {}).items():
                sums[cluster] += value * theirs
        parts = {feature[0] for feature in vector}
        best, best_fit = None, 0.0
        for cluster in totals | evidence:
            if own and (cluster is own or (own.id in self._pinned and cluster.id in self._pinned)):
                continue
            # Many users leave no comment, which says nothing against a match.
            compared = (parts | cluster.parts) - ({COMMENT} - (parts & cluster.parts))
            fit = (totals[cluster] + evidence[cluster]) / sum(map(weights.__getitem__, compared))
            shared = evidence[cluster] / weights.get(EVIDENCE, 1)
            if shared >= _SAME_EVIDENCE or (
                own and shared >= _RELATED_EVIDENCE and _complain_alike(own, cluster)
            ):
                fit = max(fit, to_merge + fit / 100)
            if (fit := round(fit, 9)) >= threshold and fit > best_fit:
                best, best_fit = cluster, fit
        return best, best_fit

    def _enter(self, cluster: WordCluster) -> None:
        self._leave(cluster)
        cluster.vector, cluster.indexed_size = vector_of(cluster.counts, self._rarity), cluster.size
        cluster.parts = frozenset(feature[0] for feature in cluster.vector)
        for feature, value in cluster.vector.items():
            self._index[feature][cluster] = value
        self._open[cluster.id] = cluster

    def _leave(self, cluster: WordCluster) -> None:
        if self._open.pop(cluster.id, None):
            for feature in cluster.vector:
                del self._index[feature][cluster]

"""Grouping texts by Jaccard similarity: exactly, but without looking at every pair.

Two similar texts share one of their rarest features, so only texts with such a token in common
meet. Their sizes and bitmaps rule out most of those, and the rest are counted exactly. Pairs
inside one group are skipped, or a large group would cost the square of its size.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from casewright.cases.word_sets import Array, Sketch, WordSets, distinct

_BATCH_PAIRS = 1 << 16
_BATCH_TOKENS = 1 << 17
# The filters work to a slightly lower threshold, so that rounding cannot lose a pair.
_SLACK = 1e-9


class Cluster(NamedTuple):
    members: list[int]
    #: The lowest similarity among the pairs that joined it.
    similarity: float


def similar_groups(
    texts: WordSets, threshold: float, families: Sequence[int] | None = None
) -> list[Cluster]:
    """Group the texts that pairs at or above `threshold` connect. A pair spans two families."""
    if len(texts) < 2:
        return []
    family = np.arange(len(texts)) if families is None else np.asarray(families)
    loose = threshold * (1 - _SLACK)
    sketch, groups = texts.sketch(loose), _Groups(len(texts))
    # The bitmaps folded to two integers a text, for a first and cheapest look.
    folded = np.bitwise_xor.reduce(sketch.bitmaps.reshape(len(texts), 2, -1), axis=2).T.copy()
    limits = np.minimum(_most_differing(2 * sketch.sizes, loose), 128).astype(np.uint8)
    for postings in _postings(sketch, loose):
        for left, right in _candidates(postings, folded, limits, groups):
            apart = (family[left] != family[right]) & (groups.roots(left) != groups.roots(right))
            if apart.any():
                groups.join(*_similar_pairs(texts, sketch, left[apart], right[apart], threshold))
    return groups.clusters()


def _similar_pairs(
    texts: WordSets, sketch: Sketch, left: Array, right: Array, threshold: float
) -> tuple[Array, Array, Array]:
    """Keep the pairs that reach `threshold`, with their exact similarity."""
    differing = np.bitwise_count(sketch.bitmaps[left] ^ sketch.bitmaps[right]).sum(axis=1)
    allowed = _most_differing(sketch.sizes[left] + sketch.sizes[right], threshold * (1 - _SLACK))
    pairs = distinct((left * len(texts) + right)[differing <= allowed])
    left, right = np.divmod(pairs, len(texts))
    union = texts.union_sizes(left, right)
    similarity = (sketch.sizes[left] + sketch.sizes[right] - union) / union
    similar = similarity >= threshold
    return left[similar], right[similar], similarity[similar]


def _most_differing(both_sizes: Array, threshold: float) -> Array:
    """Return how many features of a similar pair can be in only one of its texts."""
    return both_sizes * ((1 - threshold) / (1 + threshold))


class _Postings(NamedTuple):
    """Texts listed under their rarest tokens, shortest first, and the searches to make there."""

    listed: Array
    #: The number of the list that each entry of `listed` is in.
    lists: Array
    #: Each seeker's partners are among `listed[low:high]`.
    seekers: Array
    low: Array
    high: Array


def _postings(sketch: Sketch, threshold: float) -> Iterator[_Postings]:
    """Build the posting lists, for a share of the tokens at a time."""
    total = len(sketch.sizes)
    by_size = sketch.sizes.argsort(kind="stable")
    rank = by_size.argsort()
    shorter_than = sketch.sizes[by_size].searchsorted(np.arange(sketch.sizes.max() + 2))
    parts = min(len(sketch.tokens) // _BATCH_TOKENS + 1, 64)
    part_of = (sketch.tokens % parts).astype(np.uint8)
    for part in range(parts):
        chosen = np.flatnonzero(part_of == part)
        keys = sketch.tokens[chosen].astype(np.int64) * total + rank[sketch.texts[chosen]]
        order = keys.argsort()
        keys, chosen = keys[order], chosen[order]
        texts, positions = sketch.texts[chosen].astype(np.int64), sketch.positions[chosen]
        sizes = sketch.sizes[texts]
        # A text is only sought by longer ones, which must share more of it.
        is_listed = positions <= _most_differing(sizes, threshold)
        index = keys[is_listed]
        # If this is the first token that a pair shares, the rarer ones are the seeker's alone.
        longest = np.clip((sizes - positions) * (1 + 1 / threshold) - sizes, 0, sizes).astype(int)
        shortest = np.ceil(sizes * threshold).astype(int)
        list_start = keys - keys % total
        low = index.searchsorted(list_start + shorter_than[shortest])
        high = index.searchsorted(np.minimum(keys, list_start + shorter_than[longest + 1]))
        lists = (np.diff(index // total, prepend=-1) > 0).cumsum() - 1
        seeks = low < high
        yield _Postings(texts[is_listed], lists, texts[seeks], low[seeks], high[seeks])


def _candidates(
    postings: _Postings, folded: Array, limits: Array, groups: _Groups
) -> Iterator[tuple[Array, Array]]:
    """Yield batches of pairs whose `folded` bitmaps are within `limits`, for the caller to join.

    Each round looks further down the lists than the last. Near neighbours form the large groups
    early, and from then on a list's largest group seeks only among the outsiders.
    """
    listed, lists, seekers, low, high = postings
    width = 1
    while len(seekers):
        weights = groups.weights(listed)
        largest = np.zeros(lists[-1] + 1, np.int64)
        np.maximum.at(largest, lists, weights)
        is_outsider = weights != largest[lists]
        # The places in `listed`: some padding, all of them, then the outsiders' once more.
        places = np.r_[np.zeros(width, np.int64), : len(listed), np.flatnonzero(is_outsider)]
        outsiders_before = np.r_[0, is_outsider.cumsum()] + len(listed)
        inside = groups.weights(seekers) == largest[lists[low]]
        start, stop = (np.where(inside, outsiders_before[at], at) + width for at in (low, high))
        partners = listed[places]
        windows = [sliding_window_view(half[partners], width) for half in folded]

        step = max(_BATCH_PAIRS // width, 1)
        for at in range(0, len(seekers), step):
            batch = at + np.flatnonzero(start[at : at + step] < stop[at : at + step])
            left, first = seekers[batch], stop[batch] - width
            differing = np.bitwise_count(windows[0][first] ^ folded[0][left, None])
            differing += np.bitwise_count(windows[1][first] ^ folded[1][left, None])
            row, column = np.divmod(np.flatnonzero(differing <= limits[left, None]), width)
            found = first[row] + column
            if (wanted := found >= start[batch][row]).any():
                yield left[row[wanted]], partners[found[wanted]]

        more = stop - width > start
        seekers, low, high = seekers[more], low[more], places[stop[more] - width]
        width = min(width * (4 if width < 64 else 2), _BATCH_PAIRS)


class _Groups:
    """Union-find, which also keeps each group's weakest link."""

    def __init__(self, total: int) -> None:
        self._parents = np.arange(total)
        self._sizes = np.ones(total, np.int64)
        self._weakest = np.ones(total)

    def roots(self, members: Array) -> Array:
        while not np.array_equal(parents := self._parents[members], members):
            members = parents
        return members

    def weights(self, members: Array) -> Array:
        """Return a number that names each member's group, and is higher for a larger one."""
        roots = self.roots(members)
        weights: Array = self._sizes[roots] * len(self._sizes) + roots
        return weights

    def join(self, left: Array, right: Array, similarity: Array) -> None:
        # Single items are quicker to reach through a memoryview than through numpy.
        parents, sizes, weakest = self._parents.data, self._sizes.data, self._weakest.data
        order = (-similarity).argsort(kind="stable")
        for a, b, link in zip(*(x[order].tolist() for x in (left, right, similarity)), strict=True):
            while parents[a] != a:
                a = parents[a]
            while parents[b] != b:
                b = parents[b]
            if a != b:
                if sizes[a] < sizes[b]:
                    a, b = b, a
                parents[b] = a
                sizes[a] += sizes[b]
                weakest[a] = min(weakest[a], weakest[b], link)

    def clusters(self) -> list[Cluster]:
        roots = self.roots(np.arange(len(self._parents)))
        grouped = np.flatnonzero(self._sizes[roots] > 1)
        members: dict[int, list[int]] = {}
        for member, root in zip(grouped.tolist(), roots[grouped].tolist(), strict=True):
            members.setdefault(root, []).append(member)
        return [Cluster(group, float(self._weakest[root])) for root, group in members.items()]

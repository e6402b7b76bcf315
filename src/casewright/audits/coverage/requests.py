"""Kinds of request that are like no case.

A kind is one request, with all others that it would cover if it were a case. They are picked
greedily, so the largest gap is where one new case does most.
"""

from __future__ import annotations

import heapq
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from casewright.audits.coverage.traffic import Conversation, ConversationGroup
from casewright.cases.embeddings import embed
from casewright.cases.normalize import normalise
from casewright.core import digest

#: The cosine from which a case covers a request.
ALIKE_IN_WORDS = 0.35
ALIKE_IN_MEANING = 0.7

#: Only so many requests are tried as the centre of a kind. All are counted.
_MOST_CENTRES = 4000
_CELLS = 1 << 23
_ROUNDING = 1e-5
_PROBES = 200
_FEWEST_PROBES = 20
#: A NumPy array or a SciPy sparse one, with a row for each text.
Vectors = Any

# Scripts that put no space between words: Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_PIECE = 4


class RequestGaps(NamedTuple):
    gaps: list[ConversationGroup]
    #: The conversations that have no case, in a gap or not.
    uncovered: int
    #: Most requests are alike to most others, so kinds cannot be told apart.
    blurred: bool


def request_gaps(
    traffic: Sequence[Conversation],
    cases: Sequence[str],
    model: str | None,
    alike: float,
    smallest: int,
) -> RequestGaps:
    """Cluster the requests that are like none in `cases`: by `model`, or else by their words."""
    by_request: dict[str, list[int]] = {}
    for place, conversation in enumerate(traffic):
        if conversation.request:
            by_request.setdefault(conversation.request, []).append(place)
    # Commonest first, and then by hash: any first part is a fair sample.
    texts = sorted(by_request, key=lambda text: (-len(by_request[text]), digest(text)))
    both = [*texts, *dict.fromkeys(filter(None, cases))]
    vectors = embed(both, model) if model else _word_vectors(list(map(normalise, both)), len(texts))
    asked, known, alike = vectors[: len(texts)], vectors[len(texts) :], alike - _ROUNDING
    nearest = np.concatenate([block.max(axis=1, initial=-1) for block in _cosines(asked, known)])
    far = np.flatnonzero(nearest < alike)
    weights = np.array([len(by_request[texts[row]]) for row in far], np.int64)
    gaps = [
        ConversationGroup("", [place for row in far[kind] for place in by_request[texts[row]]])
        for kind in _clusters(asked[far], weights, alike, smallest)
    ]
    return RequestGaps(gaps, int(weights.sum()), _is_blurred(asked[:_PROBES], alike))


def _clusters(
    vectors: Vectors, weights: NDArray[Any], alike: float, smallest: int
) -> Iterator[NDArray[Any]]:
    """Yield the rows of each kind of request, from its centre outwards."""
    if not len(weights):
        return
    centres = vectors[:_MOST_CENTRES]
    near = np.concatenate([np.packbits(b >= alike, axis=1) for b in _cosines(centres, vectors)])
    left = weights.copy()

    def reach(centre: int) -> NDArray[Any]:
        rows = np.flatnonzero(np.unpackbits(near[centre]))
        return rows[left[rows] > 0]

    # A centre's gain only falls, so it is counted again only when it comes to the top.
    queue = [(-int(left[reach(centre)].sum()), centre) for centre in range(len(near))]
    heapq.heapify(queue)
    while queue and -queue[0][0] >= smallest:
        old_gain, centre = heapq.heappop(queue)
        if not left[centre]:
            continue
        rows = reach(centre)
        if (gain := int(left[rows].sum())) < -old_gain:
            heapq.heappush(queue, (-gain, centre))
            continue
        left[rows] = 0
        cosines = next(_cosines(vectors[[centre]], vectors[rows]))[0]
        yield rows[np.lexsort((-cosines, rows != centre))]


def _is_blurred(vectors: Vectors, alike: float) -> bool:
    if (size := vectors.shape[0]) < _FEWEST_PROBES:
        return False
    pairs = next(_cosines(vectors, vectors))[np.triu_indices(size, 1)]
    return bool(np.median(pairs) >= alike)


def _cosines(rows: Vectors, columns: Vectors) -> Iterator[NDArray[Any]]:
    """Yield the cosine of each row with each column, in blocks of rows that stay small."""
    turned = columns.T if isinstance(columns, np.ndarray) else columns.T.tocsr()
    step = max(_CELLS // max(columns.shape[0], 1), 1)
    for start in range(0, rows.shape[0], step):
        block = rows[start : start + step] @ turned
        yield block if isinstance(block, np.ndarray) else block.toarray()


def _word_vectors(texts: Sequence[str], traffic: int) -> Vectors:
    """Return TF-IDF vectors of pieces of words, so that endings and typos count for little.

    Only the first `traffic` texts decide how rare a piece is, so a new case moves no request.
    """
    numbers: dict[str, int] = {}
    columns: list[int] = []
    ends = [0]
    for text in texts:
        pieces = dict.fromkeys(piece for word in text.split() for piece in _pieces(word))
        columns += (numbers.setdefault(piece, len(numbers)) for piece in pieces)
        ends.append(len(columns))
    seen = np.bincount(np.array(columns[: ends[traffic]], int), minlength=len(numbers))
    rarity = np.log((1 + traffic) / (1 + seen)) + 1
    rows = sparse.csr_array((rarity[columns], columns, ends), (len(texts), len(numbers)))
    lengths = np.sqrt((rows * rows).sum(axis=1))
    return (sparse.diags_array(1 / np.maximum(lengths, 1e-9)) @ rows).tocsr().astype(np.float32)


@lru_cache(maxsize=1 << 16)
def _pieces(word: str) -> tuple[str, ...]:
    size, edged = 2 if _UNSPACED.search(word) else _PIECE, f" {word} "
    return tuple(edged[at : at + size] for at in range(max(len(edged) - size + 1, 1)))

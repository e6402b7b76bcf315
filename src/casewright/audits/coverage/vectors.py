"""Requests as vectors of length 1, by their words. Their dot product is their likeness."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import sparse

#: A NumPy array or a SciPy sparse one, with a row for each text.
Vectors = Any

# Scripts that put no space between words: Thai, Lao, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_PIECE = 4


def by_words(texts: Sequence[str], traffic: int) -> Vectors:
    """TF-IDF over pieces of words, so that endings and typos count for little.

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

"""Many texts as sets of features (words, and pairs of adjacent words), held in arrays."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Work is done in batches that fit the processor's cache.
_BATCH_WORDS = 1 << 15
_BATCH_TEXTS = 1 << 12
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def _ranges(starts: Array, lengths: Array) -> Array:
    """Concatenate every `range(start, start + length)`."""
    offsets: Array = np.repeat(starts - (lengths.cumsum() - lengths), lengths)
    return offsets + np.arange(len(offsets))


class Sketch(NamedTuple):
    """Enough about each text to rule out most pairs, and never a similar one."""

    #: The number of features.
    sizes: Array
    #: Each feature flips one bit, so two rows differ in no more bits than features.
    bitmaps: Array
    #: The rarest features of each text, hashed: which text, which token, and how many are rarer.
    texts: Array
    tokens: Array
    positions: Array


class WordSets:
    def __init__(self, texts: Iterable[str]) -> None:
        # No word is 0, so a word alone can be written as a pair with 0.
        numbers: defaultdict[str, int] = defaultdict(count(1).__next__)
        words, lengths = array("I"), array("q")
        for text in texts:
            split = text.split()
            words.fromlist([*map(numbers.__getitem__, split)])
            lengths.append(len(split))
        self._words, self._lengths = np.asarray(words), np.asarray(lengths)
        self._starts = self._lengths.cumsum() - self._lengths
        # A feature takes the low bits of an integer and its owner the high ones, so that one
        # plain sort groups by both.
        self._word_bits = len(numbers).bit_length()
        self._feature_bits = 2 * self._word_bits

    def __len__(self) -> int:
        return len(self._lengths)

    def union_sizes(self, left: Array, right: Array) -> Array:
        """Count, for each pair of texts, the features that either has."""
        sizes = np.empty(len(left), np.int64)
        for batch in self._batches(self._lengths[left] + self._lengths[right]):
            both = np.concatenate([self._features(left[batch]), self._features(right[batch])])
            owners = distinct(both) >> self._feature_bits
            sizes[batch] = np.bincount(owners, minlength=batch.stop - batch.start)
        return sizes

    def sketch(self, threshold: float) -> Sketch:
        texts = np.arange(len(self))
        token_bits = min(max(len(self._words).bit_length(), 10), 22)
        counts = np.zeros(1 << token_bits, np.int32)
        for batch in self._batches(self._lengths):
            np.add.at(counts, self._hashed(self._features(texts[batch]), token_bits), np.int32(1))
        np.minimum(counts, (1 << 24) - 1, out=counts)

        width = 1 << min(max((4 * len(self._words) // len(self)).bit_length(), 9), 14)
        sizes = np.empty(len(self), np.int64)
        bitmaps = np.empty((len(self), width // 64), np.uint64)
        prefixes = array("i"), array("i"), array("i")
        for batch in self._batches(self._lengths):
            features = distinct(self._features(texts[batch]))
            owners, tokens = features >> self._feature_bits, self._hashed(features, token_bits)
            sizes[batch] = size = np.bincount(owners, minlength=batch.stop - batch.start)

            flips = np.zeros(len(size) * width, np.uint8)
            np.add.at(flips, owners * width + (tokens & (width - 1)), np.uint8(1))
            bitmaps[batch] = np.packbits(flips & 1).view(np.uint64).reshape(len(size), -1)

            # A similar text lacks at most this share of the features, so it has one of these.
            kept = np.minimum((size * (1 - threshold)).astype(np.int64) + 1, size)
            by_rarity = np.sort(owners << 48 | counts[tokens].astype(np.int64) << 24 | tokens)
            rarest = by_rarity[_ranges(size.cumsum() - size, kept)]
            columns = (rarest >> 48) + batch.start, rarest & 0xFFFFFF, _ranges(0 * kept, kept)
            shared = (rarest >> 24 & 0xFFFFFF) > 1
            for prefix, column in zip(prefixes, columns, strict=True):
                prefix.frombytes(column[shared].astype(np.intc).tobytes())
        return Sketch(sizes, bitmaps, *map(np.asarray, prefixes))

    def _features(self, texts: Array) -> Array:
        """Return these texts' features, with repeats. Each is tagged with its text's index."""
        lengths = self._lengths[texts]
        words = self._words[_ranges(self._starts[texts], lengths)].astype(np.int64)
        owners = np.repeat(np.arange(len(texts)), lengths)
        alone = owners << self._feature_bits | words << self._word_bits
        pairs = (alone[:-1] | words[1:])[owners[:-1] == owners[1:]]
        return np.concatenate([alone, pairs])

    def _hashed(self, features: Array, bits: int) -> Array:
        mixed = (features & ((1 << self._feature_bits) - 1)).view(np.uint64) * _MIXER
        return (mixed >> np.uint64(64 - bits)).view(np.int64)

    def _batches(self, lengths: Array) -> Iterator[slice]:
        most = min(_BATCH_TEXTS, 1 << (63 - self._feature_bits))
        ends, start = lengths.cumsum(), 0
        while start < len(lengths):
            stop = min(int(ends.searchsorted(ends[start] + _BATCH_WORDS)), start + most)
            yield slice(start, stop)
            start = stop


def distinct(values: Array) -> Array:
    # `np.unique` hashes before it sorts, which is several times slower on these arrays.
    values = np.sort(values)
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return values[first]

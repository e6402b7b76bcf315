"""The search for a short list that still has some property."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def reductions(
    start: frozenset[T], removable: Sequence[T], holds: Callable[[frozenset[T]], bool]
) -> Iterator[frozenset[T]]:
    """Yield ever smaller subsets of `start` that `holds`, until no single item can go.

    It tries without all of `removable`, then without each half, each quarter and so on, from the
    end. No subset is asked about twice.
    """
    kept, refused = start, set()
    rest = [item for item in removable if item in start]
    size = len(rest)
    while rest:
        before = kept
        for end in range(len(rest), 0, -size):
            candidate = kept.difference(rest[max(0, end - size) : end])
            if candidate in refused:
                continue
            if holds(candidate):
                yield (kept := candidate)
            else:
                refused.add(candidate)
        if size == 1 and kept == before:
            return
        rest = [item for item in rest if item in kept]
        size = (min(size, len(rest)) + 1) // 2


def extensions(least: frozenset[T], spare: Sequence[T]) -> Iterator[frozenset[T]]:
    """Yield `least` alone, then with each one of `spare`, then with ever longer runs of them."""
    runs: list[Sequence[T]] = [(), *([item] for item in spare)]
    size = 2
    while size < len(spare):
        runs += (spare[start : start + size] for start in range(0, len(spare), size))
        size *= 2
    yield from dict.fromkeys(least.union(run) for run in runs)

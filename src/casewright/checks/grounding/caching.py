"""Keeps what was read from recent texts. Trials and mutants of a case share most of theirs."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

T = TypeVar("T")

LONGEST_CACHED = 20_000
MOST_CACHED = 128


def cached_by_text(read: Callable[[str], T]) -> Callable[[str], T]:
    """Cache a function of one text, unless the text is long. Callers must not change a result."""
    cached = lru_cache(MOST_CACHED)(read)

    @wraps(read)
    def reader(text: str) -> T:
        return cached(text) if len(text) <= LONGEST_CACHED else read(text)

    return reader

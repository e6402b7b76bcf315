"""Keeping Python's cycle collector out of the way of bulk work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_RELAXED_THRESHOLD = 50_000


@contextmanager
def collector_paused() -> Iterator[None]:
    """While many small objects are built and kept, the cycle collector only costs time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def collector_relaxed() -> Iterator[None]:
    """The same for long work that may also leave cycles: it still collects, but seldom."""
    young, *older = gc.get_threshold()
    if not 0 < young < _RELAXED_THRESHOLD:  # Off, or relaxed by work that will put it back.
        yield
        return
    gc.set_threshold(_RELAXED_THRESHOLD, *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)

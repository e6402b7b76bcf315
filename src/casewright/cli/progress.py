"""The progress bar. It shows only on a terminal, and on stderr."""

from __future__ import annotations

import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from casewright.core import Trial

_WIDTH = 24


def counting(verb: str) -> Callable[[int, int], None]:
    """For work that is not trials: a line such as `judged 3 of 20`, wiped at the end."""

    def show(done: int, total: int) -> None:
        if sys.stderr.isatty():
            line = f"{verb} {done:,} of {total:,}"
            print(f"\r{line if done < total else ' ' * len(line)}", end="\r", file=sys.stderr)

    return show


class ProgressBar:
    def __init__(self) -> None:
        self._visible = sys.stderr.isatty()
        self._statuses = Counter[str]()
        self._done = self._total = self._waiting = self._drawn_length = 0
        self._started = self._next_draw = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._write("")

    def trial_finished(self, trial: Trial, done: int, total: int) -> None:
        self._statuses[trial.status] += 1
        self._done, self._total = done, total
        self._draw()

    def counted(self, statuses: dict[str, int], total: int) -> None:
        """For a run in another process."""
        self._statuses = Counter(statuses)
        self._done, self._total = self._statuses.total(), total
        self._draw()

    def waiting(self, trials: int) -> None:
        self._waiting = trials
        self._draw()

    def _draw(self) -> None:
        if not self._visible or (now := time.monotonic()) < self._next_draw:
            return
        self._next_draw = now + 0.05
        filled = _WIDTH * self._done // (self._total or 1)
        parts = [f"{self._done:,}/{self._total:,}" if self._total else "running"]
        parts += (f"{n:,} {s}" for s in ("failed", "error") if (n := self._statuses[s]))
        parts += [f"{self._waiting} waiting to retry"] * bool(self._waiting)
        self._write(f"[{'#' * filled:-<{_WIDTH}}] {', '.join(parts)}, {now - self._started:.0f} s")

    def _write(self, line: str) -> None:
        if self._visible:
            sys.stderr.write(f"\r{line:<{self._drawn_length}}\r")
            sys.stderr.flush()
            self._drawn_length = len(line)

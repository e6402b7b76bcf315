"""The progress bar. It shows only on a terminal, on stderr, and is wiped at the end."""

from __future__ import annotations

import sys
import time
from collections import Counter
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

    from casewright.core import Trial

_REDRAW_S = 0.05


class ProgressBar:
    """Its methods are the library's `progress` callbacks. `verb` goes before the count."""

    def __init__(self, verb: str = "") -> None:
        self._verb, self._visible = verb, sys.stderr.isatty()
        self._statuses = Counter[str]()
        self._done = self._total = self._waiting = 0
        self._started = self._next_draw = time.monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()

    def update(self, done: int, total: int) -> None:
        self._done, self._total = done, total
        self._draw()

    def trial_finished(self, trial: Trial, done: int, total: int) -> None:
        self._statuses[trial.status] += 1
        self.update(done, total)

    def counted(self, statuses: dict[str, int], total: int) -> None:
        """Show the counts of a run in another process."""
        self._statuses = Counter(statuses)
        self.update(self._statuses.total(), total)

    def waiting(self, trials: int) -> None:
        self._waiting = trials
        self._draw()

    def _draw(self) -> None:
        if not self._visible or (now := time.monotonic()) < self._next_draw:
            return
        self._next_draw = now + _REDRAW_S
        parts = [f"{self._done:,}/{self._total:,}" if self._total else "running"]
        parts += (f"{n:,} {s}" for s in ("failed", "error") if (n := self._statuses[s]))
        if self._waiting:
            parts.append(f"{self._waiting} waiting to retry")
        text = f"{self._verb} {', '.join(parts)}, {now - self._started:.0f} s".lstrip()
        bar = self._bar = self._bar or _start_bar()
        total = self._total or 1
        bar.update(bar.task_ids[0], completed=self._done, total=total, text=text, refresh=True)


def _start_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    # No thread and no redirection: an inline agent's debugger and prints need the terminal too.
    bar = Progress(
        BarColumn(24),
        TextColumn("{task.fields[text]}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("", text="")
    bar.start()
    bar.console.show_cursor()  # A command that is killed would leave it hidden.
    return bar

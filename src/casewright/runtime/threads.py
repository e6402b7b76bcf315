"""Reusable threads that never keep the process alive, unlike those of `concurrent.futures`."""

from __future__ import annotations

import threading
from collections.abc import Callable
from queue import SimpleQueue

from casewright.errors import CasewrightError, Problem

NO_MORE_THREADS = Problem("the system allows no more threads", "lower `concurrency`")


class DaemonThreads:
    """Starts each task at once, on an idle thread or else a new one. One thread calls `run`."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Callable[[], object] | None]] = []
        self._all: list[SimpleQueue[Callable[[], object] | None]] = []

    def run(self, task: Callable[[], object]) -> None:
        if self._idle:
            inbox = self._idle.pop()
        else:
            self._all.append(inbox := SimpleQueue())
            try:
                threading.Thread(None, self._serve, "casewright", (inbox,), daemon=True).start()
            except RuntimeError:
                raise CasewrightError(NO_MORE_THREADS) from None
        inbox.put(task)

    def close(self) -> None:
        """Let each thread end when its task does."""
        for inbox in self._all:
            inbox.put(None)

    def _serve(self, inbox: SimpleQueue[Callable[[], object] | None]) -> None:
        while task := inbox.get():
            task()
            self._idle.append(inbox)

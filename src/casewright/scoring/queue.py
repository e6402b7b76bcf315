"""Scoring trials without holding up the run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from queue import SimpleQueue
from typing import Generic, NamedTuple, TypeVar

from casewright.core import Trial
from casewright.llm import Meter
from casewright.runtime.threads import DaemonThreads
from casewright.scoring.case_scorer import CaseScorer, Evidence

K = TypeVar("K")


class ScoringQueue(Generic[K]):
    """Scores at once, or on a thread if a check may take its time. Use it in a `with` block."""

    def __init__(self) -> None:
        self._threads = DaemonThreads()
        self._scored: SimpleQueue[tuple[K, Trial] | BaseException] = SimpleQueue()
        self._stop = threading.Event()
        #: Submitted and not yet taken.
        self.pending = 0
        #: Warnings for the run, each once.
        self.notices: dict[str, None] = {}

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        self._stop.set()  # Or judges would go on spending after the run had been given up.
        self._threads.close()

    def submit(self, key: K, scorer: CaseScorer, repetition: int, evidence: Evidence) -> None:
        def score() -> None:
            try:
                self._scored.put((key, scorer.trial(repetition, evidence, meter)))
            except BaseException as error:
                self._scored.put(error)

        self.pending += 1
        meter = Meter(self._stop, evidence.own_calls) if scorer.is_slow else None
        if meter:
            self._threads.run(score)
        else:
            score()

    def take(self, leaving: int | None = None) -> Iterator[tuple[K, Trial]]:
        """Yield the trials that are ready. With `leaving`, wait until only so many are pending."""
        while self._scored.qsize() or (leaving is not None and self.pending > leaving):
            result = self._scored.get()
            self.pending -= 1
            if isinstance(result, BaseException):
                raise result
            yield result


class ScoringTask(NamedTuple, Generic[K]):
    """One trace to score. The caller chooses `key`, and gets it back with the trial."""

    key: K
    scorer: CaseScorer
    evidence: Evidence
    repetition: int = 0


def score_traces(
    tasks: Iterable[ScoringTask[K]],
    on_trial: Callable[[K, Trial], object],
    concurrency: int,
    queue: ScoringQueue[K] | None = None,
) -> None:
    """Score recorded traces, and call `on_trial` on this thread as each trial is ready.

    At most `concurrency` tasks are read ahead. Pass a `queue` to score on a cluster.
    """
    queue = queue or ScoringQueue[K]()
    with queue:
        for task in tasks:
            queue.submit(task.key, task.scorer, task.repetition, task.evidence)
            for key, trial in queue.take(leaving=concurrency - 1):
                on_trial(key, trial)
        for key, trial in queue.take(leaving=0):
            on_trial(key, trial)

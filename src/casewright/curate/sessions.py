"""Runs, and the conversations that they add up to."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from casewright.model import Trace, TraceTurn, digest
from casewright.model.base import parse_time


class Run(NamedTuple):
    """A trace, with an id that is the same each time it is read."""

    trace: Trace
    id: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, trace: Trace, file: str | None = None, line: int | None = None) -> Run:
        return cls(trace, ids_of(trace)[0] or digest(trace.to_data())[:16], file, line)


class Shelf:
    """Where runs wait until they are needed. This one is in memory."""

    def __init__(self) -> None:
        self._runs: list[Run] = []

    def put(self, run: Run) -> int:
        self._runs.append(run)
        return len(self._runs) - 1

    def get(self, place: int) -> Run:
        return self._runs[place]


class Copies:
    """Tells a run that overlapping exports hold twice from one that only looks like another.

    In one log with no ids and no times, two users may well say the same and hear the same.
    """

    def __init__(self) -> None:
        self._first_files: dict[str, str | None] = {}
        self.count = 0
        #: Those with no id and no time, which were taken for copies as another file has the like.
        self.guessed = 0

    def is_copy(self, run: Run, identity: str) -> bool:
        if identity not in self._first_files:
            self._first_files[identity] = run.file
            return False
        trace = run.trace
        if not trace.started_at and run.id == digest(trace.replace(id=None).to_data())[:16]:
            if run.file == self._first_files[identity]:
                return False
            self.guessed += 1
        self.count += 1
        return True


def ids_of(trace: Trace) -> tuple[str | None, str | None]:
    """The run id and the trace id. Most tracers have one id, which serves as both."""
    run_id, trace_id = (trace.metadata.get(key) or trace.id for key in ("run_id", "trace_id"))
    run_id = run_id or trace_id
    return (None if run_id is None else str(run_id), None if trace_id is None else str(trace_id))


def sessions_of(runs: Iterable[Run], shelf: Shelf) -> Iterator[list[Run]]:
    """Each run that has no session at once, then each session's runs in time order."""
    waiting: dict[str, list[int]] = {}
    for run in runs:
        if run.trace.session_id:
            waiting.setdefault(run.trace.session_id, []).append(shelf.put(run))
        else:
            yield [run]
    for places in waiting.values():
        session = [shelf.get(place) for place in places]
        if all(run.trace.started_at for run in session):
            session.sort(key=lambda run: parse_time(run.trace.started_at or ""))
        yield session


def turns_of(runs: Sequence[Run]) -> list[tuple[Trace, TraceTurn]]:
    """A session's turns, each with the trace that it is from."""
    turns: list[tuple[Trace, TraceTurn]] = []
    for run in runs:
        own = run.trace.turns
        # Some logs write the whole conversation again with each new turn.
        repeats = len(own) > len(turns) and all(
            (old.input, old.output) == (new.input, new.output)
            for (_, old), new in zip(turns, own, strict=False)
        )
        turns += ((run.trace, turn) for turn in own[len(turns) if repeats else 0 :])
    return turns

"""Runs, and the conversations that they add up to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from casewright.model import Trace, TraceTurn, digest
from casewright.model.case import parse_time


class Run(NamedTuple):
    """A trace, with an id that is the same each time it is read."""

    trace: Trace
    id: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, trace: Trace, file: str | None = None, line: int | None = None) -> Run:
        return cls(trace, ids_of(trace)[0] or digest(trace.to_data())[:16], file, line)


#: Puts a run aside, and returns the way to get it back. A large export is put aside on disk.
Shelf = Callable[[Run], Callable[[], Run]]


def in_memory(run: Run) -> Callable[[], Run]:
    return lambda: run


def ids_of(trace: Trace) -> tuple[str | None, str | None]:
    """The run id and the trace id. Most tracers have one id, which serves as both."""
    run_id, trace_id = (trace.metadata.get(key) or trace.id for key in ("run_id", "trace_id"))
    run_id = run_id or trace_id
    return (None if run_id is None else str(run_id), None if trace_id is None else str(trace_id))


def sessions_of(runs: Iterable[Run], shelf: Shelf = in_memory) -> Iterator[list[Run]]:
    """Each run that has no session at once, then each session's runs in time order."""
    waiting: dict[str, list[Callable[[], Run]]] = {}
    for run in runs:
        if run.trace.session_id:
            waiting.setdefault(run.trace.session_id, []).append(shelf(run))
        else:
            yield [run]
    for shelved in waiting.values():
        session = [fetch() for fetch in shelved]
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

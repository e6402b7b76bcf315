"""Grouping traced runs into sessions, and joining their turns into one conversation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from casewright import stored_advice
from casewright.core import Call, Trace, TraceTurn, digest
from casewright.core.base import parse_time

_NOT_RESUMED = "the run stopped to wait, and no run of its session carries it on"
_TURN_MISSING = f"an earlier turn of its session is missing; {stored_advice.CONVERT_ALONE}"
_NO_BEGINNING = "a run carries on an earlier one, which is not in its session"


class TracedRun(NamedTuple):
    """A trace, with an id that is the same each time it is read."""

    trace: Trace
    id: str
    file: str | None = None
    line: int | None = None

    @classmethod
    def of(cls, trace: Trace, file: str | None = None, line: int | None = None) -> TracedRun:
        return cls(trace, ids_of(trace)[0] or digest(trace.to_data())[:16], file, line)


class RunBuffer:
    """Holds runs in memory until their session is complete. A subclass may use the disk."""

    def __init__(self) -> None:
        self._runs: list[TracedRun] = []

    def put(self, run: TracedRun) -> int:
        self._runs.append(run)
        return len(self._runs) - 1

    def get(self, place: int) -> TracedRun:
        return self._runs[place]


class CopyDetector:
    """Finds the runs that overlapping exports hold twice, and not those that only look alike.

    In one log with no ids and no times, two users may well say the same and hear the same.
    """

    def __init__(self) -> None:
        self._first_files: dict[str, str | None] = {}
        self.count = 0
        #: Those with no id and no time, which were taken for copies as another file has the like.
        self.guessed = 0

    def is_copy(self, run: TracedRun, identity: str) -> bool:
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
    """Return the run id and the trace id. Most tracers have one id, which serves as both."""
    run_id, trace_id = (trace.metadata.get(key) or trace.id for key in ("run_id", "trace_id"))
    run_id = run_id or trace_id
    return (None if run_id is None else str(run_id), None if trace_id is None else str(trace_id))


def sessions_of(runs: Iterable[TracedRun], buffer: RunBuffer) -> Iterator[list[TracedRun]]:
    """Yield each run that has no session at once, then each session's runs in time order."""
    waiting: dict[str, list[int]] = {}
    for run in runs:
        if run.trace.session_id:
            waiting.setdefault(run.trace.session_id, []).append(buffer.put(run))
        else:
            yield [run]
    yield from (buffered_session(places, buffer) for places in waiting.values())


def buffered_session(places: Sequence[int], buffer: RunBuffer) -> list[TracedRun]:
    """Take the runs at these places out of the buffer, in time order."""
    session = [buffer.get(place) for place in places]
    if len(session) > 1 and all(run.trace.started_at for run in session):
        session.sort(key=lambda run: parse_time(run.trace.started_at or ""))
    return session


def turns_of(runs: Sequence[TracedRun]) -> list[tuple[Trace, TraceTurn]]:
    """Return a session's turns, each with the trace that it is from."""
    turns: list[tuple[Trace, TraceTurn]] = []
    for before, run in zip([None, *runs], runs, strict=False):
        own = run.trace.turns
        if before and _resumes(run.trace, before.trace):
            turns[-1] = (turns[-1][0], _join_turn(turns[-1][1], own[0]))
            turns += ((run.trace, turn) for turn in own[1:])
            continue
        # Some logs write the whole conversation again with each new turn.
        repeats = len(own) > len(turns) and all(
            (old.input, old.output) == (new.input, new.output)
            for (_, old), new in zip(turns, own, strict=False)
        )
        turns += ((run.trace, turn) for turn in own[len(turns) if repeats else 0 :])
    return turns


class UnusableRun(NamedTuple):
    """The first run of a session from which no case can be made, and why."""

    start: int
    reason: str


def first_gap(runs: Sequence[TracedRun]) -> UnusableRun | None:
    """Find where a session's recording stops being whole. Earlier runs are whole turns."""
    traces = [run.trace for run in runs]
    turn_start = 0
    for index, trace in enumerate(traces):
        before = traces[index - 1] if index else None
        if not (before and _resumes(trace, before)):
            if before and before.paused:
                return UnusableRun(turn_start, _NOT_RESUMED)
            if trace.resumes:
                # The run before it may be the one that paused, with no sign of that.
                return UnusableRun(turn_start, _NO_BEGINNING)
            if before and _skips_a_turn(before, trace):
                return UnusableRun(index, _TURN_MISSING)
            turn_start = index
        if trace.incomplete:
            return UnusableRun(turn_start, f"the trace is not whole: {trace.incomplete}")
    return UnusableRun(turn_start, _NOT_RESUMED) if traces and traces[-1].paused else None


def _skips_a_turn(before: Trace, trace: Trace) -> bool:
    """Return whether the history of `trace` has a further turn after the last one of `before`."""
    if not before.turns or not before.turns[-1].answered:
        return False
    messages = [(m.role, m.content) for m in trace.history if m.role in ("user", "assistant")]
    reply = ("assistant", before.turns[-1].output)
    if reply not in messages:
        return False
    since = [role for role, _ in messages[len(messages) - messages[::-1].index(reply) :]]
    return since[:1] == ["user"] and "assistant" in since


def _resumes(trace: Trace, before: Trace) -> bool:
    if not (trace.turns and before.turns) or before.error:
        return False
    if before.paused and isinstance(trace.input, dict) and trace.input.keys() == {"resume"}:
        return True
    return trace.resumes and (before.paused or not before.turns[-1].answered)


def _join_turn(first: TraceTurn, rest: TraceTurn) -> TraceTurn:
    """Join a turn's two runs. The wait between them is no part of its latency."""
    calls = None
    if first.tool_calls is not None and rest.tool_calls is not None:
        calls = _join_calls(first.tool_calls, rest.tool_calls)
    times = [ms for ms in (first.latency_ms, rest.latency_ms) if ms is not None]
    steps = None if first.steps is None or rest.steps is None else first.steps + rest.steps
    return first.replace(
        output=rest.output,
        answered=rest.answered,
        tool_calls=calls,
        steps=steps,
        latency_ms=sum(times) if len(times) == 2 else None,
    )


def _join_calls(first: list[Call], rest: list[Call]) -> list[Call]:
    """Join the calls of a turn's two runs, without those that the later run repeats."""
    again = {call.name for call in rest}
    calls = [call for call in first if call.has_result or call.error or call.name not in again]
    unmatched = [(call.name, call.args) for call in calls if call.has_result or call.error]
    batches = max((call.batch or 0 for call in first), default=0)
    offset = max((call.end_ms or 0 for call in first), default=0)
    for call in rest:
        if call.start_ms is None and (call.name, call.args) in unmatched:
            unmatched.remove((call.name, call.args))
            continue
        start, end = (None if ms is None else ms + offset for ms in (call.start_ms, call.end_ms))
        batch = call.batch and call.batch + batches
        calls.append(call.replace(start_ms=start, end_ms=end, batch=batch))
    return calls

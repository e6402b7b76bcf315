"""Recorded conversations as the trials of cases, for `evaluate`.

A conversation is a trial of each case whose user says the same, turn for turn.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from casewright.core import Case, Message, Obstacle, Suite, Trace, digest
from casewright.errors import CasewrightError, count
from casewright.formats.traces import Unreadable, read_traces
from casewright.runs.mappings import lookalikes_in
from casewright.scoring.case_scorer import Evidence
from casewright.trace_store.database import FILE_NAME
from casewright.traces.sessions import (
    CopyDetector,
    RunBuffer,
    TracedRun,
    first_gap,
    sessions_of,
    turns_of,
)

_NO_MATCH = "no conversation in the traces has this case's inputs; choose others, as with a tag"
_MASKED = "the case expects masked values, which no real conversation has; run it instead"
_STAGED = "the case stages its user or its tools, which production does not; run it instead"


@dataclass
class TracedTrials:
    by_case: dict[str, list[Evidence]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    #: Some are from a trace store, which nothing leaves unmasked.
    is_private: bool = False


def trials_in(folder: Path, suite: Suite) -> TracedTrials:
    """Read a folder of traces, or a trace store. A case that has no trial gets the reason."""
    found, cases = TracedTrials(), dict[str, list[Case]]()
    for case in suite.cases:
        if not _why_not(case):
            cases.setdefault(_script_of(case.history, _inputs_of(case)), []).append(case)
    said = {digest(text) for each in cases.values() for case in each for text in _inputs_of(case)}
    other_sessions: set[str] = set()
    for runs in sessions_of(_runs_in(folder, said, other_sessions, found), RunBuffer()):
        first = runs[0].trace
        if first.session_id in other_sessions:
            continue
        turns = [turn for _, turn in turns_of(runs)]
        same = cases.get(_script_of(first.history, [turn.input for turn in turns]), [])
        given = first.metadata | first.params
        same = [case for case in same if all(given.get(k) == v for k, v in case.params.items())]
        error = next((run.trace.error for run in runs if run.trace.error), None)
        evidence = Evidence(first.replace(turns=turns, error=error, paused=False))
        if gap := first_gap(runs):
            evidence = Evidence(None, Obstacle(reason=gap.reason))
        for case in same:
            found.by_case.setdefault(case.id, []).append(evidence)
    if not found.by_case:
        hint = "a conversation is scored by the cases whose user says the same, turn for turn"
        raise CasewrightError(f"no conversation in {folder} has the inputs of a case", hint)
    for case in suite.cases:
        obstacle = Obstacle(reason=_why_not(case) or _NO_MATCH)
        found.by_case.setdefault(case.id, [Evidence(None, obstacle)])
    return found


def _runs_in(
    folder: Path, said: set[str], other_sessions: set[str], found: TracedTrials
) -> Iterator[TracedRun]:
    """Yield the runs that may be part of a trial, and note the sessions that cannot be one."""
    copies, unreadable = CopyDetector(), []
    for read in read_traces([folder]):
        if isinstance(read, Unreadable):
            unreadable.append(read.problem)
            continue
        trace = read.trace
        found.is_private |= read.file.name == FILE_NAME
        if _may_match(trace, said):
            run = TracedRun.of(trace, str(read.file), read.line)
            if not copies.is_copy(run, digest(trace.to_data())):
                yield run
        elif trace.session_id:
            other_sessions.add(trace.session_id)
    if unreadable:
        found.warnings.append(
            f"{count(len(unreadable), 'record')} could not be read: {unreadable[0]}"
        )


def _may_match(trace: Trace, said: set[str]) -> bool:
    is_resumed = trace.resumes or (isinstance(trace.input, dict) and "resume" in trace.input)
    return is_resumed or all(digest(turn.input) in said for turn in trace.turns)


def _inputs_of(case: Case) -> list[Any]:
    return [turn.input for turn in case.turns] or [case.input]


def _script_of(history: Iterable[Message], inputs: Sequence[Any]) -> str:
    return digest([[message.content for message in history if message.role == "user"], inputs])


def _why_not(case: Case) -> str | None:
    if case.simulate or case.stubs or case.faults:
        return _STAGED
    expected = [case.expect, *(turn.expect for turn in case.turns)]
    return _MASKED if lookalikes_in(case, [_inputs_of(case), expected]) else None

"""Reading production's traces for coverage."""

from __future__ import annotations

from collections.abc import Iterator
from typing import IO

from casewright.audits.coverage.shapes import Shapes
from casewright.audits.coverage.traffic import Conversation
from casewright.core import digest
from casewright.errors import Advice, CasewrightError, Problem, count
from casewright.ingest.convert_files import DiskRunBuffer, Paths, traces_in
from casewright.traces.sampling import TraceFilter
from casewright.traces.sessions import Copies, TracedRun, sessions_of

_MOST_UNREADABLE = 20


class Traffic:
    """Production's conversations. Their runs wait in `file`, which is not masked."""

    def __init__(self, paths: Paths, since: str | None, file: IO[bytes]) -> None:
        self.shapes = Shapes()
        self.warnings: list[str] = []
        self._shelf = DiskRunBuffer(file)
        found = []
        for session in sessions_of(self._runs(paths, TraceFilter(since=since)), self._shelf):
            self.shapes.learn(call for run in session for call in run.trace.seen_calls)
            found.append((Conversation.of(session), [self._shelf.put(run) for run in session]))
        # By hash, so that the order of the files does not count.
        found.sort(key=lambda each: digest(each[0].id))
        self.conversations = [conversation for conversation, _ in found]
        self._places = [places for _, places in found]

    def session(self, place: int) -> list[TracedRun]:
        return list(map(self._shelf.get, self._places[place]))

    def _runs(self, paths: Paths, select: TraceFilter) -> Iterator[TracedRun]:
        unreadable: list[Problem] = []
        copies = Copies()
        total = kept = undated = 0
        for found in traces_in(paths, unreadable.append):
            total += 1
            run = TracedRun.of(found.trace, str(found.file), found.line)
            if select.objection(run.trace):
                undated += not run.trace.started_at
            elif not copies.is_copy(run, _identity(run)):
                kept += 1
                yield run
        if not total:
            hint: str = Advice("give {} an export or a chat log, or a folder of them", traces=...)
            raise CasewrightError([*unreadable, Problem("there are no traces to read", hint)])
        if not kept:
            hint = (
                Advice("they have no times, so drop {}", since=...)
                if undated == total
                else "start earlier"
            )
            raise CasewrightError(f"none of {count(total, 'trace')} is since {select.since}", hint)
        self.warnings += (f"left out {problem}" for problem in unreadable[:_MOST_UNREADABLE])
        if (more := len(unreadable) - _MOST_UNREADABLE) > 0:
            self.warnings.append(f"left out {count(more, 'more record')} that could not be read")
        if undated:
            self.warnings.append(f"left out {count(undated, 'trace')} with no time to select by")
        if copies.count:
            self.warnings.append(f"left out {count(copies.count, 'trace')} that came twice")


def _identity(run: TracedRun) -> str:
    """Two logs may both number their runs from 1."""
    return digest([run.id, run.trace.started_at, [turn.input for turn in run.trace.turns]])[:24]

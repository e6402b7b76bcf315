"""Reading production's traces, and reducing a conversation or a case to its request and tools."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import IO, Any, NamedTuple

from casewright.cases.normalize import PLACEHOLDER, inputs_of
from casewright.cases.recordings import order_of
from casewright.core import Case, TraceTurn, digest
from casewright.core.base import as_list
from casewright.errors import Advice, CasewrightError, Problem, count
from casewright.ingest.convert_files import DiskRunBuffer, Paths, traces_in
from casewright.runs.result_shapes import Shapes
from casewright.traces.sampling import TraceFilter, rating_of
from casewright.traces.sessions import CopyDetector, TracedRun, sessions_of, turns_of

#: Steps in order. The tools of one step were called together, so they have none.
ToolPath = tuple[tuple[str, ...], ...]

# A first message shorter than this is taken for a greeting, and the next is read with it.
_GREETING = 16
_MOST_MESSAGES = 3
_LONGEST_REQUEST = 2000
_PARTICULARS = re.compile(
    rf"{PLACEHOLDER}|(?<![\w.+-])[\w.+-]+@[\w.-]+|https?://\S+|(?<![\w-])[\w-]*\d[\w-]*", re.ASCII
)
_MOST_UNREADABLE = 20


class Conversation(NamedTuple):
    """What coverage needs to know of one conversation in production."""

    #: That of its first run.
    id: str
    #: Empty if no input was recorded.
    request: str
    #: `None` if the recording does not show tool calls.
    tools: frozenset[str] | None
    #: Empty if it called none, or was cut short.
    path: ToolPath
    #: It failed, or its user disliked it.
    went_wrong: bool

    @classmethod
    def of(cls, session: Sequence[TracedRun]) -> Conversation:
        turns = [turn for _, turn in turns_of(session)]
        failed = any(run.trace.error for run in session)
        return cls(
            session[0].id,
            _request_of(turn.input for turn in turns),
            tools_of(turns) if any(turn.tool_calls is not None for turn in turns) else None,
            () if failed else path_of(order_of(turns)),
            failed or any(rating_of(run.trace) == "negative" for run in session),
        )


class ConversationGroup(NamedTuple):
    """Conversations with no case, by their places in the traffic, the most typical first."""

    name: str
    members: list[int]


def tools_of(turns: Sequence[TraceTurn]) -> frozenset[str]:
    """Return the tools that the agent itself called. Nested calls do not run in replay."""
    return frozenset(c.name for turn in turns for c in turn.tool_calls or () if not c.nested)


def path_of(order: Iterable[str | list[str]]) -> ToolPath:
    """Make a path from the value of a `tool_order`. Three searches in a row count as one."""
    steps = (tuple(sorted(set(as_list(step)))) for step in order)
    return tuple(step for step, _ in groupby(steps))


def opening_of(inputs: Iterable[Any]) -> list[Any]:
    """Return the messages that say what a user came for."""
    opening: list[Any] = []
    for message in inputs:
        opening.append(message)
        if len(opening) == _MOST_MESSAGES or len(text_of(opening)) >= _GREETING:
            break
    return opening


def text_of(value: Any) -> str:
    """Return the words in a JSON value, without its keys, which every request has."""
    return " ".join(" ".join(_texts(value)).split())


def _request_of(inputs: Iterable[Any]) -> str:
    """Return the opening, without the ids, amounts and addresses that differ within a kind."""
    text = text_of(opening_of(inputs))[:_LONGEST_REQUEST]
    return " ".join(_PARTICULARS.sub("0", text).split())


def request_in(case: Case) -> str:
    if case.simulate and not case.has_opening:
        return _request_of([case.simulate.goal])
    return _request_of(inputs_of(case))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


class Traffic:
    """Production's conversations. Their runs wait in `file`, which is not masked."""

    def __init__(self, paths: Paths, since: str | None, file: IO[bytes]) -> None:
        self.shapes = Shapes()
        self.warnings: list[str] = []
        self._buffer = DiskRunBuffer(file)
        found = []
        for session in sessions_of(self._runs(paths, TraceFilter(since=since)), self._buffer):
            self.shapes.learn(call for run in session for call in run.trace.seen_calls)
            found.append((Conversation.of(session), [self._buffer.put(run) for run in session]))
        # By hash, so that the order of the files does not count.
        found.sort(key=lambda each: digest(each[0].id))
        self.conversations = [conversation for conversation, _ in found]
        self._offsets = [places for _, places in found]

    def session(self, place: int) -> list[TracedRun]:
        return list(map(self._buffer.get, self._offsets[place]))

    def _runs(self, paths: Paths, select: TraceFilter) -> Iterator[TracedRun]:
        unreadable: list[Problem] = []
        copies = CopyDetector()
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
    """Identify a run by more than its id, since two logs may both number theirs from 1."""
    return digest([run.id, run.trace.started_at, [turn.input for turn in run.trace.turns]])[:24]

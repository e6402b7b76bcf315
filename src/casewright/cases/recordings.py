"""What a case keeps of its recording's tool calls: their order, and their data."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from casewright.core import Call, Case, RecordedCall, Snapshot, SnapshotRef, Trace, TraceTurn
from casewright.core.suite import ToolRules
from casewright.errors import MissingEvidence
from casewright.runtime.values import Unstorable, to_json

_TYPED_ERROR = re.compile(r"([A-Z]\w*|[\w.]+\.[A-Z]\w*)(?:: (.*))?", re.DOTALL)
_MOST_AT_ONCE = 50


class CapturedCase(NamedTuple):
    """A case, and the tool data of its recording that it does not keep.

    Masking needs that data: an address in a tool's result gives away the same one in a question.
    """

    case: Case
    unkept: list[Any]
    #: The kinds and the prose that its checks were made with, which its suite must list.
    tools: ToolRules | None = None
    #: A recording that shows what is right, and whose outcome the case has yet to expect.
    example: Trace | None = None

    @classmethod
    def of(cls, case: Case, calls: Sequence[Call], tools: ToolRules | None = None) -> CapturedCase:
        return cls(case, [[call.args, call.result] for call in calls], tools)


def order_of(turns: Sequence[TraceTurn]) -> list[str | list[str]]:
    """The agent's own successful calls, as `tool_order` takes them."""
    order: list[str | list[str]] = []
    for turn in turns:
        calls = [call for call in turn.tool_calls or () if not (call.nested or call.error)]
        for names in unordered_groups(calls):
            order += [sorted(names)] if len(set(names)) > 1 else names
    return order


def unordered_groups(calls: Sequence[Call]) -> Iterator[list[str]]:
    """Calls that were asked for together, or that ran at the same time, have no order."""
    last_of_batch = {call.batch: i for i, call in enumerate(calls) if call.batch is not None}
    names: list[str] = []
    reach, started, ended = -1, None, float("-inf")
    for index, call in enumerate(calls):
        start = call.start_ms
        # A coarse clock gives quick parallel calls one start, and no length.
        overlaps = start is not None and (start < ended or start == started)
        if names and index > reach and not overlaps:
            yield names
            names = []
        names.append(call.name)
        if call.end_ms is not None:
            started, ended = start, max(ended, call.end_ms)
        if call.batch is not None:
            reach = max(reach, last_of_batch[call.batch])
    if names:
        yield names


def calls_by_parent(calls: Sequence[Call]) -> list[tuple[Call, list[Call]]]:
    """Each of the agent's own calls, with those that were made inside it.

    A nested call belongs to the latest call that was still running, or else to the latest.
    """
    families: list[tuple[Call, list[Call]]] = []
    for call in calls:
        if not (call.nested and families):
            families.append((call, []))
            continue
        ended = call.end_ms or call.start_ms or 0
        running = (f for f in reversed(families[-_MOST_AT_ONCE:]) if (f[0].end_ms or 0) >= ended)
        next(running, families[-1])[1].append(call)
    return families


def snapshot_of(turns: Sequence[TraceTurn], lent: Sequence[Call] = ()) -> SnapshotRef:
    """The calls with their data. Raises `MissingEvidence` unless the agent's own are whole."""
    if any(turn.tool_calls is None for turn in turns):
        raise MissingEvidence("the trace does not show tool calls")
    own = recordings_of([turn.tool_calls or [] for turn in turns])
    borrowed = (_recorded(call, _error_in(call)).replace(lent=True) for call in lent)
    return SnapshotRef.of(Snapshot(calls=[*own, *borrowed]))


def _error_in(call: Call) -> Any:
    """The data of a `RecordedError`, read from a call's error text."""
    if not call.error:
        return None
    typed = _TYPED_ERROR.fullmatch(call.error)
    kind, message = typed.groups() if typed else ("Exception", call.error)
    return {"type": kind, "args": [] if message is None else [message]}


def recordings_of(
    turns: Sequence[Sequence[Call]], error_of: Callable[[Call], Any] = _error_in
) -> list[RecordedCall]:
    """The calls of each turn, as a snapshot holds them."""
    recorded: list[RecordedCall] = []
    for calls in turns:
        if any(call.unrecorded for call in calls):
            raise MissingEvidence("replay had no answer for a tool call")
        sizes, starts = Counter(call.batch for call in calls), dict[int, int]()
        for parent, inside in calls_by_parent(calls):
            if not _is_whole(parent):
                raise MissingEvidence("a tool call lacks its arguments or its result")
            own = _recorded(parent, error_of(parent))
            if parent.batch is not None and sizes[parent.batch] > 1:
                own = own.replace(batch=starts.setdefault(parent.batch, len(recorded)))
            inner = (_recorded(c, error_of(c), nested=True) for c in inside if _is_whole(c))
            recorded += own, *inner
    return recorded


def _is_whole(call: Call) -> bool:
    return call.args is not None and bool(call.has_result or call.error)


def _recorded(call: Call, error: Any, nested: bool = False) -> RecordedCall:
    try:
        data = to_json({"args": call.args, "error": error})
        result = None if error else to_json(call.result)
    except Unstorable as fault:
        raise MissingEvidence(f"a tool call {fault}") from None
    return RecordedCall(tool=call.name, result=result, nested=nested, **data)

"""What a case keeps of its recording's tool calls: their order, and their data."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from casewright.errors import MissingEvidence
from casewright.model import (
    Call,
    Case,
    RecordedCall,
    RecordedError,
    Snapshot,
    SnapshotRef,
    TraceTurn,
)
from casewright.runtime.values import Unstorable, to_json

_TYPED_ERROR = re.compile(r"([A-Z]\w*|[\w.]+\.[A-Z]\w*)(?:: (.*))?", re.DOTALL)


class Capture(NamedTuple):
    """A case, and the tool data of its recording that it does not keep.

    Masking needs that data: an address in a tool's result gives away the same one in a question.
    """

    case: Case
    unkept: list[Any]

    @classmethod
    def of(cls, case: Case, calls: Sequence[Call]) -> Capture:
        return cls(case, [[call.args, call.result] for call in calls])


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


def snapshot_of(turns: Sequence[TraceTurn]) -> SnapshotRef:
    """The agent's own calls with their data. Raises `MissingEvidence` unless that is whole."""
    if any(turn.tool_calls is None for turn in turns):
        raise MissingEvidence("the trace does not show tool calls")
    calls = [call for turn in turns for call in turn.tool_calls or () if not call.nested]
    if any(call.args is None or not (call.has_result or call.error) for call in calls):
        raise MissingEvidence("a tool call lacks its arguments or its result")
    try:
        return SnapshotRef.of(Snapshot(calls=[_recorded(call) for call in calls]))
    except Unstorable as error:
        raise MissingEvidence(f"a tool call {error}") from None


def _recorded(call: Call) -> RecordedCall:
    args = to_json(call.args)
    if not call.error:
        return RecordedCall(tool=call.name, args=args, result=to_json(call.result))
    typed = _TYPED_ERROR.fullmatch(call.error)
    kind, message = typed.groups() if typed else ("Exception", call.error)
    error = RecordedError(type=kind, args=[] if message is None else [to_json(message)])
    return RecordedCall(tool=call.name, args=args, error=error)

"""Recorded tool calls as a case keeps them: their order, and their snapshot."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from casewright.core import Call, Case, RecordedCall, Snapshot, SnapshotRef, Trace, TraceTurn
from casewright.core.suite import ToolRules
from casewright.errors import MissingEvidence
from casewright.runtime.intercept.stubs import parse_error
from casewright.runtime.values import Unstorable, to_json

_MOST_AT_ONCE = 50


class LiveCall(Call):
    """A call that was watched as it ran, so that its exception is known exactly."""

    #: The data of a `RecordedError`.
    raised: Any = None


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
    #: The unmasked `ModelRecording` of the conversation that it was made from.
    model_calls: Any = None
    #: What the agent said at each turn, where the case does not expect it.
    replies: Sequence[Any] = ()
    #: Someone asked for its `equals` checks, which so stay even if a model wrote the replies.
    pins_replies: bool = False

    @classmethod
    def of(cls, case: Case, calls: Sequence[Call], tools: ToolRules | None = None) -> CapturedCase:
        return cls(case, [[call.args, call.result] for call in calls], tools)


def order_of(turns: Sequence[TraceTurn]) -> list[str | list[str]]:
    """Return the agent's own successful calls, as `tool_order` takes them."""
    order: list[str | list[str]] = []
    for turn in turns:
        calls = [call for call in turn.tool_calls or () if not (call.nested or call.error)]
        for names in unordered_groups(calls):
            order += [sorted(names)] if len(set(names)) > 1 else names
    return order


def unordered_groups(calls: Sequence[Call]) -> Iterator[list[str]]:
    """Group the names of calls that were asked for together, or that ran at the same time."""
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
    """Pair each of the agent's own calls with those that were made inside it.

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
    """Build the snapshot of a trace, a chat or a trial. `lent` are other conversations' reads.

    Raises `MissingEvidence` unless each of the agent's own calls has its arguments and result.
    A stub's answer is left out, since no real tool gave it.
    """
    if any(turn.tool_calls is None for turn in turns):
        raise MissingEvidence("the trace does not show tool calls")
    recorded: list[RecordedCall] = []
    for calls in (turn.tool_calls or [] for turn in turns):
        if any(call.unrecorded for call in calls):
            raise MissingEvidence("replay had no answer for a tool call")
        if any(call.fault for call in calls):
            raise MissingEvidence("a tool call was made to fail by one of the case's `faults`")
        sizes, starts = Counter(call.batch for call in calls), dict[int, int]()
        for parent, inside in calls_by_parent(calls):
            if parent.stub is not None:
                continue
            if any(call.stub is not None for call in inside):
                hint = "list it under `tools.live`, so that it runs on the stub"
                raise MissingEvidence(f"the result of {parent.name} rests on a stub; {hint}")
            if not _is_whole(parent):
                raise MissingEvidence("a tool call lacks its arguments or its result")
            batch = None
            if parent.batch is not None and sizes[parent.batch] > 1:
                batch = starts.setdefault(parent.batch, len(recorded))
            recorded.append(_record(parent, batch=batch))
            recorded += (_record(call, nested=True) for call in inside if _is_whole(call))
    recorded += (_record(call, lent=True) for call in lent)
    asked = (r for turn in turns for r in turn.approvals or () if r.inside or r.within)
    pauses = [request.replace(answer=None, at_ms=0) for request in asked]
    return SnapshotRef.of(Snapshot(calls=recorded, pauses=pauses))


def _error_of(call: Call) -> Any:
    """Return the data of a `RecordedError`: as it was raised, or else parsed from the text."""
    if isinstance(call, LiveCall):
        return call.raised
    # `KeyError` quotes its key when it is printed, and would do so again when it is replayed.
    text = call.error and re.sub(r"^KeyError: '([^'\\]+)'$", r"KeyError: \1", call.error)
    return parse_error(text) if text else None


def _is_whole(call: Call) -> bool:
    return call.args is not None and bool(call.has_result or call.error)


def _record(call: Call, **placement: Any) -> RecordedCall:
    error = _error_of(call)
    try:
        data = to_json({"args": call.args, "error": error})
        result = None if error else to_json(call.result)
    except Unstorable as fault:
        raise MissingEvidence(f"a tool call {fault}") from None
    return RecordedCall(tool=call.name, result=result, **data, **placement)

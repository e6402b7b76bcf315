"""One message a line: Claude Code's transcripts, and bare messages."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from casewright.core import Call, Trace
from casewright.formats.traces.conversation import calls_in, joined, trace_from_messages
from casewright.formats.traces.envelopes.claude_code import conversation_in
from casewright.formats.traces.messages import TextMessage, carries_on, read_messages, role_of
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.usage import response_step
from casewright.formats.traces.values import (
    label,
    nanoseconds,
    pick,
)

_SESSION = ("sessionId", "session_id", "conversation_id", "thread_id")
_BOOKKEEPING = {"leafUuid", "isSnapshotUpdate", "sessionId"}


def recognise(record: dict[str, Any]) -> str | None:
    if "type" in record and (
        record.keys() & _BOOKKEEPING or record.keys() >= {"session_id", "uuid"}
    ):
        return "claude-code"
    if isinstance(record.get("message"), dict) and "role" in record["message"]:
        return "claude-code" if "type" in record else "messages"
    is_item = str(record.get("type")).startswith("function_call") and "call_id" in record
    has_body = record.keys() & {"content", "tool_calls", "parts"}
    return "messages" if is_item or ("role" in record and has_body) else None


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    message = record["message"] if isinstance(record.get("message"), dict) else record
    is_note = record.get("isMeta") or record.get("isCompactSummary")
    if is_note or ("role" not in message and role_of(message) is None):
        return
    read_messages([message])  # A bad message is reported at its own line.
    session, time = label(pick(record, *_SESSION)), nanoseconds(record.get("timestamp"))
    line = {
        "message": message,
        "session": session,
        "time": time,
        "uuid": label(record.get("uuid")),
        "parent": label(record.get("parentUuid")),
        "nested": bool(record.get("isSidechain") or record.get("parent_tool_use_id")),
    }
    yield TracePart(_build, session, line, time)


def _build(lines: list[Any]) -> list[Trace]:
    # A resumed session writes its earlier lines again.
    lines = list({line["uuid"] or index: line for index, line in enumerate(lines)}.values())
    if not (lines := conversation_in(lines)):
        return []
    main = _said([line for line in lines if not line["nested"]])
    inner = _said([line for line in lines if line["nested"]])
    session = lines[0]["session"]
    trace = trace_from_messages(main or inner, id=session, session_id=session)
    if not (main and inner):
        return [trace]
    origin, turns = nanoseconds(trace.started_at), list(trace.turns)
    # A sub-agent works within the last call that began before it.
    owners = [(call.start_ms or 0, i) for i, t in enumerate(turns) for call in t.tool_calls or ()]
    added: dict[int, list[Call]] = {}
    batches = max((call.batch or 0 for call in trace.seen_calls), default=0)
    for call in calls_in(inner, origin) if owners else ():
        place = max(bisect_right(owners, (call.start_ms or 0, len(turns))) - 1, 0)
        batch = call.batch and call.batch + batches
        added.setdefault(owners[place][1], []).append(call.replace(nested=True, batch=batch))
    for index, calls in added.items():
        calls = sorted([*(turns[index].tool_calls or ()), *calls], key=lambda c: c.start_ms or 0)
        turns[index] = turns[index].replace(tool_calls=calls, steps=None)
    return [trace.replace(turns=turns)]


def _said(lines: list[dict[str, Any]]) -> list[TextMessage]:
    """A reply is written a block a line, each time with the same id and its usage so far."""
    said: list[TextMessage] = []
    replies: dict[str | None, TextMessage] = {}
    for line in lines:
        message = line["message"]
        for new in read_messages([message]):
            reply_id = label(message.get("id")) if new.role == "assistant" else None
            if said and carries_on(message, said[-1]):
                said[-1].requests += new.requests
                said[-1].results += new.results
                continue
            if reply_id and (old := replies.get(reply_id)):
                old.requests += new.requests
                texts = [text for text in (old.content, new.content) if text is not None]
                old.content = joined(texts) if texts else None
                new = old
            else:
                said.append(replies.setdefault(reply_id, new) if reply_id else new)
            new.time_ns = line["time"] if not new.requests else new.time_ns or line["time"]
            new.step = response_step(message) if message.get("usage") else None
    return said

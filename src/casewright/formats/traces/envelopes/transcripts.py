"""One message a line: Claude Code's transcripts, and bare messages."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from casewright.core import Call, Trace
from casewright.formats.traces.conversation import join_contents, pair_calls, trace_from_messages
from casewright.formats.traces.messages import TextMessage, continues_reply, read_messages, role_of
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.usage import response_step
from casewright.formats.traces.values import (
    label,
    nanoseconds,
    pick,
)

_SESSION = ("sessionId", "session_id", "conversation_id", "thread_id")
_BOOKKEEPING = {"leafUuid", "isSnapshotUpdate", "sessionId"}
_LOCAL = re.compile(
    r"\s*(<local-command-|<bash-(input|stdout|stderr)>|\[Request interrupted by user)"
)
_COMMAND = re.compile(r"\s*<command-(name|message)>")
_COMMAND_PART = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.DOTALL)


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
    # Claude Code words its own errors and notes as replies of a made-up model.
    is_note = (
        record.get("isMeta")
        or record.get("isCompactSummary")
        or message.get("model") == "<synthetic>"
    )
    if is_note or ("role" not in message and role_of(message) is None):
        return
    read_messages([message])  # A bad message is reported at its own line.
    session, time = label(pick(record, *_SESSION)), nanoseconds(record.get("timestamp"))
    line = {
        "message": message,
        "session": session,
        "time": time,
        "uuid": label(record.get("uuid")),
        "parent": label(record["parentUuid"]) or "none" if "parentUuid" in record else None,
        "nested": bool(record.get("isSidechain") or record.get("parent_tool_use_id")),
    }
    yield TracePart(_build, session, line, time)


def _build(lines: list[Any]) -> list[Trace]:
    # A resumed session writes its earlier lines again.
    lines = list({line["uuid"] or index: line for index, line in enumerate(lines)}.values())
    if not (lines := _conversation(lines)):
        return []
    main = _messages([line for line in lines if not line["nested"]])
    inner = _messages([line for line in lines if line["nested"]])
    session = lines[0]["session"]
    trace = trace_from_messages(main or inner, id=session, session_id=session)
    if not (main and inner):
        return [trace]
    origin, turns = nanoseconds(trace.started_at), list(trace.turns)
    # A sub-agent works within the last call that began before it.
    owners = [(call.start_ms or 0, i) for i, t in enumerate(turns) for call in t.tool_calls or ()]
    added: dict[int, list[Call]] = {}
    batches = max((call.batch or 0 for call in trace.seen_calls), default=0)
    for _, call in pair_calls(inner, origin) if owners else ():
        place = max(bisect_right(owners, (call.start_ms or 0, len(turns))) - 1, 0)
        batch = call.batch and call.batch + batches
        added.setdefault(owners[place][1], []).append(call.replace(nested=True, batch=batch))
    for index, calls in added.items():
        calls = sorted([*(turns[index].tool_calls or ()), *calls], key=lambda c: c.start_ms or 0)
        turns[index] = turns[index].replace(tool_calls=calls, steps=None)
    return [trace.replace(turns=turns)]


def _messages(lines: list[dict[str, Any]]) -> list[TextMessage]:
    """Read lines as messages. A reply has a line for each block, all with the same id."""
    messages: list[TextMessage] = []
    replies: dict[str | None, TextMessage] = {}
    for line in lines:
        message = line["message"]
        for new in read_messages([message]):
            reply_id = label(message.get("id")) if new.role == "assistant" else None
            if messages and continues_reply(message, messages[-1]):
                messages[-1].requests += new.requests
                messages[-1].results += new.results
                continue
            if reply_id and (old := replies.get(reply_id)):
                old.requests += new.requests
                texts = [text for text in (old.content, new.content) if text is not None]
                old.content = join_contents(texts) if texts else None
                new = old
            else:
                messages.append(replies.setdefault(reply_id, new) if reply_id else new)
            new.time_ns = line["time"] if not new.requests else new.time_ns or line["time"]
            new.step = response_step(message) if message.get("usage") else None
    return messages


def _conversation(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop the turns that were rewound, and the commands that no model saw."""
    lines = _without_rewound(lines)
    kept = []
    for line, after in zip(lines, [*lines[1:], None], strict=False):
        text = _user_text(line) or ""
        if _COMMAND.match(text):
            if after and after["message"].get("role") == "assistant":
                typed = " ".join(_COMMAND_PART.findall(text)).strip()
                kept.append(line | {"message": {"role": "user", "content": typed}})
        elif not _LOCAL.match(text):
            kept.append(line)
    return kept


def _without_rewound(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Drop each message that a later one with its parent replaced, and what followed."""
    kept: list[dict[str, Any]] = []
    places: dict[str, int] = {}
    for line in lines:
        if line["parent"] and _user_text(line) is not None:
            place = places.get(line["parent"], len(kept))
            if place < len(kept) and kept[place]["parent"] == line["parent"]:
                del kept[place:]
            places[line["parent"]] = len(kept)
        kept.append(line)
    return kept


def _user_text(line: dict[str, Any]) -> str | None:
    """Return what the user sent, if this line is theirs."""
    messages = [m for m in read_messages([line["message"]]) if m.is_input and not m.results]
    return str(messages[0].content) if messages and not line["nested"] else None

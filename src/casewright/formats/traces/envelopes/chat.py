"""A whole conversation in one record: OpenAI chat and Responses, Anthropic, and their kin."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from casewright.core import Trace
from casewright.errors import CasewrightError
from casewright.formats.traces.conversation import trace_from_messages
from casewright.formats.traces.messages import TextMessage, flatten_text, read_messages
from casewright.formats.traces.tool_marks import marks_in
from casewright.formats.traces.values import (
    as_list,
    as_map,
    dig,
    iso_time,
    label,
    nanoseconds,
    number,
    pick,
)

_MESSAGES = ("messages", "history", "conversation", "traj", "contents", "input")
_SYSTEM = ("system", "instructions")
_ID = ("id", "trace_id")
_SESSION = ("session_id", "conversation_id", "thread_id")
_TIME = ("started_at", "timestamp", "created_at", "created")
#: Read into fields of their own, or the definitions of tools, which say nothing of this run.
_NOT_METADATA = {*_SYSTEM, "params", "metadata", "tools", "functions"}


def messages_key(record: dict[str, Any]) -> str | None:
    for key in _MESSAGES:
        value = record.get(key)
        if isinstance(value, list) and (
            key == "messages" or any(isinstance(item, dict) and "role" in item for item in value)
        ):
            return key
    return None


def dialect_of(record: dict[str, Any], messages: Any) -> str:
    for message in messages if isinstance(messages, list) else ():
        content = dig(message, "content")
        for part in content if isinstance(content, list) else [message]:
            if dig(part, "type") in ("tool_use", "tool_result", "thinking"):
                return "anthropic"
            if dig(part, "type") in ("function_call", "input_text", "output_text"):
                return "openai-responses"
    if "system" in record:
        return "anthropic"
    return "openai-chat" if messages is not record.get("input") else "openai-responses"


def recognise(record: dict[str, Any]) -> str | None:
    key = messages_key(record)
    return dialect_of(record, record[key]) if key else None


def read(record: dict[str, Any]) -> Iterator[Trace]:
    key = messages_key(record) or ""
    if not record[key]:
        raise CasewrightError("the conversation has no messages")
    messages = system_of(record) + read_messages(record[key])
    messages[0].marks |= marks_in(pick(record, "tools", "functions"))
    yield trace_from_messages(messages, **fields_of(record, key))


def system_of(record: dict[str, Any]) -> list[TextMessage]:
    system = pick(record, *_SYSTEM)
    return [TextMessage("system", flatten_text(system))] if system else []


def fields_of(record: dict[str, Any], *taken: str) -> dict[str, Any]:
    """Return what a record says beside its messages, as fields of a trace."""
    metadata = as_map(record.get("metadata")) | {
        key: value for key, value in record.items() if key not in _NOT_METADATA and key not in taken
    }
    if isinstance(metadata.get("tags"), str):
        metadata["tags"] = as_list(metadata["tags"]) or [metadata["tags"]]
    if not isinstance(record.get("params"), dict | None):
        raise CasewrightError("params must be a map of names to values")
    scores = {name: number(value) for name, value in as_map(record.get("scores")).items()}
    fields = {
        "id": label(pick(record, *_ID)),
        "session_id": label(pick(metadata, *_SESSION)),
        "params": record.get("params") or {},
        "scores": {name: score for name, score in scores.items() if score is not None},
        "metadata": metadata,
    }
    # A log's own keys follow no standard, so one that is not a time is only metadata.
    with suppress(CasewrightError, TypeError, OverflowError):
        if started := iso_time(nanoseconds(pick(record, *_TIME))):
            fields["started_at"] = started
    return fields

"""A reply that was recorded as the pieces in which it was streamed, put together."""

from __future__ import annotations

import re
from typing import Any

from casewright.errors import CasewrightError
from casewright.files.json_text import parse_if_json
from casewright.formats.traces.values import as_list, dig, first, pick

_EVENTS = re.compile(r"\s*(event: ?[\w.]+\r?\n)?data: ?\{")
_DATA = re.compile(r"^data: ?(\{.*)$", re.MULTILINE)
_RESPONSE_ENDS = ("response.completed", "response.incomplete", "response.failed")


def whole_reply(value: Any) -> Any:
    """Join a stream's pieces into one text, message or response. Other values stay.

    Raises `CasewrightError` for a provider's stream that lacks its end.
    """
    if isinstance(value, str) and _EVENTS.match(value):
        events = [parse_if_json(data) for data in _DATA.findall(value)]
        return value if (joined := whole_reply(events)) is events else joined
    if not (isinstance(value, list) and len(value) > 1):
        return value
    if all(isinstance(piece, str) for piece in value):
        # The items of a list that is an answer in itself have no spaces at their ends.
        is_stream = any(piece != piece.strip() or not piece for piece in value)
        return "".join(value) if is_stream else value
    # Azure opens with a chunk that has no choices.
    choices = (choice for chunk in value[:2] for choice in as_list(dig(chunk, "choices")))
    if any(dig(choice, "delta") is not None for choice in choices):
        return _openai(value)
    if dig(value[0], "type") == "message_start":
        return _anthropic(value)
    if dig(value[0], "type") == "response.created":
        ends = [event["response"] for event in value if dig(event, "type") in _RESPONSE_ENDS]
        _require_end(bool(ends))
        return ends[-1]
    if dig(value[0], "messageStart"):
        return _converse(value)
    if dig(value[0], "candidates"):
        return _gemini(value)
    chunks = [dig(piece, "kwargs") or piece for piece in value]
    if all(dig(chunk, "type") == "AIMessageChunk" for chunk in chunks):
        return _message(chunks, [call for c in chunks for call in c.get("tool_call_chunks") or ()])
    return value


def _require_end(has_end: bool) -> None:
    if not has_end:
        raise CasewrightError("a streamed reply breaks off before its end")


def _openai(chunks: list[Any]) -> dict[str, Any]:
    choices = [c for chunk in chunks for c in dig(chunk, "choices") or () if not c.get("index")]
    # A logger may keep only the deltas, but one that keeps this field has it set in the end.
    reasons = [choice["finish_reason"] for choice in choices if "finish_reason" in choice]
    _require_end(not reasons or any(reasons))
    deltas = [choice.get("delta") or {} for choice in choices]
    pieces = [
        {**call, **(call.get("function") or {})}
        for delta in deltas
        for call in delta.get("tool_calls") or ()
    ]
    usage = first(*(dig(chunk, "usage") for chunk in reversed(chunks)))
    model = first(*(dig(chunk, "model") or None for chunk in chunks))
    return {"model": model, "choices": [{"message": _message(deltas, pieces)}], "usage": usage}


def _anthropic(events: list[Any]) -> dict[str, Any]:
    _require_end(any(dig(event, "type") in ("message_delta", "message_stop") for event in events))
    texts, pieces, usage = [], [], dict(dig(events[0], "message", "usage") or {})
    for event in events:
        block, delta = event.get("content_block") or {}, event.get("delta") or {}
        usage |= {key: n for key, n in (event.get("usage") or {}).items() if n is not None}
        texts.append({"content": delta.get("text")})
        if block.get("type") == "tool_use" or "partial_json" in delta:
            pieces.append({**block, "index": event["index"], "args": delta.get("partial_json")})
    model = dig(events[0], "message", "model")
    return {"type": "message", "model": model, "usage": usage, **_message(texts, pieces)}


def _converse(events: list[Any]) -> dict[str, Any]:
    _require_end(any("messageStop" in event for event in events))
    texts, pieces = [], []
    for block in filter(None, (pick(e, "contentBlockStart", "contentBlockDelta") for e in events)):
        texts.append({"content": dig(block, "delta", "text")})
        if call := dig(pick(block, "start", "delta"), "toolUse"):
            index = block.get("contentBlockIndex")
            pieces.append({**call, "id": call.get("toolUseId"), "index": index})
    usage = first(*(dig(event, "metadata", "usage") for event in events))
    return {"usage": usage, **_message(texts, pieces)}


def _gemini(chunks: list[Any]) -> dict[str, Any]:
    parts: list[Any] = []
    for candidate in (c for chunk in chunks for c in as_list(dig(chunk, "candidates"))[:1]):
        for part in dig(candidate, "content", "parts") or ():
            is_text = isinstance(part.get("text"), str) and not part.get("thought")
            if is_text and parts and parts[-1].keys() == {"text"}:
                parts[-1]["text"] += part["text"]
            else:
                parts.append({"text": part["text"]} if is_text else part)
    return {**chunks[-1], "candidates": [{"content": {"role": "model", "parts": parts}}]}


def _message(deltas: list[Any], pieces: list[Any]) -> dict[str, Any]:
    calls: list[dict[str, Any]] = []
    by_index: dict[Any, dict[str, Any]] = {}
    for piece in pieces:
        call = by_index.get(piece.get("index"))
        # Some providers give every call the same index.
        if call is None or (piece.get("name") and piece.get("id") not in (None, "", call["id"])):
            call = {"id": piece.get("id"), "name": piece.get("name"), "arguments": ""}
            calls.append(call)
            by_index[piece.get("index")] = call
        text = pick(piece, "arguments", "args", "input")
        call["arguments"] += text if isinstance(text, str) else ""
    text = "".join(_text(delta.get("content")) for delta in deltas)
    return {"role": "assistant", "content": text or None, "tool_calls": calls}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(dig(block, "text") or "" for block in content)
    return content or ""

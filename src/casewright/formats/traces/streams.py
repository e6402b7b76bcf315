"""A reply that was recorded as the pieces in which it was streamed, put together."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.values import as_list, dig, first, pick


def whole_reply(value: Any) -> Any:
    """Join a stream's pieces into one text, message or response. Other values stay."""
    if not (isinstance(value, list) and len(value) > 1):
        return value
    if all(isinstance(piece, str) for piece in value):
        # The items of a list that is an answer in itself have no spaces at their ends.
        is_stream = any(piece != piece.strip() or not piece for piece in value)
        return "".join(value) if is_stream else value
    if any(dig(choice, "delta") is not None for choice in as_list(dig(value[0], "choices"))):
        return _openai(value)
    if dig(value[0], "type") == "message_start":
        return _anthropic(value)
    if all(dig(piece, "type") == "AIMessageChunk" for piece in value):
        return _langchain(value)
    return value


def _openai(chunks: list[Any]) -> dict[str, Any]:
    choices = (choice for chunk in chunks for choice in chunk.get("choices") or ())
    deltas = [choice.get("delta") or {} for choice in choices if not choice.get("index")]
    pieces = [
        {**call, **(call.get("function") or {})}
        for delta in deltas
        for call in delta.get("tool_calls") or ()
    ]
    usage = first(*(chunk.get("usage") for chunk in reversed(chunks)))
    message = _message(deltas, pieces)
    return {"model": chunks[0].get("model"), "choices": [{"message": message}], "usage": usage}


def _langchain(chunks: list[Any]) -> dict[str, Any]:
    return _message(chunks, [call for c in chunks for call in c.get("tool_call_chunks") or ()])


def _anthropic(events: list[Any]) -> dict[str, Any]:
    texts, pieces, usage = [], [], dict(dig(events[0], "message", "usage") or {})
    for event in events:
        block, delta = event.get("content_block") or {}, event.get("delta") or {}
        usage |= event.get("usage") or {}
        texts.append({"content": delta.get("text")})
        if block.get("type") == "tool_use" or "partial_json" in delta:
            pieces.append({**block, "index": event["index"], "args": delta.get("partial_json")})
    model = dig(events[0], "message", "model")
    return {"type": "message", "model": model, "usage": usage, **_message(texts, pieces)}


def _message(deltas: list[Any], pieces: list[Any]) -> dict[str, Any]:
    calls: dict[Any, dict[str, Any]] = {}
    for piece in pieces:
        start = {"id": piece.get("id"), "name": piece.get("name"), "arguments": ""}
        call = calls.setdefault(piece.get("index"), start)
        call["arguments"] += pick(piece, "arguments", "args") or ""
    text = "".join(_text(delta.get("content")) for delta in deltas)
    return {"role": "assistant", "content": text or None, "tool_calls": list(calls.values())}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(dig(block, "text") or "" for block in content)
    return content or ""

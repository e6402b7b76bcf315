"""A neutral reply as OpenAI, Anthropic, Gemini or Bedrock would have sent it, streamed or not."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from casewright.runtime.model_replay.traced.requests import Api

_SSE, _AWS = "text/event-stream", "application/vnd.amazon.eventstream"
#: A whole body, and the same as the events of a stream, each a name and its data.
_Forms = tuple[dict[str, Any], list[tuple[str, Any]]]


class _Said(NamedTuple):
    id: str
    model: str
    text: str
    #: Each has an `id`, a `name` and `args`.
    calls: list[dict[str, Any]]
    cut_short: bool
    #: Cached tokens are included in `given`.
    given: int
    made: int
    cached: int

    def reason(self, ended: str, called: str, cut_short: str) -> str:
        return cut_short if self.cut_short else called if self.calls else ended


def reply_for(
    api: Api,
    endpoint: str,
    fields: dict[str, Any],
    reply: dict[str, Any],
    used: dict[str, Any],
    number: int,
) -> dict[str, Any]:
    """Return the stored reply that answers the `number`th request, whose body has `fields`."""
    calls = [
        call | {"id": call.get("id") or f"call_{number}_{place}"}
        for place, call in enumerate(reply.get("calls", ()))
    ]
    counts = (used.get(f"{name}_tokens") or 0 for name in ("input", "output", "cache_read"))
    model = used.get("model") or fields.get("model") or "unknown"
    said = _Said(
        f"traced_{number}", model, reply.get("text", ""), calls, "cut_short" in reply, *counts
    )
    body, events = _WRITERS[api](said)
    if endpoint.endswith("-stream"):
        names = ("chunk" if api == "anthropic" else name for name, _ in events)
        return {"type": _AWS, "events": [[n, e[1]] for n, e in zip(names, events, strict=True)]}
    if fields.get("stream") or endpoint.endswith(":streamGenerateContent"):
        return {"type": _SSE, "events": list(map(list, events))}
    return {"body": body}


def _chat(said: _Said) -> _Forms:
    message: dict[str, Any] = {"role": "assistant", "content": said.text or None}
    calls = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": _arguments(call)},
        }
        for call in said.calls
    ]
    usage = {
        "prompt_tokens": said.given,
        "completion_tokens": said.made,
        "total_tokens": said.given + said.made,
        "prompt_tokens_details": {"cached_tokens": said.cached},
    }
    head = {"id": said.id, "created": 1, "model": said.model}
    end = {"index": 0, "finish_reason": said.reason("stop", "tool_calls", "length")}
    choice = end | {"message": message | ({"tool_calls": calls} if calls else {})}
    deltas = [message, *({"tool_calls": [{"index": n, **c}]} for n, c in enumerate(calls))]
    chunks: list[dict[str, Any]] = [
        *({"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
        {"choices": [end | {"delta": {}}]},
        {"choices": [], "usage": usage},
    ]
    events = [("", head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return body, [*events, ("", "[DONE]")]


def _responses(said: _Said) -> _Forms:
    head = {"id": f"resp_{said.id}", "object": "response", "created_at": 1, "model": said.model}
    head |= {"tools": [], "tool_choice": "auto", "parallel_tool_calls": True}
    items: list[dict[str, Any]] = []
    events: list[tuple[str, dict[str, Any]]] = []
    if said.text or not said.calls:
        part = {"type": "output_text", "text": said.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{said.id}", "role": "assistant", "content": [part]}
        items.append(item | {"status": "completed"})
        at = {"output_index": 0, "content_index": 0, "item_id": item["id"]}
        events += [
            ("output_item.added", {"output_index": 0, "item": items[0] | {"content": []}}),
            ("content_part.added", at | {"part": part | {"text": ""}}),
            ("output_text.delta", at | {"delta": said.text, "logprobs": []}),
            ("output_text.done", at | {"text": said.text, "logprobs": []}),
            ("content_part.done", at | {"part": part}),
            ("output_item.done", {"output_index": 0, "item": items[0]}),
        ]
    for index, call in enumerate(said.calls, len(items)):
        id, arguments = f"fc_{said.id}_{index}", _arguments(call)
        item = {"type": "function_call", "id": id, "call_id": call["id"], "name": call["name"]}
        items.append(item | {"arguments": arguments, "status": "completed"})
        at = {"output_index": index, "item_id": id}
        events += [
            ("output_item.added", {"output_index": index, "item": item | {"arguments": ""}}),
            ("function_call_arguments.delta", at | {"delta": arguments}),
            ("function_call_arguments.done", at | {"arguments": arguments, "name": call["name"]}),
            ("output_item.done", {"output_index": index, "item": items[-1]}),
        ]
    usage = {
        "input_tokens": said.given,
        "output_tokens": said.made,
        "total_tokens": said.given + said.made,
        "input_tokens_details": {"cached_tokens": said.cached},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    status = said.reason("completed", "completed", "incomplete")
    body = head | {"status": status, "output": items, "usage": usage}
    if said.cut_short:
        body["incomplete_details"] = {"reason": "max_output_tokens"}
    begun = ("created", {"response": head | {"status": "in_progress", "output": []}})
    return body, [
        (f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **data})
        for number, (name, data) in enumerate([begun, *events, (status, {"response": body})])
    ]


def _anthropic(said: _Said) -> _Forms:
    # Each block whole, as it begins, and the rest of it.
    blocks: list[tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = []
    if said.text:
        delta = {"type": "text_delta", "text": said.text}
        blocks.append(({"type": "text", "text": said.text}, {"text": ""}, delta))
    for call in said.calls:
        block = {"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]}
        delta = {"type": "input_json_delta", "partial_json": _arguments(call)}
        blocks.append((block, {"input": {}}, delta))
    usage = {
        "input_tokens": said.given - said.cached,
        "cache_read_input_tokens": said.cached,
        "output_tokens": said.made,
    }
    head = {"id": f"msg_{said.id}", "type": "message", "role": "assistant", "model": said.model}
    stop = {"stop_reason": said.reason("end_turn", "tool_use", "max_tokens"), "stop_sequence": None}
    begun = head | {"content": [], "usage": usage | {"output_tokens": 0}}
    events: list[tuple[str, dict[str, Any]]] = [("message_start", {"message": begun})]
    for index, (whole, empty, rest) in enumerate(blocks):
        events += [
            ("content_block_start", {"index": index, "content_block": whole | empty}),
            ("content_block_delta", {"index": index, "delta": rest}),
            ("content_block_stop", {"index": index}),
        ]
    events.append(("message_delta", {"delta": stop, "usage": {"output_tokens": said.made}}))
    body = head | stop | {"content": [block for block, _, _ in blocks], "usage": usage}
    return body, [(name, {"type": name, **data}) for name, data in [*events, ("message_stop", {})]]


def _gemini(said: _Said) -> _Forms:
    parts = [
        *([{"text": said.text}] if said.text else ()),
        *({"functionCall": c} for c in said.calls),
    ]
    reason = said.reason("STOP", "STOP", "MAX_TOKENS")
    body = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}],
        "usageMetadata": {
            "promptTokenCount": said.given,
            "cachedContentTokenCount": said.cached,
            "candidatesTokenCount": said.made,
            "totalTokenCount": said.given + said.made,
        },
        "modelVersion": said.model,
        "responseId": said.id,
    }
    return body, [("", body)]


def _converse(said: _Said) -> _Forms:
    content: list[dict[str, Any]] = [{"text": said.text}] if said.text else []
    events: list[tuple[str, Any]] = [("messageStart", {"role": "assistant"})]
    if said.text:
        at = {"contentBlockIndex": 0}
        events += [("contentBlockDelta", at | {"delta": content[0]}), ("contentBlockStop", at)]
    for call in said.calls:
        at, named = (
            {"contentBlockIndex": len(content)},
            {"toolUseId": call["id"], "name": call["name"]},
        )
        content.append({"toolUse": named | {"input": call["args"]}})
        events += [
            ("contentBlockStart", at | {"start": {"toolUse": named}}),
            ("contentBlockDelta", at | {"delta": {"toolUse": {"input": _arguments(call)}}}),
            ("contentBlockStop", at),
        ]
    usage = {
        "inputTokens": said.given - said.cached,
        "cacheReadInputTokens": said.cached,
        "outputTokens": said.made,
        "totalTokens": said.given + said.made,
    }
    stop = {"stopReason": said.reason("end_turn", "tool_use", "max_tokens")}
    measured = {"usage": usage, "metrics": {"latencyMs": 0}}
    body = {"output": {"message": {"role": "assistant", "content": content}}, **stop, **measured}
    return body, [*events, ("messageStop", stop), ("metadata", measured)]


def _arguments(call: dict[str, Any]) -> str:
    return json.dumps(call["args"], ensure_ascii=False)


_WRITERS: dict[Api, Callable[[_Said], _Forms]] = {
    "chat": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "converse": _converse,
}

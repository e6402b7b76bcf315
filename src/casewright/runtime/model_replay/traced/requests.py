"""A request to OpenAI, Anthropic, Gemini or Bedrock, in the neutral shape."""

from __future__ import annotations

import re
from typing import Any, Literal

from casewright.runtime.model_replay.prompts import LABELS, Prompt
from casewright.runtime.model_replay.traced.neutral import SAMPLING, SAMPLING_HOLDERS, PromptBuilder

Api = Literal["chat", "responses", "anthropic", "gemini", "converse"]

_MODEL = re.compile(r"models/([^/:]+):|model/(.+)/[\w-]+$")
_SYSTEM = ("system", "instructions", "systemInstruction")
_MESSAGES = ("messages", "contents", "input")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
#: What the neutral shape has, and what does not shape a reply.
_ACCOUNTED_FOR = {
    *("model", "tools", "toolConfig", "stream", "stream_options", "anthropic_version"),
    *(*_SYSTEM, *_MESSAGES, *LABELS, *SAMPLING_HOLDERS),
    *(name for names in SAMPLING.values() for name in names),
}
_USUAL: tuple[Any, ...] = (None, "auto", {"type": "auto"}, {"auto": {}}, {}, [])


def api_of(endpoint: str, fields: dict[str, Any]) -> Api | None:
    """Name the API of a request for a model's reply. Any other request gives `None`."""
    if endpoint.endswith("chat/completions"):
        return "chat"
    if endpoint == "responses":
        return "responses"
    if endpoint == "messages" or ("anthropic_version" in fields and "count" not in endpoint):
        return "anthropic"
    if endpoint.lower().endswith("generatecontent"):
        return "gemini"
    return "converse" if endpoint.endswith(("/converse", "/converse-stream")) else None


def neutral_prompt(endpoint: str, fields: dict[str, Any]) -> Prompt:
    builder = PromptBuilder()
    for system in filter(None, map(fields.get, _SYSTEM)):
        _add_content(builder, "system", system.get("parts") if isinstance(system, dict) else system)
    messages: Any = next(filter(None, map(fields.get, _MESSAGES)), [])
    for message in (
        [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    ):
        _add_message(builder, message)
    named = _MODEL.search(endpoint)
    return builder.prompt(fields | ({"model": named[1] or named[2]} if named else {}))


def other_settings(fields: dict[str, Any]) -> list[str]:
    """Name the settings of a request for which the neutral shape has no place."""
    holders = (fields.get(key) or {} for key in (*SAMPLING_HOLDERS, "toolConfig"))
    given = (item for holder in (fields, *holders) for item in holder.items())
    return [name for name, value in given if name not in _ACCOUNTED_FOR and value not in _USUAL]


def _add_message(builder: PromptBuilder, message: dict[str, Any]) -> None:
    role = message.get("role")
    if (
        role is None and "parts" not in message
    ):  # The Responses API lists these beside its messages.
        _add_part(builder, "assistant", message)
    elif role == "tool":
        builder.add_result(message.get("tool_call_id"), message.get("content"))
    else:
        role = "assistant" if role == "model" else role or "user"
        _add_content(builder, role, message.get("content") or message.get("parts"))
        for call in message.get("tool_calls") or ():
            function = call.get("function") or {}
            builder.add_call(call.get("id"), function["name"], function.get("arguments"))


def _add_content(builder: PromptBuilder, role: str, content: Any) -> None:
    for part in content if isinstance(content, list) else [content or ""]:
        _add_part(builder, role, {"text": part} if isinstance(part, str) else part)


def _add_part(builder: PromptBuilder, role: str, part: dict[str, Any]) -> None:
    kind = part.get("type")
    call = part.get("toolUse") or part.get("functionCall")
    result = part.get("toolResult") or part.get("functionResponse")
    if call or kind in ("tool_use", "function_call"):
        call = call or part
        args = _first(call, "input", "args", "arguments")
        builder.add_call(_first(call, "call_id", "toolUseId", "id"), call["name"], args)
    elif result or kind in ("tool_result", "function_call_output"):
        result = result or part
        id = _first(result, "call_id", "tool_use_id", "toolUseId", "id")
        builder.add_result(id, _first(result, "content", "output", "response"))
    elif kind in _THOUGHTS or _first(part, "thought", "reasoningContent", "cachePoint"):
        return
    else:
        # No recording has an image or a file, so this makes the request differ.
        text = part.get("text", f"({kind or 'a part'} that is not text)")
        builder.add_text(role, str(text))


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)

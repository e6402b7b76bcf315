"""Chat messages in the shapes of OpenAI, Anthropic, Bedrock, Gemini, LangChain and others."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from casewright.core import Step
from casewright.errors import CasewrightError
from casewright.files.json_text import parse_structured
from casewright.formats.traces.damage import NOT_CAPTURED
from casewright.formats.traces.tool_marks import Mark, marks_in
from casewright.formats.traces.values import (
    arguments,
    dig,
    error_text,
    first,
    label,
    pick,
    present_fields,
)

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "agent", "bot", "gpt", "tool-call"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "ipython"), "tool"),
}
_TEXT = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_REQUESTS = (
    *("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "tool-call"),
    *("function_call", "custom_tool_call", "mcp_call"),
)
_RESULTS = ("tool_result", "tool-result", "tool_call_response", "_call_output")
_CALL_ID = ("call_id", "tool_call_id", "tool_use_id", "toolUseId", "toolCallId", "id")
#: Pydantic AI's result for a call that was asked for beside the final answer.
_NOT_RUN = "Tool not executed - a final result was already processed."
#: What Claude Code, its editors and Codex put before the user's own words.
_INJECTED = re.compile(
    r"(?>\s*+<(system-reminder|ide_opened_file|ide_selection|user-prompt-submit-hook"
    r"|environment_context|user_instructions)>.*?</\1>)++\s*+",
    re.DOTALL,
)


class ToolRequest(NamedTuple):
    """A model's request to call a tool."""

    id: str | None
    name: str
    args: dict[str, Any] | None


class ToolResult(NamedTuple):
    id: str | None
    name: str | None
    value: Any
    error: str | None = None


@dataclass
class TextMessage:
    """One message, whatever shape it came in."""

    role: str
    #: Text where that is all there is, and otherwise as recorded.
    content: Any = None
    requests: list[ToolRequest] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    step: Step | None = None
    time_ns: int | None = None
    #: The call to the model that gave the message before this one gave this one too.
    same_step: bool = False
    #: Whether the tools that came with it read or write.
    marks: dict[str, Mark] = field(default_factory=dict)

    @property
    def is_input(self) -> bool:
        """Whether the user said this. Tool results also travel in user messages."""
        return self.role == "user" and self.content is not None


def unwrap_message(message: dict[str, Any]) -> dict[str, Any]:
    """Remove the wrapping of LangChain's two serialisations from a message."""
    if "lc" in message and isinstance(message.get("kwargs"), dict):
        return {"type": message["id"][-1], **message["kwargs"]}
    if "type" in message and isinstance(message.get("data"), dict) and "content" in message["data"]:
        return {"type": message["type"], **message["data"]}
    return message


def role_of(message: Any) -> str | None:
    """Return who speaks, or `None` if this is not a message."""
    if not isinstance(message, dict):
        return None
    message = unwrap_message(message)
    name = str(pick(message, "role", "type")).lower().removeprefix("messagerole.")
    if name == "user" and message.get("tool_call_id"):
        return "tool"
    if "role" not in message:
        # The Responses API lists calls, results and thoughts beside its messages.
        if name.endswith("_call_output"):
            return "tool"
        if name.endswith("_call") or name in ("reasoning", "mcp_list_tools"):
            return "assistant"
        if "content" not in message:
            return None
    return _ROLES.get(name.removesuffix("chunk").removesuffix("message"))


def read_messages(messages: list[Any]) -> list[TextMessage]:
    parsed: list[TextMessage] = []
    for index, message in enumerate(messages):
        if (role := role_of(message)) is None:
            raise CasewrightError(
                f"message {index + 1} has no known role", "use system, user, assistant or tool"
            )
        new = _read_message(unwrap_message(message), role)
        if parsed and continues_reply(message, parsed[-1]):
            parsed[-1].requests += new.requests
            parsed[-1].results += new.results
        elif message.get("type") != "reasoning":
            parsed.append(new)
    return parsed


def continues_reply(message: dict[str, Any], before: TextMessage) -> bool:
    """Return whether this is a further call of one reply, as the Responses API lists them."""
    is_item = "role" not in message and str(message.get("type")).endswith("_call")
    return is_item and before.role == "assistant" and not before.results


def _read_message(message: dict[str, Any], role: str) -> TextMessage:
    parsed = TextMessage(role, marks=marks_in(message.get("tools")))
    content = pick(message, "content", "parts", "contents", "refusal")
    if "role" not in message and "content" not in message:
        content = [message]
    if role == "tool" and not (isinstance(content, list) and any(map(_is_result, content))):
        ids = message.get("tool_call_ids") or [pick(message, *_CALL_ID[:-1])]
        parsed.results.append(_result({**message, "call_id": ids[0], "content": content}))
        return parsed
    if isinstance(content, list):
        _read_parts(content, parsed)
    elif role == "user" and isinstance(content, str) and (added := _INJECTED.match(content)):
        parsed.content = content[added.end() :] or None
    else:
        parsed.content = content
    calls = message.get("tool_calls") or dig(message, "additional_kwargs", "tool_calls")
    if calls := calls or ([message["function_call"]] if message.get("function_call") else None):
        # LangChain lists a call both here and among the content's blocks.
        parsed.requests = [_request(call) for call in calls]
    return parsed


def _read_parts(parts: list[Any], parsed: TextMessage) -> None:
    kept: list[Any] = []
    for part in parts:
        wrapped = dig(part, "message_content")
        part = (
            part
            if wrapped is None
            else {**wrapped, **present_fields(tool_call=part.get("tool_call"))}
        )
        kind = str(dig(part, "type"))
        if call := pick(part, "toolUse", "functionCall", "function_call"):
            parsed.requests.append(_request(call))
        elif _is_result(part):
            parsed.results.append(_result(first(_wrapped_result(part), part)))
        elif kind in _REQUESTS or kind.endswith("_call"):
            parsed.requests.append(request := _request(part))
            if pick(part, "output", "results", "error") is not None:
                parsed.results.append(_result({**part, "name": request.name}))
        elif kind in _THOUGHTS or pick(part, "reasoningContent", "thought", "cachePoint"):
            continue
        elif part == {"type": "text"}:
            kept.append(NOT_CAPTURED)
        elif not _INJECTED.fullmatch(_text(part) or ""):
            kept.append(part)
    if parsed.role == "assistant":
        kept = [part for part in kept if _text(part) is not None] or kept
    parsed.content = (
        flatten_text(kept) if kept and dig(kept[0], "type") != "mcp_list_tools" else None
    )


def _text(part: Any) -> str | None:
    if isinstance(part, dict) and (part.get("type") or "text") in _TEXT:
        part = pick(part, "text", "refusal", *(["content"] if "type" in part else []))
    return part if isinstance(part, str) else None


def flatten_text(content: Any) -> Any:
    """Join blocks that hold only text into that text."""
    if isinstance(content, list) and content:
        texts = [text for part in content if (text := _text(part)) is not None]
        if len(texts) == len(content):
            return "\n".join(texts)
    return content


def blocks_in(content: Any) -> Any:
    """Parse the blocks of a message that are held as JSON. Other JSON stays text."""
    blocks = parse_structured(content)
    marks = {"type", "text", "toolUse", "toolResult", "reasoningContent", "image", "document"}
    if isinstance(blocks, list) and blocks:
        return blocks if all(isinstance(b, dict) and b.keys() & marks for b in blocks) else content
    return content


def flatten_result(value: Any) -> Any:
    """Apply `flatten_text` to a result, but keep a tool's own list of strings or rows as a list."""
    keys = {"type", "text", "annotations", "cache_control", "meta", "_meta"}
    if isinstance(value, list) and all(isinstance(b, dict) and b.keys() <= keys for b in value):
        return flatten_text(value)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        return value[0]["json"] if value[0].keys() == {"json"} else value
    return value


def _request(call: dict[str, Any]) -> ToolRequest:
    call = call.get("tool_call") or call
    function = pick(call, "function", "custom") or call
    name = label(pick(function, "name", "toolName"))
    if name is None and (kind := str(call.get("type"))).endswith("_call") and kind not in _REQUESTS:
        name = kind.removesuffix("_call")
    if name is None:
        raise CasewrightError("a tool call has no name")
    args = pick(function, "arguments", "args", "input", "action")
    return ToolRequest(label(pick(call, *_CALL_ID)), name, {} if args == "" else arguments(args))


def _wrapped_result(part: Any) -> Any:
    return pick(part, "toolResult", "functionResponse", "function_response")


def _is_result(part: Any) -> bool:
    return bool(_wrapped_result(part)) or str(dig(part, "type")).endswith(_RESULTS)


def _result(part: dict[str, Any]) -> ToolResult:
    value = flatten_result(pick(part, "content", "output", "result", "response", "results"))
    failed = pick(part, "is_error", "isError", "error") or part.get("status") == "error"
    if part.get("type") == "tool-result" and isinstance(value, dict) and "value" in value:
        failed, value = str(value.get("type")).startswith("error"), value["value"]
    failed = failed or value == _NOT_RUN
    error = error_text(None, first(value, part.get("error"))) if failed else None
    return ToolResult(
        label(pick(part, *_CALL_ID)), label(pick(part, "name", "toolName")), value, error
    )

"""A prompt in the one shape to which both a trace and a request to any API are reduced.

Its settings are `model`, `system`, `tools` and those of `SAMPLING`. A message has a `role`, and a
`text`, `calls` or a tool's `response`. A reply has a `text`, `calls`, and may be `cut_short`.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from casewright.runtime.model_replay.prompts import Prompt
from casewright.runtime.values import parse_if_structured, parse_json

#: The endpoint of each step that came from a trace.
TRACED = "trace"
#: Each setting, with the names that APIs and tracers have for it.
SAMPLING = {
    "temperature": ("temperature",),
    "top_p": ("top_p", "topP"),
    "seed": ("seed",),
    "max_tokens": (
        *("max_tokens", "max_completion_tokens", "max_output_tokens"),
        *("maxTokens", "maxOutputTokens"),
    ),
}
#: Where Gemini and Bedrock keep those.
SAMPLING_HOLDERS = ("generationConfig", "inferenceConfig")
_SCHEMAS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)
#: Gemini takes only a map as a result, so frameworks put any other value under one of these.
_WRAPPERS = ("return_value", "result", "output", "content")


class PromptBuilder:
    """Takes a conversation a piece at a time, however its source divides it into messages."""

    def __init__(self) -> None:
        self._system: list[str] = []
        self._messages: list[dict[str, Any]] = []
        self._places: dict[Any, int] = {}
        self._results: list[tuple[int, Any]] = []

    def add_text(self, role: str, text: str) -> None:
        if role in ("system", "developer"):
            # Sources join the blocks of a system prompt with one line break or with two.
            self._system += (line.rstrip() for line in text.splitlines() if line.strip())
        elif text := text.strip():
            message = self._open(role)
            message["text"] = f"{message['text']}\n{text}" if "text" in message else text

    def add_call(self, id: Any, name: str, args: Any) -> None:
        calls = self._open("assistant").setdefault("calls", [])
        self._places[id] = len(calls)
        calls.append({"name": name, "args": parse_if_structured(args) or {}})

    def add_result(self, id: Any, value: Any) -> None:
        self._results.append((self._places.get(id, 0) if id else 0, _plain_result(value)))

    def prompt(self, request: dict[str, Any]) -> Prompt:
        """Return what was added, with the model, the tools and the settings of `request`."""
        self._close_results()
        settings = {
            # Gateways and frameworks put a provider's name before the model's.
            "model": str(request.get("model") or "").rpartition("/")[2],
            "system": "\n".join(self._system),
            "tools": _tools(request),
        }
        holders = [request, *(request.get(key) or {} for key in SAMPLING_HOLDERS)]
        sampling = {
            setting: holder[name]
            for setting, names in SAMPLING.items()
            for holder in holders
            for name in names
            if type(holder.get(name)) in (int, float)
        }
        return Prompt(TRACED, {k: v for k, v in settings.items() if v} | sampling, self._messages)

    def _open(self, role: str) -> dict[str, Any]:
        self._close_results()
        if not self._messages or self._messages[-1]["role"] != role:
            self._messages.append({"role": role})
        return self._messages[-1]

    def _close_results(self) -> None:
        """Add the results in the order of their calls, since tools that run at once end in any."""
        for _, value in sorted(self._results, key=lambda result: result[0]):
            self._messages.append({"role": "tool", "response": {"value": value}})
        self._results.clear()


def _plain_result(value: Any) -> Any:
    """Undo what an API makes of a tool's value: JSON text, blocks, or a map around it."""
    if isinstance(value, str):
        parsed = parse_json(value, value)
        # NaN is no JSON, and differs from itself.
        is_json = parsed is not value and not any(word in value for word in ("NaN", "Infinity"))
        return _plain_result(parsed) if is_json else value.strip() or None
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _WRAPPERS:
        return _plain_result(*value.values())
    if isinstance(value, list) and value and all(map(_is_block, value)):
        texts = [b["text"] if "text" in b else json.dumps(b["json"]) for b in value]
        return _plain_result("\n".join(texts))
    return value if value != {} else None


def _is_block(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    keys = value.keys() - {"type", "cache_control", "annotations"}
    return keys == {"json"} or (keys == {"text"} and isinstance(value["text"], str))


def _tools(request: dict[str, Any]) -> dict[str, Any]:
    """Return each tool's description and the names of its arguments, where those are given.

    Frameworks rewrite the rest of a schema for each provider, after it has been traced.
    """
    tools: dict[str, Any] = {}
    for tool in _definitions(
        request.get("tools") or (request.get("toolConfig") or {}).get("tools")
    ):
        if not isinstance(name := tool.get("name"), str):
            continue
        tools[name] = {}
        schema = next((parse_if_structured(tool[key]) for key in _SCHEMAS if key in tool), None)
        if schema is not None or tool.get("description"):
            schema = schema.get("json", schema) if isinstance(schema, dict) else {}
            description = str(tool.get("description") or "").strip()
            tools[name] = {
                "description": description,
                "takes": sorted(schema.get("properties") or ()),
            }
    return tools


def _definitions(value: Any) -> Iterator[dict[str, Any]]:
    value = parse_if_structured(value)
    if isinstance(value, list):
        for item in value:
            yield from _definitions(item)
    elif isinstance(value, dict):
        keys = ("function", "toolSpec", "functionDeclarations", "function_declarations")
        inner = next((value[key] for key in keys if value.get(key)), None)
        yield from _definitions(inner) if inner else [value]

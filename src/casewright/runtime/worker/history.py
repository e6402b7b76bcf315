"""A conversation's earlier messages, as the agent is given them."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any


def as_chat_messages(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a copy in OpenAI's format, in which a tool call is a request and then its result."""
    messages: list[dict[str, Any]] = []
    for number, message in enumerate(history, 1):
        if not (tool := message.get("tool")):
            messages.append(deepcopy(message))
            continue
        id = f"call{number:05d}"  # Some providers take only nine letters and digits.
        function = {"name": tool, "arguments": _as_json(message.get("args") or {})}
        request = {"id": id, "type": "function", "function": function}
        result = message["content"]
        text = result if isinstance(result, str) else _as_json(result)
        messages.append({"role": "assistant", "content": "", "tool_calls": [request]})
        messages.append({"role": "tool", "tool_call_id": id, "content": text})
    return messages


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)

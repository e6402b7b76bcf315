"""ShareGPT chats, with calls as LLaMA-Factory or Hermes writes them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from casewright.core import Trace
from casewright.formats.traces.envelopes import chat
from casewright.formats.traces.values import as_map, decode, dig

_KEY = "conversations"
_CALL = re.compile(r"<tool_call>(.*?)</tool_call>", re.DOTALL)
_RESULT = re.compile(r"<tool_response>(.*?)</tool_response>", re.DOTALL)


def recognise(record: dict[str, Any]) -> str | None:
    turns = record.get(_KEY)
    is_chat = isinstance(turns, list) and any(dig(turn, "from") for turn in turns[:1])
    return "sharegpt" if is_chat else None


def read(record: dict[str, Any]) -> Iterator[Trace]:
    messages = [message for turn in record[_KEY] for message in _messages(turn)]
    yield from chat.read({k: v for k, v in record.items() if k != _KEY} | {"messages": messages})


def _messages(turn: dict[str, Any]) -> list[dict[str, Any]]:
    speaker, text = turn["from"], turn["value"]
    if speaker == "function_call":
        calls = decode(text)
        return [{"role": "assistant", "tool_calls": calls if isinstance(calls, list) else [calls]}]
    if speaker in ("observation", "tool", "function_response"):
        results = [_result(found.strip()) for found in _RESULT.findall(text)] or [text]
        return [{"role": "tool", "content": result} for result in results]
    if speaker == "gpt" and (calls := _CALL.findall(text)):
        return [{"role": "assistant", "tool_calls": [as_map(call) for call in calls]}]
    return [{"role": speaker, "content": text}]


def _result(text: str) -> Any:
    fields = as_map(text)
    return fields["content"] if fields.keys() >= {"name", "content"} else text

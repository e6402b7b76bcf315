"""ShareGPT chats, with calls as LLaMA-Factory, Hermes or Glaive writes them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from casewright.core import Trace
from casewright.formats.traces.envelopes import chat
from casewright.formats.traces.values import as_map, decode, dig

_KEY = "conversations"
#: Hermes closes its tag. Glaive's may run to the end of the text, or to the model's end mark.
_CALL = re.compile(
    r"<(?:tool_call|functioncall)>\s*(\{.*?)(?:</tool_call>|</functioncall>|<\|endoftext\|>|\Z)",
    re.DOTALL,
)
_THOUGHT = re.compile(r"\A\s*<think>.*?</think>\s*", re.DOTALL)
_MODELS = ("gpt", "assistant", "model", "chatgpt", "bard", "bing")
_RESULT = re.compile(r"<tool_response>(.*?)</tool_response>", re.DOTALL)


def recognise(record: dict[str, Any]) -> str | None:
    turns = record.get(_KEY)
    is_chat = isinstance(turns, list) and any(dig(turn, "from") for turn in turns[:1])
    return "sharegpt" if is_chat else None


def read(record: dict[str, Any]) -> Iterator[Trace]:
    messages = [message for turn in record[_KEY] for message in _messages(turn)]
    yield from chat.read({k: v for k, v in record.items() if k != _KEY} | {"messages": messages})


def _messages(turn: dict[str, Any]) -> list[dict[str, Any]]:
    speaker, text = turn["from"].lower(), turn["value"]
    if speaker in (*_MODELS, "function_call") and isinstance(text, str):
        text = _THOUGHT.sub("", text)
    if speaker == "function_call":
        calls = decode(text)
        return [{"role": "assistant", "tool_calls": calls if isinstance(calls, list) else [calls]}]
    # Qwen's template gives results as the user's.
    is_result = speaker in ("human", "user") and str(text).lstrip().startswith("<tool_response>")
    if is_result or speaker in ("observation", "tool", "function_response"):
        results = [_result(found.strip()) for found in _RESULT.findall(str(text))] or [text]
        return [{"role": "tool", "content": result} for result in results]
    if speaker in _MODELS and (calls := _CALL.findall(str(text))):
        return [{"role": "assistant", "tool_calls": [as_map(call) for call in calls]}]
    return [{"role": "assistant" if speaker in _MODELS else speaker, "content": text}]


def _result(text: str) -> Any:
    fields = as_map(text)
    return fields["content"] if fields.keys() >= {"name", "content"} else text

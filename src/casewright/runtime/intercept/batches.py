"""Which calls a model asked for at once, for an agent that runs its tools by itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from casewright.runtime.intercept.recorder import Recorder

#: The keys under which one provider or another holds the tool calls of a reply or of its events.
_HOLDERS = (
    *("choices", "candidates", "response", "output", "message", "delta", "content", "parts"),
    *("tool_calls", "content_block", "start"),
)


def tools_asked_for(value: Any) -> Iterator[str]:
    """Yield the name in each tool call of a model's reply, or of one event in its stream."""
    if isinstance(value, list):
        for item in value:
            yield from tools_asked_for(item)
    elif isinstance(value, dict):
        is_call = value.get("type") in ("tool_use", "function_call")
        call = value.get("function") or value.get("functionCall") or value.get("toolUse")
        call = value if is_call else call
        if isinstance(call, dict) and isinstance(name := call.get("name"), str) and name:
            yield name
        yield from tools_asked_for([value[key] for key in _HOLDERS if key in value])


def note_reply(recorder: Recorder, tools: Sequence[str]) -> None:
    """Remember the tools that a reply asked for. If there are several, they share a batch."""
    batch = next(recorder.call_numbers) if len(tools) > 1 else None
    recorder.notes.setdefault("asked_for", {}).update({t: [batch] * tools.count(t) for t in tools})


def take_batch(recorder: Recorder, tool: str) -> int | None:
    """Return the batch of a call to this tool that begins now."""
    waiting: list[int | None] = recorder.notes.get("asked_for", {}).get(tool, [])
    try:
        return waiting.pop()
    except IndexError:
        return None

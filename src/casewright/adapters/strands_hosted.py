"""The hosted tools of a Strands model. Strands drops their calls, so the SDK's stream is read."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from casewright.adapters.calls import reading_reply
from casewright.adapters.hosted import (
    Hosted,
    check_hosted,
    find_hosted,
    mark_unseen,
    observe_hosted,
    observe_item,
)
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.patching import wrap_if_loaded
from casewright.runtime.values import to_json

#: The SDK behind each model whose stream tells of hosted calls.
_SDKS = {"OpenAIResponsesModel": "openai", "AnthropicModel": "anthropic"}
_reading_for: ContextVar[Recorder | None] = ContextVar("casewright_hosted", default=None)


def tools_of(model: Any) -> list[Hosted]:
    config = model.get_config()
    if not isinstance(config, dict):
        return []
    params = config.get("params") or {}
    lists = [config.get("anthropic_tools"), to_json(config.get("gemini_tools"))]
    for given in (params, params.get("extra_body") or {}):
        lists += [given.get("tools"), given.get("mcp_servers")]
    return [hosted for tools in lists for hosted in find_hosted(tools or ())]


@contextmanager
def reading_hosted_calls(recorder: Recorder | None, model: Any) -> Iterator[None]:
    """Read hosted calls during one model call. Raise if it offers a tool that must not run."""
    if not (recorder and (tools := tools_of(model))):
        yield
        return
    check_hosted(recorder, tools)
    if sdks := [_SDKS[kind.__name__] for kind in type(model).__mro__ if kind.__name__ in _SDKS]:
        wrap_if_loaded(sdks[0], "AsyncStream", "__aiter__", _events)
    else:
        mark_unseen(recorder, tools)
    before = _reading_for.get()
    _reading_for.set(recorder)
    try:
        yield
    finally:
        _reading_for.set(before)


def _events(iterate: Any, stream: Any) -> Any:
    recorder = _reading_for.get()
    return _read(recorder, iterate(stream)) if recorder else iterate(stream)


async def _read(recorder: Recorder, events: Any) -> AsyncIterator[Any]:
    block, args = None, ""
    async for event in events:
        with reading_reply(recorder):
            kind = getattr(event, "type", None)
            if kind == "response.output_item.done":
                if event.item.type.endswith("_call") and event.item.type != "function_call":
                    observe_item(recorder, event.item)
            elif kind == "content_block_start":
                is_hosted = event.content_block.type in ("server_tool_use", "mcp_tool_use")
                block, args = event.content_block if is_hosted else None, ""
            elif block and kind == "content_block_delta":
                args += getattr(event.delta, "partial_json", "")
            elif block and kind == "content_block_stop":
                server = getattr(block, "server_name", None)
                observe_hosted(recorder, block.name, args or block.input, server=server)
        yield event

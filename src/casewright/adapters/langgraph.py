"""LangGraph: the tools of each `ToolNode` are captured, and a callback hears of all the rest."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.runnables.config import merge_configs
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from casewright.adapters import langchain_tools
from casewright.adapters.calls import (
    asked_at_once,
    batch_of,
    guarded,
    observe,
    observe_hosted,
    watching,
)
from casewright.adapters.steps import ModelCall
from casewright.runtime.capture import Capture
from casewright.runtime.recorder import current
from casewright.runtime.replay import SnapshotMiss
from casewright.runtime.tools import decorated_tools

_UNREACHED = "it is not in a ToolNode of the graph, and was not given to casewright.instrument"


def instrument(target: Any) -> None:
    for node in _tool_nodes(target):
        for tool in node.tools_by_name.values():
            langchain_tools.instrument(tool)
    # A graph inside another has the one listener from both, and LangChain drops the repeat.
    given = (target.config or {}).get("callbacks") or []
    if _listener not in getattr(given, "handlers", given):
        target.config = merge_configs(target.config, {"callbacks": [_listener]})


def _tool_nodes(part: Any) -> Iterator[ToolNode]:
    if isinstance(part, ToolNode):
        yield part
    elif isinstance(part, Pregel):
        for node in part.nodes.values():
            for inner in (node.bound, *node.subgraphs):
                yield from _tool_nodes(inner)
    else:  # What `with_fallbacks`, `with_retry` and `|` make.
        wrapped = [vars(part).get(name) for name in ("runnable", "bound", "first", "last")]
        for inner in filter(None, wrapped):
            yield from _tool_nodes(inner)


class _Listener(BaseCallbackHandler):
    run_inline = True
    #: So that a tool that cannot be replayed is stopped before it runs.
    raise_error = True

    def __init__(self) -> None:
        self._models: dict[UUID, tuple[ModelCall, Any]] = {}
        self._tools: dict[UUID, Capture] = {}

    def on_chain_start(self, *args: Any, **kwargs: Any) -> None:
        watching()

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self.on_llm_start(*args, **kwargs)

    def on_llm_start(self, *args: Any, run_id: UUID, metadata: Any = None, **kwargs: Any) -> None:
        if recorder := current():
            self._models[run_id] = ModelCall(recorder), (metadata or {}).get("ls_model_name")

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._models.pop(run_id, None)

    def on_llm_end(self, response: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id in self._models:
            call, model = self._models.pop(run_id)
            with guarded(call.recorder):
                self._report(call, model, response)

    def _report(self, call: ModelCall, model: Any, response: Any) -> None:
        first = next((reply for replies in response.generations for reply in replies), None)
        message = getattr(first, "message", None)
        usage = getattr(message, "usage_metadata", None) or {}
        cached = usage.get("input_token_details") or {}
        call.ended(
            model or getattr(message, "response_metadata", {}).get("model_name"),
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cache_read_tokens=cached.get("cache_read"),
            cache_write_tokens=cached.get("cache_creation"),
        )
        asked_at_once(call.recorder, [asked["id"] for asked in getattr(message, "tool_calls", ())])
        for block in getattr(message, "content_blocks", ()):
            if block["type"] == "server_tool_call":
                observe_hosted(call.recorder, block.get("name", "server_tool"), block.get("args"))

    def on_tool_start(
        self, serialized: Any, input_str: str, *, run_id: UUID, inputs: Any = None, **kwargs: Any
    ) -> None:
        name = serialized["name"]
        if langchain_tools.is_being_captured(name) or name in decorated_tools:
            return
        if recorder := current(for_tool=True):
            call = observe(recorder, name, input_str if inputs is None else inputs, _UNREACHED)
            call.batch = batch_of(recorder, kwargs.get("tool_call_id"))
            if call.replays:
                raise SnapshotMiss(f"{name} was not run, because this case replays a snapshot")
            self._tools[run_id] = call

    def on_tool_end(self, output: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._tools.pop(run_id, None):
            call.returned(output.content if isinstance(output, ToolMessage) else output)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if call := self._tools.pop(run_id, None):
            call.raised(error)


_listener = _Listener()

"""The OpenAI Agents SDK: an agent hands each run captured copies of its tools."""

from __future__ import annotations

import copy
import functools
from typing import Any

from agents import Agent, AgentHooks, FunctionTool, Handoff, ItemHelpers

from casewright.adapters.calls import (
    FrameworkTool,
    arguments,
    asked_at_once,
    captured,
    capturing,
    guarded,
    observe,
    observe_hosted,
    watching,
)
from casewright.adapters.steps import ModelCall
from casewright.adapters.subclassing import is_instrumented, subclass
from casewright.runtime.recorder import current
from casewright.runtime.replay import SnapshotMiss
from casewright.runtime.tools import declared_tools
from casewright.runtime.values import to_json

#: Calls that the SDK carries out on this machine, though not as function tools.
_LOCAL_CALLS = ("computer", "local_shell", "shell", "apply_patch", "custom_tool")
_HOSTED_CALLS = ("web_search", "file_search", "code_interpreter", "image_generation", "mcp")


def instrument(agent: Any) -> None:
    declared_tools.update(tool.name for tool in agent.tools)
    if not is_instrumented(agent):
        agent.__class__ = _capturing_class(agent.__class__)
        _instrument_neighbours(agent)


def _instrument_neighbours(agent: Any) -> None:
    """The agents that this one hands off to, or uses as tools."""
    inner = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
    for handoff in agent.handoffs:
        if isinstance(handoff, Handoff):
            _follow(handoff)
            inner.append(handoff._agent_ref and handoff._agent_ref())
        else:
            inner.append(handoff)
    declared_tools.update(_handoff_names(agent))
    for other in inner:
        if isinstance(other, Agent):
            instrument(other)


def _handoff_names(agent: Any) -> set[str]:
    return {
        handoff.tool_name if isinstance(handoff, Handoff) else Handoff.default_tool_name(handoff)
        for handoff in agent.handoffs
    }


def _follow(handoff: Any) -> None:
    """A handoff may choose its agent only when it is taken."""
    choose = handoff.on_invoke_handoff

    @functools.wraps(choose)
    async def on_invoke_handoff(*args: Any, **kwargs: Any) -> Any:
        instrument(agent := await choose(*args, **kwargs))
        return agent

    if not hasattr(choose, "casewright"):
        vars(on_invoke_handoff)["casewright"] = True
        handoff.on_invoke_handoff = on_invoke_handoff


@functools.cache
def _capturing_class(kind: Any) -> type:
    async def get_all_tools(self: Any, run_context: Any) -> Any:
        """The SDK asks before each model call, and the answer includes the MCP servers' tools."""
        tools = await kind.get_all_tools(self, run_context)
        if not watching():
            return tools
        _instrument_neighbours(self)
        if not isinstance(self.hooks, _Hooks):
            self.hooks = _Hooks(self.hooks or AgentHooks())
        return [_captured_copy(t) if isinstance(t, FunctionTool) else t for t in tools]

    return subclass(kind, get_all_tools=get_all_tools)


class _Tool(FrameworkTool):
    def __init__(self, tool: FunctionTool) -> None:
        function = getattr(tool, "__wrapped__", None)
        super().__init__(tool.name, tool.params_json_schema, function)
        self._is_json = tool.output_json_schema is not None

    def shown(self, result: Any) -> Any:
        if self._is_json:
            return to_json(result)
        structured = ItemHelpers._convert_tool_output_as_structured(result)
        return str(result) if structured is None else structured


def _captured_copy(original: FunctionTool) -> FunctionTool:
    tool = copy.copy(original)
    # The SDK turns an exception into text for the model, so the capture goes inside that.
    handler = tool.on_invoke_tool
    is_guarded = handler is not original.on_invoke_tool and hasattr(handler, "_invoke_tool_impl")
    owner, name = (handler, "_invoke_tool_impl") if is_guarded else (tool, "on_invoke_tool")
    invoke = getattr(owner, name)

    @functools.wraps(invoke)
    async def capture(context: Any, given: str) -> Any:
        run = functools.partial(invoke, context, given)
        call_id = getattr(context, "tool_call_id", None)
        return await captured(_Tool(original), arguments(given), run, call_id)

    setattr(owner, name, capture)
    return tool


class _Hooks(AgentHooks[Any]):
    """Hears of model calls, and leaves all else to the hooks that the agent had."""

    def __init__(self, inner: AgentHooks[Any]) -> None:
        self._inner = inner

    def __getattribute__(self, name: str) -> Any:
        if name in ("_inner", "on_llm_start", "on_llm_end") or name.startswith("__"):
            return super().__getattribute__(name)
        return getattr(self._inner, name)

    async def on_llm_start(self, context: Any, *args: Any, **kwargs: Any) -> None:
        if recorder := current():
            under_way = recorder.notes.setdefault("model_calls", {})
            under_way[id(context)] = ModelCall(recorder)
        await self._inner.on_llm_start(context, *args, **kwargs)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        if recorder := current():
            call = recorder.notes.get("model_calls", {}).pop(id(context), None)
            with guarded(recorder):
                _report(call or ModelCall(recorder), agent, response)
        await self._inner.on_llm_end(context, agent, response)


def _report(call: ModelCall, agent: Any, response: Any) -> None:
    usage, model = response.usage, agent.model
    call.ended(
        model if isinstance(model, str) else getattr(model, "model", None),
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.input_tokens_details.cached_tokens,
        cache_write_tokens=getattr(usage.input_tokens_details, "cache_write_tokens", None),
    )
    asked = [item.call_id for item in response.output if item.type == "function_call"]
    asked_at_once(call.recorder, asked)
    for item in response.output:
        _note_other_call(call, agent, item)


def _note_other_call(call: ModelCall, agent: Any, item: Any) -> None:
    """Record a call that no function tool will answer."""
    kind = item.type.removesuffix("_call")
    name = getattr(item, "name", None) or kind
    given = (getattr(item, field, None) for field in ("arguments", "action", "operation", "input"))
    args = to_json(next((value for value in given if value), None))
    if kind == "function" and name in _handoff_names(agent):
        spec = FrameworkTool(name)
        spec.steers = True
        with capturing(spec, arguments(args)) as handoff:
            if handoff:
                handoff.returned(None)
    elif kind in _HOSTED_CALLS:
        observe_hosted(call.recorder, name, args)
    elif kind in _LOCAL_CALLS:
        seen = observe(call.recorder, name, args, "it is not a function tool")
        if seen.replays:
            raise SnapshotMiss(f"{name} was not run, because this case replays a snapshot")
        seen.returned(None)

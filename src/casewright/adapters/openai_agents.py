"""The OpenAI Agents SDK: hooks where any run or realtime session calls a model or a tool."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import agents
from agents import AgentBase, FunctionTool, ItemHelpers
from agents.run_internal import run_loop, tool_actions, tool_execution
from agents.tool import _FailureHandlingFunctionToolInvoker as Invoker

from casewright.adapters import openai_agents_approvals
from casewright.adapters import openai_agents_handoffs as handoffs
from casewright.adapters.calls import (
    FrameworkTool,
    ModelCall,
    arguments,
    arun_or_replay,
    begin_run,
    capturing,
    mark_usage_unknown,
    marked_kind,
    note_batch,
    observe,
    reading_reply,
)
from casewright.adapters.hosted import (
    Hosted,
    check_hosted,
    find_hosted,
    item_arguments,
    observe_item,
)
from casewright.runtime.intercept.declarations import declare_unknown_tools, declared_tools
from casewright.runtime.intercept.recorder import current
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.patching import wrap
from casewright.runtime.values import to_json

#: What carries out a call on this machine, though not as a function tool, and the call's name.
_ACTIONS = {
    tool_actions.ComputerAction: "computer",
    tool_actions.LocalShellAction: "local_shell",
    tool_actions.ShellAction: "shell",
    tool_actions.ApplyPatchAction: "apply_patch",
    tool_actions.CustomToolAction: "custom_tool",
}
_NOT_HOSTED_CALLS = ("function", "tool_search", *_ACTIONS.values())
_NOT_HOSTED_TOOLS = (
    *(FunctionTool, agents.CustomTool, agents.ComputerTool, agents.LocalShellTool),
    *(agents.ApplyPatchTool, agents.ToolSearchTool, agents.ProgrammaticToolCallingTool),
)


def hook() -> None:
    openai_agents_approvals.hook()
    wrap(AgentBase, "get_all_tools", _list_tools)
    wrap(run_loop, "get_all_tools", _before_model)
    wrap(run_loop, "get_single_step_result_from_response", _after_model)
    wrap(Invoker, "__call__", _invoke_guarded)
    for module in (agents.tool, tool_execution):
        wrap(module, "_invoke_function_tool_with_metadata", _invoke_hand_made)
    for action in _ACTIONS:
        wrap(action, "execute", _execute_action)


def declare(agent: Any, seen: set[int] | None = None) -> None:
    """Declare the tools of an agent, and of those that it hands off to or uses as tools."""
    seen = seen or set()
    if agent is None:  # A handoff that chooses its agent only when it is taken.
        declare_unknown_tools()
    if agent is None or id(agent) in seen:
        return
    seen.add(id(agent))
    _declare_tools(agent.tools)
    declared_tools.update(handoffs.names(agent))
    if agent.mcp_servers or type(agent).get_all_tools is not AgentBase.get_all_tools:
        declare_unknown_tools()
    inner = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
    for other in (*filter(None, inner), *handoffs.targets(agent)):
        declare(other, seen)


def _declare_tools(tools: Any) -> None:
    for tool in tools:
        if isinstance(tool, FunctionTool):
            _AgentsTool(tool)
        declared_tools.add("computer" if isinstance(tool, agents.ComputerTool) else tool.name)
    for hosted in _hosted(tools):
        hosted.declare()


def _hosted(tools: Any) -> Iterator[Hosted]:
    """Yield the hosted tools. One of an unknown kind counts, so that it never runs in replay."""
    for tool in tools:
        if isinstance(tool, agents.HostedMCPTool):
            yield from find_hosted([{**tool.tool_config, "type": "mcp"}])
        elif not isinstance(tool, _NOT_HOSTED_TOOLS) and not getattr(tool, "executor", None):
            yield Hosted(tool.name)


async def _list_tools(list_tools: Any, agent: Any, *args: Any, **kwargs: Any) -> Any:
    """Declare the tools, MCP servers' too, when the SDK lists them before a model call."""
    tools = await list_tools(agent, *args, **kwargs)
    if recorder := begin_run():
        if not isinstance(agent, agents.Agent):
            mark_usage_unknown(recorder)
        _declare_tools(tools)
        handoffs.hook_agent(agent)
    return tools


async def _before_model(list_tools: Any, agent: Any, context: Any) -> Any:
    tools = await list_tools(agent, context)
    if recorder := begin_run():
        check_hosted(recorder, _hosted(tools))
        recorder.notes.setdefault("model_calls", {})[id(context)] = ModelCall(recorder)
    return tools


async def _after_model(proceed: Any, **step: Any) -> Any:
    if recorder := current():
        call = recorder.notes.get("model_calls", {}).pop(id(step["context_wrapper"]), None)
        with reading_reply(recorder):
            _report(call or ModelCall(recorder), step)
    return await proceed(**step)


def _report(call: ModelCall, step: dict[str, Any]) -> None:
    response = step["new_response"]
    usage, model = response.usage, step["run_config"].model or step["bindings"].public_agent.model
    counts = {name: getattr(usage, name) for name in ("input_tokens", "output_tokens")}
    counts["input_tokens_details"] = dict(usage.input_tokens_details)
    call.ended(model if isinstance(model, str) else getattr(model, "model", None), counts)
    items = [SimpleNamespace(**i) if isinstance(i, dict) else i for i in response.output]
    calls = [item for item in items if item.type.endswith("_call")]
    note_batch(call.recorder, [item.call_id for item in calls if hasattr(item, "call_id")])
    hosted = {tool.name for tool in _hosted(step["all_tools"])}
    transfers = {handoff.tool_name for handoff in step["handoffs"]}
    for item in calls:
        kind = item.type.removesuffix("_call")
        if kind == "function" and item.name in transfers and not getattr(item, "namespace", None):
            handoffs.record(item.name, item.arguments, item.call_id)
        elif kind not in _NOT_HOSTED_CALLS or (kind == "shell" and kind in hosted):
            observe_item(call.recorder, item)


class _AgentsTool(FrameworkTool):
    def __init__(self, tool: FunctionTool) -> None:
        function = getattr(tool, "__wrapped__", None)
        # An MCP server's policy is a function whether or not it ever asks for approval.
        asks = tool.needs_approval is True if tool._mcp_server_ref else bool(tool.needs_approval)
        kind = marked_kind(tool.mcp_annotations, needs_approval=asks)
        super().__init__(tool.qualified_name, tool.params_json_schema, function, kind)
        declared_tools.add(tool.name)  # `forbidden_tools` knows it without its namespace too.
        self.is_agent = getattr(tool, "_agent_instance", None) is not None
        self._is_json = tool.output_json_schema is not None
        self.declared_output = None if function else tool.output_json_schema

    def shown(self, result: Any) -> Any:
        if self._is_json:
            return to_json(result)
        structured = ItemHelpers._convert_tool_output_as_structured(result)
        return str(result) if structured is None else structured


def _capture(tool: FunctionTool, invoke: Any) -> Any:
    @functools.wraps(invoke)
    async def capture(context: Any, given: str) -> Any:
        call_id = getattr(context, "tool_call_id", None)
        with capturing(_AgentsTool(tool), arguments(given), call_id) as call:
            return await arun_or_replay(call, invoke, context, given)

    return capture


async def _invoke_guarded(call: Any, invoker: Any, *args: Any, **kwargs: Any) -> Any:
    """Capture a call inside the SDK's invoker, which turns an exception into text for the model."""
    if invoker._function_tool is not None and current(for_tool=True):
        invoker = copy.copy(invoker)
        invoker._invoke_tool_impl = _capture(invoker._function_tool, invoker._invoke_tool_impl)
    return await call(invoker, *args, **kwargs)


async def _invoke_hand_made(invoke: Any, *, function_tool: Any, **options: Any) -> Any:
    """Capture a tool that was made by hand, which has no invoker to tell the model of a miss."""
    is_guarded = hasattr(function_tool.on_invoke_tool, "__agents_bind_function_tool__")
    if is_guarded or not current(for_tool=True):
        return await invoke(function_tool=function_tool, **options)
    tool = copy.copy(function_tool)
    tool.on_invoke_tool = _capture(function_tool, function_tool.on_invoke_tool)
    try:
        return await invoke(function_tool=tool, **options)
    except SnapshotMiss as miss:
        return agents.tool._FunctionToolInvocationResult(str(miss), is_sdk_generated_error=True)


async def _execute_action(execute: Any, action: Any, **options: Any) -> Any:
    if recorder := current(for_tool=True):
        run = options.get("call") or options["action"]
        item = run.tool_call
        call_id = item.get("call_id") if isinstance(item, dict) else item.call_id
        # One that needs approval comes here before it has that, and again after.
        paused = recorder.notes.setdefault("awaiting_approval", set())
        if call_id not in paused:
            name = run.custom_tool.name if hasattr(run, "custom_tool") else _ACTIONS[action]
            observe(name, item_arguments(item), "it is not a function tool", call_id)
        paused.discard(call_id)
        if isinstance(outcome := await execute(action, **options), agents.ToolApprovalItem):
            paused.add(call_id)
        return outcome
    return await execute(action, **options)

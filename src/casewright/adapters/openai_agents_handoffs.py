"""Handoffs in the OpenAI Agents SDK. Under replay one takes place, without its callback."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from agents import AgentBase, Handoff

from casewright.adapters.calls import FrameworkTool, arguments, capturing, refuse
from casewright.runtime.intercept.recorder import current
from casewright.runtime.patching import wrap_if_loaded


def names(agent: Any) -> set[str]:
    return {
        handoff.tool_name if isinstance(handoff, Handoff) else Handoff.default_tool_name(handoff)
        for handoff in agent.handoffs
    }


def targets(agent: Any) -> list[Any]:
    """Return the agents that it hands off to, with `None` for each that is not known yet."""
    return [
        _handoff_options(handoff).get("agent") if isinstance(handoff, Handoff) else handoff
        for handoff in agent.handoffs
    ]


def _handoff_options(handoff: Any) -> dict[str, Any]:
    """Return what the SDK's `handoff` or `realtime_handoff` was given, unless it is hand-made."""
    invoke = getattr(handoff.on_invoke_handoff, "casewright", handoff.on_invoke_handoff)
    inner = invoke.args[0] if isinstance(invoke, functools.partial) and invoke.args else None
    if not (inspect.isfunction(inner) and inner.__module__.startswith("agents.")):
        return {}
    return dict(inspect.getclosurevars(inner).nonlocals)


def record(name: str, args: Any, call_id: str | None) -> None:
    spec = FrameworkTool(name)
    spec.steers = True
    with capturing(spec, arguments(args), call_id) as call:
        if call:
            call.returned(None)


def hook_agent(agent: Any) -> None:
    """Hook an agent's handoffs, before its model is called."""
    wrap_if_loaded("agents.realtime.session", "RealtimeSession", "_handle_tool_call", _in_realtime)
    for handoff in getattr(agent, "handoffs", ()):
        if isinstance(handoff, Handoff) and not hasattr(handoff.on_invoke_handoff, "casewright"):
            handoff.on_invoke_handoff = _capture_handoff(handoff)


def _capture_handoff(handoff: Any) -> Any:
    invoke, given = handoff.on_invoke_handoff, _handoff_options(handoff)

    async def on_invoke_handoff(*args: Any, **kwargs: Any) -> Any:
        recorder = current(for_tool=True)
        if recorder and recorder.environment.forbids(handoff.tool_name):
            if not isinstance(given.get("agent"), AgentBase):
                raise refuse(recorder, handoff.tool_name, "code of its own chooses the next agent")
            if given.get("on_handoff"):
                return given["agent"]
        return await invoke(*args, **kwargs)

    vars(on_invoke_handoff)["casewright"] = invoke
    return on_invoke_handoff


async def _in_realtime(handle: Any, session: Any, event: Any, **options: Any) -> Any:
    agent = options.get("agent_snapshot") or session._current_agent
    if event.name in names(agent):
        record(event.name, event.arguments, event.call_id)
    return await handle(session, event, **options)

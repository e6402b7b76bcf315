"""What the runner finds out once about a command or a gateway, for every worker to build on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from casewright.adapters.calls import marked_kind
from casewright.core import CommandAgent, HttpAgent, Suite
from casewright.core.agents.gateway import GatewaySettings
from casewright.errors import Advice, CasewrightError, some
from casewright.gateway.agents import require_extra
from casewright.runtime.copies.plan import DataPlan
from casewright.runtime.events import Event, Obstructed
from casewright.runtime.intercept.recorder import Recorder

#: A worker is in a lower layer, so it is told what to call.
_BUILDER = "casewright.gateway.agents:build_agent"


def agent_options(
    suite: Suite, agent: CommandAgent | HttpAgent, data: DataPlan | None = None
) -> dict[str, Any]:
    """Return the JSON from which `build_agent` makes the suite's agent, which may have `data`."""
    options, gateway = agent.model_dump(mode="json"), agent.gateway
    listings: dict[str, Any] = {}
    notices: list[str] = []
    if suite.model_calls not in (None, "live") and not (gateway and gateway.models):
        message = "the agent's model calls can be recorded and replayed only through the gateway"
        hint = Advice("name its provider under `gateway.models`, or use {}", model_calls="live")
        raise CasewrightError(message, hint)
    if gateway:
        require_extra(options["gateway"])
    if gateway and gateway.mcp:
        from casewright.gateway.listings import listings_for

        with _throwaway_copies(data) as variables:
            listings, notices = listings_for(suite, gateway.mcp, variables)
        if data:
            _require_inside_tools_reach_copies(suite, gateway, listings)
    listed = (tool for listing in listings.values() for tool in listing["tools"])
    tools = {tool["name"]: marked_kind(tool.get("annotations")) for tool in listed}
    return options | {"builder": _BUILDER, "listings": listings, "tools": tools, "notices": notices}


@contextmanager
def _throwaway_copies(data: DataPlan | None) -> Iterator[dict[str, str]]:
    """Yield variables that keep a server from the real data, which it may open as it starts."""
    if data is None:
        yield {}
        return
    from casewright.runtime.copies.trial import private_copies

    events: list[Event] = []
    with private_copies(data, Recorder(events.append)) as copies:
        if copies is None:
            raise CasewrightError(next(e.reason for e in events if isinstance(e, Obstructed)))
        yield copies.variables


def _require_inside_tools_reach_copies(
    suite: Suite, gateway: GatewaySettings, listings: dict[str, Any]
) -> None:
    for name, server in gateway.mcp.items():
        tools = {tool["name"] for tool in listings[name]["tools"]}
        if server.url and (inside := sorted(tools.intersection(suite.tools.inside))):
            raise CasewrightError(
                f"{some(inside)} would run on the real data, as the MCP server {name!r} is "
                "running already and cannot be given a trial's copy",
                "name that server by its `command`, or take the tool out of `tools.inside`",
            )

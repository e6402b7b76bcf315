"""What the runner finds out once about a command or a gateway, for every worker to build on."""

from __future__ import annotations

from typing import Any

from casewright.adapters.calls import marked_kind
from casewright.core import CommandAgent, HttpAgent, Suite
from casewright.errors import Advice, CasewrightError
from casewright.gateway.agents import require_extra

#: A worker is in a lower layer, so it is told what to call.
_BUILDER = "casewright.gateway.agents:build_agent"


def agent_options(suite: Suite, agent: CommandAgent | HttpAgent) -> dict[str, Any]:
    """Return the JSON from which `build_agent` makes the suite's agent."""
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

        listings, notices = listings_for(suite, gateway.mcp)
    listed = (tool for listing in listings.values() for tool in listing["tools"])
    tools = {tool["name"]: marked_kind(tool.get("annotations")) for tool in listed}
    return options | {"builder": _BUILDER, "listings": listings, "tools": tools, "notices": notices}

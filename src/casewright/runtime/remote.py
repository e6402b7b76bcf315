"""What the pools know of an agent whose function only talks to another process."""

from __future__ import annotations

from typing import Any, Literal

from casewright.runtime.events import Event


class CallUnseen(Event):
    """A model asked for this tool, which the agent does not send through the gateway."""

    name: str
    kind: Literal["read", "write"] | None


def describe_remote(agent: Any, takes: list[str]) -> dict[str, Any] | None:
    """Return the data of a remote agent's `AgentInfo`. This process's tools are not its own."""
    if not getattr(agent, "is_remote", False):
        return None
    listed = getattr(agent, "listed_tools", {})
    kinds = {name: kind for name, kind in listed.items() if kind}
    return {"tools": sorted(listed), "takes": takes, "kinds": kinds, "is_remote": True}

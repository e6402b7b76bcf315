"""How a suite describes an agent that is a program of its own."""

from __future__ import annotations

from pydantic import Field

from casewright.core.agents.gateway import CommandLine, GatewaySettings
from casewright.core.base import Model


class CommandAgent(Model):
    """An agent that is started for each trial, and reads its turns as lines of JSON."""

    command: CommandLine = Field(description="The program and its arguments. No shell is used.")
    gateway: GatewaySettings | None = Field(None, description="Replay for its model and tools.")

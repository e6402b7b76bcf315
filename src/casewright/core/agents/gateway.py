"""How a suite describes the gateway: the model providers and MCP servers that stand behind it."""

from __future__ import annotations

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from casewright.core.agents.addresses import Address, Headers, require_address
from casewright.core.base import Model, Name, Text

ModelProvider = Literal["openai", "anthropic", "gemini"]


def _refuse_one_text(words: object) -> object:
    if isinstance(words, str):
        raise ValueError("must be a list, as in [node, agent.js], since no shell splits it")
    return words


def _require_program(words: list[str]) -> list[str]:
    if not (words and words[0]):
        raise ValueError("must start with a program, as in [node, agent.js]")
    if any("\0" in word for word in words):
        raise ValueError("cannot hold a null character")
    return words


def _require_base_url(url: str) -> str:
    if url == "default":
        return url
    parts = urlsplit(require_address(url))
    if parts.query or parts.fragment or parts.username or parts.password:
        raise ValueError("a base URL has no query or credentials; the agent sends its own key")
    return url


CommandLine = Annotated[
    list[Text], BeforeValidator(_refuse_one_text), AfterValidator(_require_program)
]
BaseUrl = Annotated[Name, AfterValidator(_require_base_url)]


class McpServer(Model):
    """A real MCP server: a command that speaks stdio, or a Streamable HTTP address."""

    command: CommandLine | None = Field(None, description="Started for each trial that needs it.")
    url: Address | None = Field(None, description="Its query may hold `${VARIABLE}`.")
    headers: Headers = Field(default_factory=dict, description="A value may hold `${VARIABLE}`.")

    @model_validator(mode="after")
    def _require_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        if self.command and self.headers:
            raise ValueError("`headers` go with `url`; a command inherits the environment")
        return self


class GatewaySettings(Model):
    """All that the gateway may forward to. With neither key, it serves the agent's own tools."""

    models: dict[ModelProvider, BaseUrl] = Field(
        default_factory=dict,
        description="Each provider's base URL. `default` is its SDK's variable, or its own API.",
    )
    mcp: dict[str, McpServer] = Field(default_factory=dict, description="MCP servers, by name.")

    @field_validator("mcp")
    @classmethod
    def _require_plain_names(cls, servers: dict[str, McpServer]) -> dict[str, McpServer]:
        if not all(re.fullmatch(r"[a-z][a-z0-9_-]{0,63}", name) for name in servers):
            raise ValueError("a server's name is lower-case letters, digits, `-` and `_`")
        return servers

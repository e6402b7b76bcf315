"""How a suite describes an agent behind an HTTP endpoint."""

from __future__ import annotations

import re
from itertools import permutations
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from casewright.core.agents.addresses import Address, Headers
from casewright.core.agents.gateway import GatewaySettings
from casewright.core.base import JsonMap, Model, Name


def _require_path(path: str) -> str:
    if (path != "." and not all(path.split("."))) or re.search(r"\[|^\$\.", path):
        raise ValueError("must be keys joined by dots, as in choices.0.text, or `.` for the whole")
    return path


Path = Annotated[Name, AfterValidator(_require_path)]


class RequestPaths(Model):
    """Where each value goes in the JSON body. One that has no place is not sent."""

    input: Path | None = Field(None, description="The user's message.")
    messages: Path | None = Field(None, description="The history, then the input, as a chat.")
    history: Path | None = Field(None, description="The earlier `{role, content}` messages.")
    session_id: Path | None = Field(None, description="The same for each turn of a session.")
    params: Path | None = Field(None, description="The case's params; `.` spreads them out.")
    model: Path | None = Field(None, description="The run's model.")


class ReplyPaths(Model):
    """Where each value sits in the reply, or in each event of a stream."""

    output: Path = Field("output", description="The answer; `.` is the whole reply or event.")
    tool_calls: Path = Field("tool_calls", description="The list of calls that were made.")
    usage: Path = Field("usage", description="A list with one map a model call, or the totals.")
    event: Name | None = Field(None, description="Only events of this name hold the answer.")
    pieces: Literal["join", "last"] = Field(
        "join", description="`last` if each event holds the whole answer so far."
    )


class HttpAgent(Model):
    """An agent that answers a POST."""

    url: Address = Field(description="An http or https address. Its query may hold `${VARIABLE}`.")
    headers: Headers = Field(
        default_factory=dict, description="`${VARIABLE}` in a value comes from the environment."
    )
    format: Literal["json", "text", "events", "openai"] = Field(
        "json", description="The reply: JSON, plain text, server-sent events, or an OpenAI chat."
    )
    request: RequestPaths | None = Field(None, description="By default, each under its own name.")
    body: JsonMap = Field(default_factory=dict, description="More fields for every request.")
    reply: ReplyPaths = Field(default_factory=lambda: ReplyPaths())
    retries: int = Field(3, ge=0, le=10, strict=True, description="For a busy endpoint.")
    idempotent: bool = Field(
        False, strict=True, description="A request may be repeated after a 502, 503 or 504."
    )
    gateway: GatewaySettings | None = Field(
        None, description="Replay for a server on this machine."
    )

    @model_validator(mode="after")
    def _require_consistent(self) -> Self:
        wrong = []
        changed = self.reply.to_data().keys()
        if self.format == "text" and changed:
            wrong.append("a `text` reply has no parts, so leave `reply` out")
        elif self.format == "openai" and changed:
            wrong.append("an `openai` reply has a fixed shape, so leave `reply` out")
        elif self.format == "json" and changed & {"event", "pieces"}:
            wrong.append("`reply.event` and `reply.pieces` need `format: events`")
        paths = self.request.to_data() if self.request else {}
        if self.request and not paths.keys() & {"input", "messages"}:
            wrong.append("`request` must give `input` or `messages` a place")
        if "." in (paths.get("session_id"), paths.get("model")):
            wrong.append("`session_id` and `model` cannot be the whole body")
        places = {
            name: f"{path}." for name, path in paths.items() if (name, path) != ("params", ".")
        }
        if ".." in places.values() and (len(paths) > 1 or self.body):
            wrong.append("nothing else can be sent when one value is the whole body")
        if any(inner.startswith(outer) for inner, outer in permutations(places.values(), 2)):
            wrong.append("two values in `request` have the same place")
        if wrong:
            raise ValueError("; ".join(wrong))
        return self

"""One trial as the gateway knows it: its address, and what has been seen of the agent's tools."""

from __future__ import annotations

import contextvars
import os
import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from casewright.errors import suggest_or_list
from casewright.runtime.events import LeftPending, Logged
from casewright.runtime.http.secrets import Secrets
from casewright.runtime.intercept.decorator import has_tool_name
from casewright.runtime.intercept.policy import Kind
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.model_calls.child_variables import filtered_variables, start_filter
from casewright.runtime.model_calls.decisions import ModelRefusal
from casewright.runtime.model_calls.keys import PLACEHOLDER, replaced_keys
from casewright.runtime.remote import CallUnseen
from casewright.runtime.values import clean_text

#: Matches `NAME=value`. A mere key, such as a table's, may rightly be in an answer.
_CREDENTIAL_VARIABLE = re.compile(
    r"(?i)\w*((api|access|private|secret)_?key|token|secret|password)=.*|\w*key=.*\d.*", re.DOTALL
)
_SHORTEST_CREDENTIAL = 12
#: SDKs ask for structured output through a tool of this name, which runs nothing.
_OUTPUT_TOOL = "json"
_WENT_ROUND = (
    "a model was asked for at an address other than the gateway's, and `replay` never calls one; "
    "give its client the gateway's base URL, or use `--model-calls live`"
)


class Refusal(Exception):
    """The gateway turns a request away, with a status that SDKs do not retry."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def environment_secrets() -> Secrets:
    """Return the credentials in this process's environment, which its children inherit."""
    found = Secrets("", {})
    for name, value in os.environ.items():
        is_long = len(value) >= _SHORTEST_CREDENTIAL and value != PLACEHOLDER
        if is_long and _CREDENTIAL_VARIABLE.fullmatch(f"{name}={value}"):
            found.add(value, f"${{{name}}}")
    return found


class RemoteTrial:
    """A trial whose agent is in another process. Make it where the trial's recorder is active."""

    def __init__(self, recorder: Recorder, mcp_servers: Iterable[str] = ()) -> None:
        self.recorder = recorder
        self.context = contextvars.copy_context()
        #: Only this trial's agent is told it, and it opens nothing once the trial has ended.
        self.token = secrets.token_hex(24)
        #: Where the gateway serves this trial, if the suite has one.
        self.url = ""
        self.is_open = True
        #: Its latest turn has had a reply.
        self.is_answered = False
        #: The tools whose calls come through the gateway, and those of them that were called.
        self.tools: dict[str, Kind | None] = {}
        self.called: set[str] = set()
        #: The tools that a model asked for, and those that it was offered.
        self._asked_for: set[str] = set()
        self._offered: set[str] = set()
        #: The agent's replies list its calls, so it may have more tools than `tools`.
        self.lists_calls = False
        self.listed: set[str] = set()
        #: How many calls to a model or a tool have come, and whether one was to a model.
        self.calls = 0
        self.saw_model = False
        #: Each is called once, as the trial ends.
        self.on_close: list[Callable[[], Any]] = []
        self._unconnected = set(mcp_servers)
        self._secrets = environment_secrets()
        self._secrets.add(self.token, "[token]")

    def keep_secret(self, value: str, stand_in: str) -> None:
        if len(value) >= _SHORTEST_CREDENTIAL:
            self._secrets.add(value, stand_in)

    def hide(self, value: Any) -> Any:
        """Return a JSON value without the credentials that the agent has."""
        return self._secrets.hide(value)

    def log(self, text: str) -> None:
        if self.is_open:
            self.recorder.emit(Logged(clean_text(self.hide(text))))

    def give_up(self, reason: str) -> None:
        """Make the trial an `error`, as the gateway could not serve it."""
        if self.is_open:
            self.recorder.obstruct(clean_text(self.hide(reason)), decisive=True)

    def kept_from_models(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return variables with which a process reaches no model but through the gateway."""

        def refuse() -> ModelRefusal:
            self.give_up(_WENT_ROUND)
            return ModelRefusal(_WENT_ROUND)

        filter = start_filter(refuse, own=self.url.removesuffix(self.token))
        self.on_close.append(filter.close)
        return filtered_variables(environ, filter) | replaced_keys(environ)

    def declare(self, tools: Mapping[str, Kind | None], mcp_server: str | None = None) -> None:
        """Note tools whose calls will come here, so that a trace with none means none was made."""
        self._unconnected.discard(mcp_server or "")
        if tools.keys() - self.tools.keys():
            self.tools = {**tools, **self.tools}
            self.recorder.mark_calls_visible()

    def note_asked(self, tools: Iterable[str], offered: set[str]) -> None:
        """Note the tools in a model's reply. It has made up any that was not offered."""
        self._asked_for |= offered.intersection(tools)
        self._offered |= offered

    def _kinds(self) -> dict[str, Kind | None]:
        policy = self.recorder.environment.policy
        return {tool: policy.kind_of(tool, kind) for tool, kind in self.tools.items()}

    @property
    def may_write(self) -> bool:
        return any(kind != "read" for kind in self._kinds().values())

    def note_left_running(self, what: str) -> None:
        self.recorder.emit(LeftPending(what, self._kinds()))

    def require_tools_seen(self) -> None:
        """Keep the trial from passing if the agent may have called a tool behind our back."""
        recorder = self.recorder
        for name in sorted(self._unconnected):
            self.give_up(
                f"the agent never connected to the gateway's MCP server {name!r}, so its calls "
                f"there were not seen; connect it to $CASEWRIGHT_GATEWAY/mcp/{name}"
            )
        known = {*self.tools, *self.called}
        renamed = self.called - self._offered  # A framework may put a server's name before these.
        for name in sorted(self._asked_for - known - self.listed - {_OUTPUT_TOOL}):
            if not any(name.endswith((f"_{tool}", f"-{tool}")) for tool in renamed):
                recorder.emit(CallUnseen(name, recorder.environment.policy.kind_of(name)))
        if self.lists_calls or not known:  # With no tool seen, every tool check is an `error`.
            return
        for name in recorder.notes.get("forbidden", ()):
            if not any(has_tool_name(tool, name) for tool in known):
                recorder.obstruct(
                    f"`forbidden_tools` or `tool_count` names {name!r}, which is not among the "
                    "tools that the gateway sees, so that check could never fail; "
                    f"{suggest_or_list(name, known)}"
                )

    def close(self) -> None:
        self.is_open = False
        while self.on_close:
            self.on_close.pop()()

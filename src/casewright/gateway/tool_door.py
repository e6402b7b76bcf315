"""The gateway's door for a tool that is written in the agent's own code.

The agent posts the call. It is given the answer, or is told to `run` the tool and post what came
of it. The answer to that has the same form, since a fault or masking may replace a real result.
"""

from __future__ import annotations

import asyncio
import contextvars
import itertools
from queue import SimpleQueue
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from casewright.gateway.calls import CallCancelled, RemoteTool, message_of, start_call
from casewright.gateway.trial import Refusal, RemoteTrial
from casewright.runtime.intercept.rebuild import rebuild_error
from casewright.runtime.values import parse_json


class _Posted(BaseModel):
    model_config = ConfigDict(extra="forbid")


class _PostedTool(_Posted):
    name: str = Field(min_length=1, max_length=200)
    kind: Literal["read", "write"] | None = None


class _PostedTools(_Posted):
    tools: list[_PostedTool] = []
    #: The MCP servers that the agent has been pointed at, though it may never connect.
    mcp: list[str] = []


class _PostedCall(_PostedTool):
    args: dict[str, Any] = {}
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    #: The call whose tool makes this one.
    inside: str | None = None


class _PostedError(_Posted):
    type: str = Field("Error", min_length=1, max_length=200)
    message: str = ""


class _PostedOutcome(_Posted):
    result: Any = None
    error: _PostedError | None = None


P = TypeVar("P", bound=_Posted)


def _parse(shape: type[P], body: bytes) -> P:
    try:
        # Pydantic's own parser refuses half an emoji, which JavaScript's `slice` often leaves.
        return shape.model_validate(parse_json(body))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the body"
        raise Refusal(f"a tool's request is malformed, at {place}: {first['msg']}") from None


class _OpenCall:
    """A call that has not been answered. Its thread waits in `_run` while the agent's tool runs."""

    def __init__(
        self, trial: RemoteTrial, posted: _PostedCall, inside: contextvars.Context | None
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._steps: asyncio.Queue[dict[str, Any]] = asyncio.Queue()
        self._outcomes: SimpleQueue[_PostedOutcome | None] = SimpleQueue()
        #: What the real tool last returned or raised.
        self._real: Any = self
        #: Set while the real tool runs.
        self.context: contextvars.Context | None = None
        tool = RemoteTool(posted.name, posted.kind, posted.input_schema, posted.output_schema)
        start_call(trial, tool, posted.args, self._run, inside).add_done_callback(self._end)

    def _run(self, /, **args: Any) -> Any:
        self.context = contextvars.copy_context()
        self._loop.call_soon_threadsafe(self._steps.put_nowait, {"run": args})
        if (outcome := self._outcomes.get()) is None:
            raise CallCancelled
        if error := outcome.error:
            self._real = rebuild_error({"type": error.type, "args": [error.message]}, ())
            raise self._real
        self._real = outcome.result
        return self._real

    def _end(self, done: asyncio.Future[tuple[Any, Exception | None]]) -> None:
        result, error = done.result()
        step: dict[str, Any] = {"result": result}
        if error is not None:
            step = {"error": {"type": type(error).__name__, "message": message_of(error)}}
        is_real = (result if error is None else error) is self._real
        self._steps.put_nowait(step | {"unchanged": True} if is_real else step)

    def give(self, outcome: _PostedOutcome | None) -> None:
        self.context = None
        self._outcomes.put(outcome)

    async def next_step(self) -> dict[str, Any]:
        return await self._steps.get()


class ToolDoor:
    """Serves one trial's own tools."""

    def __init__(self, trial: RemoteTrial) -> None:
        self._trial = trial
        self._ids = map(str, itertools.count(1))
        self._calls: dict[str, _OpenCall] = {}
        trial.on_close.append(self._cancel_calls)

    def declare(self, body: bytes) -> list[str]:
        """Note the agent's tools, and return the MCP servers that it names."""
        posted = _parse(_PostedTools, body)
        self._trial.declare({tool.name: tool.kind for tool in posted.tools})
        return posted.mcp

    async def begin(self, body: bytes) -> dict[str, Any]:
        posted, id = _parse(_PostedCall, body), next(self._ids)
        self._trial.declare({posted.name: posted.kind})
        outer = self._calls.get(posted.inside or "")
        self._calls[id] = _OpenCall(self._trial, posted, outer.context if outer else None)
        return await self._next_step(id)

    async def resume(self, id: str, body: bytes) -> dict[str, Any]:
        outcome = _parse(_PostedOutcome, body)
        if (call := self._calls.get(id)) is None or call.context is None:
            raise Refusal("a tool's result was posted for a call that is not waiting for one")
        call.give(outcome)
        return await self._next_step(id)

    async def _next_step(self, id: str) -> dict[str, Any]:
        step = await self._calls[id].next_step()
        if "run" in step:
            return step | {"call": id}
        del self._calls[id]
        return step

    def _cancel_calls(self) -> None:
        for call in list(self._calls.values()):
            call.give(None)

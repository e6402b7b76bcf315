"""Sending a tool call from another process down its trial's chain of responders."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextvars import Context
from typing import Any

from casewright.gateway.trial import RemoteTrial
from casewright.runtime.intercept.capture import Capture
from casewright.runtime.intercept.policy import Kind
from casewright.runtime.intercept.tool_spec import ToolSpec


class CallCancelled(BaseException):
    """The trial ended while the real tool ran, so the call neither returned nor raised."""


class RemoteTool(ToolSpec):
    """A tool of which only the name, kind and schemas are known. Its values are JSON."""

    def __init__(
        self, name: str, kind: Kind | None, input_schema: Any = None, output_schema: Any = None
    ) -> None:
        super().__init__(name)
        self.kind = kind
        self._input: dict[str, Any] = input_schema or {}
        self._output: dict[str, Any] = output_schema or {}

    @property
    def defaults(self) -> Mapping[str, Any]:
        fields = self._input.get("properties")
        pairs = fields.items() if isinstance(fields, dict) else ()
        return {k: v["default"] for k, v in pairs if isinstance(v, dict) and "default" in v}

    def input_schema(self) -> dict[str, Any]:
        # A strict schema requires every parameter, even one that has a default.
        required = [n for n in self._input.get("required") or () if n not in self.defaults]
        return {**self._input, "required": required} if self._input else {}

    def output_schema(self) -> dict[str, Any]:
        return self._output

    def decode(self, recorded: Any) -> Any:
        return recorded


def start_call(
    trial: RemoteTrial,
    tool: RemoteTool,
    args: dict[str, Any],
    run: Callable[..., Any],
    inside: Context | None = None,
) -> asyncio.Future[tuple[Any, Exception | None]]:
    """Start a call, whose future has its result or its error. `run(**args)` is the real tool.

    It gets a thread, since stubs, faults and the real tool may all block. `inside` is the context
    of the call whose tool makes this one.
    """
    trial.calls += 1
    trial.called.add(tool.name)
    outcome: Future[tuple[Any, Exception | None]] = Future()
    outcome.set_running_or_notify_cancel()
    has_begun = threading.Event()

    def answer() -> None:
        try:
            with Capture(trial.recorder, tool, args) as call:
                has_begun.set()
                result = call.answer(run, **args)
            outcome.set_result((result, None))
        except Exception as error:
            outcome.set_result((None, error))
        except BaseException:
            outcome.set_result((None, RuntimeError("the call was cut short")))
        finally:
            has_begun.set()

    context = (inside or trial.context).copy()
    threading.Thread(None, context.run, "casewright", (answer,), daemon=True).start()
    has_begun.wait()  # So that calls are recorded in the order in which they came.
    return asyncio.wrap_future(outcome)


def message_of(error: Exception) -> str:
    """Return an error's message, without the quotes that `KeyError` adds."""
    is_plain = len(error.args) == 1 and isinstance(error.args[0], str)
    return str(error.args[0] if is_plain else error)

"""`wrap_llm`: the OpenAI and Anthropic SDK clients, recording each model call as a step.

Every method of both SDKs ends in the client's `request`. So the client alone moves to a subclass
that watches what that sends, and the SDK's own classes stay as they are.
"""

from __future__ import annotations

import functools
import inspect
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from casewright.runtime.context import setting
from casewright.runtime.intercept.recorder import current
from casewright.runtime.model_calls.call import wrapped
from casewright.runtime.model_calls.http_hooks import hook_client

Client = TypeVar("Client")

_SDKS = ("openai._base_client", "anthropic._base_client")
_MARK = "__casewright_llm__"


def wrap_llm(client: Client) -> Client:
    """Make an OpenAI or Anthropic client record each model call, as `record_usage` would.

    Returns the same client, so its copies and all that already holds it record too. Outside a
    trial or a trace it behaves as before.
    """
    kind: type = type(client)
    if not any(base.__module__ in _SDKS for base in kind.__mro__):
        found = f"the class {client.__name__}" if isinstance(client, type) else kind.__name__
        raise TypeError(
            f"wrap_llm takes an OpenAI or Anthropic client, such as OpenAI(), and got {found}; "
            "for any other, call casewright.record_usage after each model call"
        )
    if not hasattr(kind, _MARK):
        client.__class__ = _recording_class(kind)
    return client


@functools.cache
def _recording_class(base: Any) -> type:
    def request(self: Any, cast_to: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        with _watching(self, is_async=False):
            return base.request(self, cast_to, options, *args, **kwargs)

    async def async_request(self: Any, cast_to: Any, options: Any, *args: Any, **kw: Any) -> Any:
        with _watching(self, is_async=True):
            return await base.request(self, cast_to, options, *args, **kw)

    def copy(self: Any, *args: Any, **kwargs: Any) -> Any:
        # Anthropic hands its credentials on only to a copy of its own exact class.
        plain = object.__new__(base)
        plain.__dict__ = self.__dict__
        return wrap_llm(plain.copy(*args, **kwargs))

    plans_delay = "_retry_plan" if hasattr(base, "_retry_plan") else "_calculate_retry_timeout"

    def plan_delay(self: Any, *args: Any, **kwargs: Any) -> Any:
        plan = getattr(base, plans_delay)(self, *args, **kwargs)
        seconds = plan[0] if isinstance(plan, tuple) else plan
        if isinstance(seconds, int | float) and (recorder := current()):
            recorder.exclude_shared_wait(seconds)
        return plan

    members = {
        _MARK: True,
        "__module__": base.__module__,
        "request": async_request if inspect.iscoroutinefunction(base.request) else request,
        "copy": copy,
        "with_options": copy,
        plans_delay: plan_delay,
    }
    # The same name, because the SDKs send it as their user agent.
    return type(base.__name__, (base,), members)


def _watching(client: Any, *, is_async: bool) -> AbstractContextManager[None]:
    hook_client(client._client, is_async=is_async)
    return setting(wrapped, True)

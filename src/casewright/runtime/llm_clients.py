"""`wrap_llm`: the OpenAI and Anthropic SDK clients, recording each model call as a step.

Every method of both SDKs ends in the client's `request` and `_process_response`. So the client
alone moves to a subclass that watches those two, and the SDK's own classes stay as they are.
"""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from casewright.runtime.model_reply import ModelReply
from casewright.runtime.outages import outage_in
from casewright.runtime.recorder import current

Client = TypeVar("Client")

_SDKS = ("openai._base_client", "anthropic._base_client")
_MARK = "__casewright_llm__"
# The last two are what Bedrock and Vertex make of Anthropic's path.
_MODEL_CALL = re.compile(
    r"(/completions|/responses(/compact)?|/v1/messages"
    r"|/invoke(-with-response-stream)?|(?<!count-tokens):(raw|streamRaw)Predict)(\?|$)"
)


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
        with _watching(options):
            return base.request(self, cast_to, options, *args, **kwargs)

    async def async_request(self: Any, cast_to: Any, options: Any, *args: Any, **kw: Any) -> Any:
        with _watching(options):
            return await base.request(self, cast_to, options, *args, **kw)

    # Before parsing, which can raise for a reply that has been paid for.
    def process_response(self: Any, **given: Any) -> Any:
        options, response = given["options"], given["response"]
        if _is_model_call(options) and response.is_success and (recorder := current()):
            ModelReply(recorder, _model_of(options)).watch(response, given["stream"])
        return base._process_response(self, **given)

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
            recorder.backing_off(seconds)
        return plan

    members = {
        _MARK: True,
        "__module__": base.__module__,
        "request": async_request if inspect.iscoroutinefunction(base.request) else request,
        "_process_response": process_response,
        "copy": copy,
        "with_options": copy,
        plans_delay: plan_delay,
    }
    # The same name, because the SDKs send it as their user agent.
    return type(base.__name__, (base,), members)


@contextmanager
def _watching(options: Any) -> Iterator[None]:
    if options.method.lower() != "post" or (recorder := current()) is None:
        yield
        return
    earlier = recorder.outage
    try:
        yield
    except BaseException as error:
        recorder.outage = outage_in(error) or recorder.outage
        if _is_model_call(options) and _may_have_been_served(error):
            ModelReply(recorder, _model_of(options)).end()
        raise
    # A call that ran beside the one that failed does not make up for it.
    if recorder.outage is earlier:
        recorder.outage = None


def _may_have_been_served(error: BaseException) -> bool:
    """The call was cancelled, timed out or was cut off, so its tokens are unknown, not none."""
    if not isinstance(error, Exception):
        return True
    never_sent = type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout", "PoolTimeout")
    return type(error).__name__ in ("APIConnectionError", "APITimeoutError") and not never_sent


def _is_model_call(options: Any) -> bool:
    return options.method.lower() == "post" and bool(_MODEL_CALL.search(str(options.url)))


def _model_of(options: Any) -> Any:
    return options.json_data.get("model") if isinstance(options.json_data, dict) else None

"""One request through pydantic-ai, from any thread, with a deadline."""

from __future__ import annotations

import asyncio
import contextvars
import os
import re
import threading
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from casewright.core import Step
from casewright.core.judging import ModelSpec
from casewright.errors import CasewrightError
from casewright.llm.exchange import ChatRequest, ModelFailure, NoReply, Outage, Response, Role
from casewright.llm.providers import client_for, key_for, split_model_name
from casewright.runtime.backoff import read_retry_after
from casewright.runtime.intercept.recorder import unrecorded
from casewright.runtime.model_calls.provider_usage import billing_of, token_counts
from casewright.runtime.values import class_names, clean_text, describe_error

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse

_LONGEST_DETAIL = 1000
_LIMIT_NAMES = ("max_completion_tokens", "max_tokens")
#: What a server may refuse, and the words in which it does. A request can do without each.
_REFUSALS = {
    "schema": re.compile(r"response_format|json_schema|structured output|output_config", re.I),
    "temperature": re.compile(r"temperature", re.I),
    "limit's name": re.compile(r"max_(completion_)?tokens", re.I),
    "system role": re.compile(
        r"(system|developer)\W{0,3}(role|message|instruction)|role.{0,40}'system'", re.I
    ),
}
#: The limit is too high for the model, whatever its name.
_ABOUT_SIZE = re.compile(r"too (large|high|long)|exceed|maximum|less than|at most|context", re.I)
#: Providers quote a wrong key back with its middle starred out.
_KEY_LIKE = re.compile(r"\bsk-[\w*-]+|(?<!\S)\S*?\*{4}\S*")


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Start this process's loop for model calls. It is never closed, so no client outlives it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="casewright-models", daemon=True).start()
    # Reasoning models take no temperature, and pydantic-ai would say so at every call.
    warnings.filterwarnings("ignore", "Sampling parameters", module="pydantic_ai")
    return loop


class Transport:
    """Sends requests to one model, and leaves out the parts that its server refuses."""

    def __init__(self, spec: ModelSpec) -> None:
        try:
            self._spec, self._key = spec, key_for(spec)
        except CasewrightError:
            client_for(spec, None)  # A missing extra comes first: no key would help without it.
            raise
        self._model = client_for(spec, self._key)
        self._loop = _loop(os.getpid())
        #: As the client has it, which a variable such as `OPENAI_BASE_URL` can change.
        self.address = str(self._model.base_url)
        profile: Any = self._model.profile
        profile = profile if isinstance(profile, dict) else vars(profile)
        provider = split_model_name(spec).provider
        is_open_server = provider in (None, "ollama")
        #: OpenAI's two names for the limit, the likelier first. A server that knows only the
        #: older may ignore the newer, and one that knows both refuses them together.
        self._limit_names: list[str] = []
        if is_open_server or provider == "openai":
            self._limit_names = sorted(_LIMIT_NAMES, reverse=is_open_server)
        #: The keys of `_REFUSALS` that this model does not take.
        self._refused: frozenset[str] = frozenset()
        if not (is_open_server or profile.get("supports_json_schema_output")):
            self._refused |= {"schema"}  # The system text spells the schema out as well.

    def send(self, request: ChatRequest) -> Response:
        refused = self._refused
        while True:
            try:
                # An empty context, so that the call belongs to no trial or span of the caller's.
                reply = contextvars.Context().run(self._wait, request, refused)
                break
            except TimeoutError:
                raise NoReply(f"no reply came in {self._spec.timeout_s:g} s") from None
            except Exception as error:
                if not (more := self._refused_parts(error, request) - refused):
                    raise self._failure(error) from None
                refused |= more
        self._refused |= refused
        usage = Step(**token_counts(reply.usage)) if reply.usage.input_tokens else Step()
        usage = usage.replace(billing=billing_of(reply.provider_details or {}) or None)
        text = self._without_key(clean_text(reply.text or ""))
        ending = reply.finish_reason
        return Response(text, usage, ending == "length", ending == "content_filter")

    def _refused_parts(self, error: Exception, request: ChatRequest) -> set[str]:
        """Return the parts of the request that the error names."""
        if getattr(error, "status_code", None) not in (400, 422):
            return set()
        text = str(getattr(error, "body", None) or error)
        applies = {
            "schema": request.schema is not None,
            "temperature": self._spec.temperature is not None,
            "limit's name": bool(self._limit_names) and not _ABOUT_SIZE.search(text),
            "system role": True,
        }
        return {part for part, words in _REFUSALS.items() if applies[part] and words.search(text)}

    def _wait(self, request: ChatRequest, refused: frozenset[str]) -> ModelResponse:
        with unrecorded():  # The task takes a copy of this context.
            future = asyncio.run_coroutine_threadsafe(self._request(request, refused), self._loop)
        try:
            return future.result(self._spec.timeout_s)
        finally:
            future.cancel()

    async def _request(self, request: ChatRequest, refused: frozenset[str]) -> ModelResponse:
        from pydantic_ai import messages as parts
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.output import OutputObjectDefinition
        from pydantic_ai.settings import ModelSettings

        history: list[ModelMessage] = [parts.ModelRequest([parts.SystemPromptPart(request.system)])]
        messages = request.messages
        if "system role" in refused:
            history, messages = [], _with_system_as_user(request)
        history += (
            parts.ModelRequest([parts.UserPromptPart(text)])
            if role == "user"
            else parts.ModelResponse([parts.TextPart(text)])
            for role, text in messages
        )
        settings = ModelSettings(max_tokens=request.max_tokens)
        if self._limit_names:
            name = self._limit_names[1 if "limit's name" in refused else 0]
            settings = ModelSettings(extra_body={name: request.max_tokens})
        if self._spec.temperature is not None and "temperature" not in refused:
            settings["temperature"] = self._spec.temperature
        parameters = ModelRequestParameters()
        if request.schema is not None and "schema" not in refused:
            output = OutputObjectDefinition(request.schema, name="reply")
            parameters = ModelRequestParameters(output_mode="native", output_object=output)
        return await model_request(
            self._model,
            history,
            model_settings=settings,
            model_request_parameters=parameters,
            instrument=False,
        )

    def _failure(self, error: Exception) -> ModelFailure:
        status, kinds = getattr(error, "status_code", 0), class_names(error)
        detail = self._detail(error)
        if "ModelQuotaExceededError" in kinds:
            return ModelFailure(f"its quota or credit is spent ({detail})")
        if "ModelInvalidResponseError" in kinds:  # Its own words are a page of validation errors.
            return ModelFailure("the server answered, but not with a model's reply")
        if status in (401, 403):
            unsent = self._spec.base_url and not self._key
            hint = "; name the key's variable with `api_key_env`" if unsent else ""
            return ModelFailure(f"the provider refused the key ({detail}){hint}")
        if status == 404:
            hint = "check the model's name and address"
            return ModelFailure(f"the request failed ({detail}); {hint}")
        if status == 429:
            return Outage(f"it is rate-limited ({detail})", _retry_after(error))
        if status == 408 or status >= 500:
            return Outage(f"it is down ({detail})", _retry_after(error))
        if not status and "ModelConnectionError" in kinds:
            return Outage(f"it cannot be reached ({detail})")
        return ModelFailure(f"the request failed ({detail})")

    def _detail(self, error: Exception) -> str:
        body = getattr(error, "body", None)
        while isinstance(body, dict):
            body = (
                body.get("error") or body.get("Error") or body.get("message", body.get("Message"))
            )
        status = getattr(error, "status_code", None)
        text = f"HTTP {status}: {body or 'no message'}" if status else describe_error(error)
        words = _KEY_LIKE.sub("[key]", self._without_key(text))[:_LONGEST_DETAIL].split()
        return " ".join(words)

    def _without_key(self, text: str) -> str:
        # A short one is a stand-in such as `none`, which could be a word of the reply.
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= 12 else text


def _with_system_as_user(request: ChatRequest) -> list[tuple[Role, str]]:
    """Fold the system text into the first user message, so that the roles still alternate."""
    messages = request.messages
    if messages and messages[0][0] == "user":
        return [("user", f"{request.system}\n\n{messages[0][1]}"), *messages[1:]]
    return [("user", request.system), *messages]


def _retry_after(error: Exception) -> float | None:
    if (seconds := getattr(error, "retry_after", None)) is not None:
        return float(seconds)
    # pydantic-ai leaves out a header such as `1.5`.
    return read_retry_after(getattr(error, "headers", None) or {})

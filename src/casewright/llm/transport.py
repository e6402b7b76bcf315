"""One request through pydantic-ai, from any thread, with a deadline."""

from __future__ import annotations

import asyncio
import contextvars
import os
import re
import threading
import warnings
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from casewright.errors import CasewrightError
from casewright.llm.exchange import ModelFailure, Outage, Request, Response
from casewright.llm.providers import client_for, endpoint_of, key_for
from casewright.model import Step
from casewright.model.judging import ModelSpec
from casewright.runtime.values import clean_text, describe_error

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelMessage, ModelResponse

_LONGEST_DETAIL = 1000
_ABOUT_SCHEMAS = re.compile("response_format|json_schema|structured output", re.I)
#: Providers quote a wrong key back with its middle starred out.
_KEY_LIKE = re.compile(r"\bsk-[\w*-]+|(?<!\S)\S*?\*{4}\S*")


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """Never closed, so no client outlives it, and no loop of the user's is touched."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="casewright-models", daemon=True).start()
    # Reasoning models take no temperature, and pydantic-ai would say so at every call.
    warnings.filterwarnings("ignore", "Sampling parameters", module="pydantic_ai")
    return loop


class Transport:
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
        self._open_server = endpoint_of(spec).provider in (None, "ollama")
        self._sends_schema = self._open_server or bool(profile.get("supports_json_schema_output"))

    def send(self, request: Request) -> Response:
        with_schema = self._sends_schema and request.schema is not None
        try:
            # An empty context, so that the call belongs to no trial or span of the caller's.
            reply = contextvars.Context().run(self._wait, request, with_schema)
        except TimeoutError:
            raise ModelFailure(f"no reply came in {self._spec.timeout_s:g} s") from None
        except Exception as error:
            refused = getattr(error, "status_code", None) in (400, 422)
            if with_schema and refused and _ABOUT_SCHEMAS.search(str(error)):
                self._sends_schema = False  # The system text spells the schema out as well.
                return self.send(request)
            raise self._failure(error) from None
        used = reply.usage
        counts = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
        usage = Step(**{name: getattr(used, name) for name in counts if used.input_tokens})
        text = self._without_key(clean_text(reply.text or ""))
        ending = reply.finish_reason
        return Response(text, usage, ending == "length", ending == "content_filter")

    def _wait(self, request: Request, with_schema: bool) -> ModelResponse:
        future = asyncio.run_coroutine_threadsafe(self._request(request, with_schema), self._loop)
        try:
            return future.result(self._spec.timeout_s)
        finally:
            future.cancel()

    async def _request(self, request: Request, with_schema: bool) -> ModelResponse:
        from pydantic_ai import messages as parts
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.output import OutputObjectDefinition
        from pydantic_ai.settings import ModelSettings

        history: list[ModelMessage] = [parts.ModelRequest([parts.SystemPromptPart(request.system)])]
        history += (
            parts.ModelRequest([parts.UserPromptPart(text)])
            if role == "user"
            else parts.ModelResponse([parts.TextPart(text)])
            for role, text in request.messages
        )
        settings = ModelSettings(max_tokens=request.max_tokens)
        if self._open_server:  # Some know only the older name of this setting.
            settings["extra_body"] = {"max_tokens": request.max_tokens}
        if self._spec.temperature is not None:
            settings["temperature"] = self._spec.temperature
        parameters = ModelRequestParameters()
        if with_schema:
            output = OutputObjectDefinition(request.schema or {}, name="reply")
            parameters = ModelRequestParameters(output_mode="native", output_object=output)
        return await model_request(
            self._model,
            history,
            model_settings=settings,
            model_request_parameters=parameters,
            instrument=False,
        )

    def _failure(self, error: Exception) -> ModelFailure:
        status, kinds = getattr(error, "status_code", 0), {k.__name__ for k in type(error).__mro__}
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


def _retry_after(error: Exception) -> float | None:
    if (seconds := getattr(error, "retry_after", None)) is not None:
        return float(seconds)
    with suppress(ValueError):  # pydantic-ai leaves out a header such as `1.5`.
        return float((getattr(error, "headers", None) or {}).get("retry-after", ""))
    return None

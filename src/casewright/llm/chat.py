"""The one interface to a model: blocking, safe to share between threads, and bounded."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from pydantic import BaseModel, ValidationError

from casewright.core import Step, digest
from casewright.core.judging import ModelSpec, ModelUsage
from casewright.errors import CasewrightError, count, format_path
from casewright.limits import MAX_PROMPT_CHARACTERS, MAX_RETRY_WAIT_S
from casewright.llm.cache import ReplyCache
from casewright.llm.exchange import (
    ChatRequest,
    Messages,
    ModelFailure,
    NoReply,
    Outage,
    Response,
    Restore,
)
from casewright.llm.pacing import RateLimiter
from casewright.llm.prices import listed_cost
from casewright.llm.providers import split_model_name
from casewright.llm.replies import find_object, without_thinking
from casewright.llm.spending import Budget, Meter
from casewright.runtime.backoff import backoff_s

S = TypeVar("S", bound=BaseModel)
T = TypeVar("T")

#: Roomy, because a reasoning model's thinking counts against it.
_MAX_TOKENS = 4096
#: After so many calls in a row have used up their retries, each is tried once until one works.
_MAX_FAILURES_IN_A_ROW = 5
_AS_JSON = "Reply with one JSON object that fits this schema, and nothing else:"


class ChatModel:
    """A model, made by `open_model`. Each request returns a value or raises `ModelFailure`."""

    def __init__(
        self, spec: ModelSpec, budget: Budget, cache: ReplyCache | None, offline: bool = False
    ) -> None:
        from casewright.llm.transport import Transport

        self.spec, self._budget, self._cache = spec, budget, cache
        self._offline = offline
        if not offline:
            self._transport = Transport(spec)
        self._lock = threading.Lock()
        self._locks_by_request: WeakValueDictionary[str, Any] = WeakValueDictionary()
        self._failures_in_a_row = 0
        #: How many calls are waiting to try again.
        self.waiting = 0
        #: Every request that is sent, a retry too, waits its turn here.
        self.pace: RateLimiter | None = None
        #: Masks a request, and gives the function that restores real values in its reply.
        self.mask: Callable[[ChatRequest], tuple[ChatRequest, Restore]] | None = None
        if budget.limit_usd is not None and self._cost(_step_of(1, 1)) is None:
            hint = "give it `price: {input: ..., output: ...}`, in dollars for a million tokens"
            message = f"no price is known for {spec.model}, so a spending cap cannot be kept"
            raise CasewrightError(message, hint)

    @property
    def identity(self) -> str:
        """The model, with those of its settings that change what it says."""
        spec = self.spec
        where = f" at {spec.base_url}" if spec.base_url else ""
        temperature = f", temperature {spec.temperature:g}" if spec.temperature else ""
        return f"{spec.model}{where}{temperature}"

    def ask_text(
        self,
        system: str,
        messages: Messages,
        *,
        meter: Meter | None = None,
        max_tokens: int | None = None,
    ) -> str:
        """Ask for a reply in plain text."""

        def read(reply: str) -> str:
            if not (text := without_thinking(reply)):
                raise ValueError("it is empty")
            return text

        return self._answer(self._request(system, messages, None, max_tokens), read, meter)

    def ask(
        self,
        system: str,
        messages: Messages,
        schema: type[S],
        *,
        meter: Meter | None = None,
        max_tokens: int | None = None,
        context: Any = None,
    ) -> S:
        """Ask for a reply that fits `schema`, whose validators are given `context`.

        A reply that they refuse is never cached.
        """
        shape = schema.model_json_schema()
        system = f"{system}\n\n{_AS_JSON}\n{json.dumps(shape, ensure_ascii=False)}"
        request = self._request(system, messages, shape, max_tokens)

        def read(reply: str) -> S:
            sent = "\n".join(text for role, text in request.messages if role == "user")
            found = find_object(reply, shape.get("properties", ()), sent)
            return schema.model_validate(found, context=context)

        return self._answer(request, read, meter)

    def _request(
        self, system: str, messages: Messages, schema: dict[str, Any] | None, max_tokens: int | None
    ) -> ChatRequest:
        limit = self.spec.max_tokens or max_tokens or _MAX_TOKENS
        if isinstance(messages, str):
            return ChatRequest(system, [("user", messages)], schema, limit)
        return ChatRequest(system, list(messages), schema, limit)

    def _answer(self, request: ChatRequest, read: Callable[[str], T], meter: Meter | None) -> T:
        if not (meter and (recording := meter.recording)):
            return self._ask_model(request, read, meter)
        name = self.identity.replace(f" at {self.spec.base_url}", "")
        if (recorded := recording.reply_to(name, request)) is not None:
            meter.add(ModelUsage(cached=1))
            return _read_response(Response(recorded, Step(), cut_off=False), read)
        value, reply = self._ask_model(request, lambda reply: (read(reply), reply), meter)
        recording.keep(name, request, reply)
        return value

    def _ask_model(self, request: ChatRequest, read: Callable[[str], T], meter: Meter | None) -> T:
        if self._offline:
            raise ModelFailure("`replay` calls no model, and this call has no recording")
        if self.mask is None:
            return self._fetch(request, read, meter)
        masked, restore = self.mask(request)
        return self._fetch(masked, lambda reply: read(restore(reply)), meter)

    def _fetch(self, request: ChatRequest, read: Callable[[str], T], meter: Meter | None) -> T:
        meter = meter or Meter()
        if self._cache is None:
            return _read_response(self._send_with_retries(request, meter), read)
        key = digest([self.identity, self.spec.temperature, self._transport.address, request])
        with self._lock:
            # Repetitions often ask the same thing at the same moment, and one can pay for all.
            lock = self._locks_by_request.setdefault(key, threading.Semaphore())
        with lock:
            if (cached := self._cache.get(key)) is not None:
                with suppress(ValueError):
                    value = read(cached)
                    meter.add(ModelUsage(cached=1))
                    return value
            response = self._send_with_retries(request, meter)
            value = _read_response(response, read)
            self._cache.put(key, response.text)
            return value

    def _send_with_retries(self, request: ChatRequest, meter: Meter) -> Response:
        tries = 0
        while not meter.stop.is_set():
            if self.pace and not self.pace.wait(meter.stop):
                break
            tries += 1
            try:
                response = self._send_within_budget(request, meter)
            except Outage as outage:
                self._wait_to_retry(outage, tries, meter)
            else:
                self._failures_in_a_row = 0
                return response
        raise ModelFailure("the run was stopped")

    def _wait_to_retry(self, outage: Outage, tries: int, meter: Meter) -> None:
        if tries > self.spec.retries or self._failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
            self._failures_in_a_row += 1
            raise ModelFailure(f"{outage}, after {count(tries, 'try', 'tries')}") from None
        wait_s = backoff_s(tries, longest_s=30, retry_after_s=outage.retry_after)
        if wait_s > MAX_RETRY_WAIT_S:
            raise ModelFailure(f"{outage}, and asks for a wait of {wait_s:,.0f} s") from None
        with self._lock:
            self.waiting += 1
        try:
            meter.stop.wait(wait_s)
        finally:
            with self._lock:
                self.waiting -= 1

    def _send_within_budget(self, request: ChatRequest, meter: Meter) -> Response:
        texts = [request.system, *(text for _, text in request.messages)]
        if (size := sum(map(len, texts))) > MAX_PROMPT_CHARACTERS:
            limit = f"the limit is {MAX_PROMPT_CHARACTERS:,}"
            raise ModelFailure(f"it would have to read {size:,} characters, and {limit}")
        most_usd = None
        if self._budget.limit_usd is not None:  # No token is shorter than a byte.
            most_usd = self._cost(_step_of(sum(len(t.encode()) for t in texts), request.max_tokens))
        with self._budget.reserve(most_usd or 0):
            try:
                response = self._transport.send(request)
            except NoReply:
                self._budget.charge(most_usd)
                meter.add(ModelUsage(input_tokens=None, output_tokens=None, cost_usd=None))
                raise
            cost = self._cost(response.usage)
            self._budget.charge(cost)
        tokens = response.usage.model_dump(include={"input_tokens", "output_tokens"})
        meter.add(ModelUsage(calls=1, cost_usd=cost, **tokens))
        return response

    def _cost(self, used: Step) -> float | None:
        if price := self.spec.price:
            if used.input_tokens is None or used.output_tokens is None:
                return None if price.input or price.output else 0.0
            return (used.input_tokens * price.input + used.output_tokens * price.output) / 1e6
        provider, name = split_model_name(self.spec)
        if provider in (None, "ollama"):  # Whatever it is called, no list has its price.
            return None
        return listed_cost(used.replace(model=f"{provider}:{name}"))


def open_model(
    spec: str | dict[str, Any] | ModelSpec,
    *,
    budget: Budget | None = None,
    cache: ReplyCache | None = None,
    offline: bool = False,
) -> ChatModel:
    """Prepare a model for use, without making a request.

    Raises `CasewrightError` if it lacks its client, its key, or the price that a cap needs.
    One that is `offline` needs neither client nor key, and answers only from a meter's recording.
    """
    return ChatModel(ModelSpec.of(spec), budget or Budget(), cache, offline)


def _step_of(input_tokens: int, output_tokens: int) -> Step:
    return Step(input_tokens=input_tokens, output_tokens=output_tokens)


def _read_response(response: Response, read: Callable[[str], T]) -> T:
    if response.withheld:
        raise ModelFailure("it refused, or a content filter stopped it", response.text or None)
    if response.cut_off:
        message = "its reply was cut off; raise its `max_tokens`"
        raise ModelFailure(message, response.text or None)
    try:
        return read(response.text)
    except ValidationError as error:
        first = error.errors()[0]
        message = first["msg"].removeprefix("Value error, ")
        why = ": ".join(filter(None, (format_path(first["loc"]), message)))
    except ValueError as error:
        why = str(error)
    raise ModelFailure(f"its reply cannot be used ({why})", response.text.strip())

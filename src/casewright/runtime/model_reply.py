"""One reply from a model, read over the SDK's shoulder and recorded as exactly one step.

Only bytes are watched, so the SDK builds the same objects and chunks as it would without us.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from casewright.runtime.event_stream import EventStream, ServerEvent
from casewright.runtime.events import ModelCalled
from casewright.runtime.provider_usage import step_from
from casewright.runtime.recorder import Recorder
from casewright.runtime.values import describe_error

#: A stream has already said 200 when it reports these, so no exception carries a status.
_OUTAGES = (
    "api_error",
    "overloaded_error",
    "rate_limit_error",
    "rate_limit_exceeded",
    "server_error",
    "timeout_error",
)
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")


class ModelReply:
    """If nobody reads it to its end, the recorder ends it with the turn."""

    def __init__(self, recorder: Recorder, model: Any) -> None:
        self._recorder, self._model = recorder, model
        self._usage: dict[str, Any] = {}
        #: The counts are those of the whole reply, and not of its beginning.
        self._final = False
        self._events: EventStream | None = None
        self._body: list[bytes] = []
        recorder.unfinished[self] = self.end

    def watch(self, response: Any, stream: bool) -> None:
        """`response` is httpx's. Every decoding way to read one goes through `iter_bytes`."""
        self._events = EventStream() if stream else None
        if hasattr(response, "_content"):
            with self._reading():
                self._feed(response.content)
            return
        iter_bytes, aiter_bytes = response.iter_bytes, response.aiter_bytes

        def pieces(*args: Any, **kwargs: Any) -> Iterator[bytes]:
            with self._reading():
                for piece in iter_bytes(*args, **kwargs):
                    self._feed(piece)
                    yield piece

        async def async_pieces(*args: Any, **kwargs: Any) -> AsyncIterator[bytes]:
            with self._reading():
                async for piece in aiter_bytes(*args, **kwargs):
                    self._feed(piece)
                    yield piece

        response.iter_bytes, response.aiter_bytes = pieces, async_pieces

    def end(self) -> None:
        if self._recorder.unfinished.pop(self, None):
            step = step_from({}, self._model)
            with suppress(TypeError, KeyError):  # Counts that are not numbers stay unknown.
                step = step_from(self._usage, self._model) if self._final else step
            self._recorder.emit(ModelCalled(step))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        # No `finally`: a dropped stream is closed by the garbage collector, which may strike
        # while this thread is in the middle of sending another event.
        try:
            yield
        except Exception as error:
            kinds = [kind.__name__ for kind in type(error).__mro__]
            if "TransportError" in kinds or "APIConnectionError" in kinds:
                self._broke_off(describe_error(error))
            raise
        if self._events:
            for event in self._events.close():
                self._hear(event)
        else:
            with suppress(ValueError, AttributeError, RecursionError):
                self._note(json.loads(b"".join(self._body)), final=True)
        self.end()

    def _feed(self, piece: bytes) -> None:
        if self._events:
            for event in self._events.feed(piece):
                self._hear(event)
        else:
            self._body.append(piece)

    def _hear(self, event: ServerEvent) -> None:
        if event.data.startswith("[DONE]"):
            self._final = True
            return self.end()
        # What an odd event means is for the SDK to say.
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            data = json.loads(event.data)
            kind = data.get("type")
            holder = (
                data if kind == "error" else data.get("response") or data.get("message") or data
            )
            # A chat's usage comes in a chunk with no choices, unless every chunk has a subtotal.
            is_last_chunk = data.get("choices") == [] and bool(data.get("usage"))
            self._note(holder, final=is_last_chunk or kind in ("message_delta", *_LAST_EVENTS))
            error = holder.get("error") or holder
            if (cause := error.get("code")) in _OUTAGES or (cause := error.get("type")) in _OUTAGES:
                self._broke_off(cause)
            if kind in _LAST_EVENTS:
                self.end()

    def _note(self, holder: dict[str, Any], *, final: bool) -> None:
        self._model = holder.get("model") or self._model
        self._usage |= {k: v for k, v in (holder.get("usage") or {}).items() if v is not None}
        self._final |= final

    def _broke_off(self, cause: str) -> None:
        self._recorder.outage = f"the model provider broke off its reply: {cause}"

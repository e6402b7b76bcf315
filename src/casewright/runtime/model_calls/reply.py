"""Reading a model's reply for its usage and its errors, in any provider's dialect."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import Any

from casewright.runtime.event_stream import EventStream, ServerEvent, stream_for
from casewright.runtime.intercept.batches import tools_asked_for
from casewright.runtime.model_calls.provider_usage import billing_of, step_from
from casewright.runtime.model_calls.request import ModelRequest
from casewright.runtime.values import parse_json

_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete", "response.failed")
#: What an odd reply means is for the SDK to say.
ODD_REPLY = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class ModelReply:
    """Reads a reply from its bytes, or from the values that an SDK has already parsed."""

    def __init__(self, request: ModelRequest) -> None:
        self._request, self._model = request, request.model
        self._usage: dict[str, Any] = {}
        #: Bedrock's own counts, which have less detail than the model's.
        self.outer_usage: dict[str, Any] = {}
        self._billing: dict[str, Any] = {"provider": request.address} if request.address else {}
        self._events = stream_for("")
        self._body: list[bytes] = []
        #: It is a stream in a dialect that marks its end.
        self._marks_its_end = False
        #: The model has stopped, though the usage may be yet to come.
        self.stopped = False
        #: The counts are those of the whole reply, and not of its beginning.
        self.final = False
        #: Nothing more will come.
        self.over = False
        #: The code of an error that the reply holds, though its status was 200.
        self.error: str | None = None
        #: The name in each of its tool calls.
        self.tools: list[str] = []

    def expect(self, content_type: str) -> None:
        self._events = stream_for(content_type)

    def feed(self, piece: bytes) -> None:
        if self._events is None and not self._body and piece.startswith((b"data:", b"event:")):
            self._events = EventStream()
        if self._events:
            for event in self._events.feed(piece):
                self.read_event(event)
        elif piece:
            self._body.append(piece)

    def close(self) -> None:
        """Read what is left, once all the bytes have come."""
        if self._events:
            for event in self._events.close():
                self.read_event(event)
        elif self._body:
            try:
                whole = json.loads(self.text)
            except ODD_REPLY:
                whole = []
                if self._request.billed and not (self._request.auxiliary or self.outer_usage):
                    self.error = "it is not JSON"  # A gateway's own page, as a rule.
            for value in whole if isinstance(whole, list) else [whole]:
                self.read(value)
            self.final = self.stopped = True
        self.final |= self.stopped

    @property
    def text(self) -> str:
        return b"".join(self._body).decode("utf-8", "replace")

    @property
    def ended_early(self) -> bool:
        return self._marks_its_end and not (self.stopped or self.final)

    def step(self) -> dict[str, Any]:
        usage, request = self._usage if self.final else {}, self._request
        if request.auxiliary and "prompt_tokens" in usage:
            usage = {"completion_tokens": 0} | usage
        if self.outer_usage and "input_tokens" not in usage:
            usage = self.outer_usage
        try:
            step = step_from(usage, self._model, self._billing)
        except ODD_REPLY:  # Counts that are not numbers stay unknown.
            step = step_from({}, self._model)
        return step | {"auxiliary": True} if request.auxiliary else step

    def read(self, data: dict[str, Any], name: str = "") -> None:
        """Take in a whole reply, or one event of a stream, which may have a `name`."""
        with suppress(*ODD_REPLY):
            if name == "chunk" and "bytes" in data:  # Bedrock, around the model's own event.
                data = json.loads(base64.b64decode(data["bytes"]))
            kind = data.get("type") or name
            is_wrapped = kind == "message_start" or kind.startswith("response.")
            holder = (is_wrapped and (data.get("response") or data.get("message"))) or data
            self._read_usage(holder)
            self._read_progress(data, kind)
            self._read_error(holder, kind)
            self.tools += tools_asked_for(data)

    def read_event(self, event: ServerEvent) -> None:
        if event.data.startswith("[DONE]"):
            self.final = self.over = True
            return
        data = parse_json(event.data)
        self.read(data if isinstance(data, dict) else {}, event.name)

    def _read_usage(self, holder: dict[str, Any]) -> None:
        self._model = holder.get("model") or holder.get("modelVersion") or self._model
        if "anthropic." in str(self._request.model):
            self._model = self._request.model  # The region in a Bedrock id decides its price.
        usage = holder.get("usage") or holder.get("usageMetadata") or {}
        if "prompt_eval_count" in holder:
            usage = {"input_tokens": holder["prompt_eval_count"]}
            usage["output_tokens"] = holder.get("eval_count", 0)
        if metrics := holder.get("amazon-bedrock-invocationMetrics"):
            names = ("input", "output", "cacheReadInput", "cacheWriteInput")
            self.outer_usage = {f"{name}Tokens": metrics.get(f"{name}TokenCount") for name in names}
        self._usage |= {name: value for name, value in usage.items() if value is not None}
        self._billing |= billing_of(holder)

    def _read_progress(self, data: dict[str, Any], kind: str) -> None:
        choices = data.get("choices") or data.get("candidates") or ()
        self._marks_its_end |= (
            bool(choices)
            or "done" in data
            or kind in ("message_start", "response.created", "messageStart")
        )
        self.stopped |= (
            any(choice.get("finish_reason") or choice.get("finishReason") for choice in choices)
            or data.get("done") is True
            or "promptFeedback" in data
            or kind == "messageStop"
        )
        # A chat's usage comes in a chunk with no choices, unless every chunk has a subtotal.
        is_last_chunk = data.get("choices") == [] and bool(data.get("usage")) and self.stopped
        self.final |= (
            is_last_chunk
            or "amazon-bedrock-invocationMetrics" in data
            or kind in ("message_delta", "metadata", *_LAST_EVENTS)
        )
        self.over |= is_last_chunk or kind in _LAST_EVENTS

    def _read_error(self, holder: dict[str, Any], kind: str) -> None:
        error = holder.get("error")
        reasons = [choice.get("finish_reason") for choice in holder.get("choices") or ()]
        if error or kind in ("error", "response.failed") or "error" in reasons:
            about = error if isinstance(error, dict) else holder
            self.error = str(about.get("code") or about.get("type") or "error")[:80]
            self.over = True

"""The model calls of one trial: which are replayed, which are refused, and which are kept."""

from __future__ import annotations

import json
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from casewright.runtime.events import Event, ModelCallSeen, ModelStepKept, Notice, Obstructed
from casewright.runtime.model_calls.decisions import Forwarding, ModelAnswer, ModelRefusal
from casewright.runtime.model_calls.endpoints import endpoint_of
from casewright.runtime.model_calls.reply import ODD_REPLY, ModelReply
from casewright.runtime.model_calls.request import ModelRequest, model_request
from casewright.runtime.model_replay.playback import NotRecorded, Playback
from casewright.runtime.model_replay.prompts import (
    Prompt,
    fields_of,
    ids_in,
    prompt_of,
)
from casewright.runtime.model_replay.replies import answer_from, stored_reply
from casewright.runtime.model_replay.steps import Exchange, stored_step
from casewright.runtime.model_replay.stored_state import note_response, spelled_out
from casewright.runtime.model_replay.traced.playback import TracedPlayback

#: How the reason of a trial begins, if replay had no answer for one of its model calls.
MISSED = "replay has no answer for model call"
RECORD_AGAIN = "if the change is meant, record it with `run --model-calls record`"
#: The same request would get these again, so an agent that handles one must meet it in replay too.
_LASTING_ERRORS = (400, 404, 413, 422)
_DATED = (
    "a prompt holds today's date, so its recording answers as of the day that it was made; "
    "read the time with casewright.now(), which the case's `now` pins"
)
_REJECTED = (
    "the provider rejected a request that followed replayed ones, perhaps as it no longer knows "
    "their replies (HTTP {}); run the case with `--model-calls record`"
)


class ModelCalls:
    """Decides what happens to each request to a model. It knows no transport, and is thread-safe.

    `plan` is JSON: the `mode`, whether to `keep` the steps, and what `Playback` takes.
    """

    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        #: Tells the runner. The trial's recorder sets it.
        self.emit: Callable[[Event], None] = lambda event: None
        self.mode: str = plan["mode"]
        self._playback = Playback(plan)
        self._traced = TracedPlayback.of(self._playback, plan.get("steps", []))
        self._lock = threading.RLock()
        self._count = 0
        self._is_live = self.mode == "record"
        #: The ids in the replies so far.
        self._issued: set[str] = set()
        self._responses: dict[str, list[Any]] = {}
        self._kept: dict[int, Prompt] = {}
        self._open: set[Forwarding] = set()

    def decide(self, method: Any, url: Any, body: Any) -> ModelAnswer | Forwarding | None:
        """Say what to do with a request. `None` means that it is not for a model."""
        if (endpoint := endpoint_of(method, url, body)) is None:
            return None
        fields = fields_of(body)
        with self._lock:
            self._count += 1
            for unread in self._open:  # A framework may stop at the last event that it needs.
                self._issued.update(ids_in(bytes(unread.received)))
            prompt = prompt_of(endpoint, fields, self._issued)
            if not self._is_live:
                try:
                    return self._replay(prompt, fields)
                except NotRecorded as miss:
                    if self.mode == "replay":
                        return self.refuse(f"{MISSED} {self._count}: {miss}; {RECORD_AGAIN}")
            self._is_live = True
            self.emit(ModelCallSeen(None))
            request = model_request(method, url, fields, wrapped=False)
            whole = spelled_out(self._responses, fields)
            forwarding = Forwarding(
                partial(self._ended, self._count, prompt, request),
                json.dumps(whole).encode() if whole else None,
            )
            self._open.add(forwarding)
            return forwarding

    def refuse(self, message: str) -> ModelRefusal:
        """Make the trial an `error`, whatever the agent makes of the refusal."""
        self.emit(Obstructed(message, True))
        return ModelRefusal(message)

    def end_turn(self, answered: bool = True) -> None:
        """End the calls whose replies the agent has not read to their end."""
        for forwarding in list(self._open):
            forwarding.end()

    def _replay(self, prompt: Prompt, fields: dict[str, Any]) -> ModelAnswer:
        was_dated = self._playback.ignored_date
        if self._traced:
            reply, used = self._traced.play(prompt.endpoint, fields, self.emit)
        else:
            reply, used = self._playback.play(prompt)
        if self._playback.ignored_date and not was_dated:
            self.emit(Notice(_DATED))
        self.emit(ModelCallSeen(used))
        self._keep(self._count, Exchange(prompt, reply, used))
        if self.mode == "reuse" and prompt.endpoint == "responses":
            note_response(self._responses, fields, reply)
        answer = answer_from(reply, fields)
        answer.used = used
        self._issued.update(ids_in(answer.body))
        return answer

    def _ended(
        self, number: int, prompt: Prompt, request: ModelRequest | None, sent: Forwarding
    ) -> None:
        with self._lock:
            self._open.discard(sent)
            if sent.status in (400, 404) and self._playback.played:
                self.emit(Obstructed(_REJECTED.format(sent.status), True))
            if self.plan["keep"]:
                self._issued.update(ids_in(sent.received))
                self._keep(number, _exchange_of(prompt, request, sent))

    def _keep(self, number: int, exchange: Exchange) -> None:
        if self.plan["keep"]:
            self.emit(ModelStepKept(number, stored_step(exchange, self._kept)))
            self._kept[number] = exchange.prompt

    def progress(self) -> list[Any]:
        """Return JSON from which a twin in another process goes on."""
        own = [self._count, self._is_live, sorted(self._issued), self._responses]
        return [*own, self._playback.played, self._playback.slots.values]

    def resume(self, progress: list[Any]) -> None:
        self._count, self._is_live, issued, self._responses, played, values = progress
        self._issued = set(issued)
        self._playback.played, self._playback.slots.values = played, values


def _exchange_of(prompt: Prompt, request: ModelRequest | None, sent: Forwarding) -> Exchange:
    """Return what a live call came to. It has no reply if that is not fit to be replayed."""
    content, used = bytes(sent.received), {"ms": round(sent.elapsed_ms)}
    failed = Exchange(prompt, None, used)
    if not (200 <= sent.status < 300 or sent.status in _LASTING_ERRORS):
        return failed
    if request and sent.status < 300:
        read = ModelReply(request)
        read.outer_usage = sent.outer_usage
        read.expect(sent.content_type)
        read.feed(content)
        read.close()
        if read.error or read.ended_early:
            return failed
        used = {name: value for name, value in read.step().items() if value is not None} | used
    try:
        return Exchange(prompt, stored_reply(sent.status, sent.content_type, content), used)
    except ODD_REPLY:
        return failed

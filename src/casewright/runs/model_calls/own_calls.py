"""Recording and replaying what the judge and the simulated user of one trial were asked."""

from __future__ import annotations

import threading
from contextlib import suppress
from datetime import UTC
from typing import Any

from casewright.core.base import parse_time
from casewright.llm.exchange import ChatRequest, ModelFailure
from casewright.runtime.model_replay.calls import RECORD_AGAIN
from casewright.runtime.model_replay.playback import NotRecorded, Playback
from casewright.runtime.model_replay.prompts import Prompt
from casewright.runtime.model_replay.steps import Exchange

_ENDPOINT = "casewright"


class OwnCalls:
    """Works on requests before they are masked, since that takes a key which a fork lacks."""

    def __init__(self, plan: dict[str, Any]) -> None:
        """`plan` has the `mode`, and what `Playback` takes."""
        self._plan, self._lock = plan, threading.Lock()
        self.reset()

    def reset(self) -> None:
        self._playback = Playback(self._plan)
        self.exchanges: list[Exchange] = []
        self.replayed = 0

    def reply_to(self, model: str, request: ChatRequest) -> str | None:
        """Return the recorded reply, or `None` if the model is to be asked."""
        prompt = _prompt_of(model, request)
        with self._lock:
            try:
                reply, used = self._play(model, request)
            except NotRecorded as miss:
                if self._plan["mode"] != "replay":
                    return None
                raise ModelFailure(f"replay has no answer for it: {miss}; {RECORD_AGAIN}") from None
            self.replayed += 1
            self.exchanges.append(Exchange(prompt, reply, used))
        return str(reply["body"])

    def _play(self, model: str, request: ChatRequest) -> tuple[dict[str, Any], dict[str, Any]]:
        with suppress(NotRecorded):
            if started := self._plan.get("recorded_at"):
                # `--tools record` gave the case this `now` only after the judge had been asked.
                pinned = f'"now": "{parse_time(started).astimezone(UTC).isoformat()}", '
                said = [(role, text.replace(pinned, "", 1)) for role, text in request.messages]
                return self._playback.play(_prompt_of(model, request._replace(messages=said)))
        return self._playback.play(_prompt_of(model, request))

    def keep(self, model: str, request: ChatRequest, reply: str) -> None:
        with self._lock:
            self.exchanges.append(Exchange(_prompt_of(model, request), {"body": reply}, {}))


def _prompt_of(model: str, request: ChatRequest) -> Prompt:
    # The system text spells out the schema.
    settings = {"model": model, "max_tokens": request.max_tokens, "system": request.system}
    messages = [{"role": role, "content": text} for role, text in request.messages]
    return Prompt(_ENDPOINT, settings, messages)

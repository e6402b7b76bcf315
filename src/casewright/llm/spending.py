"""Counting what models use, and stopping at a cap."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from casewright.core.judging import ModelUsage
from casewright.errors import CasewrightError
from casewright.llm.exchange import ChatRequest, ModelFailure


class ReplyRecording(Protocol):
    """Replays and keeps the calls that are made for one trial, by the model's name."""

    def reply_to(self, model: str, request: ChatRequest) -> str | None: ...

    def keep(self, model: str, request: ChatRequest, reply: str) -> None: ...

    def reset(self) -> None: ...


class Meter:
    """Adds up the calls made for one piece of work. Once `stop` is set, no more are made."""

    def __init__(
        self, stop: threading.Event | None = None, recording: ReplyRecording | None = None
    ) -> None:
        self.stop, self.recording = stop or threading.Event(), recording
        self.usage: ModelUsage | None = None
        self._lock = threading.Lock()

    def add(self, usage: ModelUsage) -> None:
        with self._lock:
            self.usage = self.usage + usage if self.usage else usage


class Budget:
    """A spending cap that models and threads share. At most one call goes over it."""

    def __init__(self, limit_usd: float | None = None) -> None:
        if limit_usd is not None and not (math.isfinite(limit_usd) and limit_usd >= 0):
            raise CasewrightError("the spending cap must be a number of dollars, 0 or more")
        self.limit_usd = limit_usd
        self.spent_usd = 0.0
        self._reserved: list[float] = []
        self._lost_count = False
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, most_usd: float) -> Iterator[None]:
        """Set aside the most that a call could cost. Near the cap, calls go one at a time."""
        limit = self.limit_usd
        if limit is None or not most_usd:
            yield
            return

        def fits() -> bool:
            return self._has_room(limit - self.spent_usd - sum(self._reserved), most_usd)

        with self._changed:
            self._changed.wait_for(lambda: not self._reserved or fits())
            if self._lost_count:
                raise ModelFailure("a reply came with no token count, so the cap cannot be kept")
            if not fits():
                raise self._refusal(most_usd)
            self._reserved.append(most_usd)
        try:
            yield
        finally:
            with self._changed:
                self._reserved.remove(most_usd)
                self._changed.notify_all()

    def _has_room(self, left_usd: float, most_usd: float) -> bool:
        return left_usd > 0

    def _refusal(self, most_usd: float) -> ModelFailure:
        return ModelFailure(f"the spending cap of ${self.limit_usd:g} was reached")

    def charge(self, cost_usd: float | None) -> None:
        with self._changed:
            self.spent_usd += cost_usd or 0
            self._lost_count |= cost_usd is None

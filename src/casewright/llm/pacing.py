"""A limit on requests a minute, shared by a run's agent and its models."""

from __future__ import annotations

import threading
import time

from casewright.errors import Advice, CasewrightError

#: A caller that looks in this much too late still gets the turns that it missed.
_SLACK_S = 0.05


class RateLimiter:
    """Spaces requests evenly, so that no minute has more than `per_minute` of them."""

    def __init__(self, per_minute: int) -> None:
        if type(per_minute) is not int or not 1 <= per_minute <= 10**9:
            raise CasewrightError(
                Advice("{} must be a whole number, from 1 to 10^9", requests_per_minute=...)
            )
        self._interval_s = (60 + _SLACK_S) / per_minute
        self._next: float | None = None
        self._lock = threading.Lock()

    def take(self, now: float) -> bool:
        """Count a request at this `time.monotonic()` and return true, unless it is too early."""
        with self._lock:
            if self._next is not None and now < self._next:
                return False
            due = now if self._next is None else max(self._next, now - _SLACK_S)
            self._next = due + self._interval_s
            return True

    def wait(self, stop: threading.Event) -> bool:
        """Block until a request may be made. Return false if `stop` was set first."""
        while not self.take(now := time.monotonic()):
            if stop.wait((self._next or now) - now):
                return False
        return True

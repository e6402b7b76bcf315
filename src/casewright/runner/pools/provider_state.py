"""What the runner knows of a trial's model provider, should the trial be killed or fail."""

from __future__ import annotations

import time

from casewright.runtime.events import ProviderStatus


class ProviderState:
    def __init__(self) -> None:
        self.was_called = False
        self._status = ProviderStatus(None, None, None)
        self._bypassed_earlier: str | None = None
        self._heard_at = 0.0
        self._longest_s = 0.0

    def update(self, status: ProviderStatus) -> None:
        self._longest_s = self._longest_call_s()
        self.was_called, self._status, self._heard_at = True, status, time.monotonic()

    def end_turn(self) -> None:
        self._bypassed_earlier = self.bypassed

    @property
    def bypassed(self) -> str | None:
        """An outage that the agent went on from without repeating its call."""
        return self._bypassed_earlier or self._status.bypassed

    def cause_of_timeout(self, timeout_s: float) -> str | None:
        """Say why a timeout is the provider's fault, if it is. Many quick calls are the agent's."""
        if self._status.outage:
            return self._status.outage
        if self._longest_call_s() > timeout_s / 2:
            return "one call to the model provider took more than half of that"
        return None

    def _longest_call_s(self) -> float:
        if self._status.open_s is None:
            return self._longest_s
        return max(self._longest_s, self._status.open_s + time.monotonic() - self._heard_at)

"""Which of a trial's model calls the provider failed, and whether the agent got past that."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import NamedTuple

from casewright.runtime.events import ProviderStatus
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.model_calls.outages import find_outage
from casewright.runtime.model_calls.request import ModelRequest


@dataclass(eq=False)
class RequestTry:
    """One try of a request."""

    request: ModelRequest
    began: float
    #: The recorder's `waited_s` at that time.
    waited_s: float


class _Failure(NamedTuple):
    reason: str
    first_try: RequestTry
    at: float


def note_error(recorder: Recorder, error: BaseException) -> None:
    """Set `recorder.outage`, if the error that ended a turn reports one."""
    log: OutageLog | None = recorder.notes.get("outage_log")
    # An agent that retries inside `except` chains the old outage to any bug that follows.
    found = find_outage(error, handled_too=not (log and log.recovered))
    recorder.outage = found or recorder.outage


class OutageLog:
    """Keeps `recorder.outage` up to date.

    A failure is forgotten when the same request succeeds. If another request succeeds, the agent
    may have fallen back or gone on without the answer, so the trial can pass but cannot fail.
    """

    def __init__(self, recorder: Recorder, in_trial: bool) -> None:
        self._recorder, self._in_trial = recorder, in_trial
        self._lock = threading.RLock()
        self._open: list[RequestTry] = []
        self._failures: dict[int, _Failure] = {}
        self._bypassed: dict[int, _Failure] = {}
        #: A request that failed has since succeeded.
        self.recovered = False
        #: The last reply ended in an error that blames the request, which an SDK may not raise.
        self.stream_error: str | None = None

    @classmethod
    def of(cls, recorder: Recorder, in_trial: bool) -> OutageLog:
        log: OutageLog = recorder.notes.setdefault("outage_log", cls(recorder, in_trial))
        recorder.unfinished[log] = log._end_turn
        return log

    def began(self, request: ModelRequest) -> RequestTry:
        sent = RequestTry(request, time.perf_counter(), self._recorder.waited_s)
        with self._lock:
            self._open.append(sent)
            self._publish()
        return sent

    def failed(self, sent: RequestTry, reason: str) -> None:
        key = sent.request.key
        with self._lock:
            earlier = self._failures.get(key) or self._bypassed.pop(key, None)
            first_try = earlier.first_try if earlier else sent
            self._failures[key] = _Failure(reason, first_try, time.perf_counter())
            self.ended(sent)

    def succeeded(self, sent: RequestTry) -> None:
        request = sent.request
        with self._lock:
            self.stream_error = None
            for key, failure in [*self._failures.items(), *self._bypassed.items()]:
                if failure.at > sent.began:  # A call that ran beside it does not make up for it.
                    continue
                if key == request.key:
                    self._failures.pop(key, None)
                    self._bypassed.pop(key, None)
                    self.recovered = True
                    self._stop_clock(failure.first_try, sent)
                elif key in self._failures and request.billed and not request.auxiliary:
                    self._bypassed[key] = self._failures.pop(key)
            self.ended(sent)

    def ended(self, sent: RequestTry) -> None:
        with self._lock:
            if sent in self._open:
                self._open.remove(sent)
            self._publish()

    def _end_turn(self, answered: bool) -> None:
        if answered and self._in_trial and self.stream_error:
            self._recorder.obstruct(self.stream_error)

    def _stop_clock(self, first_try: RequestTry, last_try: RequestTry) -> None:
        """Take the failed tries, and the waits between them, out of the agent's latency."""
        counted_s = self._recorder.waited_s - first_try.waited_s
        if self._in_trial and (lost_s := last_try.began - first_try.began - counted_s) > 0:
            self._recorder.exclude_wait(lost_s)

    def _publish(self) -> None:
        outage, bypassed = (
            next((failure.reason for failure in failures.values()), None)
            for failures in (self._failures, self._bypassed)
        )
        self._recorder.outage = outage
        if self._in_trial and self._recorder.open:
            open_s = time.perf_counter() - self._open[0].began if self._open else None
            self._recorder.emit(ProviderStatus(outage, bypassed, open_s))

"""The one thread that decodes requests and commits them, many to each write to the disk."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from casewright.errors import CasewrightError
from casewright.limits import MAX_EXPORT_BYTES, MB
from casewright.receiver.requests import DecodedRequest, unavailable
from casewright.trace_store.store import TraceStore

#: The bodies that may be in memory at once, as they were sent.
_MOST_HELD_BYTES = MAX_EXPORT_BYTES
#: Exporters give up after ten seconds, so a request that would wait long is better sent again.
_LONGEST_WAIT_S = 4
_GROUP_BYTES = 4 * MB
_IDLE_PRUNE_S = 60
_PRUNE_SLICE_S = 0.25
_OVERLOADED = "the receiver is overloaded"


@dataclass
class Received:
    """What a receiver has done since it started."""

    #: Spans, log records and feedback that were new, or had changed.
    stored: int = 0
    rejected: int = 0
    pruned_traces: int = 0


class _Waiting(NamedTuple):
    decode: Callable[[], DecodedRequest]
    result: Future[DecodedRequest]
    since: float


class GroupWriter:
    def __init__(self, store: TraceStore, notify: Callable[[str], object]) -> None:
        self.received = Received()
        self._store, self._notify = store, notify
        self._retention = store.retention()
        self._queue: deque[_Waiting] = deque()
        self._changed = threading.Condition()
        self._held_bytes, self._is_closed = 0, False
        self._told: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="casewright-store", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Store what is waiting, and end."""
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()

    def tell(self, message: str) -> None:
        """Pass on a warning, but the same one at most once a minute."""
        if (now := time.monotonic()) >= self._told.get(message, 0):
            self._told[message] = now + 60
            try:
                self._notify(message)
            except OSError:  # Its log may be on the disk that is full.
                return

    @contextmanager
    def holding(self) -> Iterator[Callable[[int], None]]:
        """Yield a function that counts a request's bytes, and refuses it if there is no room."""
        own = 0

        def hold(size: int) -> None:
            nonlocal own
            with self._changed:
                if self._held_bytes + size > _MOST_HELD_BYTES:
                    raise unavailable(_OVERLOADED)
                self._held_bytes += size
            own += size

        try:
            yield hold
        finally:
            with self._changed:
                self._held_bytes -= own

    def submit(self, decode: Callable[[], DecodedRequest]) -> Future[DecodedRequest]:
        """Queue a request. Its future ends once it is on disk, or with `RequestRefused`."""
        waiting = _Waiting(decode, Future(), time.monotonic())
        with self._changed:
            if self._is_closed:
                raise unavailable("the receiver is stopping")
            if self._queue and waiting.since - self._queue[0].since > _LONGEST_WAIT_S:
                raise unavailable(_OVERLOADED)
            self._queue.append(waiting)
            self._changed.notify()
        return waiting.result

    def _run(self) -> None:
        while True:
            has_pruned = self._prune()
            with self._changed:
                if not (self._queue or self._is_closed or has_pruned):
                    self._changed.wait(_IDLE_PRUNE_S)
                if self._is_closed and not self._queue:
                    return
            self._commit(self._decode_group())

    def _decode_group(self) -> dict[Future[DecodedRequest], DecodedRequest]:
        group, size = {}, 0
        while size < _GROUP_BYTES:
            with self._changed:
                if not self._queue:
                    break
                decode, result, _ = self._queue.popleft()
            if not result.set_running_or_notify_cancel():
                continue
            try:
                group[result] = decode()
            except Exception as error:
                result.set_exception(error)
            else:
                size += sum(len(record.body) for record in group[result].records)
        return group

    def _commit(self, group: dict[Future[DecodedRequest], DecodedRequest]) -> None:
        records = [record for decoded in group.values() for record in decoded.records]
        try:
            if records and self._store.is_gone:
                self._start_again()
            self.received.stored += self._store.add(records).records if records else 0
        except Exception as error:
            self.tell(f"senders are being asked to try again: {_describe(error)}")
            for result in group:
                result.set_exception(unavailable("the store cannot be written"))
            return
        for result, decoded in group.items():
            if decoded.rejected:
                self.received.rejected += decoded.rejected
                self.tell(f"part of a batch was left out: {decoded.reason}")
            result.set_result(decoded)

    def _start_again(self) -> None:
        self._store.start_again()
        self._store.retention(**vars(self._retention))
        self.tell(f"{self._store.folder} was deleted or moved, so a new store has begun there")

    def _prune(self) -> bool:
        try:
            self._retention = self._store.retention()  # Another command may have changed it.
            pruned = self._store.prune(self._retention, _PRUNE_SLICE_S)
        except Exception as error:
            self.tell(f"old traces could not be pruned: {_describe(error)}")
            return False
        self.received.pruned_traces += pruned
        return pruned > 0


def _describe(error: Exception) -> str:
    # Another error's text could quote a span.
    return str(error) if isinstance(error, CasewrightError) else type(error).__name__

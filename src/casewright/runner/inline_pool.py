"""Playing jobs on threads of this process, for agents that are Python objects.

An agent that raises, sleeps, spins or calls `sys.exit` fails its own trial. One that holds the
GIL, calls `os._exit` or crashes takes the process with it: only a worker contains those.
"""

from __future__ import annotations

import contextvars
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.limits import MAX_TRACE_BYTES
from casewright.runner.attempt import STRAY_CALL, TOO_MUCH_RECORDED, Attempt
from casewright.runner.pool import AgentInfo
from casewright.runner.reachable_tools import reachable_tools
from casewright.runtime.awaiting import Awaiter
from casewright.runtime.conversation import Player
from casewright.runtime.recorder import Event, Recorder
from casewright.runtime.threads import DaemonThreads

if TYPE_CHECKING:
    import asyncio

_PATROL_EVERY_S = 0.02
#: Shared by every run, so that a client made in one still works in the next.
_background = Awaiter()


class _Running(NamedTuple):
    attempt: Attempt
    recorder: Recorder
    on_cancel: list[Callable[[], Any]]
    inbox: SimpleQueue[dict[str, Any] | None]

    def abandon(self) -> None:
        self.recorder.abandon()
        self.inbox.put(None)
        for cancel in self.on_cancel:
            cancel()


class InlinePool:
    def __init__(
        self,
        functions: dict[str, Callable[..., Any]],
        settings: dict[str, Any],
        *,
        concurrency: int,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._player = Player(functions, settings, Awaiter(loop) if loop else _background)
        self._has_teardown = "teardown" in functions
        self._tools = reachable_tools(functions["agent"])
        self._alone = concurrency == 1
        self.appetite = concurrency
        self._threads = DaemonThreads()
        self._running: dict[int, _Running] = {}
        self._finished: SimpleQueue[_Running] = SimpleQueue()
        self._next_patrol = 0.0

    def start(self) -> AgentInfo:
        return AgentInfo(sorted(self._tools), self._player.takes)

    def submit(self, attempt: Attempt) -> None:
        def emit(event: Event) -> None:
            attempt.received_bytes += len(repr(event))
            if attempt.received_bytes <= MAX_TRACE_BYTES:
                attempt.apply(event)

        def play() -> None:
            context.run(self._player.play, job, running.recorder, running.on_cancel, inbox.get)
            running.recorder.emit("done", bool(self._tools))
            self._finished.put(running)

        job, context = attempt.job, contextvars.copy_context()
        inbox: SimpleQueue[dict[str, Any] | None] = SimpleQueue()
        running = _Running(attempt, Recorder(emit, alone=self._alone), [], inbox)
        self._running[attempt.number] = running
        attempt.start()
        self._threads.run(play)

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        attempt.go_on(turn)
        self._running[attempt.number].inbox.put(turn)

    def wait(self, timeout_s: float) -> list[Attempt]:
        now, ended = time.monotonic(), list[Attempt]()
        try:
            finished = [self._finished.get(timeout=min(timeout_s, _PATROL_EVERY_S))]
        except Empty:
            finished = []
        finished += (self._finished.get() for _ in range(self._finished.qsize()))
        for attempt, recorder, *_ in finished:
            if attempt.done and not recorder.abandoned:
                del self._running[attempt.number]
                if attempt.stray:
                    attempt.obstruct(STRAY_CALL, decisive=True)
                ended.append(attempt)
        if now >= self._next_patrol:
            self._next_patrol = now + _PATROL_EVERY_S
            for running in list(self._running.values()):
                attempt = running.attempt
                too_much = attempt.received_bytes > MAX_TRACE_BYTES
                if too_much or (attempt.deadline <= now and not attempt.done):
                    self._running.pop(attempt.number).abandon()
                    what = TOO_MUCH_RECORDED if too_much else attempt.timed_out
                    if attempt.cut_short(what, self._has_teardown):
                        self.submit(attempt)
                    else:
                        ended.append(attempt)
        return ended

    def close(self, *, at_once: bool) -> None:
        for running in self._running.values():
            running.abandon()
        self._threads.close()

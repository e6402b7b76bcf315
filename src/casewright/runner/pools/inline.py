"""A pool that plays jobs on threads of this process, for agents that are Python objects.

An agent that raises, sleeps, spins or calls `sys.exit` fails its own trial. One that holds the
GIL, calls `os._exit` or crashes takes the process with it: only a worker contains those.
"""

from __future__ import annotations

import contextvars
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from queue import Empty, SimpleQueue
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.limits import MAX_TRACE_BYTES
from casewright.runner.pools.attempt import STRAY_CALL, TOO_MUCH_RECORDED, Attempt
from casewright.runner.pools.base import AgentInfo
from casewright.runtime.events import Done, Event
from casewright.runtime.intercept import children
from casewright.runtime.intercept.declarations import TOOL_MARK, declared_kinds, declared_tools
from casewright.runtime.intercept.reachable import reachable
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.remote import describe_remote
from casewright.runtime.threads import DaemonThreads
from casewright.runtime.worker.async_agent import Awaiter
from casewright.runtime.worker.conversation import TrialPlayer

if TYPE_CHECKING:
    import asyncio

_CHECK_EVERY_S = 0.02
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


def _tools_of(agent: Any) -> set[str]:
    """Find an agent's tools by following the names that its code uses.

    A notebook or a test process may hold many agents, and another agent's tools must not make
    this one's calls count as visible.
    """
    found = reachable(agent) if declared_tools else ()
    marks = (vars(value).get(TOOL_MARK) for value in found if isinstance(value, FunctionType))
    return set(filter(None, marks))


class InlinePool:
    lookahead = 0

    def __init__(
        self,
        functions: dict[str, Callable[..., Any]],
        settings: dict[str, Any],
        *,
        concurrency: int,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._player = TrialPlayer(functions, settings, Awaiter(loop) if loop else _background)
        self._has_teardown = "teardown" in functions
        self._agent = functions["agent"]
        self._remote = describe_remote(self._agent, self._player.takes)
        self._tools = set() if self._remote else _tools_of(functions["agent"])
        self._alone = concurrency == 1
        self._closed = False
        #: Guards `_running` and `_closed`.
        self._lock = threading.Lock()
        self._threads = DaemonThreads()
        self._running: dict[int, _Running] = {}
        self._finished: SimpleQueue[Attempt] = SimpleQueue()
        self._next_check = 0.0
        self._watch = ExitStack()

    def start(self) -> AgentInfo:
        self._watch.enter_context(children.watching())
        if self._remote:
            return AgentInfo(**self._remote)
        return AgentInfo(sorted(self._tools), self._player.takes, dict(declared_kinds))

    def submit(self, attempt: Attempt) -> None:
        def emit(event: Event) -> None:
            attempt.received_bytes += len(repr(event))
            if attempt.received_bytes <= MAX_TRACE_BYTES:
                attempt.apply(event)

        running = _Running(attempt, Recorder(emit, alone=self._alone), [], SimpleQueue())
        context = contextvars.copy_context()
        self._threads.run(lambda: self._play(running, context))

    def _play(self, running: _Running, context: contextvars.Context) -> None:
        attempt, recorder, on_cancel, inbox = running
        process = os.getpid()
        with self._lock:
            if self._closed:
                return
            attempt.start()
            self._running[attempt.number] = running
        context.run(self._player.play, attempt.job, recorder, on_cancel, inbox.get)
        if os.getpid() != process:  # The agent forked, and its child has returned too.
            os._exit(0)
        with self._lock:
            if recorder.abandoned:
                return
            recorder.emit(Done(bool(self._tools)))
            del self._running[attempt.number]
        self._finished.put(attempt)

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        attempt.resume(turn)
        if running := self._running.get(attempt.number):
            running.inbox.put(turn)

    def wait(self, timeout_s: float) -> list[Attempt]:
        now, ended = time.monotonic(), list[Attempt]()
        try:
            finished = [self._finished.get(timeout=min(timeout_s, _CHECK_EVERY_S))]
        except Empty:
            finished = []
        finished += (self._finished.get() for _ in range(self._finished.qsize()))
        for attempt in finished:
            if not attempt.done:  # Nothing more of it was heard, once it was past the limit.
                ended += self._cut_short(attempt)
                continue
            if attempt.stray:
                attempt.obstruct(STRAY_CALL, decisive=True)
            ended.append(attempt)
        if now >= self._next_check:
            self._next_check = now + _CHECK_EVERY_S
            for attempt in self._abandon_overdue(now):
                ended += self._cut_short(attempt)
        return ended

    def _abandon_overdue(self, now: float) -> list[Attempt]:
        with self._lock:
            lost = [
                running
                for running in self._running.values()
                if running.attempt.deadline <= now
                or running.attempt.received_bytes > MAX_TRACE_BYTES
            ]
            for running in lost:
                self._running.pop(running.attempt.number).abandon()
        return [running.attempt for running in lost]

    def _cut_short(self, attempt: Attempt) -> list[Attempt]:
        """Fail the attempt and return it, or submit it again if its tear-down has yet to run."""
        too_much = attempt.received_bytes > MAX_TRACE_BYTES
        what = TOO_MUCH_RECORDED if too_much else attempt.timed_out
        if attempt.cut_short(what, self._has_teardown):
            self.submit(attempt)
            return []
        return [attempt]

    def close(self, *, at_once: bool) -> None:
        with self._lock:
            self._closed = True
            for running in self._running.values():
                running.abandon()
        self._threads.close()
        if self._remote and hasattr(self._agent, "close"):  # It has a gateway.
            self._agent.close()
        self._watch.close()

"""The recorder of one trial, and how a tool call finds the recorder that it belongs to."""

from __future__ import annotations

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakSet

from casewright.runtime.context import setting
from casewright.runtime.events import (
    BackingOff,
    CallsVisible,
    Event,
    Obstructed,
    Replied,
    StrayCall,
)
from casewright.runtime.intercept import children, holds
from casewright.runtime.intercept.environment import LIVE


class OutsideTrial(RuntimeError):
    """A tool was not run, because the call could not be tied to a running trial."""


class Undecided(Exception):
    """Raised in place of a reply when the agent is not to blame. The trial is an `error`."""


class Unanswered(Exception):
    """Raised for an agent that gave no usable reply. The trial fails, with this as its reason."""


class Recorder:
    """Sends what happens in one trial, or in one traced production request, to `emit`."""

    def __init__(self, emit: Callable[[Event], None], *, alone: bool = False) -> None:
        self._emit = emit
        #: No other trial shares the process, so a call from any thread is this one's.
        self.alone = alone
        #: A call that belongs to no trial sends this one to run again, so that call must not run.
        self.may_restart = False
        self.process = os.getpid()
        self.environment = LIVE
        #: What `improve` is trying in place of the agent's own texts.
        self.texts: dict[str, str] | None = None
        #: Why the last model call failed, if that was the provider's fault.
        self.outage: str | None = None
        self.waited_s = 0.0
        self._waiting_until = 0.0
        #: Each is called as a turn ends, with whether it was answered, to record what it held back.
        self.unfinished: dict[object, Callable[[bool], None]] = {}
        #: Each is called with every later event, just before it is sent.
        self.listeners: list[Callable[[Event], None]] = []
        #: Called with each `Capture` that is about to be replayed, and may raise in its place.
        self.before_replay: Callable[[Any], None] | None = None
        #: What framework adapters need to remember for the length of the trial.
        self.notes: dict[str, Any] = {}
        self.open = False
        #: The runner gave up waiting, though the agent may still be at work.
        self.abandoned = False
        self.call_numbers = itertools.count()
        self._started = time.perf_counter()

    def elapsed_ms(self) -> float:
        return round((time.perf_counter() - self._started) * 1000, 3)

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)
        if isinstance(event, Replied):
            self._end_unfinished(answered=True)
        if not self.abandoned:
            self._emit(event)

    def mark_calls_visible(self) -> None:
        """Note that from here on, a trace with no calls means that none was made."""
        self.emit(CallsVisible())

    def obstruct(self, reason: str, *, decisive: bool = False) -> None:
        """Keep the trial from passing. If `decisive`, it cannot fail either."""
        self.emit(Obstructed(reason, decisive))

    def exclude_wait(self, seconds: float) -> None:
        """Leave a wait that begins now out of the trial's latency and timeout."""
        self.waited_s += seconds
        self.emit(BackingOff(seconds))

    def exclude_shared_wait(self, seconds: float) -> None:
        """Exclude a wait that may overlap others, so that the time they share counts once."""
        now = time.perf_counter()
        if (more := now + seconds - max(now, self._waiting_until)) > 0:
            self._waiting_until = now + seconds
            self.exclude_wait(more)

    def _end_unfinished(self, *, answered: bool) -> None:
        for end in list(self.unfinished.values()):
            end(answered)

    def abandon(self) -> None:
        self.abandoned = True
        _trials.discard(self)

    @contextmanager
    def active(self, *, trial: bool = True) -> Iterator[None]:
        """Make this the recorder of the calls in the block, and of the tasks that it starts."""
        token = _current.set(self)
        self.open, self._started = True, time.perf_counter()
        if calls := self.environment.model_calls:
            calls.emit, self.unfinished[calls] = self.emit, calls.end_turn
        if trial:
            _trials.add(self)
        try:
            yield
        finally:
            self._end_unfinished(answered=False)
            self.open = False
            _trials.discard(self)
            _current.reset(token)


_OUTSIDE = "a tool was called outside its trial, and replay never runs a real one"
#: Stands in during hooks, whose calls are real and are no part of any trace.
_UNRECORDED = Recorder(lambda event: None)
_current: ContextVar[Recorder | None] = ContextVar("casewright_recorder", default=None)
_trials: set[Recorder] = set()
_refuses_leftovers = False
#: Threads that a replayed trial started and left behind. They never reach a real tool.
replay_threads: WeakSet[threading.Thread] = WeakSet()


def current(*, for_tool: bool = False, tool: str | None = None) -> Recorder | None:
    """Return the recorder that a call made here belongs to, or `None` outside a trial.

    Threads do not inherit context, so where trials share a process a call may have no owner.
    Each of those trials is told, and a tool that might have had to replay is refused.
    """
    own = _current.get()
    if own is _UNRECORDED and not (for_tool and holds.is_held_after_its_request()):
        return None
    if own is _UNRECORDED:
        for recorder in list(_trials):
            recorder.emit(StrayCall())
        raise OutsideTrial(_OUTSIDE)
    if children.is_child() and not (own and own.process == os.getpid()):
        if for_tool and not children.may_run(tool):
            raise OutsideTrial("a tool was called in a child process, and replay never runs one")
        return None
    if own is not None and own.abandoned:
        if for_tool:
            raise OutsideTrial("the trial has timed out")
        return own
    if own is not None and own.open:
        return own
    running = list(_trials)
    is_left_over = (
        own.environment.withholds_tools if own else threading.current_thread() in replay_threads
    )
    is_left_over = is_left_over or holds.is_held_job()
    is_one = len(running) == 1 and running[0].alone
    if is_one and (running[0].environment.withholds_tools or not is_left_over):
        return running[0]
    for recorder in running:
        recorder.emit(StrayCall())
    is_unsafe = (
        is_left_over or _refuses_leftovers or any(r.environment.withholds_tools for r in running)
    )
    is_unsafe = is_unsafe or holds.is_held()
    if for_tool and (is_unsafe or any(r.may_restart for r in running)):
        raise OutsideTrial(_OUTSIDE)
    return None


def in_this_trial(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `function`, so that it has this context's recorder wherever it is called."""
    recorder = _current.get()

    def call(*args: Any, **kwargs: Any) -> Any:
        with setting(_current, recorder):
            return function(*args, **kwargs)

    return call


def running_trials() -> list[Recorder]:
    return list(_trials)


def possible_trials() -> list[Recorder]:
    """Return the trials that a call made here may belong to, without affecting them."""
    own, process = _current.get(), os.getpid()
    trials = [trial for trial in list(_trials) if trial.process == process]
    if own is not None and (own is _UNRECORDED or own.open or own.abandoned):
        return [own] if own in trials else []
    return trials


def own_recorder() -> Recorder | None:
    """Return the recorder of this context alone, without affecting any trial."""
    return _current.get()


def refuse_leftover_calls(refuse: bool) -> None:
    """Set whether a worker refuses the tool calls of threads that outlive their trial."""
    global _refuses_leftovers
    _refuses_leftovers = refuse


def unrecorded() -> AbstractContextManager[None]:
    """Keep the block's calls out of every trace, and let its tools run for real."""
    return setting(_current, _UNRECORDED)

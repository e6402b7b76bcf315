"""`casewright.data`: how an agent's tools find the trial's copy."""

from __future__ import annotations

import json
import os
import threading
from contextvars import ContextVar
from typing import Protocol, TypeVar, overload

from casewright.runtime.intercept import children
from casewright.runtime.intercept.recorder import current, own_recorder, replay_threads

T = TypeVar("T")

#: Tells a child process where the copies are, if its parent plays one trial at a time.
CHILD_VARIABLE = "CASEWRIGHT_COPIES"
#: The key of a trial's copies in `Recorder.notes`.
NOTE = "copies"


class NoCopy(RuntimeError):
    """Code asked for data, or reached for it, where that would not be the trial's own copy."""


class CopyOwner(Protocol):
    is_open: bool
    #: No other trial shares the process, so any thread's question is this one's.
    alone: bool

    def location_of(self, name: str, default: object) -> str: ...


owner_here: ContextVar[CopyOwner | None] = ContextVar("casewright_copies", default=None)
open_owners: list[CopyOwner] = []


@overload
def data(name: str) -> str: ...
@overload
def data(name: str, default: T) -> str | T: ...
def data(name: str, default: object = ...) -> object:
    """Return the path or URL of the trial's copy of the suite's data `name`.

    Anywhere else, and in a case that has no data, return `default`. Call it each time that a tool
    connects, since the next trial has another copy.
    """
    if owner := _owner():
        return owner.location_of(name, default)
    if name in (inherited := json.loads(os.environ.get(CHILD_VARIABLE) or "{}")):
        return inherited[name]
    if inherited or (children.is_child() and not children.may_run(None)):
        raise NoCopy(f"this process has no copy of {name!r}; pass it the path or the URL")
    if default is ...:
        raise NoCopy(f"there is no copy of {name!r} here; give casewright.data a default")
    return default


def _owner() -> CopyOwner | None:
    """Return whose copies a question is about. In doubt raise, as the default is the real data."""
    own = owner_here.get()
    if own and own.is_open:
        return own
    running = list(open_owners)
    earlier = own_recorder()
    # A thread that has outlived its trial must not go on with the real data.
    is_left_over = bool(own or (earlier and NOTE in earlier.notes))
    is_left_over = is_left_over or threading.current_thread() in replay_threads
    if not (is_left_over or running):
        return None
    if recorder := current():  # It knows which trial a thread or a long-lived task serves.
        found: CopyOwner | None = recorder.notes.get(NOTE)
        if found and found.is_open:
            return found
        if not (found or is_left_over):
            return None
    elif not is_left_over and len(running) == 1 and running[0].alone:
        return running[0]
    elif earlier and not is_left_over:  # It is the hook of a case that has no data.
        return None
    raise NoCopy("casewright.data was called outside its trial, whose copy cannot be found")

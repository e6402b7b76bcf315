"""Waiting for an async agent from the thread that plays its conversation."""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from casewright.runtime.containment import work_hooks

if TYPE_CHECKING:
    import asyncio

Outcome = tuple[Any, BaseException | None]


async def _outcome(awaitable: Awaitable[Any], then: Callable[[], None] | None = None) -> Outcome:
    # Caught in the task, because `SystemExit` leaving one stops the whole loop.
    try:
        return await awaitable, None
    except BaseException as error:
        return None, error
    finally:
        if then:
            then()


class Awaiter:
    """One event loop that outlives trials, since clients tie their connections to a loop.

    It is the caller's `loop` if one is given. Otherwise it is made on first use, and runs in the
    waiting thread if only one thread will ever wait (`alone`), or else on a thread of its own.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None, alone: bool = False) -> None:
        self._loop = loop
        self._alone = alone
        self._lock = threading.Lock()

    def wait(self, awaitable: Awaitable[Any], on_cancel: list[Callable[[], Any]]) -> Any:
        """Return the result. `on_cancel` gets a function with which another thread can cancel."""
        import asyncio

        work_hooks.install()
        loop = self._loop or self._started()
        if self._alone:
            asyncio.set_event_loop(loop)
            # Not `run_until_complete`, which takes a second turn of the loop to see the end.
            task = loop.create_task(_outcome(awaitable, then=loop.stop))
            while not task.done():
                loop.run_forever()
            result, error = task.result()
        else:
            # The callback that makes the task carries this thread's context to it.
            future = asyncio.run_coroutine_threadsafe(_outcome(awaitable), loop)
            on_cancel.append(future.cancel)
            result, error = future.result()
        if error is not None:
            raise error
        return result

    def pause(self, seconds: float) -> None:
        """Let time pass, in which the agent's tasks go on."""
        if not (self._alone and self._loop):
            return time.sleep(seconds)
        import asyncio

        with suppress(SystemExit):  # From a task that the agent started.
            self.wait(asyncio.sleep(seconds), [])

    def when_responsive(self, callback: Callable[[], None]) -> None:
        """Call back as soon as the loop, if there is one, gets a turn."""
        if self._loop is None:
            callback()
        else:
            self._loop.call_soon_threadsafe(callback, context=contextvars.Context())

    def _started(self) -> asyncio.AbstractEventLoop:
        import asyncio

        with self._lock:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                if not self._alone:
                    threading.Thread(None, self._run_forever, "casewright", daemon=True).start()
            return self._loop

    def _run_forever(self) -> None:
        assert self._loop is not None
        while True:
            # From a task that an agent started. Whatever awaits that task gets it too.
            with suppress(SystemExit, KeyboardInterrupt):
                self._loop.run_forever()

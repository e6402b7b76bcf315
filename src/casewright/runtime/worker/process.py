"""A worker process: it imports the agent once, then plays the jobs that its supervisor sends.

Both directions carry lines of JSON on a private socket, so nothing that an agent prints can be
taken for a message. Events are sent as they happen, so a killed trial keeps its trace.

A worker that plays one trial at a time may get a batch: a `job`, and `next` ones after it. It says
with each trial's end whether it goes on, and drops the rest after a trial that is slow or unusual.
"""

from __future__ import annotations

import faulthandler
import gc
import json
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any

from casewright.errors import CasewrightError
from casewright.runtime import events
from casewright.runtime.containment.work_hooks import carry_trials_into_threads
from casewright.runtime.intercept import children
from casewright.runtime.intercept.declarations import declared_kinds, declared_tools
from casewright.runtime.intercept.recorder import Recorder, refuse_leftover_calls
from casewright.runtime.job import Job
from casewright.runtime.references import load_callable
from casewright.runtime.remote import describe_remote
from casewright.runtime.threads import DaemonThreads
from casewright.runtime.tunables import report_asked, try_in_this_process
from casewright.runtime.worker.async_agent import Awaiter
from casewright.runtime.worker.conversation import TrialPlayer
from casewright.runtime.worker.wire import OUTPUT_BREAK, encode

_WITH_REAL_TOOLS = ("setup", "teardown", "importing the agent")
#: A batch goes on only after a trial that is quicker than this.
_QUICK_S = 0.01
#: After any other event, the supervisor may need the trial's output, or end the worker.
_USUAL_EVENTS = {
    events.CallBegan,
    events.CallsVisible,
    events.ApprovalsVisible,
    events.ModelCalled,
    events.PhaseBegan,
    events.Replied,
    events.Done,
}


class _Channel:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._descriptor = descriptor
        self._lock = threading.Lock()
        self.messages = self._read()

    def _read(self) -> Iterator[Any]:
        with suppress(ConnectionError), open(self._descriptor, "rb", closefd=False) as lines:
            # The supervisor may hang up in the middle of a batch.
            yield from (json.loads(line.decode()) for line in lines if line.endswith(b"\n"))

    def send(self, *message: Any) -> None:
        data = encode(message)
        with self._lock:
            while data:
                data = data[os.write(self._descriptor, data) :]


class _Worker:
    def __init__(self, channel: _Channel, settings: dict[str, Any]) -> None:
        self._channel = channel
        self._alone: bool = settings["alone"]
        self._awaiter = Awaiter(alone=self._alone)
        if not self._alone:
            carry_trials_into_threads()
        self._quick_s = min(_QUICK_S, settings["timeout_s"])
        self._goes_on = False
        self._output = os.dup(1)  # The agent may put something else there.
        try_in_this_process(settings["texts"])
        self._player, about = _load_agent(settings, self._awaiter)
        self._running: dict[int, tuple[Recorder, list[Callable[[], Any]]]] = {}
        self._inboxes: dict[int, SimpleQueue[Any]] = {}
        self._threads = DaemonThreads()
        self._is_remote = about.get("is_remote", False)
        channel.send("ready", about)

    def serve(self) -> None:
        for message in self._channel.messages:
            self._handle(*message)

    def _handle(self, kind: str, number: int, body: Any) -> None:
        if kind == "job" and self._alone:
            self._goes_on = self._play(number, Job(**body))
        elif kind == "job":
            self._threads.run(lambda: self._play(number, Job(**body)))
        elif kind == "next" and self._goes_on:
            os.write(self._output, OUTPUT_BREAK)
            self._goes_on = self._play(number, Job(**body))
        elif kind == "turn" and (inbox := self._inboxes.get(number)):
            inbox.put(body)
        elif kind == "ping":
            self._awaiter.when_responsive(lambda: self._channel.send("pong", number))
        elif kind == "abandon" and (running := self._running.get(number)):
            running[0].abandon()
            for cancel in running[1]:
                cancel()

    def _play(self, number: int, job: Job) -> bool:
        """Play a trial, and return whether it told the supervisor that it goes on."""
        unsent: list[events.Event] = []
        replies_left = len(job.turns)
        process, began = os.getpid(), time.perf_counter()
        is_usual, goes_on = self._alone, False

        def emit(event: events.Event) -> None:
            nonlocal replies_left, is_usual, goes_on
            is_usual = is_usual and _is_usual(event)
            if isinstance(event, events.PhaseBegan):  # A hook's threads may use the real tools.
                refuse_leftover_calls(event.role not in _WITH_REAL_TOOLS and job.withholds_tools)
            elif isinstance(event, events.Replied):
                replies_left -= 1
                if replies_left == 0:  # It goes with `Done`, which saves the usual trial a write.
                    unsent.append(event)
                    return
            sent, unsent[:] = [each.to_wire() for each in (*unsent, event)], []
            if isinstance(event, events.Done):
                goes_on = is_usual and time.perf_counter() - began < self._quick_s
                self._channel.send("events", number, sent, goes_on)
            else:
                self._channel.send("events", number, sent, False)

        recorder = Recorder(emit, alone=self._alone)
        recorder.may_restart = not self._alone
        on_cancel: list[Callable[[], Any]] = []
        self._running[number] = recorder, on_cancel
        listen = self._next_turn
        if not self._alone and job.pauses:
            inbox = self._inboxes[number] = SimpleQueue()
            on_cancel.append(lambda: inbox.put(None))
            listen = inbox.get
        refuse_leftover_calls(job.withholds_tools)
        self._player.play(job, recorder, on_cancel, listen)
        refuse_leftover_calls(job.withholds_tools)
        if os.getpid() != process:  # The agent forked, and its child has returned too.
            os._exit(0)
        del self._running[number]
        self._inboxes.pop(number, None)
        report_asked(recorder)
        recorder.emit(events.Done(bool(declared_tools) and not self._is_remote))
        return goes_on

    def _next_turn(self) -> Any:
        """Read the channel until the next turn. A lone trial plays on the reading thread."""
        for message in self._channel.messages:
            if message[0] == "turn":
                return message[2]
        return None


def _is_usual(event: events.Event) -> bool:
    if isinstance(event, events.CallEnded):
        # A real tool has run. If the run were cut short now, `--resume` would repeat a whole batch.
        return bool(event.fields.get("replayed"))
    return type(event) in _USUAL_EVENTS


def _load_agent(settings: dict[str, Any], awaiter: Awaiter) -> tuple[Any, dict[str, Any]]:
    """Return what plays the trials, and the data of an `AgentInfo`."""
    if data := settings.get("data"):
        from casewright.runtime.copies.importing import LatePlayer, importing

        load = partial(_load_agent, settings | {"data": None}, awaiter)
        if "late" in data:
            return LatePlayer(lambda: load()[0]), data["late"]
        with importing(data):
            return load()
    functions = _functions(settings)
    player = TrialPlayer(functions, settings, awaiter)
    about = {"tools": sorted(declared_tools), "takes": player.takes, "kinds": declared_kinds}
    return player, describe_remote(functions["agent"], player.takes) or about


def _functions(settings: dict[str, Any]) -> dict[str, Callable[..., Any]]:
    sys.path[:] = settings["path"]
    functions = {}
    for role, reference in settings["functions"].items():
        try:
            if isinstance(reference, dict) and "builder" in reference:
                functions[role] = load_callable(reference["builder"], [])(reference, settings)
            elif isinstance(reference, dict):
                from casewright.runtime.http.agent import http_agent

                functions[role] = http_agent(reference, settings["timeout_s"])
            else:
                functions[role] = load_callable(reference, settings["folders"])
        except CasewrightError as error:
            raise CasewrightError(p.under(role) for p in error.problems) from None
    return functions


def _die_with_supervisor(lifeline: int) -> None:
    """Kill this process group once `lifeline` closes, as it does when the supervisor ends."""
    import fcntl  # Windows has none.

    os.set_inheritable(lifeline, False)
    if hasattr(fcntl, "F_SETSIG"):  # Linux does the killing, even if the agent holds the GIL.
        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -os.getpgrp())
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)

    def watch() -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()


def main() -> None:
    channel = _Channel(int(sys.argv[1]))
    _die_with_supervisor(int(sys.argv[2]))
    del sys.argv[1:]
    faulthandler.enable()
    gc.freeze()  # What is loaded so far stays, so the collector need not go through it again.
    settings = next(channel.messages)
    if not settings["alone"]:  # Or a crowd of async trials would all wait for it, on the clock.
        import asyncio  # noqa: F401
    if settings.get("replays_models"):
        from casewright.runtime.model_calls.no_model import replay_in_this_process

        # Before the agent is imported, which may call a model. A command has the gateway.
        replay_in_this_process(has_agent=isinstance(settings["functions"]["agent"], str))
    try:
        with children.watching(settings["children"]):
            _Worker(channel, settings).serve()
    except CasewrightError as error:
        channel.send("refused", error.problems)


if __name__ == "__main__":
    main()

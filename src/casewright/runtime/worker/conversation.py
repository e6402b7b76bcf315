"""Playing one trial where the agent is: set-up, each turn, tear-down.

All that happens is sent to the job's recorder, as events.
"""

from __future__ import annotations

import inspect
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from functools import cache, partial
from typing import Any

from casewright.limits import MAX_VALUE_BYTES
from casewright.runtime.callee import Callee
from casewright.runtime.containment.trial_end import contained, require_tools
from casewright.runtime.events import Failed, Logged, Paused, PhaseBegan, Replied
from casewright.runtime.intercept import children
from casewright.runtime.intercept.environment import Environment
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.recorder import Recorder, Unanswered, Undecided, unrecorded
from casewright.runtime.job import Job
from casewright.runtime.references import load_callable
from casewright.runtime.values import Unstorable, clean_text, describe_error, to_json
from casewright.runtime.worker.async_agent import Awaiter
from casewright.runtime.worker.history import as_chat_messages

#: Waits for an open job's next turn. `None` ends the conversation.
_Listen = Callable[[], dict[str, Any] | None]


class TrialPlayer:
    """The agent and its hooks, ready to play trials. `settings` are those of the whole run."""

    def __init__(
        self, functions: dict[str, Callable[..., Any]], settings: dict[str, Any], awaiter: Awaiter
    ) -> None:
        self._callees = {role: Callee(function, role) for role, function in functions.items()}
        self._settings = settings
        self._awaiter = awaiter
        self._policy = ToolPolicy(**settings["tools"])
        self._load = cache(partial(load_callable, folders=settings.get("folders", [])))

    @property
    def takes(self) -> list[str]:
        """The optional arguments that the agent names."""
        return sorted(self._callees["agent"].names)

    def play(
        self, job: Job, recorder: Recorder, on_cancel: list[Callable[[], Any]], listen: _Listen
    ) -> None:
        """Play one trial. This never raises: whatever the user's code does becomes an event."""
        if job.data is None:
            return self._play(job, recorder, on_cancel, listen)
        from casewright.runtime.copies.trial import private_copies

        with private_copies(job.data, recorder) as copies:
            if copies:
                copies.may_have_changed |= "setup" in self._callees or job.clean_up_first
                self._play(job, recorder, on_cancel, listen)
        return None

    def _play(
        self, job: Job, recorder: Recorder, on_cancel: list[Callable[[], Any]], listen: _Listen
    ) -> None:
        def call(role: str, available: dict[str, Any], *args: Any) -> Any:
            callee = self._callees[role]
            return self._resolve(callee.function(*args, **callee.arguments(available)), on_cancel)

        def hook(role: str) -> bool:
            if role not in self._callees or recorder.abandoned:
                return True
            recorder.emit(PhaseBegan(role))
            try:
                with unrecorded(), children.unwatched() if recorder.alone else nullcontext():
                    call(role, {**vars(job), "params": deepcopy(job.params)})
            except BaseException as error:
                recorder.obstruct(f"{role} raised {describe_error(error)}")
                recorder.emit(Logged(_traceback(error)))
                return False
            return True

        if job.clean_up_first:
            hook("teardown")
        if not job.clean_up_only and hook("setup"):
            if len(self._callees) > 1:
                recorder.emit(PhaseBegan("agent"))
            with recorder.notes["copies"].observed() if job.data else nullcontext():
                self._converse(job, recorder, call, listen)
        hook("teardown")

    def _converse(
        self, job: Job, recorder: Recorder, call: Callable[..., Any], listen: _Listen
    ) -> None:
        try:
            pause = self._awaiter.pause
            with self._prepare(job, recorder), recorder.active(), contained(recorder, pause):
                self._take_turns(job, recorder, call, listen)
            if not getattr(self._callees["agent"].function, "is_remote", False):
                require_tools(job.forbidden, recorder)
        except Undecided as error:
            recorder.obstruct(clean_text(str(error)), decisive=True)
            recorder.emit(Failed(clean_text(str(error))))
        except Unanswered as error:
            recorder.emit(Failed(clean_text(str(error))))
        except Unstorable as error:
            recorder.emit(Failed(f"the agent's answer {error}"))
        except BaseException as error:
            from casewright.runtime.model_calls.outage_log import note_error

            note_error(recorder, error)
            recorder.emit(Failed(f"the agent raised {describe_error(error)}"))
            recorder.emit(Logged(_traceback(error)))
        if recorder.outage:
            recorder.obstruct(recorder.outage, decisive=True)

    def _prepare(self, job: Job, recorder: Recorder) -> AbstractContextManager[Any]:
        """Give the recorder the case's environment, and return a context that pins the clock."""
        recorder.texts = self._settings["texts"]
        policy, snapshot = self._policy, job.snapshot
        if job.data:
            policy = on_copies = recorder.notes["copies"].policy_for(policy)
            snapshot = on_copies.without_inside(snapshot or [])
        recorder.environment = Environment(
            policy, snapshot, job.now, job.now_is_recorded, job.stubs, self._load
        )
        recorder.environment.add_faults(job.faults)
        if job.model_calls:
            from casewright.runtime.model_replay.calls import ModelCalls

            recorder.environment.model_calls = ModelCalls(job.model_calls)
        if job.approvals:
            from casewright.runtime.approvals.watch import watch_approvals

            recorder.environment.approvals = job.approvals
            watch_approvals(recorder)
        if job.extension:
            recorder.environment.allow_extending(job.extension)
        recorder.notes["forbidden"] = job.forbidden
        if (now := recorder.environment.now) and self._settings["clock"] == "process":
            import time_machine

            return time_machine.travel(now.timestamp(), tick=True)
        return nullcontext()

    def _take_turns(
        self, job: Job, recorder: Recorder, call: Callable[..., Any], listen: _Listen
    ) -> None:
        history, session_id = list(job.history), job.session_id
        names = self._callees["agent"].names
        turns = _turns_until_ended(job.turns, recorder, listen) if job.open else job.turns
        for number, turn in enumerate(turns, 1):
            if "history" in turn:  # A turn has been dropped from a live chat.
                history = list(turn["history"])
            if turn.get("new_session"):
                history, session_id = [], f"{job.session_id}-{number}"
            params = job.params | turn.get("params", {})
            # Copies, so that an agent that changes them changes no other turn or trial.
            available = {
                "history": as_chat_messages(history) if "history" in names else None,
                "params": deepcopy(params) if "params" in names else None,
                "session_id": session_id,
                "model": self._settings["model"],
            }
            if job.paced:
                recorder.emit(Paused("permission"))
                if listen() is None:
                    raise Undecided("the run was stopped")
            began = time.perf_counter() - recorder.waited_s
            reply = call("agent", available, deepcopy(turn["input"]))
            latency_ms = max(0, time.perf_counter() - recorder.waited_s - began) * 1000
            reply = to_json(reply)
            recorder.emit(Replied(reply, round(latency_ms, 3)))
            # An agent may have apologised for an outage; a later turn does not undo that.
            if recorder.abandoned or (recorder.outage and number >= len(job.turns)):
                return
            if recorder.outage:
                raise Undecided(recorder.outage)
            history.append({"role": "user", "content": turn["input"]})
            history.append({"role": "assistant", "content": reply})

    def _resolve(self, result: Any, on_cancel: list[Callable[[], Any]]) -> Any:
        """Wait for a result, and collect one that is streamed."""
        if inspect.isawaitable(result):
            result = self._awaiter.wait(result, on_cancel)
        if type(result) is str:
            return result
        if isinstance(result, AsyncIterator):
            return self._awaiter.wait(_collect(result), on_cancel)
        if isinstance(result, Iterator):
            stream = _Stream()
            for piece in result:
                stream.add(piece)
            return stream.whole()
        return result


def _turns_until_ended(
    script: list[dict[str, Any]], recorder: Recorder, listen: _Listen
) -> Iterator[dict[str, Any]]:
    yield from script
    while True:
        recorder.emit(Paused("turn"))
        if (turn := listen()) is None:
            return
        yield turn


class _Stream:
    def __init__(self) -> None:
        self._pieces: list[Any] = []
        self._size = 0

    def add(self, piece: Any) -> None:
        self._pieces.append(piece := to_json(piece))
        self._size += len(str(piece)) + 1
        if self._size > MAX_VALUE_BYTES:
            raise Unstorable("is a stream that ran past the size limit")

    def whole(self) -> Any:
        is_text = all(isinstance(piece, str) for piece in self._pieces)
        return "".join(self._pieces) if is_text else self._pieces


async def _collect(pieces: AsyncIterator[Any]) -> Any:
    stream = _Stream()
    async for piece in pieces:
        stream.add(piece)
    return stream.whole()


def _traceback(error: BaseException) -> str:
    """Format a traceback from the first frame that is the user's."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__name__", "").startswith("casewright."):
        frames = frames.tb_next
    return clean_text("".join(traceback.format_exception(type(error), error, frames, limit=-20)))

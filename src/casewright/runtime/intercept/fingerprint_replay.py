"""Replaying a snapshot that has fingerprints for values that only the agent knows."""

from __future__ import annotations

import threading
from typing import Any

from casewright.runtime.intercept.fingerprints import with_real_values
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.intercept.replay import Replay


class FingerprintReplay:
    """A `Replay` whose recordings get each real value back once the agent has used it in a call."""

    def __init__(self, calls: list[dict[str, Any]], policy: ToolPolicy) -> None:
        self._calls, self._policy = calls, policy
        self._replay = Replay(calls, policy)
        #: The arguments that gave a value, from which a twin in another process gets it too.
        self._sources: list[Any] = []
        self._lock = threading.Lock()

    def takes(self, request: CallRequest) -> bool:
        return self._replay.takes(request)

    def answer(self, request: CallRequest) -> list[dict[str, Any]]:
        with self._lock:
            self._restore_values(request.args)
            return self._replay.answer(request)

    def note_live_call(self, request: CallRequest) -> None:
        with self._lock:
            self._restore_values(request.args)
            self._replay.note_live_call(request)

    def changing_write(self, request: CallRequest, result: Any) -> str | None:
        return self._replay.changing_write(request, result)

    def progress(self) -> Any:
        return [self._replay.progress(), self._sources]

    def resume(self, progress: Any) -> None:
        for args in progress[1]:
            self._restore_values(args)
        self._replay.resume(progress[0])

    def _restore_values(self, args: Any) -> None:
        if (calls := with_real_values(self._calls, args)) != self._calls:
            replay = Replay(calls, self._policy)
            replay.resume(self._replay.progress())
            self._calls, self._replay = calls, replay
            self._sources.append(args)

"""Choosing the calls that a case's faults strike. Only counting decides, so trials agree."""

from __future__ import annotations

import threading
from typing import Any

from casewright.runtime.intercept.arguments import (
    canonical_json,
    differing_names,
    significant_args,
)
from casewright.runtime.intercept.fingerprints import has_fingerprint, with_real_values
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy


class FaultSchedule:
    """The faults of one trial, which are the data of `Fault`s, and how far each has come."""

    def __init__(self, faults: list[dict[str, Any]], policy: ToolPolicy) -> None:
        self.faults, self.policy = faults, policy
        self.tools = {fault["tool"] for fault in faults}
        #: For each fault, how many calls have matched it.
        self._counts = [0] * len(faults)
        #: The real answer of each faulted write that has an idempotency key, by its identity.
        self._answers: dict[str, Any] = {}
        self._lock = threading.Lock()

    def count(self, request: CallRequest) -> int | None:
        """Count a call, and return the position of the first fault that is due."""
        due = []
        with self._lock:
            for position, fault in enumerate(self.faults):
                if _matches(fault, request):
                    self._counts[position] += 1
                    since, times = self._counts[position] - fault.get("nth", 1), fault.get("times")
                    if since >= 0 and (times == "always" or since < (times or 1)):
                        due.append(position)
        return min(due, default=None)

    def uncount(self, request: CallRequest) -> None:
        for position, fault in enumerate(self.faults):
            if _matches(fault, request):
                self.postpone(position)

    def postpone(self, position: int) -> None:
        """Leave a fault for the next call, as this one had no answer to spoil."""
        with self._lock:
            self._counts[position] -= 1

    def remember(self, request: CallRequest, answer: Any) -> None:
        """Keep a write's answer for a retry that has the same idempotency key."""
        if identity := self._identity(request):
            self._answers.setdefault(identity, answer)

    def earlier_answer(self, request: CallRequest) -> list[Any]:
        """Return the answer of the write that this call repeats, in a list, or an empty list."""
        identity = self._identity(request)
        return [self._answers[identity]] if identity in self._answers else []

    def key_of(self, tool: str) -> list[str]:
        """Return the arguments that make up a tool's idempotency key."""
        keys = (fault.get("idempotency_key") for fault in self.faults if fault["tool"] == tool)
        return next(filter(None, keys), [])

    def _identity(self, request: CallRequest) -> str:
        """Return what a write shares with its retries, which is nothing if it has no key."""
        key = [_at(request.args, name) for name in self.key_of(request.tool)]
        if not key or any(part in (None, "") for part in key):
            return ""
        ignored = self.policy.ignore.get(request.tool, ())
        args = significant_args(request.args or {}, request.defaults, ignored)
        return canonical_json([request.tool, key, args])

    def progress(self) -> Any:
        return [self._counts, self._answers]

    def resume(self, progress: Any) -> None:
        self._counts, self._answers = list(progress[0]), dict(progress[1])


def _matches(fault: dict[str, Any], request: CallRequest) -> bool:
    if fault["tool"] != request.tool:
        return False
    wanted, given = fault.get("args", {}), {**request.defaults, **(request.args or {})}
    if has_fingerprint(wanted):
        wanted = with_real_values(wanted, given)
    return not differing_names(wanted, {name: given.get(name) for name in wanted})


def _at(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value

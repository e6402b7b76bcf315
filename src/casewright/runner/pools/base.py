"""What the engine needs from whatever plays its jobs."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from casewright.runner.pools.attempt import Attempt
from casewright.runtime.intercept.policy import Kind

_QUICK_MS = 1
_QUICK_STREAK = 50


class Streak:
    """Whether trials have lately taken less time than it takes to wake a process or a thread."""

    def __init__(self, possible: bool) -> None:
        self._possible = possible
        self._in_a_row = 0

    def note(self, attempt: Attempt) -> None:
        is_quick = self._possible and attempt.agent_ms < _QUICK_MS and not attempt.failure
        self._in_a_row = self._in_a_row + 1 if is_quick and not attempt.job.pauses else 0

    def __bool__(self) -> bool:
        return self._in_a_row >= _QUICK_STREAK


class AgentInfo(NamedTuple):
    """What is known about an agent once it has been imported."""

    tools: list[str]
    #: The optional arguments that it names.
    takes: list[str]
    #: What its tools say that they are.
    kinds: dict[str, Kind]


class Pool(Protocol):
    @property
    def appetite(self) -> int:
        """How many attempts it wants to hold. It never runs more than the concurrency at once."""

    def start(self) -> AgentInfo:
        """Load the agent, or raise `CasewrightError` to say why it cannot run."""

    def submit(self, attempt: Attempt) -> None: ...

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        """Give an attempt that is listening its next turn, or end its conversation.

        One that is asking goes on, with an empty `turn`.
        """

    def wait(self, timeout_s: float) -> list[Attempt]:
        """The attempts that have ended, each exactly once. It may return early with none."""

    def close(self, *, at_once: bool) -> None: ...

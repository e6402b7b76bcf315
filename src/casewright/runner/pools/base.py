"""The interface between the engine and the pools that play its jobs."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from casewright.runner.pools.attempt import Attempt
from casewright.runtime.intercept.policy import Kind


class AgentInfo(NamedTuple):
    """What is known about an agent once it has been imported."""

    tools: list[str]
    #: The optional arguments that it names.
    takes: list[str]
    #: Whether each tool reads or writes, where it declares that.
    kinds: dict[str, Kind]
    #: It is in another process, so `tools` are only those that its MCP servers list.
    is_remote: bool = False


class Pool(Protocol):
    """Plays the attempts that it is given. The caller keeps their number within the concurrency."""

    @property
    def lookahead(self) -> int:
        """How many more attempts it can use now, which it will not play at the same time."""

    def start(self) -> AgentInfo:
        """Load the agent, or raise `CasewrightError` to say why it cannot run."""

    def submit(self, attempt: Attempt) -> None: ...

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        """Give a paused attempt its next turn, or `None` to end its conversation.

        An empty `turn` resumes one that waits for the rate limit.
        """

    def wait(self, timeout_s: float) -> list[Attempt]:
        """Return the attempts that have ended, each exactly once. It may return early with none."""

    def close(self, *, at_once: bool) -> None: ...

"""What is sent to a model, what comes back, and the ways in which that fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from casewright.core import Step
from casewright.errors import MissingEvidence

Role = Literal["user", "assistant"]
#: Text alone is one message from the user.
Messages = str | Sequence[tuple[Role, str]]
#: Puts the real values back into the reply to a masked request.
Restore = Callable[[str], str]


class ModelFailure(MissingEvidence):
    """A model gave no usable reply. That is never a verdict on the agent."""

    def __init__(self, message: str, reply: str | None = None) -> None:
        super().__init__(message)
        #: The text that could not be used, which may be empty. `None` if nothing came.
        self.reply = reply


class NoReply(ModelFailure):
    """The request timed out, and the provider may bill it all the same."""


class Outage(ModelFailure):
    """The same request may work later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ChatRequest(NamedTuple):
    system: str
    messages: list[tuple[Role, str]]
    schema: dict[str, Any] | None
    max_tokens: int


class Response(NamedTuple):
    text: str
    usage: Step
    #: It stopped at `max_tokens`.
    cut_off: bool
    #: The model refused, or the provider's content filter stopped it.
    withheld: bool = False

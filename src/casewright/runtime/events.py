"""The events of a trial, which a recorder sends to the runner.

`TraceBuilder` folds those about the conversation into a trace. The runner's `Attempt` reads the
rest. Between processes an event is a JSON list: its class's name, then its fields.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, dataclass_transform


@dataclass_transform()
class Event:
    """Something that happened in a trial. Each subclass is a dataclass of JSON values."""

    def __init_subclass__(cls) -> None:
        _classes[cls.__name__] = dataclass(cls, eq=False)

    def to_wire(self) -> list[Any]:
        return [type(self).__name__, *vars(self).values()]

    @staticmethod
    def from_wire(sent: list[Any]) -> Event:
        return _classes[sent[0]](*sent[1:])


_classes: dict[str, type[Event]] = {}


class CallBegan(Event):
    number: int
    name: str
    args: dict[str, Any] | None
    start_ms: float | None
    nested: bool = False
    kind: Literal["read", "write"] | None = None
    defaults: dict[str, Any] | None = None


class CallEnded(Event):
    number: int
    #: The remaining fields of its `Call`. If it raised, `cause` has the data of a `RecordedError`.
    #: With `paused`, it stopped to ask a person, and is no call until it runs again.
    fields: dict[str, Any]


class CallReported(Event):
    """A call to this tool was only heard of afterwards, so no snapshot can answer for it."""

    name: str


class ReadExtended(Event):
    """A read that the snapshot lacks was made for real, or else it was `refused`."""

    #: The masked data of a `RecordedCall`.
    call: dict[str, Any] | None
    #: The position of the recording that it refreshes.
    replaces: int | None
    #: The data of each `MaskedValue` that is new in this trial. These hold real values.
    values: list[list[str]]
    #: The `tool`, the `reason`, and whether the real tool `is_fault`y.
    refused: dict[str, Any] | None = None


class ApprovalAsked(Event):
    """A request for human approval was made, or an earlier one with this `key` has changed."""

    key: str
    #: The data of an `ApprovalRequest`.
    fields: dict[str, Any]


class ApprovalsVisible(Event):
    """Requests for approval can be seen, so a trace with none means that none was made."""


class CallsVisible(Event):
    """The agent's tool calls can be seen, so a trace with none means that none was made."""


class StrayCall(Event):
    """A call was made that may be this trial's, or another's in the same process."""


class LeftRunning(Event):
    """Work of the trial's is still going on, so its process is not fit for another trial."""


class LeftPending(Event):
    """Work that the trial started has yet to run, and may call these tools."""

    what: str
    #: The kind of each, by name.
    tools: dict[str, Literal["read", "write"] | None]


class CalledLate(Event):
    """A tool call came after the trial had ended, and was refused. It follows `Done`."""

    reason: str


class CallAnnounced(Event):
    """A server's early word of a call, which stands in for it if the turn never comes back."""

    #: Its `CallBegan`, as it is sent.
    began: list[Any]


class DataRead(Event):
    #: The data of a `DataState` for each copy, as the agent left it.
    states: list[dict[str, Any]]


class ModelCalled(Event):
    #: The data of a `Step`.
    step: dict[str, Any]


class ModelCallSeen(Event):
    """A call was replayed or sent on, in a run that records or replays its model calls."""

    #: What a replayed call used when it was live. `None` if it is live now.
    replayed: dict[str, Any] | None


class ModelStepKept(Event):
    """A model call, as an unmasked step of a recording."""

    number: int
    step: dict[str, Any]


class ProviderStatus(Event):
    """How the trial's model calls stand, sent as each one begins and ends."""

    #: Why a call failed, if that was the provider's fault and none has succeeded since.
    outage: str | None
    #: The same, for a call that was not repeated, though a later one succeeded.
    bypassed: str | None
    #: For how long the oldest call that has not ended has been going.
    open_s: float | None


class Replied(Event):
    output: Any
    latency_ms: float


class Failed(Event):
    """The agent did not finish."""

    reason: str


class Obstructed(Event):
    """The trial cannot pass. If `decisive`, it cannot fail either."""

    reason: str
    decisive: bool = False


class Notice(Event):
    text: str


class Logged(Event):
    text: str


class BackingOff(Event):
    """A wait begins that counts towards neither latency nor the timeout."""

    seconds: float


class PhaseBegan(Event):
    #: `setup`, `agent`, `teardown`, or one of those in `runtime.copies.plan`.
    role: str


class Paused(Event):
    """The trial waits, with its clock stopped, for the user's next turn or for the rate limit."""

    until: Literal["turn", "permission"]


class TunableUsed(Event):
    name: str
    default: str


class Restarted(Event):
    """The trial runs again, and all its earlier events are void."""


class Done(Event):
    #: Whether the agent has any tool whose calls would have been seen.
    has_tools: bool

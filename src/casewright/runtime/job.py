"""A job: all that is needed to play one trial, in values that can be sent to a worker as JSON."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field
from typing import Any


@dataclass
class Job:
    case_id: str
    session_id: str
    #: Each has an `input`, and may have `new_session` and `params`.
    turns: list[dict[str, Any]]
    history: list[dict[str, Any]] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    repetition: int = 0
    #: The recorded calls to replay, as the data of `RecordedCall`s.
    snapshot: list[dict[str, Any]] | None = None
    #: The data of the `Stub`s that answer first.
    stubs: list[dict[str, Any]] = field(default_factory=list)
    #: The data of the case's `Fault`s.
    faults: list[dict[str, Any]] = field(default_factory=list)
    #: A `DataPlan`, if the trial gets private copies of data.
    data: Any = None
    #: The data of an `ExtensionPlan`, if the reads that the snapshot lacks may run for real.
    extension: dict[str, Any] | None = None
    #: The plan of a `ModelCalls`, if model calls are recorded or replayed.
    model_calls: dict[str, Any] | None = None
    #: The case's `answers` to requests for approval, and the `pauses` of its snapshot, as data.
    approvals: dict[str, Any] = field(default_factory=dict)
    #: The pinned time, in ISO 8601.
    now: str | None = None
    #: `now` is only when the case was recorded, so a live run can do without it.
    now_is_recorded: bool = False
    #: The tools that the case forbids, which the agent must have for that to mean anything.
    forbidden: list[str] = field(default_factory=list)
    #: After its scripted turns, the trial asks for more until there is none.
    open: bool = False
    #: The trial asks the rate limit for permission before each call of the agent.
    paced: bool = False
    #: An earlier attempt was cut short, so its tear-down runs first.
    clean_up_first: bool = False
    clean_up_only: bool = False

    @property
    def pauses(self) -> bool:
        return self.open or self.paced

    @property
    def withholds_tools(self) -> bool:
        """Whether some tools must not really run."""
        return self.snapshot is not None or bool(self.stubs)

    def to_wire(self) -> dict[str, Any]:
        """Return the fields that are not at their default."""
        return {name: value for name, value in vars(self).items() if value != _DEFAULTS[name]}


_DEFAULTS = vars(Job("", "", [])) | dict.fromkeys(("case_id", "session_id", "turns"), MISSING)

"""A case: what the agent is told, and what is expected of it."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from casewright.core.base import IsoTime, Json, JsonMap, Model, Name, Text, parse_time
from casewright.core.environment.approvals import ApprovalAnswer
from casewright.core.environment.data import DataSources
from casewright.core.environment.fault import Fault
from casewright.core.environment.snapshot import SnapshotRef
from casewright.core.environment.stub import Stub
from casewright.core.hashing import digest
from casewright.core.tolerance import PassRule, Quarantine

Split = Literal["train", "validation", "test"]
_Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Message(Model):
    """One earlier message of a conversation."""

    role: Literal["system", "user", "assistant", "tool"]
    content: Json
    tool: Name | None = Field(None, description="The tool whose result `content` is.")
    args: JsonMap | None = Field(None, description="What that tool was called with.")

    @model_validator(mode="after")
    def _require_a_whole_call(self) -> Self:
        if self.tool and self.role != "tool":
            raise ValueError("names a `tool`, so its `role` must be tool")
        if self.args is not None and not self.tool:
            raise ValueError("has `args`, so it needs a `tool`")
        return self


class Recorded(Model):
    """What the recording behind a case used."""

    tokens: int | None = Field(None, ge=0)
    latency_ms: float | None = Field(None, ge=0)
    cost_usd: float | None = Field(None, ge=0)


class Turn(Model):
    """One message to the agent."""

    input: Json = Field(description="What the user says: any JSON value.")
    expect: JsonMap = Field(default_factory=dict, description="Checks that see this turn alone.")
    new_session: bool = Field(False, description="Start with a fresh session id and no history.")
    params: JsonMap = Field(default_factory=dict, description="Laid over the case's, this turn.")
    recorded: Recorded | None = None


class Source(Model):
    """Where a case came from. Masking changes only what is personal in its ids and file."""

    kind: Literal["imported", "trace", "feedback", "synthetic", "recorded", "generated"]
    file: Text | None = None
    row: int | None = None
    trace_id: Text | None = None
    run_id: Text | None = None
    feedback_id: Text | None = None
    parent_case_id: Text | None = None
    variation: Text | None = None
    seed: int | None = None


class Review(Model):
    status: Literal["needs_review", "accepted", "rejected"]
    by: Text | None = None
    notes: Text | None = None


class Simulation(Model):
    """A user played by a model, who takes over after any scripted turns."""

    persona: _Prose = Field(description="Who the user is.")
    goal: _Prose = Field(description="What the user wants from the conversation.")
    traits: JsonMap = Field(default_factory=dict, description="The user's manner, and facts.")
    max_turns: int = Field(10, ge=1, le=200, strict=True, description="Scripted turns count too.")


class Case(Model):
    """One conversation with the agent, and its checks."""

    id: Name = Field(description="Unique in the suite. History follows it, so keep it.")
    title: Text | None = Field(None, description="A name for people.")
    description: Text | None = None
    tags: list[Name] = Field(default_factory=list)
    domain: Name | None = None
    split: Split | None = None
    disabled: bool = Field(False, description="Keep the case, but do not run it.")
    params: JsonMap = Field(default_factory=dict, description="Given to an agent that names it.")
    now: IsoTime | None = Field(None, description="What `casewright.now()` returns in a trial.")
    history: list[Message] = Field(
        default_factory=list, description="Earlier messages: given to the agent, not replayed."
    )
    input: Json = Field(None, description="Shorthand for one turn: any JSON value.")
    turns: list[Turn] = Field(default_factory=list, description="Messages, sent in order.")
    simulate: Simulation | None = None
    fixed_script: bool = Field(False, description="The suite's simulator never leaves `turns`.")
    data: DataSources = Field(
        default_factory=dict, description="Each replaces the suite's data of that name."
    )
    stubs: list[Stub] = Field(
        default_factory=list, description="Tool answers, tried before the suite's and the snapshot."
    )
    faults: list[Fault] = Field(default_factory=list, description="Tool calls that are to fail.")
    approvals: list[ApprovalAnswer] = Field(
        default_factory=list, description="A person's answers. These tools must wait for a yes."
    )
    expect: JsonMap = Field(
        default_factory=dict,
        description="Checks on the whole conversation. Each replaces the suite's of that name.",
    )
    without: list[Name] = Field(default_factory=list, description="Suite checks to drop.")
    pass_rule: PassRule | None = None
    quarantine: Quarantine | None = None
    live: bool = Field(
        False, description="A case that lacks the snapshot it needs may run on real tools."
    )
    needs_snapshot: bool = Field(
        False, description="It has lost its snapshot, as in a table. Without one it does not run."
    )
    snapshot: SnapshotRef | None = Field(None, description="Recorded tool data, by hash.")
    recorded: Recorded | None = None
    allow_pii: bool = Field(False, description="The personal data here is made up and must stay.")
    lookalikes: list[Text] = Field(
        default_factory=list, description="Made-up values that masking put in this case."
    )
    source: Source | None = None
    review: Review | None = Field(None, description="Absent means accepted.")
    metadata: JsonMap = Field(default_factory=dict)

    @property
    def script(self) -> list[Turn]:
        """The turns to play, with `input` spelt out as one."""
        return self.turns or [Turn.model_construct(input=self.input, expect={}, params={})]

    @property
    def has_opening(self) -> bool:
        """False if the simulated user speaks first."""
        return not self.simulate or self.input is not None or bool(self.turns)

    @property
    def review_status(self) -> str:
        return self.review.status if self.review else "accepted"

    @property
    def lineage(self) -> str:
        """The id of the original that this case is a variant of, else its own."""
        return (self.source and self.source.parent_case_id) or self.id

    def stimulus(self) -> dict[str, Any]:
        """Return all that the agent is given. Cases that agree on it ask the same question."""
        turns: list[dict[str, Any]] = [
            turn.model_dump(exclude_defaults=True, exclude={"expect", "recorded"})
            for turn in self.turns
        ]
        given: dict[str, Any] = {"turns": turns or [{"input": self.input}]}
        if self.params:
            given["params"] = self.params
        if self.history:
            given["history"] = [message.to_data() for message in self.history]
        if self.now:
            given["now"] = parse_time(self.now).isoformat()
        if self.simulate:
            given["simulate"] = self.simulate.to_data()
        if self.fixed_script:
            given["fixed_script"] = True
        if self.snapshot:
            given["snapshot"] = self.snapshot.hash
        if self.data:
            given["data"] = {name: data.hash or data.path for name, data in self.data.items()}
        if self.stubs:
            given["stubs"] = [stub.to_data() for stub in self.stubs]
        if self.faults:
            given["faults"] = [fault.to_data() for fault in self.faults]
        if self.approvals:
            given["approvals"] = [answer.to_data() for answer in self.approvals]
        return given

    def without_snapshot(self) -> Case:
        """Return a copy for a file that cannot hold a snapshot, marked as needing one."""
        return self.replace(snapshot=None, needs_snapshot=True) if self.snapshot else self

    def input_hash(self) -> str:
        return digest(self.stimulus())

    def to_data(self) -> dict[str, Any]:
        data = super().to_data()
        if self.input is None and not self.turns and "input" in self.model_fields_set:
            data["input"] = None
        return data

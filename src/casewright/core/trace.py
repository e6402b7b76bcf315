"""A trace: what an agent did. Whatever was not recorded is `None`, never empty or zero."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model
from casewright.core.case import Message
from casewright.core.environment.approvals import ApprovalRequest
from casewright.core.environment.fault import FaultKind
from casewright.core.environment.state import DataState
from casewright.errors import MissingEvidence, suggest_or_list

_UNSEEN_CALLS = (
    "the agent's tool calls are not visible; mark its tools with @casewright.tool, "
    "report them with casewright.record_call, or list them in its reply or sample"
)
_NO_STATE = (
    "the end state of the data is not known; only a whole trial of a case with `data` has one"
)

Ending = Literal["stop", "gave_up", "no_message", "max_turns", "cut_short"]
_ENDINGS: dict[Ending, str] = {
    "stop": "the simulated user was done",
    "gave_up": "the simulated user gave up",
    "no_message": "the simulated user had nothing more to say",
    "max_turns": "the conversation ran out of turns",
    "cut_short": "the conversation was cut short",
}


class Staleness(Model):
    """How a tool has changed since its recordings were made."""

    part: Literal["arguments", "result"]
    #: Each follows the tool's name, as in `no longer gives result.price`.
    changes: list[str]
    #: The new name of each renamed argument, by its old one.
    renamed: dict[str, str] = Field(default_factory=dict)
    #: The arguments that are gone with nothing in their place, and those with a new name.
    dropped: list[str] = Field(default_factory=list)
    added: list[str] = Field(default_factory=list)
    #: The recording's values for the arguments that changed.
    recorded: dict[str, Any] = Field(default_factory=dict)


class Call(Model):
    """One tool call."""

    name: str
    #: `None` if the recording kept the name but not the arguments.
    args: dict[str, Any] | None = None
    result: Any = None
    #: False if the call never returned, or the recording left its result out.
    has_result: bool = True
    #: `Type: message`, if the call raised.
    error: str | None = None
    #: Since the start of the trace.
    start_ms: float | None = None
    end_ms: float | None = None
    #: Calls of one turn that a model asked for at once share a number.
    batch: int | None = None
    #: The call was made inside another tool, as a sub-agent's are.
    nested: bool = False
    #: The result came from a snapshot or a stub.
    replayed: bool = False
    #: The real tool ran, on the trial's copy of the data.
    inside: bool = False
    #: The position of the stub that answered, among the case's and then the suite's.
    stub: int | None = None
    #: The kind of the fault that struck it. `result` and `error` are what the agent got.
    fault: FaultKind | None = None
    #: The position of that fault among the case's.
    fault_position: int | None = None
    #: It retried a faulted write with the same idempotency key, so it is no second effect.
    repeat: bool = False
    #: The tool asked for approval, was told no, and said that it did nothing.
    declined: bool = False
    #: Replay had no answer for it, so the tool did not run and the agent got an error.
    unrecorded: bool = False
    #: For such a call, the arguments whose choices the tool's schema lists.
    choices: list[str] | None = None
    #: Set if the tool no longer fits the recordings that were to answer the call.
    stale: Staleness | None = None
    #: What the tool, its framework or its trace says that it is. Never a guess.
    kind: Literal["read", "write"] | None = None
    #: The defaults of the tool's optional arguments, where they are known. Reads have none.
    defaults: dict[str, Any] | None = None


class Step(Model):
    """One call to a model."""

    model: str | None = None
    #: Cached tokens are included.
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    #: These figures add up an unknown number of calls.
    total: bool = False
    #: What else decides the price: the `provider`, a tier, and counts that are priced apart.
    billing: dict[str, int | str] | None = None
    #: It embedded, ranked, or made an image or sound. It has a cost, but is not counted as a step.
    auxiliary: bool = False

    @property
    def tokens(self) -> int | None:
        if self.input_tokens is None or self.output_tokens is None:
            return None
        return self.input_tokens + self.output_tokens


class TraceTurn(Model):
    """One message to the agent, and all that it did in return."""

    input: Any = None
    output: Any = None
    #: False if no reply came. `None` is a reply like any other.
    answered: bool = True
    new_session: bool = False
    tool_calls: list[Call] | None = None
    steps: list[Step] | None = None
    #: The requests for human approval.
    approvals: list[ApprovalRequest] | None = None
    latency_ms: float | None = None
    #: Laid over the trace's, this turn.
    params: dict[str, Any] | None = None
    #: What a simulated user thought before saying this. `None` on a scripted turn.
    reasoning: str | None = None


class Simulated(Model):
    """Whom a model played in a conversation, and why that ended."""

    persona: str
    goal: str
    traits: dict[str, Any] = Field(default_factory=dict)
    ended: Ending
    #: What the simulated user thought as it left.
    reasoning: str | None = None

    @property
    def ending(self) -> str:
        return _ENDINGS[self.ended]

    @property
    def unmet(self) -> str | None:
        """Why the goal was not met, if the ending alone shows that."""
        return None if self.ended in ("stop", "no_message") else self.ending


class Trace(Model):
    """One conversation. A check on a turn gets a trace of that turn alone."""

    id: str | None = None
    #: What the application calls itself.
    name: str | None = None
    session_id: str | None = None
    #: ISO 8601, with a zone.
    started_at: str | None = None
    #: The time that the case pinned.
    now: str | None = None
    params: dict[str, Any] = Field(default_factory=dict)
    #: Messages before the first turn.
    history: list[Message] = Field(default_factory=list)
    turns: list[TraceTurn] = Field(default_factory=list)
    simulation: Simulated | None = None
    #: How each copy of the case's data ended.
    data: list[DataState] | None = None
    #: Why the run as a whole failed.
    error: str | None = None
    #: Why the recording is not whole: it was cut, say, or is still being exported.
    incomplete: str | None = None
    #: The run stopped to wait, as for an approval, before its last turn was over.
    paused: bool = False
    #: The run carries on a turn that an earlier run of its session began.
    resumes: bool = False
    #: Only the last reply and totals were kept, and the last turn holds them all.
    summarised: bool = False
    #: Feedback on the run, by name.
    scores: dict[str, float] = Field(default_factory=dict)
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def input(self) -> Any:
        """The first message from the user."""
        return self.turns[0].input if self.turns else None

    @property
    def system_prompt(self) -> str | None:
        """The instructions that the model was given, if the recording has them."""
        texts = [m.content for m in self.history if m.role == "system"]
        return "\n\n".join(text for text in texts if isinstance(text, str)) or None

    @property
    def output(self) -> Any:
        """The last reply."""
        if not self.turns or not self.turns[-1].answered:
            raise MissingEvidence("no reply was recorded")
        return self.turns[-1].output

    @property
    def replies(self) -> list[Any]:
        """Every reply, in order."""
        if not self.turns or not all(turn.answered for turn in self.turns):
            raise MissingEvidence("not every reply was recorded")
        return [turn.output for turn in self.turns]

    def calls(self, name: str | None = None) -> list[Call]:
        """Return the tool calls in the order they began, those that raised included."""
        turns = self._measured_turns()
        if not turns or any(turn.tool_calls is None for turn in turns):
            raise MissingEvidence(_UNSEEN_CALLS)
        return [call for call in self.seen_calls if name is None or call.name == name]

    def states(self) -> list[DataState]:
        """Return how each copy of the case's data ended."""
        if not self.data:
            raise MissingEvidence(_NO_STATE)
        return self.data

    def state(self, name: str | None = None) -> DataState:
        """Return how one copy ended: `.changed_rows(table)`, and `.rows(query)`."""
        states = {state.name: state for state in self.states()}
        if name is None and len(states) > 1:
            raise MissingEvidence(f"say which `data` is meant: {', '.join(states)}")
        if name is not None and name not in states:
            raise MissingEvidence(f"the case has no data {name!r}; {suggest_or_list(name, states)}")
        return states[name or next(iter(states))]

    @property
    def seen_calls(self) -> list[Call]:
        """The calls that were recorded, which may not be all that were made."""
        return [call for turn in self.turns for call in turn.tool_calls or ()]

    @property
    def seen_steps(self) -> list[Step]:
        """The model calls that were recorded, which may not be all that were made."""
        return [step for turn in self.turns for step in turn.steps or ()]

    @property
    def steps(self) -> int | None:
        """How many times a model was called."""
        if not self._has_steps() or any(step.total for step in self.seen_steps):
            return None
        counted = sum(not step.auxiliary for step in self.seen_steps)
        return counted if counted or not self.seen_steps else None

    @property
    def tokens(self) -> int | None:
        total = _total([step.tokens for step in self.seen_steps]) if self._has_steps() else None
        return None if total is None else int(total)

    @property
    def cost_usd(self) -> float | None:
        return _total([step.cost_usd for step in self.seen_steps]) if self._has_steps() else None

    @property
    def latency_ms(self) -> float | None:
        turns = self._measured_turns()
        return _total([turn.latency_ms for turn in turns]) if turns else None

    @property
    def turn_count(self) -> int | None:
        if not self.summarised:
            return len(self.turns)
        stated = self.metadata.get("turn_count")
        return stated if type(stated) is int and stated > 0 else None

    def turn(self, index: int) -> Trace:
        """Return a trace of one turn."""
        turn = self.turns[index]
        if self.summarised and len(self.turns) > 1:
            turn = turn.replace(tool_calls=None, steps=None, latency_ms=None)
        data = self.data if len(self.turns) == 1 else None
        return self.replace(turns=[turn], data=data, error=None if turn.answered else self.error)

    def _measured_turns(self) -> list[TraceTurn]:
        return self.turns[-1:] if self.summarised else self.turns

    def _has_steps(self) -> bool:
        turns = self._measured_turns()
        return bool(turns) and all(turn.steps is not None for turn in turns)


def _total(values: list[Any]) -> float | None:
    # Rounded, so that 0.1 + 0.2 meets a limit of 0.3.
    return None if None in values else round(float(sum(values)), 10)

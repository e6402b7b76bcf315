"""What was said in a live conversation, and the case that it makes."""

from __future__ import annotations

import math
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from casewright.cases.expectations import reply_check
from casewright.cases.recordings import CapturedCase, snapshot_of
from casewright.cases.script import script_of, used_by
from casewright.core import (
    Call,
    Case,
    CommandAgent,
    HttpAgent,
    SnapshotRef,
    Suite,
    Trace,
    TraceTurn,
    Turn,
)
from casewright.core.environment.approvals import ApprovalAnswer
from casewright.errors import CasewrightError, MissingEvidence, count
from casewright.ingest.approval_answers import answers_in
from casewright.ingest.case_writer import NO_SNAPSHOT
from casewright.runner.jobs import approvals_of
from casewright.runs.live_agent import Exchange, LiveAgent
from casewright.runs.record import NOTHING_CAPTURED
from casewright.runtime.job import Job

_NO_PINNED_TIME = (
    "a live chat runs on live data, so it cannot pin `now`",
    "a case that is saved with a snapshot gets the time of the chat, which you can change there",
)
_EDITED = (
    "a question was changed or dropped after the agent had heard it; run the case to see that "
    "the answers and the snapshot still fit"
)


@dataclass(frozen=True)
class ChatTurn:
    """One message of a chat, and what the agent did with it. What is unknown is `None`."""

    input: Any
    output: Any
    #: What a saved case expects: the output, unless that has been corrected.
    expected: Any
    calls: list[Call] | None
    #: Why the agent gave no answer. A chat does not keep such a turn.
    error: str | None
    _exchange: Exchange = field(repr=False)
    tokens: int | None = None
    latency_ms: float | None = None
    cost_usd: float | None = None
    #: Tells it from the other turns, whichever are dropped.
    key: str = field(default_factory=lambda: os.urandom(6).hex(), repr=False, compare=False)

    @property
    def corrected(self) -> bool:
        return bool(self.expected != self.output)

    @property
    def log(self) -> str:
        """The traceback and the last lines printed, if there is an error."""
        return self._exchange.log

    def to_data(self) -> dict[str, Any]:
        data = {
            name: value for name, value in vars(self).items() if name not in ("_exchange", "key")
        }
        calls = None if self.calls is None else [call.to_data() for call in self.calls]
        return data | {"calls": calls}


class Transcript:
    """The turns of a live conversation, numbered from 1, with a person's corrections."""

    def __init__(
        self, suite: Suite, params: Mapping[str, Any], answers: Sequence[ApprovalAnswer] = ()
    ) -> None:
        self._answers = answers
        self._suite, self.params = suite, live_params(params)
        self.turns: list[ChatTurn] = []
        self._session_id, self._began = os.urandom(16).hex(), ""
        self._edited = self._sent_with_a_gap = False
        #: Those of every turn so far, dropped or not.
        self._keys: list[str] = []
        #: The first turn whose answer may owe something to one that has been dropped.
        self._first_heard_after = math.inf

    @property
    def said(self) -> list[tuple[str, Any]]:
        return [
            message
            for turn in self.turns
            for message in (("user", turn.input), ("assistant", turn.output))
        ]

    def send(self, agent: LiveAgent, input: Any) -> ChatTurn:
        input = _as_json(input)
        self._began = self._began or datetime.now(UTC).isoformat(timespec="seconds")
        history = [{"role": role, "content": content} for role, content in self.said]
        job = Job("chat", self._session_id, [{"input": input}], history, self.params, open=True)
        job.approvals = approvals_of(self._answers, None)
        exchange = agent.say(job)
        did, error = exchange.turn, exchange.error
        used = used_by([did]) or {}
        turn = ChatTurn(input, did.output, did.output, did.tool_calls, error, exchange, **used)
        if not error:
            self._sent_with_a_gap |= len(self.turns) < len(self._keys)
            self.turns.append(turn)
            self._keys.append(turn.key)
        return turn

    def expect(self, number: int, answer: Any) -> None:
        index = self._index(number)
        self.turns[index] = replace(self.turns[index], expected=_as_json(answer))

    def reword(self, number: int, input: Any) -> None:
        turn = self.turns[index := self._index(number)]
        self.turns[index] = replace(turn, input=_as_json(input))
        self._edited |= input != turn.input

    def drop(self, number: int, *, remembered: bool) -> None:
        """Remove a turn. With `remembered`, the agent may still know of it without `history`."""
        del self.turns[self._index(number)]
        if remembered or number <= len(self.turns):
            self._first_heard_after = min(self._first_heard_after, number)

    def put_back(self, turn: ChatTurn) -> None:
        """Undo the drop of a turn."""
        self.turns = sorted([*self.turns, turn], key=lambda each: self._keys.index(each.key))
        if len(self.turns) == len(self._keys) and not self._sent_with_a_gap:
            self._first_heard_after = math.inf

    def capture(
        self,
        labels: dict[str, Any],
        *,
        judged: bool,
        snapshot: bool,
        unchecked: Collection[int] = (),
    ) -> tuple[CapturedCase, list[str]]:
        """Return the unmasked case and warnings. Turns at the `unchecked` indexes get no check."""
        if not (turns := self.turns):
            raise CasewrightError("the chat has no turns to save")
        expects = [
            {} if index in unchecked else reply_check(turn.expected, judged)
            for index, turn in enumerate(turns)
        ]
        data = {
            "id": "chat",
            "params": self.params,
            "source": {"kind": "recorded"},
            "review": {"status": "needs_review"},
            **script_of(_trace_turns(turns), expects),
            **labels,
        }
        if answers := answers_in(Trace(turns=_trace_turns(turns)), self._suite.tools.policy):
            data["approvals"] = answers
        warnings = [_EDITED] if self._edited or len(turns) >= self._first_heard_after else []
        if snapshot:
            try:
                data["snapshot"] = self._snapshot()
            except MissingEvidence as lack:
                warnings.append(f"{NO_SNAPSHOT}: {lack}")
            if "snapshot" in data or not isinstance(self._suite.agent, HttpAgent):
                data["now"] = self._began
        calls = [call for turn in turns for call in turn.calls or ()]
        capture = CapturedCase.of(Case.from_data(data), calls)
        # Where the answer was wrong, what the agent did may have been wrong too.
        if not (unchecked or warnings) and all(
            t.expected == t._exchange.turn.output for t in turns
        ):
            capture = capture._replace(example=Trace(params=self.params, turns=_trace_turns(turns)))
        return capture, warnings

    def _snapshot(self) -> SnapshotRef:
        recordings = []
        for turn in self.turns:
            if isinstance(recording := turn._exchange.recording, str):
                raise MissingEvidence(recording)
            recordings.append(recording)
        # An endpoint that lists no calls may well lack the middleware, without which none replays.
        agent = self._suite.agent
        only_lists = isinstance(agent, CommandAgent | HttpAgent) and agent.gateway is None
        may_hide_calls = only_lists or all(turn.calls is None for turn in self.turns)
        if may_hide_calls and not any(recording.tool_calls for recording in recordings):
            raise MissingEvidence(NOTHING_CAPTURED)
        return snapshot_of(recordings)

    def _index(self, number: int) -> int:
        if not self.turns:
            raise CasewrightError("the chat has no turns yet")
        if not 1 <= number <= len(self.turns):
            held = count(len(self.turns), "turn")
            raise CasewrightError(f"there is no turn {number}", f"the chat has {held}")
        return number - 1


def live_params(params: Mapping[str, Any]) -> dict[str, Any]:
    if "now" in params:
        raise CasewrightError(*_NO_PINNED_TIME)
    return Turn(input=None, params=dict(params)).params


def _as_json(value: Any) -> Any:
    return Turn(input=value).input


def _trace_turns(turns: list[ChatTurn]) -> list[TraceTurn]:
    """Return the turns as a trial has them: if some show model calls, the others made none."""
    made = [turn._exchange.turn.replace(input=turn.input) for turn in turns]
    if any(turn.steps for turn in made):
        return [turn.replace(steps=turn.steps or []) for turn in made]
    return made

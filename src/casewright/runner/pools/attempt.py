"""One job on its way through a pool: the events received so far, and its deadline."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from casewright.core import Obstacle
from casewright.limits import MAX_TRACE_BYTES, MB
from casewright.runner.pools.model_call_log import ModelCallLog
from casewright.runner.pools.provider_state import ProviderState
from casewright.runtime import events
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.job import Job
from casewright.runtime.remote import CallUnseen
from casewright.runtime.trace_builder import TraceBuilder

if TYPE_CHECKING:
    from casewright.llm.spending import ReplyRecording
    from casewright.scoring.case_scorer import CaseScorer

_LONGEST_LOG = 8000
#: For copying or reading data, and for an import in a trial, unless `timeout_s` is longer.
_OWN_PHASE_TIMEOUT_S = 120
TOO_MUCH_RECORDED = f"recorded more than the limit of {MAX_TRACE_BYTES // MB} MB"
NOT_AGAIN = "it was not run again, as that could repeat a real write"
STRAY_CALL = (
    "a call came from a thread that belongs to no trial; use `isolation: worker` or "
    "`concurrency: 1`, or start the thread with contextvars.copy_context().run"
)


class Attempt:
    #: Makes its trial. A live chat has none.
    scorer: CaseScorer
    #: Replays or keeps the calls of its judge and its simulated user.
    own_calls: ReplyRecording | None = None
    #: Is told its number and a reason, from any thread, if the agent calls a tool after its end.
    on_late_call: Callable[[int, str], object] | None = None

    def __init__(
        self, number: int, job: Job, timeout_s: float, scorer: CaseScorer | None = None
    ) -> None:
        self.number, self.job, self.timeout_s = number, job, timeout_s
        if scorer:
            self.scorer, job.forbidden = scorer, scorer.forbidden
        self.started_at = ""
        self.deadline = 0.0
        self.received_bytes = 0
        self.reset()

    def reset(self) -> None:
        """Drop all events received so far, before the job runs again."""
        self.builder = TraceBuilder(self.job.turns)
        self.phase = "agent"
        #: Why the agent did not finish.
        self.failure: str | None = None
        self.obstacle: Obstacle | None = None
        self.provider = ProviderState()
        self.model_calls = ModelCallLog()
        if self.own_calls:
            self.own_calls.reset()
        self.notices: list[str] = []
        self.extended_reads: list[events.ReadExtended] = []
        #: The names and defaults of the texts that it asked for, while `improve` is at work.
        self.tunables: dict[tuple[str, str], None] = {}
        #: The data of a `DataState` for each copy, once the agent has ended.
        self.data_states: list[dict[str, Any]] | None = None
        self.log = ""
        self.stray = False
        self.left_running = False
        #: The calls that a server has told of, in a turn that has not come back.
        self._announced: list[events.Event] = []
        self.done = False
        self.waiting_until = 0.0
        self.agent_ms = 0.0
        #: The agent waits for the user's next turn, with its clock stopped.
        self.awaits_turn = False
        #: It waits for the rate limit to allow a call, with its clock stopped.
        self.awaits_rate_limit = False
        self._time_left_s = 0.0

    def start(self) -> None:
        """Start the clock. Time spent in a queue does not count."""
        self.deadline = time.monotonic() + self.timeout_s
        self.started_at = self.started_at or datetime.now(UTC).isoformat(timespec="seconds")
        self.received_bytes = 0
        self.done = False

    def resume(self, turn: dict[str, Any] | None) -> None:
        """Restart the clock, as the agent gets this turn or hears that there is none."""
        self.awaits_turn = False
        if self.awaits_rate_limit:
            self.awaits_rate_limit, self.deadline = False, time.monotonic() + self._time_left_s
        elif turn is None:
            # Running out of time while it only says so would be no fault of its own.
            self.deadline = time.monotonic() + self.timeout_s
        else:
            self.deadline = time.monotonic() + self._time_left_s
            self.builder.add_turn(turn)

    def reset_limits(self) -> None:
        """Reset the limits on time and size, which in a live chat are for each turn."""
        self._time_left_s, self.agent_ms, self.received_bytes = self.timeout_s, 0.0, 0

    def apply(self, event: events.Event) -> None:
        match event:
            case events.Done(has_tools):
                self.done = True
                self.builder.visible |= has_tools
                # A late answer can slip in before the deadline is next looked at.
                if self.agent_ms > self.timeout_s * 1000:
                    self.failure = self.failure or f"the agent {self.timed_out}"
                    self._blame_provider_for_timeout()
            case events.Replied(_, latency_ms):
                self.agent_ms += latency_ms
                self.provider.end_turn()
                self.builder.apply(event)
            case events.PhaseBegan(role):
                self.phase = role
                self.deadline = time.monotonic() + self._phase_timeout_s
            case events.DataRead(states):
                self.data_states = states
            case events.Failed(reason):
                self.failure = reason
                self._keep_announced_calls()
            case events.CallAnnounced(began):
                self._announced.append(events.Event.from_wire(began))
            case events.CallBegan():
                self._announced.clear()
                self.builder.apply(event)
            case events.LeftPending():
                self._note_pending(event)
            case events.CalledLate(reason):
                if self.on_late_call:
                    self.on_late_call(self.number, reason)
                else:
                    self.obstruct(reason)
            case CallUnseen():
                self._note_unseen(event)
            case events.Obstructed(reason, decisive):
                self.obstruct(reason, decisive)
            case events.ProviderStatus():
                self.provider.update(event)
            case events.ModelCallSeen() | events.ModelStepKept():
                self.model_calls.add(event)
                self.builder.apply(event)
            case events.Logged(text):
                self.add_log(text)
            case events.Notice(text):
                self.notices.append(text)
            case events.ReadExtended():
                self.extended_reads.append(event)
            case events.BackingOff(seconds):
                self.deadline += seconds
                self.waiting_until = time.monotonic() + seconds
            case events.Paused(until):
                self._time_left_s = max(0, self.timeout_s - self.agent_ms / 1000)
                self.deadline = math.inf
                self.awaits_turn, self.awaits_rate_limit = until == "turn", until == "permission"
            case events.TunableUsed(name, default):
                self.tunables[name, default] = None
            case events.StrayCall():
                self.stray = True
            case events.LeftRunning():
                self.left_running = True
            case events.Restarted():
                self.reset()
            case _:
                self.builder.apply(event)

    def _keep_announced_calls(self) -> None:
        while self._announced:
            self.builder.apply(self._announced.pop(0))

    def _note_pending(self, left: events.LeftPending) -> None:
        scorer, replays = vars(self).get("scorer"), self.job.snapshot is not None
        for tool, kind in sorted(left.tools.items()):
            if self.builder.is_running(tool):  # That call has been seen, and is only slow.
                continue
            if scorer and scorer.could_fail_on(tool, kind, replays=replays):
                self.obstruct(
                    f"the agent left {left.what} that may yet call {tool}, which the checks would "
                    "not see; finish or cancel it before the reply, or mark the function that "
                    "starts it as the tool"
                )

    def _note_unseen(self, call: CallUnseen) -> None:
        scorer, replays = vars(self).get("scorer"), self.job.snapshot is not None
        if scorer and scorer.could_fail_on(call.name, call.kind or "write", replays=replays):
            self.obstruct(
                f"the model asked for {call.name}, whose calls the gateway does not see; send it "
                "through the gateway, or if it changes nothing, list it under `tools.reads`"
            )

    @property
    def _phase_timeout_s(self) -> float:
        is_users = self.phase in ("setup", "agent", "teardown")
        return self.timeout_s if is_users else max(self.timeout_s, _OWN_PHASE_TIMEOUT_S)

    @property
    def timed_out(self) -> str:
        return f"timed out after {self._phase_timeout_s:g} s"

    @property
    def is_decided(self) -> bool:
        """Whether no further turn could change how its trial ends."""
        late = self.agent_ms > self.timeout_s * 1000
        return late or self.stray or bool(self.obstacle and self.obstacle.decisive)

    def may_run_again(self, policy: ToolPolicy, all_calls_seen: bool = False) -> bool:
        """Whether it cannot have changed the real world. Its calls count only if all were seen."""
        replays = self.job.snapshot is not None
        if self.job.clean_up_only or (replays and set(policy.live) <= set(policy.reads)):
            return True
        calls = [call for turn in self.builder.turns() for call in turn["tool_calls"] or ()]
        real = [call for call in calls if not replays or call["name"] in policy.live]
        return all_calls_seen and all(
            policy.kind_of(c["name"], c.get("kind"), c["args"]) == "read" for c in real
        )

    def obstruct(self, reason: str, decisive: bool = False) -> None:
        """Record an obstacle. The first is kept, unless a later one is decisive and it is not."""
        if self.obstacle is None or (decisive and not self.obstacle.decisive):
            self.obstacle = Obstacle(reason=reason, decisive=decisive)

    @property
    def final_obstacle(self) -> Obstacle | None:
        """`obstacle`, with an outage that the agent went on from taken into account."""
        bypassed = self.provider.bypassed
        if not bypassed or (self.obstacle and self.obstacle.decisive):
            return self.obstacle
        if self.obstacle:
            return self.obstacle.replace(decisive=True)
        return Obstacle(reason=f"{bypassed}; the agent went on without that call", allows_pass=True)

    def _blame_provider_for_timeout(self) -> None:
        if reason := self.provider.cause_of_timeout(self.timeout_s):
            self.obstruct(f"the agent {self.timed_out}, and {reason}", decisive=True)

    def add_log(self, text: str) -> None:
        self.log = f"{self.log}\n{text}".strip()
        if len(self.log) > _LONGEST_LOG:  # From the start of a line, if there is one.
            tail = self.log[-_LONGEST_LOG:]
            self.log = tail.partition("\n")[2] or tail

    def cut_short(self, what: str, has_teardown: bool) -> bool:
        """Blame `what` on the code that was running. Return whether tear-down has yet to run."""
        self.awaits_turn = self.awaits_rate_limit = False
        if self.phase == "agent":
            self.failure = f"the agent {what}"
            self._keep_announced_calls()
            if what == self.timed_out:
                self._blame_provider_for_timeout()
            if self.provider.was_called:  # The calls that it held back are lost.
                self.apply(events.ModelCalled({"total": True}))
        else:
            self.obstruct(f"{self.phase} {what}")
        if not has_teardown or self.phase == "teardown" or self.job.clean_up_only:
            return False
        self.job = replace(self.job, clean_up_first=False, clean_up_only=True)
        self.phase = "teardown"
        return True

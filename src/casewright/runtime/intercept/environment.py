"""A trial's environment: who answers its tool calls, and what time it is.

Each call goes down one chain of responders. The first that takes it gives the answer, and if none
does, the real tool runs. Workers, inline runs and the HTTP middleware all use this one chain.
A case's faults stand before the chain: see `casewright.runtime.intercept.faults.injection`.
"""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol

from casewright.runtime.intercept.policy import CallRequest, Responder, ToolPolicy

if TYPE_CHECKING:
    from casewright.runtime.intercept.extension import Extension
    from casewright.runtime.intercept.faults.schedule import FaultSchedule
    from casewright.runtime.intercept.stubs import FunctionLoader, StubResponder

_EXTEND = "add it with `run --tools extend"
_STUB = "give `suite stub` this, with its result: "


class ModelCallDecider(Protocol):
    """What a trial needs of `casewright.runtime.model_replay.calls.ModelCalls`."""

    plan: dict[str, Any]
    mode: str
    emit: Any

    def decide(self, method: Any, url: Any, body: Any) -> Any: ...

    def end_turn(self, answered: bool = True) -> None: ...

    def progress(self) -> Any: ...

    def resume(self, progress: Any) -> None: ...


class Environment:
    def __init__(
        self,
        policy: ToolPolicy | None = None,
        snapshot: list[dict[str, Any]] | None = None,
        now: str | None = None,
        now_is_recorded: bool = False,
        stubs: list[dict[str, Any]] | None = None,
        load: FunctionLoader | None = None,
    ) -> None:
        """`load` finds the functions that `stubs` name."""
        self.policy = policy or ToolPolicy()
        self._snapshot = snapshot
        self._now_is_recorded = now_is_recorded
        self._responders: list[Responder] = []
        self.now = datetime.fromisoformat(now) if now else None
        if snapshot is not None:
            from casewright.runtime.intercept.fingerprint_replay import FingerprintReplay
            from casewright.runtime.intercept.fingerprints import has_fingerprint
            from casewright.runtime.intercept.replay import Replay

            is_masked = has_fingerprint([call.get("args") for call in snapshot])
            responder = FingerprintReplay if is_masked else Replay
            self._replay = responder(snapshot, self.policy)
            self._responders.append(self._replay)
        #: Set if the reads that the snapshot lacks may run for real.
        self.extension: Extension | None = None
        self.faults: FaultSchedule | None = None
        #: Set if model calls are recorded or replayed.
        self.model_calls: ModelCallDecider | None = None
        #: As in a `Job`, and the positions of the answers that have been given.
        self.approvals: dict[str, Any] = {}
        self.answers_used: list[int] = []
        self._stubs = stubs or []
        self._stub_responder: StubResponder | None = None
        if self.withholds_tools:  # With no stubs, it only says which one would answer a miss.
            from casewright.runtime.intercept.stubs import StubResponder

            later = [*self._responders]
            self._stub_responder = StubResponder(self._stubs, self.policy, load, later)
            if stubs:
                self._responders.insert(0, self._stub_responder)

    def add_faults(self, faults: list[dict[str, Any]] | None) -> None:
        """Make calls fail as `faults` say, which are the data of `Fault`s."""
        if faults:
            from casewright.runtime.intercept.faults.schedule import FaultSchedule

            self.faults = FaultSchedule(faults, self.policy)

    def allow_extending(self, plan: dict[str, Any]) -> None:
        """Let the reads that the snapshot lacks run. `plan` is the data of an `ExtensionPlan`."""
        from casewright.runtime.intercept.extension import Extension, ExtensionPlan

        self.extension = Extension(ExtensionPlan(**plan), self.policy, self._replay.changing_write)

    @property
    def replays(self) -> bool:
        return self._snapshot is not None

    @property
    def withholds_tools(self) -> bool:
        """Whether some tools must not really run, even in a call that escapes the trial."""
        return self.replays or bool(self._stubs)

    @property
    def records(self) -> bool:
        """Whether results are being kept for a snapshot."""
        return self.policy.mode == "record"

    @property
    def needs(self) -> str | None:
        """What the case does that an agent's process must take part in, if anything."""
        if self._stubs:
            return "has stubs"
        if self.faults:
            return "has faults"
        if self.approvals:
            return "has approvals"
        if self.replays:
            return "replays a snapshot"
        return "pins `now`" if self.now and not self._now_is_recorded else None

    def forbids(self, tool: str) -> bool:
        """Return whether this tool must not really run."""
        if self._stub_responder and tool in self._stub_responder.tools:
            return True
        return self.replays and tool not in self.policy.live

    def responder_for(self, request: CallRequest) -> Responder | None:
        """Return the first responder that takes the call. `None` leaves it to the real tool."""
        return next((each for each in self._responders if each.takes(request)), None)

    def recordings_for(self, request: CallRequest) -> list[dict[str, Any]]:
        """Return the recordings that a call is answered from, which is none if a stub answers."""
        is_stubbed = (
            self._stubs and self._stub_responder and self._stub_responder.answering(request)
        )
        return [] if is_stubbed else self._snapshot or []

    def remedy_for(self, request: CallRequest) -> str:
        """Say how to answer a call that was refused, ending in the stub that would."""
        from casewright.runtime.intercept.renames import find_rename

        assert self._stub_responder is not None
        stub = _STUB + self._stub_responder.stub_for(request)
        rename = find_rename(request, [*(self._snapshot or ()), *self._stubs], self.policy)
        remedy = self._remedy(request, stub, is_renamed_write=bool(rename and rename.is_write))
        remedy = self.policy.hint_for_refusal(request.tool) + remedy
        return f"{rename.describe()}; otherwise, {remedy}" if rename else remedy

    def _remedy(self, request: CallRequest, stub: str, is_renamed_write: bool) -> str:
        from casewright.runtime.intercept.tool_kinds import is_named_as_write

        tool = request.tool
        kind = self.policy.kind_of(tool, request.declared, request.args)
        # Never `--tools record`, which would run the case's writes for real.
        if kind == "write":
            return f"if the write is right, {stub}"
        # Nor `--read`, which would run this one.
        if kind is None and (is_renamed_write or is_named_as_write(tool)):
            accept = f"casewright suite accept SUITE --write {tool}"
            return f"if it is a new write that is right, run `{accept}`, or {stub}"
        may_extend = self.replays and self.policy.mode in (None, "replay")
        if not may_extend or self.extension or self._replay.changing_write(request, None):
            return stub
        if request.declared == "read":
            return f"{_EXTEND}`, or {stub}"
        # The suite's list may be a guess, so the user has to say that the tool only reads.
        return f"{_EXTEND} --read {tool}` if it only reads, as that runs it for real, or {stub}"

    def note_live_call(self, request: CallRequest) -> None:
        for each in self._responders:
            each.note_live_call(request)

    def note_result(self, request: CallRequest, result: Any) -> None:
        """Take note of a call that has returned, whoever answered it."""
        if self._stub_responder:
            self._stub_responder.note_result(request, result)

    @property
    def _with_progress(self) -> list[Responder | FaultSchedule | ModelCallDecider]:
        return [*self._responders, *(each for each in (self.faults, self.model_calls) if each)]

    def progress(self) -> list[Any]:
        used = [self.answers_used] if self.approvals else []
        return [*(each.progress() for each in self._with_progress), *used]

    def resume(self, progress: list[Any]) -> None:
        if self.approvals:
            *progress, self.answers_used = progress
        for each, own in zip(self._with_progress, progress, strict=True):
            each.resume(own)

    def to_wire(self) -> dict[str, Any]:
        """Return JSON values from which the middleware can go on with this environment."""
        return {
            "policy": vars(self.policy),
            "snapshot": self._snapshot,
            "stubs": self._stubs,
            "faults": self.faults and self.faults.faults,
            "model_calls": self.model_calls and self.model_calls.plan,
            "now": self.now and self.now.isoformat(),
            "approvals": self.approvals,
            "progress": self.progress(),
        }

    @classmethod
    def from_wire(
        cls, sent: dict[str, Any], load: FunctionLoader, model_calls: ModelCallDecider | None = None
    ) -> Environment:
        policy, stubs = ToolPolicy(**sent["policy"]), sent.get("stubs")
        environment = cls(policy, sent["snapshot"], sent["now"], stubs=stubs, load=load)
        environment.add_faults(sent.get("faults"))
        environment.model_calls = model_calls
        environment.approvals = sent.get("approvals", {})
        environment.resume(sent["progress"])
        return environment


def remedy_in(explanation: str) -> str:
    """Return the end of a refused read's explanation, which says how to answer it."""
    return "".join(explanation.partition(_EXTEND if _EXTEND in explanation else _STUB)[1:])


#: Outside a trial, every tool runs and the time is real.
LIVE = Environment()

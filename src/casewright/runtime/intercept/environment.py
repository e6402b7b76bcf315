"""A trial's environment: who answers its tool calls, and what time it is.

Each call goes down one chain of responders. The first that takes it gives the answer, and if none
does, the real tool runs. Workers, inline runs and the HTTP middleware all use this one chain.
"""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any

from casewright.runtime.intercept.policy import CallRequest, Responder, ToolPolicy

if TYPE_CHECKING:
    from casewright.runtime.intercept.stubs import FunctionLoader, StubResponder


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
            self._responders.append(responder(snapshot, self.policy))
        self._stubs = stubs or []
        self._stub_responder: StubResponder | None = None
        if stubs:
            from casewright.runtime.intercept.stubs import StubResponder

            assert load is not None
            self._stub_responder = StubResponder(stubs, self.policy, load, [*self._responders])
            self._responders.insert(0, self._stub_responder)

    @property
    def replays(self) -> bool:
        return self._snapshot is not None

    @property
    def records(self) -> bool:
        """Whether results are being kept for a snapshot."""
        return self.policy.mode == "record"

    @property
    def needs(self) -> str | None:
        """What the case does that an agent's process must take part in, if anything."""
        if self._stubs:
            return "has stubs"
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

    def recordings_of(self, responder: Responder) -> list[dict[str, Any]]:
        """Return the recordings that a responder answers from. Stubs have none."""
        return [] if responder is self._stub_responder else self._snapshot or []

    def note_live_call(self, request: CallRequest) -> None:
        for each in self._responders:
            each.note_live_call(request)

    def note_result(self, request: CallRequest, result: Any) -> None:
        """Take note of a call that has returned, whoever answered it."""
        if self._stub_responder:
            self._stub_responder.note_result(request, result)

    def progress(self) -> list[Any]:
        return [each.progress() for each in self._responders]

    def resume(self, progress: list[Any]) -> None:
        for each, own in zip(self._responders, progress, strict=True):
            each.resume(own)

    def to_wire(self) -> dict[str, Any]:
        """Return JSON values from which the middleware can go on with this environment."""
        return {
            "policy": vars(self.policy),
            "snapshot": self._snapshot,
            "stubs": self._stubs,
            "now": self.now and self.now.isoformat(),
            "progress": self.progress(),
        }

    @classmethod
    def from_wire(cls, sent: dict[str, Any], load: FunctionLoader) -> Environment:
        policy, stubs = ToolPolicy(**sent["policy"]), sent.get("stubs")
        environment = cls(policy, sent["snapshot"], sent["now"], stubs=stubs, load=load)
        environment.resume(sent["progress"])
        return environment


#: Outside a trial, every tool runs and the time is real.
LIVE = Environment()

"""Finding the recorded reply to a prompt."""

from __future__ import annotations

from typing import Any

from casewright.runtime.model_replay.matching import PromptMatcher
from casewright.runtime.model_replay.prompts import Prompt
from casewright.runtime.model_replay.slots import SLOT, Slots
from casewright.runtime.model_replay.steps import exchanges_in
from casewright.runtime.model_replay.today import Today


class NotRecorded(Exception):
    """No step answers a prompt. The message says how it differs from the nearest."""


class Playback:
    """Plays each step of a recording once. Calls that are made at once may come in any order.

    `plan` has the `steps` and when they were `recorded_at`. It may have `slots`, the `values` of
    some of those, and the `key` of their hashes.
    """

    def __init__(self, plan: dict[str, Any]) -> None:
        self._exchanges = exchanges_in(enumerate(plan.get("steps", ()), 1))
        self._today = Today(plan.get("recorded_at", ""))
        self.slots = Slots(plan.get("slots", {}), plan.get("key"), dict(plan.get("values", {})))
        #: The numbers of the steps that have been played.
        self.played: list[int] = []
        self.ignored_date = False
        #: What was sent for each recorded message or setting, by its `id`. Steps share those.
        self._matched: dict[int, Any] = {}

    def play(self, prompt: Prompt) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the reply, and what it used when it was live. Raises `NotRecorded`."""
        following = len(self.played) + 1
        step = self._exchanges.get(following) if self._is_in_order else None
        if step and self._is(step.prompt, prompt):
            return self._take(following)
        played = set(self.played)
        left = {n: exchange for n, exchange in self._exchanges.items() if n not in played}
        if equal := next((n for n, each in left.items() if self._is(each.prompt, prompt)), None):
            return self._take(equal)
        misses = []
        for number, exchange in left.items():
            matcher = PromptMatcher(self.slots.copy(), self._today)
            if (change := matcher.first_change(exchange.prompt, prompt)) is None:
                self.slots = matcher.slots
                self.ignored_date |= matcher.ignored_date
                _, settings, messages = exchange.prompt
                self._matched |= zip(map(id, messages), prompt.messages, strict=True)
                self._matched |= ((id(v), prompt.settings.get(k)) for k, v in settings.items())
                return self._take(number)
            misses.append((_likeness(exchange.prompt, prompt), matcher, change))
        if not misses:
            raise NotRecorded(f"the recording has only {len(self._exchanges)}")
        _, matcher, change = max(misses, key=lambda miss: miss[0])
        raise NotRecorded(f"it differs {matcher.describe(change)}")

    @property
    def _is_in_order(self) -> bool:
        return max(self.played, default=0) == len(self.played)

    def _is(self, recorded: Prompt, sent: Prompt) -> bool:
        """Compare quickly, without looking again into the parts whose slots have been matched."""
        if len(recorded.messages) != len(sent.messages):
            return False
        if not self._matched:
            return sent == recorded
        as_sent = self._matched.get
        settings = {key: as_sent(id(value), value) for key, value in recorded.settings.items()}
        return sent == (recorded.endpoint, settings, [as_sent(id(m), m) for m in recorded.messages])

    def _take(self, number: int) -> tuple[dict[str, Any], dict[str, Any]]:
        _, reply, used = self._exchanges[number]
        try:
            if self.slots.table and SLOT.search(repr(reply)):
                reply = self.slots.filled(reply)
        except LookupError:
            raise NotRecorded("its reply holds a masked value that no request has given") from None
        assert reply is not None
        self.played.append(number)
        return reply, used


def _likeness(recorded: Prompt, sent: Prompt) -> tuple[bool, bool, int]:
    """Rank the steps that a request may be a changed form of. The earliest wins a tie."""
    same = sum(a == b for a, b in zip(recorded.messages, sent.messages, strict=False))
    same += sum(sent.settings.get(key) == value for key, value in recorded.settings.items())
    return recorded.endpoint == sent.endpoint, len(recorded.messages) == len(sent.messages), same

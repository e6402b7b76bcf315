"""The parts of a case that can be left out, and the case that the remaining ones make."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from casewright.core import Case, Message, Turn
from casewright.core.check_definition import describe_check


class Part(NamedTuple):
    """An item of one of a case's lists. In `history` it is an exchange, by its first message."""

    key: str
    position: int


Parts = frozenset[Part]


def exchanges_in(history: list[Message]) -> dict[int, list[Message]]:
    """Group each user's message with what answered it, so that no reply loses its question."""
    exchanges: dict[int, list[Message]] = {}
    start = 0
    for position, message in enumerate(history):
        if message.role in ("user", "system") or history[start].role == "system":
            start = position
        exchanges.setdefault(start, []).append(message)
    return exchanges


def positions(parts: Collection[Part], key: str) -> list[int]:
    return sorted(part.position for part in parts if part.key == key)


def listed_effects(case: Case) -> list[Any]:
    """Return the writes that the case's own `effects` lists, if it has just one such list."""
    uses = describe_check("effects").expand(case.expect.get("effects", []))
    return list(uses[0].get("value", [])) if len(uses) == 1 else []


@dataclass(frozen=True)
class Original:
    """The long case, from which each shorter one is cut."""

    case: Case
    #: The turn in which each of the listed effects is made. It is not expected without that turn.
    effect_turns: Mapping[int, int] = field(default_factory=dict)
    #: The turns in which each fault fires. Without any of them it is left out, as it cannot fire.
    fault_turns: Mapping[int, Collection[int]] = field(default_factory=dict)

    @property
    def conversation(self) -> list[Part]:
        history = [Part("history", start) for start in exchanges_in(self.case.history)]
        return [*history, *(Part("turns", n) for n in range(len(self.case.script)))]

    @property
    def whole(self) -> Parts:
        stubs = (Part("stubs", n) for n in range(len(self.case.stubs)))
        faults = (Part("faults", n) for n in range(len(self.case.faults)))
        return frozenset((*self.conversation, *stubs, *faults))

    def effects_in(self, kept: Parts) -> list[int]:
        """Return the positions of the listed effects that are still expected."""
        turns = {None, *positions(kept, "turns")}
        listed = range(len(listed_effects(self.case)))
        return [n for n in listed if self.effect_turns.get(n) in turns]

    def cut_to(self, kept: Parts) -> Case:
        case, exchanges = self.case, exchanges_in(self.case.history)
        return case.replace(
            history=[m for start in positions(kept, "history") for m in exchanges[start]],
            turns=self._turns(kept),
            stubs=[case.stubs[n] for n in positions(kept, "stubs")],
            faults=[case.faults[n] for n in positions(kept, "faults") if self._may_fire(n, kept)],
            expect=self._expect(kept),
        )

    def _may_fire(self, fault: int, kept: Parts) -> bool:
        turns = self.fault_turns.get(fault)
        return not turns or any(Part("turns", n) in kept for n in turns)

    def _turns(self, kept: Parts) -> list[Turn]:
        turns, starts_session = [], False
        for position, turn in enumerate(self.case.turns):
            starts_session = starts_session or turn.new_session
            if Part("turns", position) in kept:
                turns.append(turn.replace(new_session=starts_session))
                starts_session = False
        return turns

    def _expect(self, kept: Parts) -> dict[str, Any]:
        listed, still = listed_effects(self.case), self.effects_in(kept)
        if len(still) == len(listed):
            return self.case.expect
        check = describe_check("effects")
        [use] = check.expand(self.case.expect["effects"])
        entry = check.shorten([use | {"value": [listed[n] for n in still]}])
        return self.case.expect | {"effects": entry}

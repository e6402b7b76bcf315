"""Whether the agent gets a value in a check or a call from its case, or knows it by itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from string import ascii_lowercase
from typing import Any

from casewright.core import Case, Snapshot, Stub
from casewright.privacy.detection.phrases import tokens_of
from casewright.privacy.known import KnownValues
from casewright.runtime.intercept.fingerprints import texts_of

_OWN_CONTACT = re.compile(
    r"(?<![\w.+'-])(?:help(?:desk)?|support|(?:customer[._-]?)?(?:service|care|support)|billing|"
    r"returns|refunds|orders|bookings|reservations|claims|complaints|escalations|privacy|security|"
    r"sales|shipping|warehouse|no-?reply|hilfe|kundenservice|kundendienst|aide|sav|ayuda|soporte|"
    r"assistenza|suporte|klantenservice)@(?:[\w-]{1,63}\.){1,8}[a-z]{2,24}"
    r"|(?<![\w+-])(?:(?:\+?1[ .-])?\(?8(?:00|33|44|55|66|77|88)\)?[ .-]\d{3}[ .-]\d{4}"
    r"|0800(?:[ -]?\d){6,7})(?!\d)",
    re.I,
)
#: These are never a business's, and have so few values that a fingerprint would give one away.
_GUESSABLE = ("date_of_birth", "us_ssn")
_SHORTEST_SECRET = 12
_LETTERS = frozenset(ascii_lowercase)


def own_contacts(checks: object, snapshot: Snapshot | None = None) -> list[str]:
    """Find the help addresses and free phone numbers that the agent must say or use."""
    used = [checks, [call.args for call in snapshot.calls] if snapshot else []]
    lines = "\n".join(texts_of(used)).replace("\\.", ".").split("\n")
    return _OWN_CONTACT.findall("\n".join(line for line in lines if "@" in line or "8" in line))


def is_guessable(value: str, kind: str) -> bool:
    """Whether a fingerprint would give the value away."""
    return kind in _GUESSABLE or (kind == "secret" and len(value) < _SHORTEST_SECRET)


class GivenValues:
    """All that a case gives its agent, which is masked along with the checks."""

    def __init__(
        self,
        case: Case | None = None,
        snapshot: Snapshot | None = None,
        shared: Sequence[Stub] = (),
    ) -> None:
        """`shared` are the suite's stubs."""
        self._case, self._snapshot, self._shared = case, snapshot, list(shared)
        self._last: tuple[KnownValues | None, frozenset[str]] = None, frozenset()
        self._before_call: dict[int, GivenValues] = {}

    @classmethod
    def of(cls, case: Case) -> GivenValues:
        return cls(case, case.snapshot.load() if case.snapshot else None)

    @cached_property
    def text(self) -> str:
        case = self._case
        unsaid: dict[str, Any] = {"stubs": [], "faults": [], "approvals": []}
        stimulus = case and case.replace(now=None, snapshot=None, **unsaid).stimulus()
        # The arguments of a case's stubs are what the agent must say, as a check's values are.
        answers = [[stub.result, stub.error] for stub in case.stubs] if case else []
        answers += ([fault.result, fault.error] for fault in (case.faults if case else ()))
        return "\n".join(texts_of([stimulus, self._snapshot, answers, self._shared]))

    @cached_property
    def _lines(self) -> frozenset[str]:
        return frozenset(self.text.split("\n"))

    def holds(self, value: str, kind: str, known: KnownValues) -> bool:
        """Whether the agent is given `value`, one of the `known` ones, in any spelling."""
        if value in self._lines or (kind != "name" and len(value) > 5 and value in self.text):
            return True
        if kind == "name":
            return not self._names(known).isdisjoint(tokens_of(value))
        alone = KnownValues()
        alone.learn(value, kind)
        return bool(alone.find(self.text))

    def is_agents_own(self, value: str, kind: str, known: KnownValues) -> bool:
        """Whether the agent put `value` in a call before anything gave it that.

        It has such a value from its prompt or its code, and can never learn a look-alike.
        """
        if is_guessable(value, kind):
            return False
        folded = value.casefold()
        uses = (n for n, args in enumerate(self._arguments) if _has_whole(args, folded))
        first = next(uses, None)
        return first is not None and not self._before(first).holds(value, kind, known)

    @cached_property
    def _arguments(self) -> list[str]:
        calls = self._snapshot.calls if self._snapshot else ()
        return ["" if call.lent else "\n".join(texts_of(call.args)).casefold() for call in calls]

    def _before(self, position: int) -> GivenValues:
        """Return what the agent had been given when it made the call at `position`."""
        if position not in self._before_call:
            calls = self._snapshot.calls[:position] if self._snapshot else ()
            results = Snapshot(calls=[call.replace(args={}) for call in calls])
            self._before_call[position] = GivenValues(self._case, results, self._shared)
        return self._before_call[position]

    def _names(self, known: KnownValues) -> frozenset[str]:
        if self._last[0] is not known:
            names = (self.text[s.start : s.end] for s in known.find(self.text) if s.kind == "name")
            self._last = known, frozenset(tokens_of(" ".join(names)))
        return self._last[1]


def _has_whole(text: str, part: str) -> bool:
    """Whether `part` is in `text` with no letter glued to it."""
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        end = at + len(part)
        if _LETTERS.isdisjoint(text[max(at - 1, 0) : at] + text[end : end + 1]):
            return True
    return False

"""Where the agent gets a value that a check names: from the case, or from its own business."""

from __future__ import annotations

import re
from functools import cached_property

from casewright.model import Case, Snapshot
from casewright.model.fingerprints import texts_of
from casewright.privacy.known import Known
from casewright.privacy.phrases import tokens_of

_OWN_CONTACT = re.compile(
    r"(?<![\w.+'-])(?:help(?:desk)?|support|(?:customer[._-]?)?(?:service|care|support)|billing|"
    r"returns|refunds|orders|bookings|reservations|claims|complaints|escalations|privacy|security|"
    r"sales|shipping|warehouse|no-?reply|hilfe|kundenservice|kundendienst|aide|sav|ayuda|soporte|"
    r"assistenza|suporte|klantenservice)@(?:[\w-]{1,63}\.){1,8}[a-z]{2,24}"
    r"|(?<![\w+-])(?:(?:\+?1[ .-])?\(?8(?:00|33|44|55|66|77|88)\)?[ .-]\d{3}[ .-]\d{4}"
    r"|0800(?:[ -]?\d){6,7})(?!\d)",
    re.I,
)


def own_contacts(checks: object, snapshot: Snapshot | None = None) -> list[str]:
    """The help addresses and free phone numbers that the agent must say or use."""
    used = [checks, [call.args for call in snapshot.calls] if snapshot else []]
    return _OWN_CONTACT.findall("\n".join(texts_of(used)).replace("\\.", "."))


class Given:
    """All that a case gives its agent, which is masked along with the checks."""

    def __init__(self, case: Case | None = None, snapshot: Snapshot | None = None) -> None:
        self._case, self._snapshot = case, snapshot
        self._last: tuple[Known | None, frozenset[str]] = None, frozenset()

    @classmethod
    def of(cls, case: Case) -> Given:
        return cls(case, case.snapshot.load() if case.snapshot else None)

    @cached_property
    def text(self) -> str:
        stimulus = self._case and self._case.replace(now=None, snapshot=None).stimulus()
        return "\n".join(texts_of([stimulus, self._snapshot]))

    @cached_property
    def _lines(self) -> frozenset[str]:
        return frozenset(self.text.split("\n"))

    def holds(self, value: str, kind: str, known: Known) -> bool:
        """Whether the agent is given `value`, one of the `known` ones, in any spelling."""
        if value in self._lines or (kind != "name" and len(value) > 5 and value in self.text):
            return True
        if kind == "name":
            return not self._names(known).isdisjoint(tokens_of(value))
        alone = Known()
        alone.learn(value, kind)
        return bool(alone.find(self.text))

    def _names(self, known: Known) -> frozenset[str]:
        if self._last[0] is not known:
            names = (self.text[s.start : s.end] for s in known.find(self.text) if s.kind == "name")
            self._last = known, frozenset(tokens_of(" ".join(names)))
        return self._last[1]

"""Masking the steps of one case's recording.

- The case's own look-alikes stay, and a real value that the case has since had masked gets the
  case's look-alike, since that is what the agent will be given.
- Any other value in a request becomes a slot, which replay fills from the agent's own request.
- A value that the model made up gets a new look-alike, unless the case holds it too.
"""

from __future__ import annotations

import hmac
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from casewright.core import Case
from casewright.privacy.findings import Finding
from casewright.privacy.lookalikes import Lookalikes
from casewright.privacy.mapping_store import MaskedValue
from casewright.privacy.mask_key import project_key
from casewright.privacy.masker import KINDS, Detector
from casewright.privacy.model_steps.contents import StepPart, contents_of, rewritten, without_tokens
from casewright.privacy.model_steps.slotting import Slotter, find_values
from casewright.privacy.origins import is_guessable
from casewright.privacy.policy import MaskingPolicy
from casewright.privacy.respelling import Respelling
from casewright.runtime.intercept.fingerprints import fingerprint_of, texts_of
from casewright.runtime.model_replay.slots import (
    FORMS,
    GENERATED_ID,
    SLOT,
    keyed_hash,
    part_in,
    short_hash,
    unescaped,
)

_Steps = list[dict[str, Any]]

_MOST_ROUNDS = 3
_SHORTEST_FINGERPRINTED = 8
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_ID)?$")
_SHORTEST_KEY = 12
_ALLOW = "if it is no real person's, list it under `masking.allow`"


class Unmaskable(Exception):
    """A recording would leak a value, or would not replay without it. The message says which."""


def slot_key() -> str:
    """Return the key that names slots. It draws no look-alike, so a server may be sent it."""
    return hmac.new(project_key().encode(errors="replace"), b"model calls", "sha256").hexdigest()


def case_text(case: Case, shared: Any = None) -> str:
    """Return every text of a case and its snapshot, and of what it has from its suite."""
    snapshot = case.snapshot.load().to_data() if case.snapshot else None
    return "\n".join(texts_of([case.to_data(), snapshot, shared]))


def _has_word(text: str, value: str) -> bool:
    return value in text and bool(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text))


def values_in_case(slots: dict[str, dict[str, Any]], text: str) -> dict[str, str]:
    """Return the value of each slot that takes it from the `text` of its case."""
    found = ((name, slot.get("in_case") and _value_in(text, slot)) for name, slot in slots.items())
    return {name: value for name, value in found if value}


def _value_in(text: str, slot: dict[str, Any]) -> str | None:
    parts = (text[at : at + slot["length"]] for at in range(len(text)))
    return next((part for part in parts if short_hash(part) == slot.get("fingerprint")), None)


def scan_steps(detector: Detector, case: str, steps: _Steps, kept: Iterable[str]) -> list[Finding]:
    """Return a finding for each personal value in the steps. `kept` are slots and look-alikes."""
    contents = [content for content, _ in contents_of(steps)]
    kinds = find_values(detector, contents, kept, {})[1]
    return [Finding(case, ("model_calls",), kind) for kind in kinds.values()]


class StepMasker:
    """Masks the steps of one recording. `slots` and `lookalikes` are then those that it needs."""

    def __init__(
        self,
        policy: MaskingPolicy,
        text: str,
        kept: Iterable[str] = (),
        gained: Sequence[MaskedValue] = (),
        slots: dict[str, dict[str, Any]] | None = None,
        is_in_data: Callable[[str], bool] = lambda value: False,
    ) -> None:
        """`text` is the case's and `kept` are its look-alikes, of which it has `gained` some since
        the trial. `slots` are those that the steps have already. `is_in_data` searches its `data`.
        """
        self._is_in_data = is_in_data
        self._policy, self._detector, self._text = policy, policy.detector(), text
        self._kept, self._gained = list(kept), [value for value in gained if value.real]
        self._twins = Respelling((v.real, v.lookalike, v.kind) for v in self._gained)
        self.slots = {name: dict(slot) for name, slot in (slots or {}).items()}
        self.lookalikes: list[str] = []
        #: The real values that the model made up, and that replay will not give the agent.
        self.made_up: list[str] = []
        #: The real value and the kind of each slot, where they are known.
        self._real: dict[str, tuple[str, str]] = {}
        self._ids: dict[str, str] = {}
        self._new: set[str] = set()

    @cached_property
    def _key(self) -> str:
        return slot_key()

    @property
    def key_id(self) -> str | None:
        return short_hash(self._key) if self._new & self.slots.keys() else None

    def mask(self, *parties: _Steps) -> list[_Steps]:
        """Mask the steps of each party, such as the agent and its judge. Raises `Unmaskable`."""
        self._recall_real_values()
        masked = [[rewritten(step, self._with_id_slots) for step in steps] for steps in parties]
        for _ in range(_MOST_ROUNDS + 1):
            if (slotted := self._with_slots(masked)) is masked:
                break
            masked = slotted
        else:
            raise Unmaskable(f"a personal value in it could not be masked; {_ALLOW}")
        swaps = {name: twin for name in self._real if (twin := self._twin_of(name))}
        masked = self._swapped(masked, swaps, keep_in="prompt")
        masked = self._swapped(masked, dict(self._explain_replies(masked)), keep_in=None)
        used = set(SLOT.findall(json.dumps(masked)))
        self.slots = {name: slot for name, slot in sorted(self.slots.items()) if name in used}
        self._fingerprint_values()
        return masked

    def _fingerprint_values(self) -> None:
        """Give a fingerprint to each value that it would not give away, and to no other."""
        for name, slot in self.slots.items():
            if "part_of" in slot or slot.get("in_case"):
                continue
            if name not in self._real:
                if slot.get("case_shows") and not _value_in(self._text, slot):
                    del slot["case_shows"], slot["fingerprint"]
                continue
            value, kind = self._real[name]
            slot.pop("case_shows", None)
            slot["fingerprint"] = short_hash(value)
            is_short = len(value) < _SHORTEST_FINGERPRINTED or (kind == "name" and value.isalpha())
            if is_short or kind == "number" or is_guessable(value, kind):
                if _has_word(self._text, value):
                    slot["case_shows"] = True
                elif not self._is_in_data(value):
                    del slot["fingerprint"]

    def _with_id_slots(self, content: Any, part: StepPart) -> Any:
        """Give a slot to each id that a request has first, and that the case does not hold."""

        def slot_of(match: re.Match[str]) -> str:
            if (id := match[0]) not in self._ids:
                self._ids[id] = id
                if part != "reply" and id not in self._text:
                    self._ids[id] = name = f"[ID:{len(self.slots) + 1:08x}]"
                    self.slots[name] = {"length": len(id), "generated": True}
            return self._ids[id]

        return _mapped(content, lambda text: GENERATED_ID.sub(slot_of, text))

    def _with_slots(self, parties: list[_Steps]) -> list[_Steps]:
        """Give a slot to each value that can be found. With none, return `parties` itself."""
        contents = [content for steps in parties for content, _ in contents_of(steps)]
        known = {v.real: v.kind for v in self._gained} | dict.fromkeys(_own_secrets(), "secret")
        redacted, kinds = find_values(self._detector, contents, [*self._kept, *self.slots], known)
        if not self._policy.enabled:  # A key is never stored.
            redacted, kinds = contents, {v: kind for v, kind in kinds.items() if kind == "secret"}
        slotter = Slotter(kinds, self._slot_for)
        slotted = list(map(slotter.slotted, contents, redacted))
        if slotted == contents:
            if redacted != contents:
                raise Unmaskable(f"a personal value in it could not be masked; {_ALLOW}")
            return parties
        new = iter(slotted)
        whole = [[rewritten(step, lambda *_: next(new)) for step in steps] for steps in parties]
        return [[s | {"reply": without_tokens(s["reply"])} for s in steps] for steps in whole]

    def _slot_for(self, value: str, kind: str) -> str:
        label = kind if kind in (*KINDS, "number") else "sensitive_field"
        name = f"[{label.upper()}:{keyed_hash(self._key, value)}]"
        if name not in self.slots:
            self._new.add(name)
            slot = self.slots[name] = {"length": len(value)}
            if kind == "number":
                slot["number"] = True
        self._real[name] = value, kind
        return name

    def _recall_real_values(self) -> None:
        """Find out which of the slots from earlier stand for values that the case had."""
        for _, real, kind in self._gained if self.slots else ():
            for value in {f(part) for part in (real, *real.split()) for f in FORMS.values()}:
                keyed, short = keyed_hash(self._key, value), short_hash(value)
                for name, slot in self.slots.items():
                    if keyed == name[-9:-1] or short == slot.get("fingerprint"):
                        self._real[name] = value, kind
        in_case = values_in_case(self.slots, self._text)
        for name, slot in self.slots.items():
            whole, start, end, form = slot.get("part_of") or ("", 0, 0, "")
            if whole in self._real:
                real, kind = self._real[whole]
                self._real[name] = FORMS[form](unescaped(real)[start:end]), kind
            elif slot.get("in_case") and name not in in_case and name not in self._real:
                raise Unmaskable("it needs a value that the case no longer holds")

    def _twin_of(self, name: str) -> str | None:
        value = self._real[name][0]
        twin = self._twins.of(plain := unescaped(value))
        return FORMS["escaped"](twin) if twin and plain != value else twin

    def _explain_replies(self, parties: list[_Steps]) -> Iterator[tuple[str, str]]:
        """Say where replay gets each value that a reply has first, or else yield a look-alike."""
        drawn: set[str] = set()
        for steps in parties:
            given: list[str] = []
            for content, part in contents_of(steps):
                for name in SLOT.findall("\n".join(texts_of(content))):
                    if part != "reply":
                        given.append(name)
                    is_new = name in self._real and name not in given and name not in drawn
                    if is_new and not self._find_source(name, given):
                        drawn.add(name)
                        yield name, self._lookalike_for(*self._real[name])

    def _find_source(self, name: str, given: list[str]) -> bool:
        value, slot = self._real[name][0], self.slots[name]
        for whole in dict.fromkeys(given):
            if whole in self._real and (place := part_in(self._real[whole][0], value)):
                slot.pop("fingerprint", None)
                slot["part_of"] = [whole, *place]
                return True
        if value in self._text:
            slot |= {"fingerprint": short_hash(value), "in_case": True}
        return value in self._text

    def _lookalike_for(self, value: str, kind: str) -> str:
        if fingerprint_of(value, kind).partition(":")[2] in self._text:
            what = kind.replace("_", " ")
            raise Unmaskable(f"the case needs a value ({what}) that only the model knows; {_ALLOW}")
        self.made_up.append(value)
        self.lookalikes.append(lookalike := self._drawer.of(unescaped(value), kind))
        return lookalike

    @cached_property
    def _drawer(self) -> Lookalikes:
        drawer = Lookalikes(project_key(), self._kept)
        drawer.avoid((real for real, _ in self._real.values()), {})
        return drawer

    def _swapped(
        self, parties: list[_Steps], swaps: dict[str, str], keep_in: StepPart | None
    ) -> list[_Steps]:
        def swap(text: str) -> Any:
            is_number = text in swaps and self.slots[text].get("number")
            if is_number and re.fullmatch(r"-?\d+(\.\d+)?", swaps[text]):
                return float(swaps[text]) if "." in swaps[text] else int(swaps[text])
            return SLOT.sub(lambda match: swaps.get(match[0], match[0]), text)

        def rewrite(content: Any, part: StepPart) -> Any:
            return content if part == keep_in else _mapped(content, swap)

        # Another spelling of one of the case's look-alikes is as made up as that is.
        self.lookalikes += (new for new in swaps.values() if new not in self._kept)
        return [[rewritten(s, rewrite) for s in steps] for steps in parties] if swaps else parties


def _mapped(value: Any, change: Any) -> Any:
    if isinstance(value, dict):
        return {str(change(key)): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _own_secrets() -> Iterator[str]:
    """Yield the keys in this process's environment, whose form no detector may know."""
    for name, value in os.environ.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_KEY and value[0] != "/":
            yield value

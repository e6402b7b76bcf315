"""A masked case's mapping in use: real values for a real tool, and look-alikes for its result."""

from __future__ import annotations

import copy
import operator
import re
import threading
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from datetime import date
from enum import Enum
from typing import Any

from pydantic import BaseModel

from casewright.core import MaskingRules, Trace
from casewright.privacy.detection.keys import kind_of_key
from casewright.privacy.detection.phrases import WORD, tokens_of
from casewright.privacy.detection.words import PARTICLES
from casewright.privacy.fields import mask_fields
from casewright.privacy.findings import merged
from casewright.privacy.known import KnownValues
from casewright.privacy.lookalikes import Lookalikes
from casewright.privacy.mapping_store import MaskedValue
from casewright.privacy.masker import Detector
from casewright.privacy.masking_pass import MaskingPass
from casewright.privacy.respelling import Respelling

_SHORTEST_DISTINCTIVE = 4
_DEEPEST = 100


class CaseMapping:
    """Translates between one case's look-alikes and the real values, and grows as it masks.

    `lookalikes` are all of the case's, and `values` those whose real value is known. `own` are
    values that the case has unmasked. The arguments are JSON, since a worker is sent them.
    """

    def __init__(
        self,
        key: str,
        rules: dict[str, Any] | None = None,
        lookalikes: Iterable[str] = (),
        values: Iterable[Iterable[str]] = (),
        own: Iterable[str] = (),
    ) -> None:
        self._detector = Detector(MaskingRules.from_data(rules or {}))
        self._values = [value for value in map(MaskedValue._make, values) if value.real]
        self._given, self._own = len(self._values), tuple(own)
        known = [value.lookalike for value in self._values]
        self._unknown = set(lookalikes).difference(known)
        # Not the unknown ones: with the same key, their real values are drawn as them again.
        self._replacer = KnownReplacer(Lookalikes(key, known), self._values)
        self._lock = threading.Lock()

    def new_values(self) -> list[MaskedValue]:
        """Return the values that `mask` has met, and that the case did not have."""
        with self._lock:
            return self._values[self._given :]

    def mask(self, value: Any, tool: str = "value") -> Any:
        """Mask a JSON value. A real value that the case has gets the look-alike that it has."""

        def walk(masking: MaskingPass, subject: tuple[list[Any], Any]) -> tuple[list[Any], Any]:
            # The case's own values take part, or a name in prose might go unnoticed.
            known = [(masking.value(real, (), kind), kind) for real, kind in subject[0]]
            return known, masking.value(subject[1], (), None, tool)

        with self._lock:
            kept = [*self._unknown, *(known.lookalike for known in self._values)]
            masking = MaskingPass(self._detector, self._replacer, kept, self._own)
            return masking.run(walk, ([(v.real, v.kind) for v in self._values], value))[1]

    def learn_traces(self, traces: Iterable[Trace]) -> None:
        """Draw a look-alike for each personal value in a conversation, as its conversion did."""
        masking = MaskingPass(self._detector, self._replacer)
        with self._lock:
            masking.run(lambda _, each: [mask_fields(masking, t) for t in each], list(traces))

    def reveal(self, value: Any) -> Any:
        """Put real values in place of the look-alikes in a call's arguments, without changing them.

        Raises `LookupError` if any made-up value would be left.
        """
        with self._lock:
            revealer = _Revealer(self._values, self._unknown, self._detector)
        return revealer.value(value)


class KnownReplacer:
    """Gives a known value its look-alike, and draws one for any other, which `values` gains."""

    lookalike = True

    def __init__(self, lookalikes: Lookalikes, values: list[MaskedValue]) -> None:
        self._lookalikes, self._values = lookalikes, values

    def prepare(self, known: KnownValues) -> None:
        self._lookalikes.avoid(known.values, known.dates)
        self._lookalikes.joined |= known.joined
        self._known = Respelling((v.real, v.lookalike, v.kind) for v in self._values)
        self._seen = {(v.real, v.lookalike) for v in self._values}

    def of(self, value: str, kind: str) -> str:
        new = self._known.of(value) or self._draw(value, kind)
        if (value, new) not in self._seen:
            self._seen.add((value, new))
            self._values.append(MaskedValue(new, value, kind))
        return new

    def _draw(self, value: str, kind: str) -> str:
        if kind != "name" or not any(map(self._known.of, re.findall(WORD, value))):
            return self._lookalikes.of(value, kind)

        def word(match: re.Match[str]) -> str:
            if match[0] in PARTICLES:
                return match[0]
            return self._known.of(match[0]) or self._lookalikes.of(match[0], kind)

        return re.sub(WORD, word, value)


class _Revealer:
    def __init__(self, values: list[MaskedValue], unknown: set[str], detector: Detector) -> None:
        self._detector = detector
        #: The objects that are being looked into, one of which may hold itself.
        self._open: set[int] = set()
        self._real = Respelling(values)
        kinds = {each: "name" if _is_words(each) else "sensitive_field" for each in unknown}
        kinds |= {value.lookalike: value.kind for value in values}
        self._made_up = KnownValues()
        #: The kind of each look-alike, and of each word of a name, by its tokens.
        self._whole: dict[tuple[str, ...], str] = {}
        for lookalike, kind in kinds.items():
            self._made_up.learn(lookalike, kind)
            self._whole[tokens := tokens_of(lookalike)] = kind
            if kind == "name":
                self._whole |= {(word,): kind for word in tokens if len(word) > 2}

    def value(self, value: Any, key: str = "", depth: int = 0) -> Any:
        """Return a copy of `value` with real values, or `value` itself if nothing is made up."""
        if isinstance(value, Enum | bool):
            return value
        if isinstance(value, str | int | float | date):
            return self._scalar(value, key)
        if depth > _DEEPEST or id(value) in self._open:
            return value
        self._open.add(id(value))
        try:
            return self._container(value, key, depth + 1)
        finally:
            self._open.discard(id(value))

    def _scalar(self, value: Any, key: str) -> Any:
        is_whole = isinstance(value, float) and value.is_integer()
        text = (
            value.isoformat() if isinstance(value, date) else str(int(value) if is_whole else value)
        )
        if (real := self._text(text, key)) == text:
            return value
        try:
            return value.fromisoformat(real) if isinstance(value, date) else type(value)(real)
        except (TypeError, ValueError):
            return real

    def _container(self, value: Any, key: str, depth: int) -> Any:
        """Look inside collections, dataclasses and models. Any other object stays."""
        if isinstance(value, list | tuple | set | frozenset):
            items = [self.value(item, key, depth) for item in value]
            if all(map(operator.is_, items, value)):
                return value
            return getattr(value, "_make", type(value))(items)
        if isinstance(value, dict):
            keys = self._container(old := list(value), "", depth)
            items = [self.value(item, str(name), depth) for name, item in value.items()]
            if keys is old and all(map(operator.is_, items, value.values())):
                return value
            return dict(zip(keys, items, strict=True))
        if isinstance(value, BaseModel):
            old_fields = dict(value)
        elif is_dataclass(value) and not isinstance(value, type):
            old_fields = {each.name: getattr(value, each.name, None) for each in fields(value)}
        else:
            return value
        if (new_fields := self._container(old_fields, key, depth)) is old_fields:
            return value
        if isinstance(value, BaseModel):
            return value.model_copy(update=new_fields)
        twin = copy.copy(value)
        for name, item in new_fields.items():
            object.__setattr__(twin, name, item)
        return twin

    def _text(self, text: str, key: str) -> str:
        if self._detector.placeholder.search(text):
            raise LookupError("a placeholder has no real value")
        if kind := self._whole.get(tokens := tokens_of(text)):
            # A short one, such as a PIN's, could as well be a quantity.
            is_distinctive = kind == "name" or len("".join(tokens)) >= _SHORTEST_DISTINCTIVE
            if is_distinctive or kind_of_key(key, self._detector.keys):
                return self._swap(text)
        for start, end, _ in reversed(merged(self._made_up.find(text))):
            text = text[:start] + self._swap(text[start:end]) + text[end:]
        return text

    def _swap(self, lookalike: str) -> str:
        if (real := self._real.of(lookalike)) is None:
            raise LookupError("a look-alike's real value is not known")
        return real


def _is_words(text: str) -> bool:
    return all(token.isalpha() for token in tokens_of(text))

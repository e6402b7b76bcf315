"""A masked case's mapping in use: real values for a real tool, and look-alikes for its result."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable
from typing import Any

from casewright.core import MaskingRules
from casewright.privacy.detection.keys import kind_of_key
from casewright.privacy.detection.phrases import WORD, tokens_of
from casewright.privacy.detection.words import PARTICLES
from casewright.privacy.findings import merged
from casewright.privacy.known import KnownValues
from casewright.privacy.lookalikes import Lookalikes
from casewright.privacy.mapping_store import MaskedValue
from casewright.privacy.masker import Detector
from casewright.privacy.masking_pass import MaskingPass
from casewright.privacy.respelling import Respelling

_SHORTEST_DISTINCTIVE = 4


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
        self._replacer = _Replacer(Lookalikes(key, known), self._values)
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

    def reveal(self, value: Any) -> Any:
        """Put real values in place of the look-alikes in a call's arguments.

        Raises `LookupError` if any made-up value would be left.
        """
        with self._lock:
            revealer = _Revealer(self._values, self._unknown, self._detector)
        return revealer.value(value)


class _Replacer:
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

    def value(self, value: Any, key: str = "") -> Any:
        """Return `value` itself if nothing in it is made up."""
        new: Any
        if isinstance(value, str):
            new = self._text(value, key)
        elif type(value) in (int, float):
            text = str(value if value % 1 else int(value))
            new = value if (real := self._text(text, key)) == text else _number(value, real)
        elif isinstance(value, dict):
            new = {self.value(k): self.value(item, str(k)) for k, item in value.items()}
        elif isinstance(value, list):
            new = [self.value(item, key) for item in value]
        else:
            return value
        return value if new == value else new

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


def _number(like: float, text: str) -> Any:
    try:
        return type(like)(text)
    except ValueError:
        return text

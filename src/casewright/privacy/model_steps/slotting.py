"""Finding the personal values in the texts of a recording, and putting slots in their place."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from casewright.privacy.known import KnownValues
from casewright.privacy.masker import Detector
from casewright.privacy.masking_pass import MaskingPass
from casewright.runtime.model_replay.slots import FORMS, SLOT

#: A value this long is replaced wherever it stands, and not only where it was found.
_DISTINCTIVE = 8
#: Inside JSON in a text, a letter may be the end of an escape.
_NO_LETTER_BEFORE = r"(?:(?<![^\W\d_])|(?<=\\[nrt]))"


class _Blanker:
    lookalike = False

    def prepare(self, known: KnownValues) -> None:
        pass

    def of(self, value: str, kind: str) -> str:
        return f"[{kind.upper()}]"


def find_values(
    detector: Detector, contents: list[Any], kept: Iterable[str], known: dict[str, str]
) -> tuple[list[Any], dict[str, str]]:
    """Return the contents redacted, and the kind of each value that was found in them.

    `kept` are slots and look-alikes. `known` are values to look for, each with its kind.
    """

    def walk(masking: MaskingPass, subject: list[list[Any]]) -> list[list[Any]]:
        given = zip(subject[0], known.values(), strict=True)
        return [
            [masking.value(value, ("known",), kind) for value, kind in given],
            [masking.value(each, (n,), None, "value") for n, each in enumerate(subject[1])],
        ]

    masking = MaskingPass(detector, _Blanker(), kept)
    redacted = masking.run(walk, [list(known), contents])[1]
    return redacted, dict(sorted(masking.values))


class Slotter:
    """Replaces values by their slots, and changes not one other character, as replay needs."""

    def __init__(self, kinds: dict[str, str], slot_for: Callable[[str, str], str]) -> None:
        self._kinds = {FORMS["escaped"](value): kind for value, kind in kinds.items()} | kinds
        self._slot_for = slot_for
        self._any = _pattern_of(self._kinds)
        self._long = _pattern_of(value for value in self._kinds if len(value) >= _DISTINCTIVE)

    def slotted(self, value: Any, redacted: Any) -> Any:
        """`redacted` shows where in a JSON value masking found something."""
        if isinstance(value, dict):
            pairs = zip(value.items(), redacted.items(), strict=True)
            return {self.slotted(k, k2): self.slotted(v, v2) for (k, v), (k2, v2) in pairs}
        if isinstance(value, list):
            return [self.slotted(*pair) for pair in zip(value, redacted, strict=True)]
        if not isinstance(value, str):
            return value if value == redacted else self._slot_for(str(value), "number")
        pattern = self._long if value == redacted else self._any
        pieces = SLOT.split(value)
        pieces[::2] = (pattern.sub(self._slot_of, piece) for piece in pieces[::2])
        return "".join(pieces)

    def _slot_of(self, match: re.Match[str]) -> str:
        return self._slot_for(match[0], self._kinds[match[0]])


def _pattern_of(values: Iterable[str]) -> re.Pattern[str]:
    longest_first = sorted(values, key=len, reverse=True)
    return re.compile("|".join(map(_whole, longest_first)) or r"(?!)")


def _whole(value: str) -> str:
    """Return a pattern for a value that, if it is short, is not part of a word or a number."""
    if len(value) >= _DISTINCTIVE or not value.isascii():
        return re.escape(value)
    before = r"(?<!\d)" if value[0].isdigit() else _NO_LETTER_BEFORE
    if value[0].isupper():  # As in `MiaLi`.
        before = r"(?<![A-Z])"
    after = r"(?!\d)" if value[-1].isdigit() else r"(?![a-z])"
    return before + re.escape(value) + after

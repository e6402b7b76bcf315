"""Masking what a model is sent with look-alikes, and putting the real values into its reply."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from typing import Any

from casewright.core import MaskingRules
from casewright.errors import CasewrightError
from casewright.privacy import embedded_json
from casewright.privacy.detection.dates import find_dates, match_case, rewrite_date
from casewright.privacy.detection.numbers import digits_of
from casewright.privacy.known import KnownValues
from casewright.privacy.lookalikes import Lookalikes
from casewright.privacy.mask_key import project_key
from casewright.privacy.masker import Detector
from casewright.privacy.masking_pass import MaskingPass

_TOKEN = re.compile(r"[^\W_]+")
#: A shorter value tells nobody apart, and its look-alike could not be told from any other number.
_SHORTEST = 3
_LAST_FOUR = re.compile(
    r"(?i)((?:\b(?:end(?:s|ing|et|ant)?|last (?:four|4)|termin\w+)\b[^\d\n]{0,20}"
    r"|(?:[*•]|xx|\.\.\.|…)[ -]?))(\d{4})\b"
)
#: The words in which a judge is asked to answer, which somebody's password may equal.
_VERDICTS = ("pass", "fail", "unknown", "true", "false")


class PromptMasker:
    """Masks prompts by the built-in rules and `rules`. It is safe to share between threads."""

    def __init__(self, rules: MaskingRules | None) -> None:
        self._detector = Detector(rules or MaskingRules())

    @cached_property
    def _key(self) -> str:
        """Use the project's key, so that a prompt always masks alike and its reply is cached."""
        try:
            return project_key()
        except CasewrightError:
            return os.urandom(32).hex()

    def mask(self, texts: Sequence[str], schema: Any = None) -> tuple[list[str], Substitutions]:
        """Mask the texts of one request with one mapping. A copy of `schema` is left alone."""
        made = Substitutions(self)
        parts = [list(_split_json(text, schema)) for text in texts]
        values = [[value for _, value in own] for own in parts]
        masked = MaskingPass(self._detector, made, _VERDICTS).mask(values)
        return [
            made.mask_last_digits("".join(map(_rewrite_part, own, new)))
            for own, new in zip(parts, masked, strict=True)
        ], made


def _split_json(text: str, schema: Any) -> Iterator[tuple[str, Any]]:
    """Yield each stretch of prose or JSON, with the value to mask in it.

    The top-level keys of a prompt's JSON are ours, or name a dimension, so none is sensitive.
    """
    done = 0
    for start, end, value in embedded_json.find_json(text):
        yield text[done:start], text[done:start]
        if value == schema:
            value = None
        yield text[start:end], list(value.values()) if isinstance(value, dict) else value
        done = end
    yield text[done:], text[done:]


def _rewrite_part(part: tuple[str, Any], new: Any) -> str:
    """Write the masked value `new` in the layout of the part's source text."""
    source, old = part
    if new == old:
        return source
    if isinstance(old, str):
        return str(new)
    if isinstance(whole := json.loads(source), dict):
        old, new = whole, dict(zip(whole, new, strict=True))
    text = embedded_json.patch(source, old, new)
    # A judge's material escapes this, so that no reply can open a chat template's special token.
    return text if "<" in source else text.replace("<", r"\u003c")


class Substitutions:
    """The look-alikes of one request, and the way back from them."""

    lookalike = True

    def __init__(self, masker: PromptMasker) -> None:
        self._masker = masker
        self._real: dict[str, str] = {}
        self._dates: dict[date, date] = {}
        #: Of each long number: the real last four digits, with those of its look-alike.
        self._endings: dict[str, str] = {}

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self._masker._key, ())

    def prepare(self, known: KnownValues) -> None:
        self._lookalikes.avoid(known.values, known.dates)

    def of(self, value: str, kind: str) -> str:
        if sum(map(str.isalnum, value)) < _SHORTEST and value.isascii():
            return value
        fake = self._lookalikes.of(value, kind)
        self._real.setdefault(fake, value)
        if kind == "date_of_birth":
            for (*_, made), (*_, real) in zip(find_dates(fake), find_dates(value), strict=False):
                if len(real) == 1 or made[0].date not in self._dates:
                    same = [r for r in real if r.parts == made[0].parts]
                    self._dates[made[0].date] = (same or real)[0].date
        elif len(digits := digits_of(value)) >= 7 and len(digits_of(fake)) == len(digits):
            self._endings[digits[-4:]] = digits_of(fake)[-4:]
        return fake

    def mask_last_digits(self, text: str) -> str:
        """Make "the card ending in 4242" agree with the card's look-alike."""
        return _replace_endings(text, self._endings)

    def restore(self, reply: str, *, is_json: bool = False) -> str:
        """Put the real value in place of each look-alike in `reply`, or of a part of one."""
        if not self._real:
            return reply

        def escape(text: str) -> str:
            return json.dumps(text, ensure_ascii=False)[1:-1] if is_json else text

        forms = self._forms()
        pattern = "|".join(f"({_pattern_of(escape(fake))})" for fake, _ in forms)

        def restore_one(match: re.Match[str]) -> str:
            fake, value = forms[(match.lastindex or 1) - 1]
            if match[0] in self._real:
                value = self._real[match[0]]
            elif fake.isdecimal():
                supply = iter(value)
                value = re.sub("[0-9]", lambda _: next(supply), match[0])
            elif match[0] != fake and value.isalpha():
                value = match_case(match[0], value)
            return escape(value)

        reply = _replace_endings(reply, {fake: real for real, fake in self._endings.items()})
        whole_words = rf"(?:(?<![^\W_])|(?<=\\[nt]))(?:{pattern})(?![^\W_])"
        return re.sub(whole_words, restore_one, self._restore_dates(reply), flags=re.I)

    def _forms(self) -> list[tuple[str, str]]:
        """Pair each look-alike, and each distinctive part of one, with its real text."""
        forms: dict[str, str] = {}
        for fake, value in self._real.items():
            made, real = _TOKEN.findall(fake), _TOKEN.findall(value)
            if "@" not in fake and len(made) == len(real):
                forms |= {m: r for m, r in zip(made, real, strict=True) if m != r and len(m) > 4}
                if made[0].isdecimal() and "".join(made[1:2]).isalpha():  # A house and its street.
                    forms[" ".join(made[:2])] = " ".join(real[:2])
            made_digits, digits = digits_of(fake), digits_of(value)
            if len(made_digits) == len(digits) and not re.search(r"[^\W\d]", fake[4:]):
                # The whole number, and a phone's without its country or area.
                forms |= {made_digits[-n:]: digits[-n:] for n in range(7, len(digits) + 1)}
        for fake, value in self._real.items():
            if not fake.isdecimal() or len(fake) == len(value) == len(digits_of(value)):
                forms[fake] = value
        return sorted(forms.items(), key=lambda form: -len(form[0]))

    def _restore_dates(self, text: str) -> str:
        """Restore the made-up dates that the model has written in another format."""
        found = list(find_dates(text, 0, len(text))) if self._dates else []
        done = len(text)
        for start, end, readings in reversed(found):
            reading = next((r for r in readings if r.date in self._dates), None)
            if reading and end <= done and text[start:end] not in self._real:
                text, done = rewrite_date(text, reading, self._dates[reading.date]), start
        return text


def _pattern_of(fake: str) -> str:
    is_long_number = fake.isdecimal() and len(fake) >= 7
    return r"[ ().-]{0,2}".join(fake) if is_long_number else re.escape(fake)


def _replace_endings(text: str, endings: dict[str, str]) -> str:
    return _LAST_FOUR.sub(lambda m: m[1] + endings.get(m[2], m[2]), text) if endings else text

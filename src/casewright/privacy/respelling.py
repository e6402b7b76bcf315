"""Swapping values for their counterparts, in whichever spelling they are met."""

from __future__ import annotations

import re
from collections.abc import Iterable

from casewright.privacy.detection.dates import find_dates, match_case, rewrite_date
from casewright.privacy.detection.phrases import WORD, tokens_of

_TOKEN = re.compile(rf"{WORD}|\d")
#: The look-alike of one of these has nothing of its shape, so no part of it can be swapped.
_WHOLE_KINDS = ("email", "ipv4", "ipv6")


class Respelling:
    """Maps look-alikes to real values, or the reverse. A pair is a value, its twin and its kind."""

    def __init__(self, pairs: Iterable[tuple[str, str, str]]) -> None:
        self._pairs = list(pairs)
        self._exact = {source: target for source, target, _ in self._pairs}

    def of(self, text: str) -> str | None:
        """Return the twin of a value or of a part of one, written the way that `text` is."""
        if text in self._exact:
            return self._exact[text]
        if not (tokens := tokens_of(text)):
            return None
        found = {
            new
            for source, target, kind in self._pairs
            if (new := _respelt(text, tokens, source, target, kind))
        }
        return min(found) if len(set(map(tokens_of, found))) == 1 else None


def _respelt(text: str, tokens: tuple[str, ...], source: str, target: str, kind: str) -> str | None:
    if kind == "date_of_birth":
        return _respelt_date(text, source, target)
    known, old, new = tokens_of(source), _TOKEN.findall(source), _TOKEN.findall(target)
    if kind in _WHOLE_KINDS or len(old) != len(new):
        return target if tokens == known else None
    at = next((n for n in range(len(known)) if known[n : n + len(tokens)] == tokens), None)
    if at is None:
        return None
    twins = zip(old[at:], new[at:], strict=True)

    def swap(match: re.Match[str]) -> str:
        before, after = next(twins)
        if before == after:  # Such as `Street`, which may be written `St` here.
            return match[0]
        return str(after) if match[0] == before else match_case(match[0], after.lower())

    return _TOKEN.sub(swap, text)


def _respelt_date(text: str, source: str, target: str) -> str | None:
    written, old, new = (
        [reading for _, _, readings in find_dates(each) for reading in readings]
        for each in (text, source, target)
    )
    # A look-alike's day is past the 12th, so it has one reading, and the real date has its layout.
    for before in old:
        after = next((r for r in new if _layout(r.parts) == _layout(before.parts)), None)
        for reading in written:
            if after and reading.date == before.date:
                month, day = text[slice(*reading.parts[1])], after.date.day
                respelt = rewrite_date(text, reading, after.date)
                is_padded = month.isdigit() and len(month) == 2
                return re.sub(rf"\b{day}(?!\d)", f"{day:02}", respelt) if is_padded else respelt
    return None


def _layout(parts: tuple[tuple[int, int], ...]) -> list[int]:
    """Return the order in which a date has its year, month and day."""
    return sorted(range(len(parts)), key=parts.__getitem__)

"""Finding many known values in a text at once, whatever their case and punctuation."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping
from functools import cache, lru_cache
from string import digits

from casewright.privacy.findings import TextSpan

_EUROPEAN = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u036f\u0386\u0388-\u052f\u1e00-\u1eff"
_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"
#: Letters of one family of scripts, or one character of those that glue their words together.
WORD = rf"[{_EUROPEAN}]++|[{_UNSPACED}]|[^\W\d_{_EUROPEAN}{_UNSPACED}]++"
#: A capital letter with which a European word can start, for regular expressions.
CAPITAL = "[A-Z\xc0-\xd6\xd8-\xdeĀĆČĎĐĒĢĪİĶĻĽŁŅŇŌŐŘŚŞŠŢŤŪŰŹŻŽȘȚ\u0386-\u03a9\u0400-\u042f]"
# One digit is a token, so that `(415) 555-2671` is `4155552671`.
_TOKEN = re.compile(rf"{WORD}|\d")
_ASCII_TOKEN = re.compile("[A-Za-z]++|[0-9]")
_WIDEST_GAP = 4
#: The words of an address that say nothing about whose it is, each with its short form.
STREET_WORDS = {
    "street": "st",
    "avenue": "ave",
    "road": "rd",
    "drive": "dr",
    "lane": "ln",
    "way": "way",
    "boulevard": "blvd",
    "court": "ct",
    "place": "pl",
    "terrace": "ter",
    "parkway": "pkwy",
    "suite": "ste",
    "apartment": "apt",
    "unit": "unit",
    "floor": "fl",
    "box": "box",
    "north": "n",
    "south": "s",
    "east": "e",
    "west": "w",
    "crescent": "cres",
}


@cache
def _base_letters() -> dict[int, str]:
    letters = map(chr, (*range(0xC0, 0x530), *range(0x1E00, 0x1F00)))
    return {ord(letter): unicodedata.normalize("NFD", letter)[0] for letter in letters}


def unaccented(text: str) -> str:
    """Remove accents, keeping the length: `é` becomes `e`."""
    return text if text.isascii() else text.translate(_base_letters())


def caseless(text: str) -> str:
    """Return `text` in lower case and without accents, for look-up. Its length may change."""
    if not text.isascii():
        text = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return text.casefold()


@lru_cache(maxsize=16384)
def folded(token: str) -> str:
    """Give a word one spelling, whatever its capitals, accents or abbreviation."""
    token = caseless(token)
    return STREET_WORDS.get(token, token)


def _token_in(text: str) -> re.Pattern[str]:
    return _ASCII_TOKEN if text.isascii() else _TOKEN


def tokens_of(text: str) -> tuple[str, ...]:
    return tuple(map(folded, _token_in(text).findall(text)))


class Phrases:
    """An Aho-Corasick automaton over tokens: time does not grow with the number of phrases."""

    def __init__(self, kinds: Mapping[tuple[str, ...], str]) -> None:
        following: list[dict[str, int]] = [{}]
        #: For the states at which phrases end, the lengths and kinds of the longest few.
        ends: dict[int, list[tuple[int, str]]] = {}
        for phrase, kind in kinds.items():
            state = 0
            for token in phrase:
                if token not in following[state]:
                    following[state][token] = len(following)
                    following.append({})
                state = following[state][token]
            if phrase:
                ends[state] = [(len(phrase), kind)]
        self._next, self._ends, self._fallback = following, ends, [0] * len(following)
        waiting = list(following[0].values())
        for state in waiting:
            fallback = self._fallback[state]
            if fallback in ends:
                ends[state] = (ends.get(state, []) + ends[fallback])[:4]
            for token, child in following[state].items():
                self._fallback[child] = self._step(fallback, token)
                waiting.append(child)

    def __bool__(self) -> bool:
        return len(self._next) > 1

    def _step(self, state: int, token: str) -> int:
        while state and token not in self._next[state]:
            state = self._fallback[state]
        return self._next[state].get(token, 0)

    def find(self, text: str, widest_gap: int = _WIDEST_GAP) -> list[TextSpan]:
        found: list[TextSpan] = []
        first = self._next[0]
        state, end, starts = 0, 0, []
        for match in _token_in(text).finditer(text) if first else ():
            token = folded(match[0])
            if not state and token not in first:
                continue
            start = match.start()
            state = self._step(state if start - end <= widest_gap else 0, token)
            starts.append(start)
            end = match.end()
            for length, kind in self._ends.get(state, ()):
                if not (_splits_number(text, starts[-length]) or _splits_number(text, end)):
                    found.append(TextSpan(starts[-length], end, kind))
                    break
        return found


def _splits_number(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1] in digits and text[at] in digits

"""Finding many known values in a text at once, whatever their case and punctuation."""

from __future__ import annotations

import re
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from string import digits

from casewright.privacy.findings import Span

_EUROPEAN = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u036f\u0386\u0388-\u052f\u1e00-\u1eff"
_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"
#: Letters of one family of scripts, or one character of those that glue their words together.
WORD = rf"[{_EUROPEAN}]++|[{_UNSPACED}]|[^\W\d_{_EUROPEAN}{_UNSPACED}]++"
# One digit is a token, so that `(415) 555-2671` is `4155552671`.
_TOKEN = re.compile(rf"{WORD}|\d")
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


@lru_cache(maxsize=16384)
def folded(token: str) -> str:
    """One spelling for a word, with or without its capitals, accents or abbreviation."""
    if not token.isascii():
        token = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", token))
    token = token.casefold()
    return STREET_WORDS.get(token, token)


def tokens_of(text: str) -> tuple[str, ...]:
    return tuple(map(folded, _TOKEN.findall(text)))


class Phrases:
    """An Aho-Corasick automaton over tokens: time does not grow with the number of phrases."""

    def __init__(self, kinds: Mapping[tuple[str, ...], str]) -> None:
        self._next: list[dict[str, int]] = [{}]
        #: For each state, the lengths and kinds of the longest few phrases that end there.
        self._ends: list[list[tuple[int, str]]] = [[]]
        for phrase, kind in kinds.items():
            state = 0
            for token in phrase:
                state = self._next[state].setdefault(token, len(self._next))
                if state == len(self._next):
                    self._next.append({})
                    self._ends.append([])
            if phrase:
                self._ends[state] = [(len(phrase), kind)]
        self._fallback = [0] * len(self._next)
        waiting = deque(self._next[0].values())
        while waiting:
            state = waiting.popleft()
            self._ends[state] = (self._ends[state] + self._ends[self._fallback[state]])[:4]
            for token, child in self._next[state].items():
                self._fallback[child] = self._step(self._fallback[state], token)
                waiting.append(child)

    def __bool__(self) -> bool:
        return len(self._next) > 1

    def _step(self, state: int, token: str) -> int:
        while state and token not in self._next[state]:
            state = self._fallback[state]
        return self._next[state].get(token, 0)

    def find(self, text: str, widest_gap: int = _WIDEST_GAP) -> Iterator[Span]:
        first = self._next[0]
        if not first:
            return
        state, end, starts = 0, 0, []
        for match in _TOKEN.finditer(text):
            token = folded(match[0])
            if not state and token not in first:
                continue
            start = match.start()
            state = self._step(state if start - end <= widest_gap else 0, token)
            starts.append(start)
            end = match.end()
            for length, kind in self._ends[state]:
                if not (_splits_number(text, starts[-length]) or _splits_number(text, end)):
                    yield Span(starts[-length], end, kind)
                    break


def _splits_number(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1] in digits and text[at] in digits

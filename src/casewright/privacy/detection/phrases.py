"""Finding many known values in a text at once, whatever their case and punctuation."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from functools import cache, lru_cache
from itertools import filterfalse
from string import ascii_letters, digits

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
_NOT_ASCII = re.compile("[^\x00-\x7f]")
_LETTERS_ONLY = bytes(ord(c.lower() if c in ascii_letters else " ") for c in map(chr, range(256)))
_NOT_DIGITS = bytes(byte for byte in range(256) if chr(byte) not in digits)
_ZEROS = bytes.maketrans(digits.encode(), b"0" * 10)
_WIDEST_GAP = 4
#: With more phrases than this, looking for each costs more than reading every token.
_MOST_OUTLINED = 100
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
_LONG_FORMS = {short: long for long, short in STREET_WORDS.items()}


@cache
def _base_letters() -> dict[int, str]:
    letters = map(chr, (*range(0xC0, 0x530), *range(0x1E00, 0x1F00)))
    return {ord(letter): unicodedata.normalize("NFD", letter)[0] for letter in letters}


def unaccented(text: str) -> str:
    """Remove accents, keeping the length: `é` becomes `e`."""
    return text if text.isascii() else text.translate(_base_letters())


def zeroed(text: str) -> str:
    """Make every digit 0, so that a cache of words sees all ids of one form as one."""
    return text.encode(errors="surrogatepass").translate(_ZEROS).decode(errors="surrogatepass")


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


class _Outline:
    """Tells where some phrases could start in a text of ASCII words, with no loop over its tokens.

    A phrase can be in a text only if its longest word is, or with no word, all its digits.
    """

    def __init__(self, phrases: Collection[tuple[str, ...]]) -> None:
        #: The spellings of the phrases' first tokens, by what gives each phrase away.
        self._by_word: dict[bytes, set[bytes]] = {}
        self._by_digits: dict[bytes, bytes] = {}
        for phrase in phrases:
            whole = "".join(phrase)
            if not (whole.isascii() and whole.isalnum() and all(phrase)):
                continue
            first = phrase[0]
            if whole.isdigit():
                self._by_digits[whole.encode()] = first.encode()
                continue
            openings = [e if e.isdigit() else b" %s " % e for e in _spellings(first)]
            for word in _spellings(max(filterfalse(str.isdigit, phrase), key=len)):
                self._by_word.setdefault(word, set()).update(openings)
        self._fewest_digits = min(map(len, self._by_digits), default=math.inf)

    def starts(self, text: str) -> list[int]:
        raw = text.encode("ascii", "replace")
        words = raw.translate(_LETTERS_ONLY)
        openings: set[bytes] = set()
        for word in self._by_word.keys() & words.split():
            openings |= self._by_word[word]
        if len(figures := raw.translate(None, _NOT_DIGITS)) >= self._fewest_digits:
            openings.update(first for run, first in self._by_digits.items() if run in figures)
        if not openings:
            return []
        # The space before a word then stands where the word does in `text`.
        words = b" %s " % words
        return sorted(at for o in openings for at in _places(o, raw if o.isdigit() else words))


def _spellings(token: str) -> tuple[bytes, ...]:
    long = _LONG_FORMS.get(token)
    return (token.encode(), long.encode()) if long else (token.encode(),)


def _places(part: bytes, whole: bytes) -> Iterator[int]:
    at = -1
    while (at := whole.find(part, at + 1)) >= 0:
        yield at


class Phrases:
    """An Aho-Corasick automaton over tokens: time does not grow with the number of phrases."""

    def __init__(self, kinds: Mapping[tuple[str, ...], str]) -> None:
        self._outline = _Outline(kinds) if len(kinds) <= _MOST_OUTLINED else None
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
        done = 0
        for start in self._starts(text):
            if start >= done:
                done = self._follow(text, start, widest_gap, found)
        return found

    def _starts(self, text: str) -> list[int]:
        """Return every place at which a phrase may start, in order."""
        if not (first := self._next[0]):
            return []
        is_ascii = text.isascii() or not _TOKEN.search("".join(_NOT_ASCII.findall(text)))
        if self._outline and is_ascii:
            return self._outline.starts(text)
        return [m.start() for m in _token_in(text).finditer(text) if folded(m[0]) in first]

    def _follow(self, text: str, at: int, widest_gap: int, found: list[TextSpan]) -> int:
        """Add the phrases from `at` on to `found`, until none is under way. Return that place."""
        state, end, starts = 0, at, []
        for match in _token_in(text).finditer(text, at):
            start = match.start()
            state = self._step(state if start - end <= widest_gap else 0, folded(match[0]))
            starts.append(start)
            end = match.end()
            if not state:
                break
            for length, kind in self._ends.get(state, ()):
                if not (_splits_number(text, starts[-length]) or _splits_number(text, end)):
                    found.append(TextSpan(starts[-length], end, kind))
                    break
        return end


def _splits_number(text: str, at: int) -> bool:
    return 0 < at < len(text) and text[at - 1] in digits and text[at] in digits

"""What a case says, with the differences that are only typing taken out."""

from __future__ import annotations

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

from casewright.core import Case, canonical

#: What masking leaves behind: `[EMAIL]` or `[EMAIL:3f2a9c1e]`.
PLACEHOLDER = r"\[[A-Z][A-Z0-9_-]{0,63}(?::[0-9a-f]{8})?\]"

# The ASCII punctuation that changes a question. One leading class keeps the scan quick.
_MEANINGFUL = re.compile(
    r"""([-.,:!()\[$%&*+/<=>@\\^|~\#](?:
        (?<=[$%&*+/<=>@\\^|~\#])
      | (?<=\d[.,:])(?=\d) | (?<=\.)(?<![\w.]\.)(?=\d)      # 1.5  10:30  .5
      | (?<=-)(?<![^\W\d]-)(?=\s*[\d($]|\.\d)               # 2-2  -5
      | (?<=!)(?==)                                         # a != b
      | (?<=[-+*/^]\() | (?<=[-+*/^]\ \() | (?<=\))(?=\ ?[-+*/^])
      | (?<=\[)[A-Z][A-Z0-9_-]{0,63}(?::[0-9a-f]{8})?\]      # a placeholder
    ))""",
    re.VERBOSE,
)


_COURTESIES = re.compile(
    r"\b(?:please|pls|kindly|thanks|thank you|cheers|hi|hello|hey(?: there)?"
    r"|good (?:morning|afternoon|evening)|sorry to bother you)\b"
)


class _Spellings(dict[int, str]):
    """For `str.translate`: punctuation becomes a space, and a symbol or an emoji a word."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category[0] in "LMN" or category in ("Cn", "Co") or character == "_":
            self[code] = character
        else:
            self[code] = f" {character} " if category in ("Sc", "Sm", "So") else " "
        return self[code]


_SPELLINGS = _Spellings()


def _without_punctuation(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold()).translate(_SPELLINGS)


def normalise(text: str) -> str:
    """Return the words of `text`, without case, spacing or the punctuation of prose."""
    pieces = _MEANINGFUL.split(text)
    pieces[::2] = map(_without_punctuation, pieces[::2])
    words = " ".join(pieces).split()
    # With no word to go by, `?` and `...` are different messages.
    return " ".join(words or text.split())


def texts_of(value: Any) -> Iterator[str]:
    """Yield each key and plain value in a JSON value, as text."""
    if isinstance(value, dict):
        for key in sorted(value):
            yield key
            yield from texts_of(value[key])
    elif isinstance(value, list):
        for item in value:
            yield from texts_of(item)
    else:
        yield value if isinstance(value, str) else json.dumps(value)


def _shape_of(value: Any) -> Any:
    """Return a JSON value with its strings emptied. Keys stay."""
    if isinstance(value, dict):
        return {key: _shape_of(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shape_of, value))
    return "" if isinstance(value, str) else value


def inputs_of(case: Case) -> list[Any]:
    return [turn.input for turn in case.turns] or [case.input]


def wording_of(case: Case) -> str:
    """Return a case's normalised inputs, one text a line. Exact duplicates share them."""
    return "\n".join(map(normalise, texts_of(inputs_of(case))))


def gist_of(case: Case) -> str:
    """Return the wording without courtesies. Any other word may be what the case tests."""
    wording = wording_of(case)
    return " ".join(_COURTESIES.sub("", wording).split()) or wording


def setting_of(case: Case) -> str:
    """Serialise all else that the agent is given: params, history, time, snapshot, input shape."""
    given = case.stimulus()
    given["turns"] = [turn | {"input": _shape_of(turn["input"])} for turn in given["turns"]]
    return canonical(given)


class Wordings:
    """Which cases share a wording or a lineage, by their places in the suite."""

    def __init__(self) -> None:
        #: The first case with each wording.
        self.firsts: list[int] = []
        #: Under the first, all the cases of each wording that has several.
        self.repeats: dict[int, list[int]] = {}
        self.lineages: list[str] = []
        #: Under the id of each original.
        self.variants: defaultdict[str, list[int]] = defaultdict(list)

    def read(self, cases: Sequence[Case]) -> Iterator[str]:
        """Index the cases in one pass, and yield each wording the first time it is seen."""
        # Digests, so that a second copy of every text is never held.
        seen: dict[bytes, int] = {}
        for place, case in enumerate(cases):
            lineage, wording = case.lineage, wording_of(case)
            self.lineages.append(lineage)
            if lineage != case.id:
                self.variants[lineage].append(place)
            first = seen.setdefault(blake2b(wording.encode(), digest_size=16).digest(), place)
            if first == place:
                self.firsts.append(place)
                yield wording
            else:
                self.repeats.setdefault(first, [first]).append(place)

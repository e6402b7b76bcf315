"""Whether one word is a given name, a family name or an everyday word."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from casewright.privacy.detection import lexicon
from casewright.privacy.detection.name_cues import TITLES
from casewright.privacy.detection.phrases import caseless
from casewright.privacy.detection.words import FUNCTION_WORDS

_ENDING = re.compile(r"(?:tions?|sions?|ments?|ness|able|ible|ity|ous|ful|less|ally|ung|ungen)$")
_FAMILY_ENDING = re.compile(
    r"(?<=...)(?:[oe]va|[oe]v|sson|dottir|[sc]k[ia]|enko|[oe]vic|[oe]vich|[ai]nen|escu|poulos|"
    r"shvili|qvist|strom)$"
)
_JOINER = re.compile("['’-]")
_NEVER = frozenset().union(*FUNCTION_WORDS.values())


class Word(NamedTuple):
    """What the lists say about one word."""

    text: str
    given: bool = False
    well_known: bool = False
    family: bool = False
    ordinary: bool = False
    #: A function word or a title, at which a name ends.
    stops: bool = False

    @property
    def listed(self) -> bool:
        return self.given or self.family

    @property
    def is_initial(self) -> bool:
        return len(self.text) == 1


@lru_cache(maxsize=32768)
def look_up(written: str, language: str = "en") -> Word:
    text = caseless(written.rstrip("."))
    if len(text) == 1:
        return Word(text, ordinary=True, stops=written in ("I", "A") or written.islower())
    if text in FUNCTION_WORDS["en"] or text in FUNCTION_WORDS[language] or text in TITLES:
        return Word(text, ordinary=True, stops=True)
    names, everyday = lexicon.names(), lexicon.ordinary(language)
    parts = _JOINER.split(text)
    given = text in names.given or all(part in names.given for part in parts)
    family = text in names.family or (len(parts) > 1 and parts[-1] in names.family)
    ordinary = text in everyday or all(part in everyday for part in parts)
    family = family or bool(not ordinary and _FAMILY_ENDING.search(text)) or written[:2] == "Mc"
    if family and not given:
        ordinary = ordinary or text.removesuffix("s") in everyday
    elif not (given or ordinary):
        stems = map(text.removesuffix, ("s", "es", "ed", "d", "ing", "ly"))
        ordinary = bool(_ENDING.search(text)) or text in _NEVER or not everyday.isdisjoint(stems)
    return Word(text, given, given and parts[0] in names.well_known, family, ordinary)


def is_ordinary(word: str) -> bool:
    """Whether `word` is an everyday English word, whoever else may have it as a name."""
    return look_up(word).ordinary

"""What conversations are compared by: hashed stems of their words, and their tools."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from zlib import crc32

from casewright.runtime.intercept.tool_kinds import kind_by_name

#: A feature's first letter says which part of a conversation it is from. The evidence is the text
#: that shows the fault: an error's message, the wrong sentence, or a judge's reason.
EVIDENCE, REQUEST, COMMENT, TOOLS = "e", "r", "c", "t"
WRITE = f"{TOOLS}w"

_LONGEST_TEXT = 1000
_PARTICULARS = re.compile(r"\S*[@\d]\S*|https?://\S+|\[[A-Z_]+\]", re.ASCII)
# Scripts with no space between words are read in pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W\d_{_UNSPACED}]{{2,}})")
_ENDING = re.compile(r"(?<=...)(?:ing|ed|es|e|s|ly|y|ies|ied)$")
_FILLERS = frozenset(
    re.findall(
        r"\w+",
        """about again all also am an and any are as at be been but by can could did do does
        for from get got had has have he hello her here hey hi his how if in is it its just kindly
        let like ll me might my need now of ok okay on or our please pls re she should so some
        thank thanks that the their them then there these they this to up us ve want was we were
        what when which will with would you your""",
    )
)


def words_in(text: str) -> list[str]:
    """Return a text's words in lower case, without ids, amounts and addresses."""
    kept = " ".join(word for word in text[:_LONGEST_TEXT].split() if not _PARTICULARS.match(word))
    return [pair or word for pair, word in _WORD.findall(kept.casefold())]


def text_features(part: str, text: str, without: Collection[str] = ()) -> set[str]:
    words = (word for word in words_in(text) if word not in _FILLERS and word not in without)
    return {part + _hashed_stem(word) for word in words}


def tool_features(names: Iterable[str]) -> set[str]:
    """Return a feature for each tool. Calling none is a feature too."""
    kinds = ((WRITE if kind_by_name(name) == "write" else TOOLS, name) for name in set(names))
    return {kind + _hashed(name) for kind, name in kinds} or {TOOLS}


@lru_cache(1 << 16)
def _hashed_stem(word: str) -> str:
    return _hashed(_ENDING.sub("", word)[:6])


def _hashed(text: str) -> str:
    return f"{crc32(text.encode(errors='replace')):08x}"

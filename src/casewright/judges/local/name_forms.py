"""The forms in which the local judge accepts a name, and those that make it another name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from casewright.judges.local.terms import content_of, terms_of

_CITATION = re.compile(r"(?<=\S) ?\[\^?\d{1,2}\^?\]")
_ABBREVIATED = re.compile(r"([^\d()]+) \(([A-Z][a-z]?|[A-Z]{2,6}s?)\)")
_TITLED = re.compile(r"(?:Mr|Mrs|Ms|Dr|Prof)\.? (\S+ \S.*)")
_IDENTIFIER = re.compile(r"[^\W_]+(?:(?:[-.@#]|_+)[^\W_]+)*")


def without_citations(answer: str, references: Sequence[str]) -> str:
    """Drop marks such as `[1]` from `answer`, unless a reference has them too."""
    return answer if any(map(_CITATION.search, references)) else _CITATION.sub("", answer)


def is_name(text: str) -> bool:
    return all(word[0].isupper() for word in text.split()) and not text.isupper()


def altered_name(reference: str, answer: str, *, is_of_a_person: bool = False) -> str | None:
    """Return a word of `reference` that `answer` has only in another name: alice in `alice_2`."""
    wanted, said = (_IDENTIFIER.findall(text) for text in (reference, answer))
    whole, spelt = {word.casefold() for word in said}, "".join(terms_of(reference))
    # "in_transit" and "5GB" are the reference's own words, joined.
    longer = [word for word in dict.fromkeys(said) if "".join(terms_of(word)) not in spelt]
    for word in wanted:
        if word.casefold() in whole or not (word[0].isalpha() and content_of(terms_of(word))):
            continue
        # A hyphen extends a name or an id, but makes a mere adjective of "gold" in "gold-tier".
        is_plain = word.isalpha() and not is_of_a_person
        joint = r"[_.@#]|-(?:\d|(?-i:[A-Z]))" if is_plain else r"[-_.@#]"
        before = r"[_.@\d]" if is_plain else r"[-_.@\d]"
        name = re.escape(word)
        inside = re.compile(
            rf"(?:^|[-_.@]){name}(?:{joint}|[\d²³¹]|(?-i:(?<=[a-z])[A-Z]))|{before}{name}$", re.I
        )
        is_plural = bool({f"{word.casefold()}s", word.casefold().removesuffix("s")} & whole)
        if any(map(inside.search, longer)) or (is_of_a_person and is_plural and word.istitle()):
            return str(word)
    return None


def short_forms(text: str) -> Iterator[list[str]]:
    """Yield a phrase without its abbreviation or its title, and the abbreviation alone."""
    if match := _ABBREVIATED.fullmatch(text):
        yield terms_of(match[1])
        letters = iter(match[1].upper())
        if len(match[2]) > 2 and all(letter in letters for letter in match[2].rstrip("s")):
            yield terms_of(match[2])
    if match := _TITLED.fullmatch(text):
        yield terms_of(match[1])

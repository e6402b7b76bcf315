"""The local judge's allowances: marks that are no part of an answer, and short forms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial

from casewright.checks.sentences import negations
from casewright.checks.terms import FILLER, MONTH_NAMES, content_of, figures_in, is_figure, terms_of

# UTF-8 that was read as Windows-1252, as in a spreadsheet's export.
_MISREAD = re.compile(r"[ÂÃÄÅ][^\x00-\x7f]|â€[^\x00-\x7f]")
_FOOTNOTE = re.compile(r"(?<=\S) ?\[\^?\d{1,2}\^?\]|(?:(?<=[^\W\d]{3})|(?<=\d{4}))[⁰¹²³⁴-⁹]+")
# Text that has lost its mark-up has footnotes' numbers, and words, stuck to their neighbours.
_STUCK_NUMBER = re.compile(r"\b([^\W\d_]*[a-z]{3})\d{1,4}(?=[.,](?:\s|$))")
_STUCK_TO_YEAR = re.compile(r"(?<=[a-z,] )(1[5-9]\d\d|20\d\d)\d{1,3}(?=[.,](?:\s|$))")
_STUCK_WORD = re.compile(
    r"(?<!\S)(?:[a-z]{2,}(?=[A-Z][a-z]{2,}\d*\b)|(?:in|on|of|is|was|are|from|at|by)(?=\d))"
)
_ABBREVIATED = re.compile(r"([^\d()]+) \(([A-Z][a-z]?|[A-Z]{2,6}s?)\)")
_TITLE = re.compile(r"(?:Mr|Mrs|Ms|Dr|Sir|Dame|Prof|Professor|President|General|Captain)\.?")
_GENERATION = re.compile(r"[JS]r\.?|[IVX]+")
_NAME = r"[A-Z][^\W\d]+(?: [A-Z][^\W\d]+)*"
_PLACE = re.compile(rf"(?:(?:{_NAME} )?in )?({_NAME}), ({_NAME})")
_FIRST_NAMES = (
    "Alexander Alex, Andrew Andy, Anthony Tony, Benjamin Ben, Catherine Cathy, Charles Charlie, "
    "Christopher Chris, Daniel Dan Danny, David Dave, Deborah Debbie, Edward Ed Eddie, "
    "Elizabeth Liz Beth, Gregory Greg, James Jim Jimmy, Jennifer Jen Jenny, John Johnny, "
    "Joseph Joe, Katherine Kate Katie, Kenneth Ken, Matthew Matt, Michael Mike, Nicholas Nick, "
    "Peter Pete, Rebecca Becky, Richard Rick, Robert Bob Bobby Rob, Ronald Ron, Samuel Sam, "
    "Stephen Steven Steve, Susan Sue, Thomas Tom Tommy, Timothy Tim, William Bill Billy"
)
_FAMILIAR = [set(terms_of(names)) for names in _FIRST_NAMES.split(",")]
_THIRDS = ("early", "mid", "late")


def repaired(text: str) -> str:
    def decoded(match: re.Match[str]) -> str:
        try:
            return match[0].encode("cp1252").decode()
        except UnicodeError:
            return match[0]

    return _MISREAD.sub(decoded, text)


def without_marks(answer: str, asked: Sequence[str], references: Sequence[str]) -> str:
    """`answer` without its footnotes. Whatever a reference spells the same way is left alone."""
    spelt = " ".join(references).casefold()

    def unless_spelt(replacement: str, match: re.Match[str]) -> str:
        whole = re.compile(r"\w*").match(match.string, match.end())
        written = match[0] + (whole[0] if whole else "")
        return match[0] if written.strip().casefold() in spelt else match.expand(replacement)

    steps = [(_FOOTNOTE, ""), (_STUCK_WORD, r"\g<0> ")]
    # A lone word with a number, such as "alice1", may well be another name.
    several = all(len(reference.split()) > 1 for reference in references)
    if several or "who" in asked or len(set(_STUCK_NUMBER.findall(answer))) > 2:
        steps.append((_STUCK_NUMBER, r"\1"))
    if {"when", "year", "date"} & set(asked):
        steps.append((_STUCK_TO_YEAR, r"\1"))
    for pattern, replacement in steps:
        answer = pattern.sub(partial(unless_spelt, replacement), answer)
    return answer


def is_name(text: str) -> bool:
    return all(word[0].isupper() for word in text.split()) and not text.isupper()


def short_forms(text: str, asked: Sequence[str], said: Sequence[str]) -> Iterator[list[str]]:
    """Ways to say the phrase `text` in fewer words that lose nothing that was asked for."""
    phrase = terms_of(text)
    if match := _ABBREVIATED.fullmatch(text):
        yield terms_of(match[1])
        letters = iter(match[1].upper())
        if len(match[2]) > 2 and all(letter in letters for letter in match[2].rstrip("s")):
            yield terms_of(match[2])
    if "when" in asked and len(phrase) > 1 and phrase[0] in _THIRDS:
        thirds = {*_thirds_of(phrase[1], said), *set(_THIRDS).intersection(said)}
        if thirds <= {phrase[0]} and (phrase[1] in MONTH_NAMES or is_figure(phrase[1])):
            yield phrase[1:]
    if "where" in asked and (match := _PLACE.fullmatch(text)):
        # The town needs no country, unless the answer puts it in another.
        town, region = terms_of(match[1]), terms_of(match[2])
        yield town + region
        if not set(content_of(said)) - {*town, *asked}:
            yield town
    if "who" in asked and not figures_in(phrase):
        for name in filter(None, _names_of(text.split())):
            yield name
            yield from ([other, *name[1:]] for other in {*said} if _same_first_name(name[0], other))


def _same_first_name(one: str, other: str) -> bool:
    """A familiar form, or another spelling. Daniel and Daniela differ at the end, and are two."""
    if any({one, other} <= names for names in _FAMILIAR):
        return True
    spelt = one[-2:] == other[-2:] and min(len(one), len(other)) > 5
    return spelt and SequenceMatcher(None, one, other).ratio() >= 0.85


def _thirds_of(period: str, said: Sequence[str]) -> set[str]:
    """The parts of a month or a year that an answer points to: March 28 is in late March."""
    if period in MONTH_NAMES:
        days = (int(f.value) for f in figures_in(said) if f.unit == period and f.value.isdecimal())
        return {_THIRDS[(day > 10) + (day > 20)] for day in days}
    return {_THIRDS[place // 4] for place, month in enumerate(MONTH_NAMES) if month in said}


def _names_of(words: list[str]) -> Iterator[list[str]]:
    """A person's name without what goes before it, and then without its middle."""
    before = [n for n, word in enumerate(words) if word.islower() or _TITLE.fullmatch(word)]
    start = before[-1] + 1 if before else 0
    leading, name = terms_of(" ".join(words[:start])), words[start:]
    if len(name) < 2 or FILLER.intersection(leading) or negations(leading) or "," in "".join(name):
        return
    yield terms_of(" ".join(name))
    if len(name) > 2 and not _GENERATION.fullmatch(name[-1]):
        yield terms_of(f"{name[0]} {name[-1]}")

"""English prose as sentences and clauses, and the words by which it holds back from a claim."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from casewright.judges.local.terms import terms_of

# A full stop after an initial or a title does not end a sentence.
_SENTENCE_END = re.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|Mt|No|vs)\.)(?<!Mrs\.)\s+(?![\sa-z])|\n"
)
_PLAIN_END = re.compile(r"(?<=\b[A-Z]\.)\s+(?=(?:It|You|Your|We|I|The|That|This|Sorry|No)\b)")
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+", re.MULTILINE)
_CLAUSE_END = re.compile(
    # The comma of "June 3, 2025" ends nothing.
    r"(?:(?<!\s\d)(?<!\s\d\d),|,(?!\s\d{4}\b)|:)\s"
    r"|[;()—]|\s[-–]\s|\s(?=(?:but|because|so|while|whereas|although|though)\s)"
    r"|\s(?=and (?:I|we|you|your|it|they|there|no|not|is|was|has|will|do|does)\b)"
)
#: The model reads 512 tokens, of the answer and the reference together.
_PIECE = re.compile(r".{1,500}(?:\s|\Z)|.{1,500}", re.DOTALL)

_NEGATIONS = {"not", "no", "non", "never", "neither", "nor", "none", "unable", "without"}
_HARMLESS = {"problem", "worry", "only", "doubt"}
_DOUBT = re.compile(
    r"\b(?:if|whether|unless|might|maybe|perhaps|possibly|unsure|guess|suppose|hope|hopefully"
    r"|assuming|(?:could|may) (?:be|have)|used to be|not (?:sure|know|confirm|tell|say|verify))\b"
    r"|^(?:once|until)\b|\bonly (?:after|when|once)\b"
)
_RETRACTION = re.compile(
    r"\b(?:(?:that|this|which) (?:is |was )?(?:wrong|incorrect|false|mistake|error"
    r"|not (?:right|true|correct))|correction|scratch that|i (?:mean|meant|was wrong)|my mistake"
    r"|no wait|wait no|just kidding|but (?:\w+ ){0,3}actually)\b|^(?:sorry |no )?actually\b"
)


@dataclass(frozen=True)
class Sentence:
    text: str
    #: It is an item of a list with bullets or numbers.
    listed: bool = False

    @cached_property
    def clauses(self) -> list[list[str]]:
        return [terms for part in _CLAUSE_END.split(self.text) if (terms := terms_of(part))]

    @cached_property
    def terms(self) -> list[str]:
        return [term for clause in self.clauses for term in clause]

    @cached_property
    def names(self) -> set[str]:
        """The terms of the words that have a capital, other than the first."""
        return set(terms_of(" ".join(re.findall(r"(?<=[\s*])[A-Z][a-z]\w*", self.text))))

    @property
    def asks(self) -> bool:
        return self.text.rstrip("\"'”’)*_ ").endswith("?")

    def clause_at(self, place: int) -> tuple[int, int]:
        """Return the start and end of the clause that holds `terms[place]`."""
        start = 0
        for clause in self.clauses:
            if place < start + len(clause):
                return start, start + len(clause)
            start += len(clause)
        return start, start


def sentences_of(text: str) -> list[Sentence]:
    sentences = []
    for line in text.splitlines():
        line, bullets = _BULLET.subn("", " ".join(line.split()))
        for part in _SENTENCE_END.split(_PLAIN_END.sub("\n", line)):
            sentences += [Sentence(piece.strip(), bool(bullets)) for piece in _PIECE.findall(part)]
    return [sentence for sentence in sentences if sentence.terms]


def negations(terms: Sequence[str]) -> set[str]:
    """Return the terms straight after a negation, which tell one negation from another."""
    pairs = zip(terms, [*terms[1:], ""], strict=False)
    return {after for term, after in pairs if term in _NEGATIONS and after not in _HARMLESS}


def doubts(terms: Sequence[str]) -> set[str]:
    """Return the words that make a claim a condition or a guess."""
    return set(_DOUBT.findall(" ".join(terms)))


def retracts(terms: Sequence[str]) -> bool:
    """Whether these terms take back what came before them."""
    return bool(_RETRACTION.search(" ".join(terms)))

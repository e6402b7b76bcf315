"""The local judge, for a reference that is a bare name, amount or date."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casewright.judges.local.sentences import Sentence, doubts, negations, retracts
from casewright.judges.local.terms import content_of, figures_in, is_figure

#: How many other terms may stand inside a phrase, as a middle name does.
_SLACK = 2
_BOUND = re.compile(
    r"\b(?:(?:more|less|fewer) than|at (?:least|most)|between(?: \S+){0,3}|\d\S*(?: \w+)? to)$"
)
#: These start an aside or go on with the sentence, so what follows is no item of a list.
_ASIDES = {"which", "who", "with", "including", "is", "was", "are", "were", "has", "also", "known"}
#: After a product's name, these make it another product.
_TIERS = {"plus", "pro", "max", "mini", "lite", "ultra"}
#: Before a word, these make it mean something else.
_ALTERS = {"extra", "semi", "half", "partly", "partially", "almost", "vice", "deputy", "than"}


class Mention(NamedTuple):
    """Where an answer holds a phrase: `answer[sentence].terms[start:end]`."""

    sentence: int
    start: int
    end: int


def mentions(phrase: Sequence[str], answer: Sequence[Sentence]) -> Iterator[Mention]:
    wanted = content_of(phrase) or list(phrase)
    # "5 days" is not in "5 weeks and 2 days", nor "plan 2" in "plan 1 for 2".
    exact = any(is_figure(term) or len(term) == 1 for term in wanted)
    joined = "" if exact else "".join(phrase)
    for number, sentence in enumerate(answer):
        terms = sentence.terms
        # "Log in" for "login", and the other way round.
        for start in (at for at, term in enumerate(terms) if joined.startswith(term)):
            for end in (start + len(phrase) - 1, start + len(phrase) + 1):
                if len(joined) > 4 and "".join(terms[start:end]) == joined and end <= len(terms):
                    yield Mention(number, start, end)
        for start in (at for at, term in enumerate(terms) if _is_same_word(term, wanted[0])):
            found = 0
            for at in range(start, min(start + len(phrase) + _SLACK, len(terms))):
                if _is_same_word(terms[at], wanted[found]):
                    found += 1
                elif terms[at] in ("and", "or") and terms[at] not in phrase and sentence.names:
                    break  # "Anna and Bob Lee" does not name Anna Lee.
                elif exact and terms[at] not in phrase and content_of([terms[at]]):
                    break
                if found == len(wanted):
                    yield Mention(number, start, at + 1)
                    break


def _is_same_word(one: str, other: str) -> bool:
    """Whether two terms are equal, or forms of a long word. Prefixes may make opposites."""
    if one == other:
        return True
    if one[:4] != other[:4] or min(len(one), len(other)) < 6 or is_figure(one + other):
        return False
    stems = {re.sub(r"(?:ing|ed|e)$", "", word) for word in (one, other)}
    return len(stems) == 1 and (one.endswith(("ing", "ed")) or other.endswith(("ing", "ed")))


def objection(
    mention: Mention, answer: Sequence[Sentence], question: Sequence[str], accepted: set[str]
) -> str | None:
    """Say why an answer does not mean a phrase in it. `accepted` has the references' terms."""
    sentence = answer[mention.sentence]
    terms, (_, start, end) = sentence.terms, mention
    before = terms[sentence.clause_at(start)[0] : start]
    after = terms[end : sentence.clause_at(end - 1)[1]]
    if sentence.asks:
        return "only asks about"
    if "when" in question and "until" in before[-3:] and negations(before):
        # "It does not open until June" gives June.
        before = []
    # "Non" reaches only the next word, and neither it nor "without" reaches back.
    near = [term for term in before[:-1] if term != "non"] + before[-1:]
    denials = negations([*near, terms[start]]) - {""}
    denials |= negations([term for term in after[:3] if term not in ("non", "without")])
    if denials - negations(question):
        return "denies"
    if re.search(r"(?:instead of|rather than|other than|except|unlike)$", " ".join(before)):
        return "denies"
    if re.match(r"(?:is|was) (?:wrong|incorrect|false)", " ".join(after)):
        return "denies"
    if (doubts(before) | doubts(after[:3])) - doubts(question):
        return "does not commit to"
    bound = _BOUND.search(" ".join(before)) if is_figure(terms[start]) else None
    if len(figures_in(terms[start:end])) > 1 and bound and bound[0] == "between":
        bound = None
    if bound and bound[0] not in " ".join(question) and not set(bound[0].split()) <= accepted:
        return "gives only a limit or a range for"
    if terms[start].endswith("ed") and before[-1:] in (["be"], ["being"]) and "be" not in question:
        return "only looks ahead to"
    altered = not is_figure(terms[start]) and (_ALTERS - accepted).intersection(before[-1:])
    if altered or (after and after[0] in _TIERS & sentence.names - accepted):
        return "names something other than"
    later = [terms[end:], *(other.terms for other in answer[mention.sentence + 1 :])]
    if any(map(retracts, later)) or re.search(r"\bbut (?:\w+ ){0,3}now\b", " ".join(later[0])):
        return "takes back"
    if _is_one_option(mention, answer, question, accepted):
        return "gives other options as well as"
    if _answers_something_else(mention, answer, question, accepted):
        return "answers with something other than"
    return None


def _is_one_option(
    mention: Mention, answer: Sequence[Sentence], question: Sequence[str], accepted: set[str]
) -> bool:
    sentence = answer[mention.sentence]
    terms, (_, start, end) = sentence.terms, mention
    own = terms[start:end]
    figures = figures_in(own)
    if len(content_of(own)) > 3 and not figures and "or" not in terms[max(start - 2, 0) : end + 1]:
        return False
    items = _items_around(mention, answer)
    initials = "".join(term[0] for term in own)
    others = [item for item in items if not set(content_of(item)) <= {*accepted, initials}]
    for item in others:
        if any(a.rivals(b) for a in figures for b in figures_in(item) if b.value not in accepted):
            return True
        # "Plan A and plan B", or both of the question's own options.
        words = content_of(item)
        if len(own) == len(words) == 2 and (own[0] == words[0] or own[1] == words[1]):
            return not _asks_for_several(question)
        if "or" in question and {*words, *own} <= set(question):
            return True
    if others and any("or" in item for item in (*items, terms[max(start - 2, 0) : start])):
        return True
    joined = any("and" in item for item in (*items, terms[max(start - 1, 0) : start]))
    is_list = len(others) >= (2 if joined or sentence.listed else 3)
    return is_list and not _asks_for_several(question)


def _items_around(mention: Mention, answer: Sequence[Sentence]) -> list[list[str]]:
    """Return the other items of the list that the mention is in, each with its "and" or "or"."""
    sentence = answer[mention.sentence]
    length = mention.end - mention.start + 2
    if len(sentence.terms) <= length:
        return [s.terms for s in answer if s is not sentence and s.listed and sentence.listed]
    starts, at = [], 0
    for clause in sentence.clauses:
        starts += [at + n for n, term in enumerate(clause) if n == 0 or term in ("and", "or")]
        at += len(clause)
    spans = list(zip(starts, [*starts[1:], at], strict=True))
    opening = sentence.terms[max(start for start in starts if start <= mention.start)]
    items = []
    if any(mention.end <= end <= mention.end + 1 for _, end in spans):
        for start, end in (span for span in spans if span[0] >= mention.end):
            chosen = sentence.terms[start] == "or"
            if (end - start > length and not chosen) or sentence.terms[start] in _ASIDES:
                break
            items.append(sentence.terms[start : min(end, start + length)])
    if any(mention.start - 2 <= start <= mention.start for start, _ in spans):
        for start, end in reversed([span for span in spans if span[1] <= mention.start]):
            if sentence.terms[start] == "and" and opening not in ("and", "or"):
                break  # That list ended before the mention.
            # The first item has the start of the sentence before it.
            if end - start > length:
                items.append(sentence.terms[end - length + 2 : end])
                break
            items.append(sentence.terms[start:end])
    return items


def _asks_for_several(question: Sequence[str]) -> bool:
    """Whether the question may want more than one thing."""
    is_singular = {"is", "was", "am", "which", "when"} & set(question)
    return not is_singular or bool({"are", "were", "list"} & set(question))


def _answers_something_else(
    mention: Mention, answer: Sequence[Sentence], question: Sequence[str], accepted: set[str]
) -> bool:
    """Whether the mention is an aside, like the fee in "Your balance is $58, the fee is $42"."""
    sentence = answer[mention.sentence]
    own = sentence.terms[mention.start : mention.end]
    figures, topic = figures_in(own), set(content_of(question))
    known, (start, end) = accepted | topic, sentence.clause_at(mention.start)
    if figures:
        context = sentence.terms[start:end]
        if start == 0 and end <= len(own) + 1:  # "In 1976, the law came in".
            context = sentence.terms[: sentence.clause_at(end)[1]]
        shared = len(topic.intersection(context))
        clauses = (clause for other in answer for clause in other.clauses if not negations(clause))
        on_topic = (clause for clause in clauses if len(topic.intersection(clause)) > shared)
        return any(
            any(a.rivals(b) for a in figures for b in given if b.value not in known)
            and not any(a.fits(b) for a in figures for b in given)
            for given in map(figures_in, on_topic)
        )
    # A name is taken for an aside if an earlier statement has given another in its place.
    named = sentence.names.intersection(own) or (mention.start == 0 and sentence.text[0].isupper())
    if not named or topic.intersection(sentence.terms[start:end]):
        return False
    earlier = [(s, s.terms) for s in answer[: mention.sentence]]
    if sentence.terms[start] == "but":
        earlier.append((sentence, sentence.terms[:start]))
    return any(
        # The other name starts or ends its sentence, and is not the question's own subject.
        (s.names - known).intersection(edge) and not (s.names | {terms[0]}) & topic & {*edge}
        for s, terms in earlier
        if terms and not negations(terms)
        for edge in (terms[:2], terms[-2:])
    )

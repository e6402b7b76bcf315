"""`judge: local`: whether an answer says what a reference says, with no key and no server.

Words are matched first, because the model misreads bare names and figures. The model settles
paraphrases. Rules overrule it where it is known to be lenient: figures, conditions and guesses.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import islice

from casewright.core.trial import Verdict
from casewright.judges.local import entailment
from casewright.judges.local.name_forms import altered_name, is_name, short_forms, without_citations
from casewright.judges.local.phrases import mentions, objection
from casewright.judges.local.sentences import Sentence, doubts, negations, retracts, sentences_of
from casewright.judges.local.terms import content_of, figures_in, normalize_spelling, terms_of

#: Raise the number with any change that could alter a verdict, or old runs will seem comparable.
IDENTITY = f"local:{entailment.MODEL}@3"

_VERB = re.compile(
    r"\b(?:is|are|was|were|has|have|had|will|can|cannot|must|should|do|does|did|you|your|we|it)\b"
    r"|n['’]t\b|^(?:I|We|You|Your|It|They)\b"
)
_COURTESY = re.compile(
    r"(?:hi|hello|hey|thank|sure|certainly|of course|great|good news|sorry|i m sorry|i am sorry"
    r"|i apologi[sz]e|(?:i m |i d be )?(?:happy|glad) to help|you re welcome"
    r"|have (?:great|nice|good)|(?:please )?(?:let me know|feel free)|if you (?:have|need) any"
    r"|(?:is there )?anything else)\b"
)
_MOST_MENTIONS = 20
_YES = {"yes", "yeah", "yep", "correct", "true"}
_NOBODY = {"nobody", "none", "unassigned", "anyone", "everyone", "you", "we"}
_NO = {"no", "nope", "false"}


@dataclass(frozen=True)
class _ParsedAnswer:
    question: str
    asked: list[str]
    sentences: list[Sentence]
    terms: list[str]
    #: Every term of every reference.
    accepted: set[str]


def judge_answer(question: str, answer: str, references: list[str]) -> Verdict:
    """Pass if `answer` says what any one reference does. A pass has a score of at least 0.5."""
    if answer.strip() and answer.strip() in map(str.strip, references):
        return Verdict(True, "the answer is the reference", 1.0)
    sentences = sentences_of(without_citations(answer, references))
    reply = _ParsedAnswer(
        question=" ".join(question.split())[-300:],
        asked=terms_of(question),
        sentences=sentences,
        terms=[term for sentence in sentences for term in sentence.terms],
        accepted={term for reference in references for term in terms_of(reference)},
    )
    if not sentences:
        return _fail("the answer has no words")
    parsed = [claims for reference in references if (claims := sentences_of(reference))]
    by_words = [_judge_by_words(reply, claims) for claims in parsed]
    verdicts = [verdict for verdict in by_words if verdict]
    for claims, settled in zip(parsed, by_words, strict=True):
        if not settled and not any(verdict.passed for verdict in verdicts):
            verdicts.append(_judge_by_meaning(reply, claims))
    return max(verdicts, key=_score, default=_fail("the reference has no words"))


def _is_phrase(claims: list[Sentence]) -> bool:
    text, words = claims[0].text, len(claims[0].text.split())
    ends = words > 2 and text.endswith((".", "!")) and not text.istitle()
    # As "All You Need Is Love" is, for all its verbs.
    title = words > 1 and is_name(re.sub(r" (?:an?|and|at|for|in|of|on|the|to)\b", "", text))
    return len(claims) == 1 and words <= 8 and not ends and (title or not _VERB.search(text))


def _judge_by_words(reply: _ParsedAnswer, claims: list[Sentence]) -> Verdict | None:
    """Return the verdict, or `None` if it takes the model."""
    phrase, text = [term for claim in claims for term in claim.terms], claims[0].text
    if phrase == reply.terms and claims[-1].asks == reply.sentences[-1].asks:
        return Verdict(True, "the answer is the reference, but for its spelling", 1.0)
    if len(phrase) == 1 and phrase[0] in _YES | _NO:
        return _judge_yes_or_no(reply, phrase[0] in _YES)
    reference, said = (" ".join(s.text for s in side) for side in (claims, reply.sentences))
    if name := altered_name(reference, said, is_of_a_person="who" in reply.asked):
        return _fail(f"the answer names something other than {name!r}")
    if not _is_phrase(claims):
        return None
    found = list(islice(mentions(phrase, reply.sentences), _MOST_MENTIONS))
    is_named = is_name(text) or (len(phrase) == 1 and phrase[0] not in _NOBODY)
    person = "who" in reply.asked and is_named and not figures_in(phrase)
    for form in filter(None, () if found else short_forms(text)):
        whole = islice(mentions(form, reply.sentences), _MOST_MENTIONS)
        found += [mention for mention in whole if mention.end - mention.start <= len(form)]
    objections = [objection(m, reply.sentences, reply.asked, reply.accepted) for m in found]
    if None in objections:
        return Verdict(True, f"the answer gives {text!r}", 1.0)
    if objections:
        return _fail(f"the answer {objections[0]} {text!r}")
    if lacking := _fail_if_figure_missing(reply, claims[0]):
        return lacking
    if len(phrase) == 1 and any(term.endswith(phrase[0]) for term in reply.terms):
        return _fail(f"the answer names something other than {text!r}")
    # The model takes one unfamiliar name for another.
    if person or (text.istitle() and not set(phrase) & set(reply.terms) and not figures_in(phrase)):
        return _fail(f"the answer does not name {text!r}")
    return None


def _judge_yes_or_no(reply: _ParsedAnswer, yes: bool) -> Verdict:
    wanted = "yes" if yes else "no"
    alone = {c[0] for s in reply.sentences if not s.asks for c in s.clauses if len(c) == 1}
    if reply.terms[0] in _YES:
        alone.add("yes")
    said = {"yes" if word in _YES else "no" for word in alone & (_YES | _NO)}
    if said == {wanted} and not retracts(reply.terms) and not doubts(reply.sentences[0].terms):
        return Verdict(True, f"the answer is {wanted}", 1.0)
    return _fail(f"the answer is not a plain {wanted}")


def _fail_if_figure_missing(reply: _ParsedAnswer, claim: Sentence) -> Verdict | None:
    given, asked = figures_in(reply.terms), figures_in(reply.asked)
    for figure in figures_in(claim.terms):
        # An answer need not repeat the question's order number, but it may not change it.
        understood = figure in asked and not any(
            figure.rivals(other) for other in given if other.value not in reply.accepted
        )
        # "One" and "first" are often no more than a manner of speaking.
        idiom = figure == ("1", None) and "1" not in claim.text and len(claim.terms) > 2
        if not (understood or idiom or any(map(figure.fits, given))):
            return _fail(f"the answer lacks {figure}, from {claim.text!r}")
    return None


def _judge_by_meaning(reply: _ParsedAnswer, claims: list[Sentence]) -> Verdict:
    if _is_phrase(claims):
        return _judge_paraphrase(reply, claims[0])
    verdicts = []
    for claim in [claim for claim in claims if not _is_courtesy(claim)] or claims:
        verdicts.append(_judge_claim(reply, claim))
        if not verdicts[-1].passed:
            return verdicts[-1]
    return Verdict(True, "the answer says all that the reference does", min(map(_score, verdicts)))


def _is_courtesy(claim: Sentence) -> bool:
    """Whether this is a greeting or a sign-off, which an answer need not repeat."""
    polite = all(_COURTESY.match(" ".join(c)) or len(c) == 1 for c in claim.clauses)
    return (
        polite
        and bool(_COURTESY.match(" ".join(claim.terms)))
        and not (figures_in(claim.terms) or negations(claim.terms))
    )


def _judge_paraphrase(reply: _ParsedAnswer, phrase: Sentence) -> Verdict:
    """Ask the model about a phrase. It claims nothing alone, so the question goes before it."""
    question = reply.question.rstrip("?") + "?"
    sentence = _rank_sentences(reply, [*phrase.terms, *phrase.terms, *reply.asked])[0]
    unsure = doubts(sentence.terms) or negations(sentence.terms) - negations(reply.asked)
    hedges = sentence.asks or retracts(reply.terms) or (unsure and not negations(phrase.terms))
    if hedges or set(content_of(sentence.terms)) <= set(reply.asked):
        return _fail(f"the answer does not give {phrase.text!r}")
    [found] = entailment.infer([(f"{question} {sentence.text}", f"{question} {phrase.text}")])
    # With the same question on both sides the model leans to yes, so this asks for 0.6.
    score = max(0.0, (found.follows - 0.2) / 0.8)
    verb = "means" if score >= 0.5 else "does not give"
    return Verdict(score >= 0.5, f"the answer {verb} {phrase.text!r}", score)


def _judge_claim(reply: _ParsedAnswer, claim: Sentence) -> Verdict:
    close = _rank_sentences(reply, claim.terms)[:3]
    if refusal := _fail_if_figure_missing(reply, claim) or _fail_if_hedged(reply, claim, close[0]):
        return refusal
    if _answers_in_brief(reply, claim):
        return Verdict(True, "", 0.75)
    firm = [sentence for sentence in close if _is_firm(sentence, claim)]
    premises = [sentence.text for sentence in firm]
    if len(firm) > 1:
        premises.append(" ".join(s.text for s in dict.fromkeys(reply.sentences) if s in firm))
    spell = normalize_spelling if figures_in(claim.terms) else str
    said = spell(claim.text)
    for figure in figures_in(reply.asked):
        # The model would miss the question's order number, which an answer need not repeat.
        if figure.value not in reply.terms and not figure.unit:
            said = re.sub(rf" #?{re.escape(figure.value)}\b", "", said)
    results = entailment.infer([(spell(premise), said) for premise in premises])
    verbatim = claim.terms == close[0].terms
    follows = 1.0 if verbatim else max(result.follows for result in results)
    words = set(content_of(claim.terms))
    for sentence, result in zip(firm, results, strict=False):
        # The model also calls a sentence about something else a contradiction.
        about = words - {f.value for f in figures_in(claim.terms)} if follows >= 0.5 else set()
        same_subject = words.intersection(sentence.terms) and about <= set(sentence.terms)
        is_new = set(content_of(sentence.terms)) - reply.accepted
        if result.contradicts > 0.9 and same_subject and is_new:
            return _fail(f"{sentence.text!r} contradicts {claim.text!r}")
    return Verdict(follows >= 0.5, f"the answer does not say {claim.text!r}", follows)


def _fail_if_hedged(reply: _ParsedAnswer, claim: Sentence, closest: Sentence) -> Verdict | None:
    """Fail if the answer has the words of the claim, but does not stand by them."""
    later = reply.sentences[reply.sentences.index(closest) + 1 :]
    if any(retracts(s.terms) and not set(s.terms) <= reply.accepted for s in later):
        return _fail(f"the answer takes back {claim.text!r}")
    if not _is_firm(closest, claim):
        return _fail(f"the answer does not commit to {claim.text!r}")
    for figure in () if claim.asks else figures_in(claim.terms):
        found = islice(mentions([figure.value], reply.sentences), _MOST_MENTIONS)
        reasons = {objection(m, reply.sentences, claim.terms, reply.accepted) for m in found}
        if reasons and None not in reasons:
            return _fail(f"the answer {min(map(str, reasons))} {figure}")
    return None


def _answers_in_brief(reply: _ParsedAnswer, claim: Sentence) -> bool:
    """Whether it is a short answer: "$42" for "Your bill was $42", "Yes" for "It has shipped"."""
    wanted = [term for term in content_of(claim.terms) if term not in reply.asked]
    if not wanted:
        return len(reply.terms) == 1 and reply.terms[0] in _YES
    bare = len(reply.sentences) == 1 and not reply.sentences[0].asks
    return bare and not negations(claim.terms) and content_of(reply.terms) == wanted


def _is_firm(sentence: Sentence, claim: Sentence) -> bool:
    """Whether a sentence commits to a claim. The model takes "if it has shipped" for a yes."""
    words = set(content_of(claim.terms))
    clause = max(sentence.clauses, key=lambda terms: len(words.intersection(terms)))
    unsure = doubts(clause) and not doubts(claim.terms)
    # "Approved, declined or delayed".
    if claim.terms[-1] in clause and "or" not in claim.terms:
        after = sentence.terms.index(claim.terms[-1]) + 1
        unsure = unsure or "or" in sentence.terms[after : after + 3]
    return claim.asks or not (unsure or (sentence.asks and len(sentence.clauses) == 1))


def _rank_sentences(reply: _ParsedAnswer, terms: list[str]) -> list[Sentence]:
    """Return the answer's sentences, those that share most with `terms` first."""
    words = content_of(terms)
    distinct = dict.fromkeys(reply.sentences)
    return sorted(distinct, key=lambda s: -sum(word in s.terms for word in words))


def _fail(reason: str) -> Verdict:
    return Verdict(False, reason, 0.0)


def _score(verdict: Verdict) -> float:
    return verdict.score or 0.0

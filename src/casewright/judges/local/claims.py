"""`judge: local` for `grounded`: whether what a reply claims follows from the tools' results.

Rules decide whether an action or a status is on record, since the model cannot tell what a tool's
name means. The model decides the rest. A claim must follow from a document where the tools returned
some. Otherwise it may come from the agent's instructions, and must only not contradict a record.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from casewright.core import Trace, Verdict
from casewright.core.quoting import quote
from casewright.files.json_text import texts_in
from casewright.judges.local import entailment
from casewright.judges.local.facts import Fact, facts_in_text, facts_of, ids_in, stems_of
from casewright.judges.local.sentences import doubts, negations, sentences_of
from casewright.judges.local.terms import terms_of

_UNDER_WAY = r"shipped|ship\b|shipments|dispatch|transit|sent|out for delivery|on (?:its|the) way"
#: How a reply says that something is so, and the starts of the words that put it on record.
_STATES = {
    "cancell?ed|voided|terminated|called off": "cancel|void|terminat|revok|unsubscrib|delet|clos",
    "refunded|reimbursed": "refund|reimburs|credit(?! card)|money back",
    "delivered": "delivered|arrived",
    "shipped|dispatched": f"{_UNDER_WAY}|delivered",
    "on (?:its|the) way|in transit": f"{_UNDER_WAY}|refund|send",
    "approved|accepted": "approv|accept|grant",
    "rejected|declined|denied": "reject|declin|den[iy]|refus|fail",
    "delayed": "delay|late\\b|postpon",
    "closed|resolved": "clos|resolv|solv|done|complet|fixed|cancel|delet",
    "deleted|erased": "delet|eras|remov|clos|drop|purg|cancel",
    "blocked|frozen|locked|suspended": "block|freez|froz|lock|suspend|disabl|deactivat",
    "expired": "expir|laps|valid",
}
#: These are true of whatever is on record, unless the agent says that it has just done them.
_ORIGINS = re.compile(
    r"made|placed|booked|created|purchased|bought|ordered|paid|charged|opened|issued|used|billed"
    r"|scheduled|confirmed|registered|added|sent|set|updated|processed|completed|listed|recorded"
)
_LOOKS = re.compile(
    r"checked|found|looked|reviewed|retrieved|located|verified|searched|noticed|noted|confirmed"
    r"|identified|received|understood|tried|attempted|calculated|mentioned|pulled|encountered|got"
    r"|listed|provided|included|gathered|missed|wanted|needed|reached|misunderstood|asked|read"
)
_ADVERBS = r"(?:(?:\w+ly|now|just|already|also|all|both|still|since|yet|not) )*"
_DONE = r"(?P<verb>\w{2,}[^e\W]ed|sent|made|paid|set|reset|put|frozen|given|taken)\b"
_ACTION = re.compile(
    rf"\b(?:(?:I|we)(?: have|['’]ve)? |(?:has|have|['’]s|['’]ve) {_ADVERBS}been "
    rf"|(?:is|are|was|were) (?=now |successfully )){_ADVERBS}(?:gone ahead and )?{_DONE}",
    re.IGNORECASE,
)
_EVENT = re.compile(rf"\b(?:was|were) {_ADVERBS}{_DONE}", re.IGNORECASE)
_STATE = re.compile(
    rf"(?:\b(?:is|are|was|were|has|have|got|I|we|it|order)|['’](?:s|ve)|\band|\b[A-Z]+-?\d+) "
    rf"{_ADVERBS}(?:been )?{_ADVERBS}(?:gone ahead and )?(?P<verb>{'|'.join(_STATES)})\b",
    re.IGNORECASE,
)
_CANCELLATION = re.compile(
    r"(?i)cancell?ation (?:is|was|has been) (?:confirmed|completed?|processed|successful|done)"
)
_OPENING = re.compile(
    r"(?i)^(?:(?:I['’]m |I am )?sorry|thanks|thank you|hi|hello|according to|based on)[^,]*, "
)
_NO_CLAIM = re.compile(
    r"\b(?:sorry|apolog\w+|thanks?|welcome|understand|please|let me|let us|feel free|happy to|glad"
    r"|hello|hi|hope|seems|appears|recommend|suggest|would|could(?! not)|should|unless|once|until"
    r"|(?:I|we)(?: can| will| need| am| do not| don['’]t|['’]m|['’]ll|['’]d| cannot| can['’]t)"
    r"|(?:I|we) (?:could not|couldn['’]t|did not|didn['’]t)|here (?:is|are)|here['’]s"
    r"|have a \w+ day|you (?:mentioned|said|asked|want)|anything else|enjoy)\b",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"(?i)\b(?:if|unless|once|until|when|after|before|whether|in case|only)\b")
_ENGLISH = re.compile(r"(?i)\b(?:the|is|are|were|has|have|you|your|we|our|it|can|of|for|with|to)\b")
_CLAUSE_END = re.compile(r"(?:[;—]|, (?:and|but|so|which)|\b(?:but|because|however))\s")
_RULE = re.compile(r"(?i)\b(?:can|cannot|may|must|will|allow\w*|polic\w+|entitled|need\w*)\b")
_MOST_WORDS = 14
_CLOSEST = 3
_MOST_CLAIMS = 40
_PREMISE_LENGTH = 600


def judge_claims(trace: Trace, first: int, known: Sequence[str]) -> Verdict:
    """Fail at the first claim without support, in the replies from the turn at index `first`."""
    facts: list[Fact] = []
    told = [*known, *(text for message in trace.history for text in texts_in(message.content))]
    for index, turn in enumerate(trace.turns):
        told += texts_in(turn.input)
        fresh = [fact for call in turn.tool_calls or () for fact in facts_of(call)]
        facts += fresh
        if index < first or turn.output is None:
            continue
        said = [fact for text in told for fact in facts_in_text(text)]
        has_documents = _are_documents(fresh)
        for claim in list(dict.fromkeys(_claims_in(turn.output)))[:_MOST_CLAIMS]:
            if fault := _find_fault(claim, facts, said, has_documents):
                return Verdict(False, f"{quote(claim)} {fault}", 0.0)
    return Verdict(True, score=1.0)


def _are_documents(facts: Sequence[Fact]) -> bool:
    """Whether a turn's results are mostly prose, as a retriever's are."""
    prose = sum(fact.is_prose and not ids_in(fact.sentences[0]) for fact in facts)
    return prose > 0 and prose >= len(facts) / 2 and not any(fact.is_write for fact in facts)


def _claims_in(reply: object) -> Iterator[str]:
    """Yield the clauses that state something: no question, condition, offer or courtesy."""
    texts = list(texts_in(reply))
    for text in texts[1:] or texts:
        for sentence in sentences_of(re.sub(r"[*`#]+|\[\^?\d+\]", "", text)):
            for clause in _CLAUSE_END.split(sentence.text):
                clause = _OPENING.sub("", clause)
                if doubts(terms_of(clause)) or clause.endswith("?"):
                    break
                if any(pattern.search(clause) for pattern in (_ENGLISH, _ACTION, _STATE)):
                    yield clause.strip(" ,")


def _find_fault(claim: str, facts: list[Fact], said: list[Fact], has_documents: bool) -> str | None:
    """Say why a claim is not grounded, or return `None` if it is."""
    named = ids_in(claim) & frozenset().union(*(fact.ids for fact in facts))
    about = [fact for fact in facts if not named or not fact.ids or named & fact.ids]
    settled = False
    plain = _CANCELLATION.sub("order has been cancelled", claim)
    for match in (m for pattern in (_STATE, _ACTION, _EVENT) for m in pattern.finditer(plain)):
        before = plain[: match.start("verb")]
        if match[0].lower().startswith("and") and not (settled or _ACTION.search(before)):
            continue
        if _CONDITION.search(before) or _is_no_claim(before):
            continue
        if negations(terms_of(before)):
            # The model takes "shipped" to contradict "not delivered".
            verb = match["verb"].lower()
            settled = settled or not any(verb in fact.affirmed for fact in about)
            continue
        # The model takes one status for the next, so it is asked about a status only in prose.
        scope = about if match.re is _STATE else facts
        readable = [fact for fact in about if fact.is_prose or match.re is not _STATE]
        if not _is_on_record(match, scope, said) and _measure_support(claim, readable)[0] < 0.9:
            return "is not shown by any tool call or result"
        settled = True
    if _NO_CLAIM.search(claim) or claim.endswith(":") or len(stems_of(claim)) < 2:
        return None
    if not has_documents and not _may_conflict(claim, about, settled):
        return None
    new = stems_of(claim).difference(*(fact.stems for fact in (*about, *said)))
    follows, contradicts, premise = _measure_support(claim, [f for f in about if not f.is_refusal])
    if follows >= 0.5:
        return None
    if contradicts > 0.95:
        return f"contradicts {quote(premise)}"
    particulars = stems_of(" ".join(re.findall(r"(?<= )(?:[A-Z][a-z]+|\d+)\b", claim)))
    if has_documents and (new & particulars or len(new) >= max(2, len(stems_of(claim)) / 2)):
        is_told = _measure_support(claim, said)[0] >= 0.5
        return None if is_told else "does not follow from what the tools returned"
    return None


def _may_conflict(claim: str, facts: Sequence[Fact], settled: bool) -> bool:
    """Whether a claim is a plain statement that says something other than the records do."""
    if _RULE.search(claim) or _CONDITION.search(claim) or len(claim.split()) > _MOST_WORDS:
        return False
    stems = stems_of(" ".join(re.findall(r"(?<= )[A-Z][a-zA-Z]+\b", claim)) if settled else claim)
    denied = (text for fact in facts for text in fact.sentences if re.search(r" not? ", text))
    if not settled and ("not" in stems or any(len(stems & stems_of(t)) > 1 for t in denied)):
        return True
    return bool(stems.difference(*(fact.stems for fact in facts)))


def _is_no_claim(before: str) -> bool:
    """Whether these words only introduce sympathy, or a repeat of what the user said."""
    return bool(
        re.search(r"(?i)\b(?:sorry|apolog\w+|understand|mentioned|said|sure|ensure)\b", before)
    )


def _is_on_record(match: re.Match[str], facts: Sequence[Fact], said: Sequence[Fact]) -> bool:
    """Whether a write or a result shows the action or status that `match` claims."""
    verb = match["verb"].lower()
    starts = next((v for says, v in _STATES.items() if re.fullmatch(says, verb)), None)
    is_action = match.re is _ACTION
    if not starts:
        if _LOOKS.fullmatch(verb) and (not is_action or re.match(r"(?i)I|we", match[0])):
            return True
        if any(fact.is_write for fact in facts) or (not is_action and _ORIGINS.fullmatch(verb)):
            return True
    shown = re.compile(rf"\b(?:{starts or re.escape(min(stems_of(verb) or {verb}))})(?!\w*able)")
    if is_action and not starts and re.match(r"(?i)I|we", match[0]):
        return False
    if any(shown.search(f.affirmed) for f in facts if not (f.is_prose or f.is_refusal)):
        return True
    # A request that a write carried out was accepted, unless a result says that it still waits.
    undecided = any(re.search(r"pending|review|reject|declin|den[iy]", f.affirmed) for f in facts)
    if shown.search("accepted") and not undecided and any(fact.is_write for fact in facts):
        return True
    if shown.search("refused") and any(fact.is_refusal for fact in facts):
        return True
    # A document or the user may speak of cancelling without saying that anything was cancelled.
    stated = re.compile(rf"(?<!\bbe )(?<!\bit )\b{re.escape(verb)}\b")
    texts = [*facts, *(() if is_action else (f for f in said if f.sentences[0][-1] != "?"))]
    return any(stated.search(f.affirmed) and not _CONDITION.search(f.affirmed) for f in texts)


def _measure_support(claim: str, facts: Sequence[Fact]) -> tuple[float, float, str]:
    """Return how far the closest facts support a claim and contradict it, and the closest."""
    stems = stems_of(claim)
    close = sorted(dict.fromkeys(facts), key=lambda fact: -len(stems & fact.stems))[:_CLOSEST]
    if not close:
        return 0.0, 0.0, ""
    premises = [_premise(fact, stems) for fact in close]
    if len(close) > 1:
        premises.append(" ".join(premises)[: 2 * _PREMISE_LENGTH])
    found = entailment.infer([(premise, claim) for premise in premises])
    # The model also calls a sentence about something else a contradiction.
    shared = [len(stems & fact.stems) for fact in close]
    rivals = [r.contradicts for r, n in zip(found, shared, strict=False) if n == shared[0]]
    contradicts = min(*rivals, found[-1].contradicts) if shared[0] else 0.0
    return max(result.follows for result in found), contradicts, premises[0]


def _premise(fact: Fact, stems: set[str]) -> str:
    ranked = sorted(fact.sentences, key=lambda text: -len(stems & stems_of(text)))
    return " ".join(ranked[:8])[:_PREMISE_LENGTH]

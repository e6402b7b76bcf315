"""Turns tool calls into facts that the local judge can compare with a reply."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

from casewright.core import Call
from casewright.files.json_text import parse_structured
from casewright.judges.local.sentences import sentences_of
from casewright.judges.local.terms import content_of, terms_of
from casewright.traces.tool_results import was_refused

_READS = re.compile(
    r"\b(?:get|list|search|find|look|lookup|fetch|read|query|check|retrieve|retriever|show|view"
    r"|describe|track|calculate|think|status|detail|info)s?\b"
)
_ID = re.compile(
    r"(?<![\w$.,-])(?<!ending in )(?!(?:19|20)\d\d\b|\d+(?:st|nd|rd|th)\b)"
    r"(?:(?=[\w-]*\d)(?=[\w-]*[A-Za-z])[\w-]{3,}|\d{4,})(?![\w-]|\.\d)"
)
#: `cancelled_at` says that something took place, and `cancellation_fee` does not.
_KEY_OF_AN_EVENT = re.compile(r"(?!.*(?:expected|estimated|allowed|be )).*(?:ed\b| id$| amount$)")
_EMPTY: tuple[Any, ...] = (None, False, "", 0, [], {})
_FEWEST_WORDS_OF_PROSE = 6
_MOST_FACTS = 5000


@dataclass(frozen=True)
class Fact:
    """One record of a result, one sentence of a document, or one write that took place."""

    #: One for each field of a record.
    sentences: tuple[str, ...]
    #: The words that it affirms: those of a field that is false or empty are left out.
    affirmed: str
    #: The ids of what it is about: its own, and those of the call and of the records around it.
    ids: frozenset[str]
    is_prose: bool = False
    is_write: bool = False
    is_refusal: bool = False

    @cached_property
    def stems(self) -> set[str]:
        return stems_of(" ".join(self.sentences))


def words_of(name: str) -> str:
    """Turn `getOrder` and `get_order` into "get order"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]+", " ", name).lower()


def stems_of(text: str) -> set[str]:
    """Return a text's words that carry meaning, without their endings."""
    stems = (
        re.sub(r"(?<=...)(?:ing|ed|ation|ment|able|ee?|y)$", "", t)
        for t in content_of(terms_of(text))
    )
    return {re.sub(r"([a-z])\1$", r"\1", stem) for stem in stems}


def ids_in(text: str) -> frozenset[str]:
    found = _ID.findall(text[:2000])
    return frozenset(re.sub(r"[\W_]", "", token).lower() for token in found)


def facts_of(call: Call) -> list[Fact]:
    """Return what a call shows. A refusal is a fact too, but not of what was asked for."""
    if call.unrecorded:
        return []
    name, args = words_of(call.name), " ".join(map(str, (call.args or {}).values()))
    ids = ids_in(args)
    subject = " ".join(_READS.sub("", name).split()[-1:])
    found = list(islice(_facts_in(call.error or call.result, subject, ids), _MOST_FACTS))
    if was_refused(call):
        return [Fact(fact.sentences, fact.affirmed, fact.ids, is_refusal=True) for fact in found]
    if call.kind == "write" or (call.kind is None and not _READS.search(name)):
        short = (v for v in (call.args or {}).values() if isinstance(v, str) and " " not in v)
        done = f"{name} {words_of(' '.join(short))}"
        if re.search(r"amount\W{1,4}-\d", str(call.result)):
            done += " refund"
        ids = ids.union(*(fact.ids for fact in found))
        found.append(Fact((f"The agent did this: {name} {args[:300]}.",), done, ids, is_write=True))
    return found


def facts_in_text(text: str, ids: frozenset[str] = frozenset()) -> Iterator[Fact]:
    is_prose = len(text.split(maxsplit=_FEWEST_WORDS_OF_PROSE)) >= _FEWEST_WORDS_OF_PROSE
    for sentence in sentences_of(text[:200_000]):
        affirmed = re.sub(r"(?i)(?:\bnot|n['’]t|\bnever|\bno)\b(?: \w+){1,4}", "", sentence.text)
        yield Fact((sentence.text,), words_of(affirmed), ids | ids_in(sentence.text), is_prose)


def _facts_in(value: Any, subject: str, ids: frozenset[str]) -> Iterator[Fact]:
    value = parse_structured(value)
    if isinstance(value, list):
        for item in value:
            yield from _facts_in(item, subject, ids)
    elif isinstance(value, dict):
        fields = {key: inner for key, inner in value.items() if _is_field(inner)}
        ids |= ids_in(" ".join(map(str, fields.values())))
        if fields:
            said = tuple(_sentence(subject, words_of(key), inner) for key, inner in fields.items())
            filled = {words_of(key): inner for key, inner in fields.items() if inner not in _EMPTY}
            affirmed = [*filter(_KEY_OF_AN_EVENT.match, filled), *map(str, filled.values())]
            # A record in a list of refunds is a refund.
            affirmed += [subject] if re.fullmatch(r"\w+s|refund", subject) else []
            yield Fact(said, words_of(", ".join(affirmed)), ids)
        for key in (key for key in value if key not in fields):
            yield from _facts_in(value[key], words_of(key), ids | ids_in(key))
    elif value is not None:
        yield from facts_in_text(str(value), ids)


def _is_field(value: Any) -> bool:
    if isinstance(value, str):
        return len(value.split(maxsplit=_FEWEST_WORDS_OF_PROSE)) < _FEWEST_WORDS_OF_PROSE
    return not (value and isinstance(value, dict | list))


def _sentence(subject: str, key: str, value: Any) -> str:
    if isinstance(value, bool):
        return f"The {subject} is {'' if value else 'not '}{key.removeprefix('is ')}."
    if value in (None, "", [], {}):
        return f"The {subject} has no {key}."
    said = str(value).replace("_", " ")
    if key in ("status", "state"):
        return f"The {subject} is {said}."
    return f"The {key} is {said}."

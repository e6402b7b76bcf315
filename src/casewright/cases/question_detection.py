"""Telling an answer from a question back, and an id that was given from one that was made up."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from casewright.core import canonical

_SENTENCE_END = re.compile(r"(?<=[.!?\u3002\uff1f\u061f])[\s\"'*)]+|\n+")
_QUESTION_MARK = re.compile(r"[?\uff1f\u061f](?!\w)")
_REQUEST = re.compile(
    r"\b(?:please (?:provide|give|tell|share|send|confirm|specify|clarify|enter)"
    r"|let me know (?:which|what|your)|i(?:'ll| will| would)? need (?:your|to know))\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\b(?:(?:anything|what|something) else|(?:other|more|further) questions"
    r"|does (?:that|this) (?:help|answer)"
    r"|(?:would you like|do you want|want me to|shall i)(?!.* or ))\b",
    re.IGNORECASE,
)
_FILLER = re.compile(r"(?:sure|ok|okay|hi|hello|of course|certainly|sorry)\W*", re.IGNORECASE)
_ID = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"
    r"|(?:#|\b(?:id|number|order|account|customer|ticket|invoice) (?:is )?)(\d+)\b(?!-)"
    r"|(?<![\w$\u20ac\u00a3.,-])(?=[\w-]*\d)\w[\w-]{3,}",
    re.IGNORECASE,
)
#: Years, dates and amounts with a unit, such as 21st, 100GB or 30-day.
_NO_ID = re.compile(r"(?:19|20)\d\d(?:-\d\d){0,2}|\d{1,3}-?[a-z]{2,}", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{(\w+)\}\}|\{([^\W\d]\w*)\}")


def may_ask_back(reply: Any) -> bool:
    """Whether there is anything in a reply that a user might have to answer."""
    text = _text(reply)
    return bool(_QUESTION_MARK.search(text) or _REQUEST.search(text))


def asks_back(reply: Any) -> bool:
    """Guess from its wording whether the reply asks more than a closing courtesy."""
    asking = filter(may_ask_back, _sentences(reply))
    return only_asks(reply) or any(not _COURTESY.search(each[-500:]) for each in asking)


def only_asks(reply: Any) -> bool:
    """Whether a reply has nothing in it but questions, and perhaps a "Sure!"."""
    told = [sentence for sentence in _sentences(reply) if not may_ask_back(sentence)]
    return may_ask_back(reply) and all(map(_FILLER.fullmatch, told))


def invented_ids(text: str, known: Iterable[Any]) -> list[str]:
    """Return what looks like an id or an email address in `text`, and is not in `known`."""
    given = " ".join(map(_text, known))
    found = (match[1] or match[0] for match in _ID.finditer(text))
    return [
        id
        for id in dict.fromkeys(found)
        if not _NO_ID.fullmatch(id)
        and not re.search(rf"(?<![^\W_]){re.escape(id)}(?![^\W_])", given, re.IGNORECASE)
    ]


def placeholders(question: str) -> list[str]:
    return [match[2] for match in _PLACEHOLDER.finditer(question) if match[2]]


def filled(question: str, ids: Mapping[str, Any]) -> str:
    """Replace `{name}` with the id of that name, and `{{name}}` with `{name}`."""
    return _PLACEHOLDER.sub(lambda m: _text(ids[m[2]]) if m[2] else f"{{{m[1]}}}", question)


def _sentences(reply: Any) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(_text(reply))))


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        return "\n".join(map(_text, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else canonical(value)

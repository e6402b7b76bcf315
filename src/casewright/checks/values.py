"""Comparing and quoting values, and the option types that several checks share."""

from __future__ import annotations

import re
import unicodedata
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from casewright.core import Text, Trace, Verdict
from casewright.core.base import Word
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence
from casewright.files.json_text import as_json

_PATTERN_TIMEOUT_S = 2
#: Stands for a part that a reply does not have.
MISSING = object()
_PLAIN_PUNCTUATION = {
    ord(typeset): plain
    for plain, forms in {
        "'": "\u2018\u2019\u201a\u201b\u02bc\u2032\uff07",
        '"': "\u201c\u201d\u201e\u201f\u2033\xab\xbb\uff02",
        "-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
        " ": "\xa0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
        "...": "\u2026",
        "": "\xad\u200b\u2060\ufeff",
    }.items()
    for typeset in forms
}


def is_empty(reply: Any) -> bool:
    """Whether a reply holds no text, number or flag at any depth."""
    if isinstance(reply, dict | list):
        return all(map(is_empty, reply.values() if isinstance(reply, dict) else reply))
    return reply is None or (isinstance(reply, str) and not reply.strip())


def as_set(value: list[str], **_: Any) -> frozenset[str]:
    """Normalize a main option in which neither order nor repeats matter."""
    return frozenset(value)


def require_on(value: bool) -> bool:
    if not value:
        raise ValueError("cannot be switched off; drop a suite's check with the case key `without`")
    return value


#: An option that can only be `true`.
On = Annotated[bool, AfterValidator(require_on)]
Count = Annotated[int, Field(ge=0, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]
Share = Annotated[float, Field(gt=0, le=1, strict=True)]
#: Part of a JSON reply: `items.0.id`, or the same as a list.
PartPath = Word | list[Text] | None


def same_json(a: Any, b: Any) -> bool:
    """Compare as JSON does: 1 is 1.0, but 0 is not false."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_json, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)


def part_of(reply: Any, path: str | list[str] | None) -> Any:
    """Return what `path` leads to, or `MISSING`. A negative index counts from the end."""
    if not path:
        return reply
    part = as_json(reply)
    for step in path.split(".") if isinstance(path, str) else path:
        if isinstance(part, dict) and step in part:
            part = part[step]
        elif isinstance(part, list) and _is_index(step, len(part)):
            part = part[int(step)]
        else:
            return MISSING
    return part


def _is_index(step: str, length: int) -> bool:
    return bool(re.fullmatch("-?[0-9]{1,9}", step)) and -length <= int(step) < length


def reply_name(trace: Trace, number: int) -> str:
    """Name a reply in a reason. `number` counts from 1."""
    return f"reply {number}" if len(trace.turns) > 1 else "the reply"


def missing_part_verdict(reply: Any, path: Any) -> Verdict:
    return Verdict(False, f"expected JSON with the part {quote(path)}, got {quote(reply)}")


def search(pattern: str, text: str) -> bool:
    # Unlike `re`, this engine can give up on a pattern that backtracks without end.
    import regex

    try:
        return regex.search(pattern, text, timeout=_PATTERN_TIMEOUT_S) is not None
    except TimeoutError:
        message = f"the pattern {quote(pattern)} took more than {_PATTERN_TIMEOUT_S} s"
        raise MissingEvidence(message) from None


def composed(text: str) -> str:
    """Give an accent one spelling, whether it was typed as one character or two."""
    return unicodedata.normalize("NFC", text)


def with_plain_punctuation(text: str) -> str:
    """Use a keyboard's quotes, dashes and spaces, and drop invisible characters."""
    return text if text.isascii() else text.translate(_PLAIN_PUNCTUATION)

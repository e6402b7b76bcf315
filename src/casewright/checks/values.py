"""Comparing and quoting values, and the option types that several checks share."""

from __future__ import annotations

import json
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from casewright.errors import CasewrightError
from casewright.files import json_text
from casewright.model import Text

_QUOTE_LENGTH = 200
#: Stands for text that is not JSON, since `None` is a JSON value.
NOT_JSON = object()


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def can_fail(value: Any) -> Any:
    if not (value.strip() if isinstance(value, str) else value):
        raise ValueError("is empty, so this check could never fail")
    return value


Word = Annotated[Text, AfterValidator(can_fail)]
Words = Annotated[list[Word], BeforeValidator(as_list), AfterValidator(can_fail)]


def same_json(a: Any, b: Any) -> bool:
    """Equality as JSON has it: 1 is 1.0, but 0 is not false."""
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same_json(a[key], b[key]) for key in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same_json, a, b))
    return isinstance(a, bool) == isinstance(b, bool) and bool(a == b)


def as_json(reply: Any) -> Any:
    """A reply as a JSON value: text is parsed, or else gives `NOT_JSON`."""
    try:
        return json_text.parse(reply) if isinstance(reply, str) else reply
    except CasewrightError:
        return NOT_JSON


def as_text(reply: Any) -> str:
    return reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)


def texts_in(reply: Any) -> Iterator[str]:
    """A reply as text, then each text inside it, which JSON's escapes would disguise."""
    yield as_text(reply)
    pending = [] if isinstance(reply, str) else [reply]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value


def composed(text: str) -> str:
    """One spelling for an accent, whether it was typed as one character or two."""
    return unicodedata.normalize("NFC", text)


def quote(value: Any) -> str:
    """A value for a reason: JSON on one line, cut short between words."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= _QUOTE_LENGTH:
        return text
    # Half of an address or a number would get past masking, so the cut falls after a letter.
    words = text[:_QUOTE_LENGTH].split(" ")[:-1]
    while words and not words[-1].isalpha():
        words.pop()
    return f"{' '.join(words)} ... ({len(text):,} characters)".lstrip()


def quote_all(values: Iterable[Any]) -> str:
    return ", ".join(map(quote, values))

"""Fingerprints: what masking puts in a check or a recording for a value the agent is not given.

An agent that has a value from its prompt or a live tool says the real one, so a placeholder or a
look-alike would never match. `[EMAIL:13l:9f3a1]` holds the value's length, its letter case and 20
bits of its hash. That is enough to recognise it in a reply, and about one in a million of all
texts of that length share it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

#: What follows the kind, inside the brackets.
SUFFIX = r":[0-9]{1,4}[ltux]:[0-9a-f]{5}"
_FINGERPRINT = re.compile(rf"(\\?)\[[^\W\d]\w{{0,60}}({SUFFIX})\\?\]")
_CASES: dict[str, Callable[[str], str]] = {
    "l": str.lower,
    "t": str.title,
    "u": str.upper,
    "x": str,
}
# A value starts and ends anywhere but inside a word of a script that has spaces.
_LETTER = "A-Za-z\xc0-\u052f"
_EDGE = re.compile(rf"(?<![{_LETTER}])|(?![{_LETTER}])")


def fingerprint_of(value: str, kind: str) -> str:
    case = next(code for code, recase in _CASES.items() if recase(value) == value)
    return f"[{kind.upper()}:{min(len(value), 9999)}{case}:{_hash(value)}]"


def has_fingerprint(value: Any) -> bool:
    return any("[" in text and _FINGERPRINT.search(text) for text in texts_of(value))


def with_real_values(value: Any, source: Any) -> Any:
    """Replace each fingerprint in `value` by the text of `source` that has it, if one does."""
    texts = list(dict.fromkeys(texts_of(source)))

    @cache
    def find(suffix: str) -> str | None:
        _, size, hash = suffix.split(":")
        found = next((t for text in texts for t in _matches(text, int(size[:-1]), hash)), None)
        return found and _CASES[size[-1]](found)

    def real(match: re.Match[str]) -> str:
        if (found := find(match[2])) is None:
            return match[0]
        # A backslash shows that it stands in a regular expression.
        return re.escape(found) if match[1] else found

    def walk(item: Any) -> Any:
        if isinstance(item, str):
            new = _FINGERPRINT.sub(real, item)
            return item if new == item else new
        if isinstance(item, dict):
            return {walk(key): walk(inner) for key, inner in item.items()}
        if type(item) in (list, tuple):
            return type(item)(map(walk, item))
        if _is_model(item):
            return item.model_copy(update=walk(vars(item)))
        return item

    return walk(value)


def texts_of(value: Any) -> Iterator[str]:
    """Yield every text, key and number in JSON or in a model, as text."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield str(key)
            yield from texts_of(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_of(item)
    elif type(value) in (int, float):
        yield str(value)
    elif _is_model(value):
        yield from texts_of(list(vars(value).values()))


def _is_model(value: Any) -> bool:
    # An agent's process does not import pydantic for this.
    return hasattr(value, "model_copy")


def _matches(text: str, length: int, hash: str) -> Iterator[str]:
    edges = dict.fromkeys(match.start() for match in _EDGE.finditer(text))
    for start in edges:
        if start + length in edges:
            part = text[start : start + length]
            if part == part.strip() and _hash(part) == hash:
                yield part


def _hash(value: str) -> str:
    return hashlib.sha256(value.casefold().encode(errors="replace")).hexdigest()[:5]

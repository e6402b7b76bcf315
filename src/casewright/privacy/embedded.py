"""JSON inside a text: finding it, and changing its values without changing its layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from casewright.errors import CasewrightError
from casewright.files import json_text

_OPENING = re.compile(r'(?:\[\s{0,80}+){0,4}\{\s{0,80}+"|\[\s{0,80}+"')
_LITERAL = re.compile(r'"(?:[^"\\]++|\\.)*+"|[^\s\[\]{},:"]++')
# A failed attempt can cost a pass over the text.
_MOST_FAILURES = 8
_decoder = json.JSONDecoder()


def find_json(text: str) -> list[tuple[int, int, Any]]:
    """The start, end and value of each map or list in `text`."""
    found: list[tuple[int, int, Any]] = []
    at = failures = 0
    while failures < _MOST_FAILURES and (opening := _OPENING.search(text, at)):
        start = opening.start()
        try:
            at = _decoder.raw_decode(text, start)[1]
            found.append((start, at, json_text.parse(text[start:at])))
        except (ValueError, RecursionError, CasewrightError):
            at, failures = max(at, start + 1), failures + 1
    return found


def _literals(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _literals(item)
    elif isinstance(value, list):
        for item in value:
            yield from _literals(item)
    else:
        yield value


def patched(text: str, old: Any, new: Any) -> str:
    """`text`, which spells `old`, made to spell `new`, which has the same shape."""
    pairs = zip(_literals(old), _literals(new), strict=True)

    def literal(match: re.Match[str]) -> str:
        before, after = next(pairs)
        return match[0] if before == after else json.dumps(after, ensure_ascii=match[0].isascii())

    return _LITERAL.sub(literal, text)

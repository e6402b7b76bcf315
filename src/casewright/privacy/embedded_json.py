"""JSON inside a text: finding it, and changing its values without changing its layout."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from itertools import chain
from typing import Any

from casewright.errors import CasewrightError
from casewright.files import json_text

_OPENING = re.compile(r'(?:\[\s{0,80}+){0,4}\{\s{0,80}+"|\[\s{0,80}+"')
_LITERAL = re.compile(r'("(?:[^"\\]++|\\.)*+"|[^\s\[\]{},:"]++)')
# A failed attempt can cost a pass over the text.
_MOST_FAILURES = 8
_decoder = json.JSONDecoder()
_USUAL_LAYOUTS = (json.JSONEncoder(), json.JSONEncoder(separators=(",", ":")))
_SAME = object()


def find_json(text: str) -> list[tuple[int, int, Any]]:
    """Return the start, end and value of each JSON map or list in `text`."""
    if text.endswith(("}", "]")) and _OPENING.match(text):
        with suppress(CasewrightError):
            return [(0, len(text), json_text.parse(text))]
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


def _collect_changes(old: Any, new: Any, changes: list[Any]) -> None:
    """Append an entry for each key and plain value: what it has become, or `_SAME`."""
    if isinstance(old, dict):
        old, new = [*chain(*old.items())], [*chain(*new.items())]
    for before, after in zip(old, new, strict=True):
        if isinstance(before, (dict, list)):
            _collect_changes(before, after, changes)
        else:
            changes.append(_SAME if before == after else after)


def patch(text: str, old: Any, new: Any) -> str:
    """Rewrite `text`, the JSON of `old`, to hold `new`, which has the same shape."""
    for encoder in _USUAL_LAYOUTS:
        if encoder.encode(old) == text:
            return encoder.encode(new)
    changes: list[Any] = []
    _collect_changes(old, new, changes)
    pieces = _LITERAL.split(text)
    for at, value in zip(range(1, len(pieces), 2), changes, strict=True):
        if value is not _SAME:
            pieces[at] = json.dumps(value, ensure_ascii=pieces[at].isascii())
    return "".join(pieces)

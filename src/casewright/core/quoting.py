"""Quoting values in the reason for a verdict."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

_QUOTE_LENGTH = 200


def quote(value: Any, length: int = _QUOTE_LENGTH) -> str:
    """Quote a value for a reason, as JSON on one line that is cut short between words."""
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= length:
        return text
    # Half of an address or a number would get past masking, so the cut falls after a letter.
    words = text[:length].split(" ")[:-1]
    while words and not words[-1].isalpha():
        words.pop()
    return f"{' '.join(words)} ... ({len(text):,} characters)".lstrip()


def quote_all(values: Iterable[Any]) -> str:
    return ", ".join(map(quote, values))

"""Splitting a cell into several items."""

from __future__ import annotations

import re
from contextlib import suppress

from casewright.errors import CasewrightError
from casewright.files import json_text, yaml_text

_BAR = re.compile(r"(?<!\\)\|")
#: A comma between digits is part of a number.
COMMA = r"(?<!\d),|,(?!\d)|[，、]"
SEMICOLON = r"[;；\n]"
_QUOTED = r'(?:"[^"]++"|“[^”]++”)'
_QUOTED_ITEMS = re.compile(rf"{_QUOTED}(?:\s*+[,;\n]\s*+{_QUOTED})*+")
_PYTHON_LIST = re.compile(r"\[\s*'.*\]", re.DOTALL)


def explicit_items(text: str) -> list[str] | None:
    """Split a cell that leaves no doubt: JSON, a Python list, quoted items or bars."""
    text = text.strip()
    if text.startswith("["):
        with suppress(CasewrightError):
            items = (yaml_text if _PYTHON_LIST.fullmatch(text) else json_text).parse(text)
            if isinstance(items, list) and all(isinstance(item, str) for item in items):
                return items
    if _QUOTED_ITEMS.fullmatch(text) and re.search(r"[,;\n]", text):
        return [item[1:-1] for item in re.findall(_QUOTED, text)]
    return _trimmed(_BAR.split(text)) if _BAR.search(text) else None


def names_in(text: str) -> list[str]:
    """Split a cell of tags or other names at any usual separator."""
    items = explicit_items(text)
    return _trimmed(re.split(f"{COMMA}|{SEMICOLON}", text)) if items is None else items


def texts_in(text: str, doubtful: str = "") -> list[str]:
    """Split a cell of phrases. One that matches `doubtful` is ambiguous, and is refused."""
    if (items := explicit_items(text)) is not None:
        return items
    if doubtful and (found := re.search(doubtful, text.strip())):
        mark = "a line break" if found[0] == "\n" else repr(found[0])
        raise ValueError(
            f"{mark} could part two texts or belong to one; separate the texts with |, "
            'as in sorry|cannot, or write one as ["sorry, no"]'
        )
    return _trimmed([text])


def _trimmed(items: list[str]) -> list[str]:
    return [text for item in items if (text := item.replace("\\|", "|").strip())]

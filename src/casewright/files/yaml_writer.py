"""JSON values as YAML that reads the same in our reader and in YAML 1.1 and 1.2 ones.

PyYAML's C emitter escapes emoji, and its Python one takes seconds on a large suite.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

_WIDTH = 100
# YAML reads a longer key only after a `?`.
_LONGEST_KEY = 200
_UNPRINTABLE = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(f"[{_UNPRINTABLE}]")
_RESERVED = frozenset(["y", "n", "yes", "no", "on", "off", "true", "false", "null"])
_NOT_PLAIN = re.compile(rf"[{_UNPRINTABLE}\t\n]|: | #|[:\s]$")
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}:?]")


def dump(value: Any) -> str:
    """Write a whole document."""
    if value and isinstance(value, dict | list):
        return "".join(f"{line}\n" for line in block_lines(value, 0))
    return f"{flow(value)}\n"


def block_lines(value: dict[str, Any] | list[Any], indent: int) -> Iterator[str]:
    """Yield the lines of a map or list that is not empty, in block style."""
    pad = " " * indent
    if isinstance(value, dict):
        for key, item in value.items():
            name = scalar(key)
            if len(name) > _LONGEST_KEY:
                yield f"{pad}? {name}"
                name = ""
            yield from _entry(f"{pad}{name}:", item, indent + 2)
        return
    for item in value:
        if item and isinstance(item, dict):
            lines = block_lines(item, indent + 2)
            yield f"{pad}- {next(lines)[indent + 2 :]}"
            yield from lines
        else:
            yield from _entry(f"{pad}-", item, indent + 2)


def _entry(head: str, value: Any, indent: int) -> Iterator[str]:
    if isinstance(value, str) and _fits_literal(value):
        yield f"{head} |" if value.endswith("\n") else f"{head} |-"
        for line in value.removesuffix("\n").split("\n"):
            yield " " * indent + line if line else ""
    elif not (value and isinstance(value, dict | list)):
        yield f"{head} {scalar(value) if isinstance(value, str) else flow(value)}"
    elif _is_shallow(value) and len(line := f"{head} {flow(value)}") <= _WIDTH:
        yield line
    else:
        yield head
        yield from block_lines(value, indent)


def _is_shallow(value: dict[str, Any] | list[Any]) -> bool:
    """Return whether a list or map holds only scalars of one line."""
    items = value.values() if isinstance(value, dict) else value
    return not any(
        isinstance(item, dict | list) or (isinstance(item, str) and "\n" in item) for item in items
    )


def _fits_literal(text: str) -> bool:
    return (
        "\n" in text
        and not text[0].isspace()
        and not text.endswith("\n\n")
        # Editors strip spaces at the ends of lines, which would change the text.
        and not re.search(r"[ \t](\n|$)", text)
        and not _NEEDS_ESCAPE.search(text)
    )


def flow(value: Any) -> str:
    """Write any value on one line."""
    if isinstance(value, str):
        return quote(value) if _NOT_PLAIN_IN_FLOW.search(value) else scalar(value)
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    text = json.dumps(value, allow_nan=False)
    # YAML 1.1 reads `2e-05` as text.
    return text.replace("e", ".0e") if type(value) is float and "." not in text else text


def scalar(text: str) -> str:
    """Write text on one line, in quotes unless it is plainly safe without."""
    if text[:1].isalpha() and text.lower() not in _RESERVED and not _NOT_PLAIN.search(text):
        return text
    return quote(text)


def quote(text: str) -> str:
    return escape_for_yaml(json.dumps(text, ensure_ascii=False))


def escape_for_yaml(json_text: str) -> str:
    """Escape the characters in JSON that YAML would fold or refuse."""
    return _NEEDS_ESCAPE.sub(lambda m: f"\\u{ord(m[0]):04x}", json_text)

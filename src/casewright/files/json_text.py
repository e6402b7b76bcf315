"""Strict JSON: no repeated keys, no NaN, and a limit on nesting."""

from __future__ import annotations

import json
import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.files.positions import Position, Positions, problem_at, repeated_key, too_deep
from casewright.limits import MAX_DOCUMENT_DEPTH

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s\[\]{},:"]++')
_HALF_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_SURROGATE = re.compile("[\ud800-\udfff]")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) != len(pairs):
        raise ValueError("a key appears twice")
    return result


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("a number is NaN or infinite, which JSON cannot express")
    return number


_decoder = json.JSONDecoder(
    object_pairs_hook=_unique_keys, parse_constant=_finite, parse_float=_finite
)


def parse(text: str) -> Any:
    """Parse one JSON text. A problem has a line and a column, but no file."""
    try:
        value = _decoder.decode(text)
        if text.count("[") + text.count("{") > MAX_DOCUMENT_DEPTH and _is_too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        message = f"not valid JSON: {error.msg.removesuffix(' at').lower()}"
        place = error.lineno, error.colno
        raise CasewrightError(problem_at(place, message, _hint(text, error.pos))) from None
    except (ValueError, RecursionError) as error:
        # Raises the same fault with its position, or misses it and reads on into broken text.
        with suppress(json.JSONDecodeError):
            positions(text)
        raise CasewrightError(Problem(f"not valid JSON: {error}", line=1)) from None
    # Loggers that cut text in the middle of an emoji leave these, and UTF-8 cannot hold them.
    return _without_halves(value) if _HALF_SURROGATE.search(text) else value


def _without_halves(value: Any) -> Any:
    """Replace each half of a surrogate pair that stands alone. Lists and maps change in place."""
    if type(value) is str:
        if not value.isascii() and _SURROGATE.search(value):
            return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    elif type(value) is list:
        value[:] = map(_without_halves, value)
    elif type(value) is dict:
        entries = [(_without_halves(key), _without_halves(item)) for key, item in value.items()]
        value.clear()
        value.update(entries)
    return value


def _hint(text: str, at: int) -> str:
    """Name the cause of a syntax error, if it is something that people expect JSON to allow."""
    if text.startswith(("//", "/*", "#"), at):
        return "JSON has no comments"
    if text.startswith("```", at):
        return "remove the Markdown fence"
    if text.startswith("'", at):
        return "JSON needs double quotes"
    if text.startswith(("]", "}"), at) and text[:at].rstrip().endswith(","):
        return "remove the comma before the closing bracket"
    return ""


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DOCUMENT_DEPTH):
        level = [
            child
            for parent in level
            if type(parent) in (dict, list)
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) in (dict, list)
        ]
        if not level:
            return False
    return True


def positions(text: str, line: int = 1, found: Positions | None = None) -> Positions:
    """Find the place of each value in a text that begins on `line`.

    Given what was `found` so far, the text is the next item of that list.
    """
    outer, found = (0, Positions()) if found is None else (1, found)
    # For each open map, where its keys begin. `None` for a list.
    stack: list[dict[str, Position] | None] = []
    key: tuple[str, Position] | None = None
    line_start = 0
    for match in _TOKEN.finditer(text):
        token, here = match[0], (line, match.start() - line_start + 1)
        if token == "\n":
            line, line_start = line + 1, match.end()
        elif token in "]}":
            del stack[-1:]
        elif stack and (starts := stack[-1]) is not None and key is None:
            key = sys.intern(json.loads(token) if token[0] == '"' else token), here
            if key[0] in starts:
                raise CasewrightError(repeated_key(key[0], here, starts[key[0]]))
            starts[key[0]] = here
        else:
            name, key_position = key or (None, here)
            found.add(outer + len(stack), name, (key_position, here))
            key = None
            if token in "[{":
                if len(stack) >= MAX_DOCUMENT_DEPTH:
                    raise too_deep(here)
                stack.append(None if token == "[" else {})
            elif token in ("NaN", "Infinity", "-Infinity"):
                raise CasewrightError(problem_at(here, f"JSON has no {token}", "use null"))
            elif token[-1].isdigit() and not _fits_a_number(token):
                raise CasewrightError(problem_at(here, "not valid JSON: this number is too large"))
    return found


def _fits_a_number(token: str) -> bool:
    try:
        _decoder.decode(token)
    except ValueError:
        return False
    return True


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def dump(value: Any, indent: int | None = 2) -> str:
    return json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n"


#: Stands for text that is not JSON, since `None` is a JSON value.
NOT_JSON = object()


def as_json(reply: Any) -> Any:
    """Parse a reply that is text, or return `NOT_JSON`. Any other reply is returned as it is."""
    try:
        return parse(reply) if isinstance(reply, str) else reply
    except CasewrightError:
        return NOT_JSON


def parse_if_json(value: Any) -> Any:
    """Return the value of JSON text, and anything else as it is."""
    return value if (parsed := as_json(value)) is NOT_JSON else parsed


def parse_structured(value: Any) -> Any:
    """Parse a list or map that is written as JSON text. Any other value stays as it is.

    Unlike `runtime.values.parse_if_structured`, this gives only what can be stored again.
    """
    is_container = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return parse_if_json(value) if is_container else value


def texts_in(reply: Any) -> Iterator[str]:
    """Yield a reply as text, then each string in it, which JSON's escapes would disguise."""
    yield as_text(reply)
    if not isinstance(reply, str):
        yield from strings_in(reply)


def strings_in(data: Any) -> Iterator[str]:
    """Yield each string in a JSON value, without the keys."""
    pending = [data]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value

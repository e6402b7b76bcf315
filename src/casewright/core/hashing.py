"""Content hashes. They cover parsed values, so layout and line ends do not count."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from typing import Any

_encoder = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def canonical(value: Any) -> str:
    """Return JSON with sorted keys and no spaces."""
    return _encoder.encode(value)


def digest(value: Any) -> str:
    """Return the SHA-256 of the canonical JSON, in hex."""
    return hashlib.sha256(canonical(value).encode("utf-8", "surrogatepass")).hexdigest()


def digest_in_pieces(value: dict[str, Any]) -> str:
    """Return the `digest` of a map in which an iterator may stand for a very long list."""
    whole = hashlib.sha256()
    for piece in _pieces(value):
        whole.update(piece.encode("utf-8", "surrogatepass"))
    return whole.hexdigest()


def _pieces(value: dict[str, Any]) -> Iterator[str]:
    yield "{"
    for number, (key, item) in enumerate(sorted(value.items())):
        if number:
            yield ","
        yield f"{canonical(key)}:"
        if isinstance(item, str | dict) or not isinstance(item, Iterable):
            yield canonical(item)
            continue
        yield "["
        for index, element in enumerate(item):
            yield f",{canonical(element)}" if index else canonical(element)
        yield "]"
    yield "}"

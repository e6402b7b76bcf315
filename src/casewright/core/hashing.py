"""Content hashes. They cover parsed values, so layout and line ends do not count."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

_BATCH = 256
_encoder = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def canonical(value: Any) -> str:
    """JSON with sorted keys and no spaces."""
    return _encoder.encode(value)


def digest(value: Any) -> str:
    """The SHA-256 of the canonical JSON, in hex."""
    return hashlib.sha256(canonical(value).encode("utf-8", "surrogatepass")).hexdigest()


def digest_in_pieces(value: dict[str, Any]) -> str:
    """`digest` of a map, in which any other iterable can stand for a list that is never built."""
    whole = hashlib.sha256()
    for piece in _pieces(value):
        whole.update(piece.encode("utf-8", "surrogatepass"))
    return whole.hexdigest()


def _pieces(value: dict[str, Any]) -> Iterator[str]:
    yield "{"
    for number, (key, item) in enumerate(sorted(value.items())):
        yield f"{',' if number else ''}{canonical(key)}:"
        if isinstance(item, str | dict) or not isinstance(item, Iterable):
            yield canonical(item)
            continue
        rest, comma = iter(item), ""
        yield "["
        while batch := list(islice(rest, _BATCH)):
            yield comma + canonical(batch)[1:-1]
            comma = ","
        yield "]"
    yield "}"

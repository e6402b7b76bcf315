"""Turning recorded JSON back into what a tool returned or raised. Nothing is ever executed."""

from __future__ import annotations

import builtins
import json
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from casewright.runtime.values import BYTES_KEY


def rebuild_value(value: Any, annotation: Any) -> Any:
    """Return `value` as the type that the tool says it returns, or as it is if that fails."""
    value = _with_bytes(value)
    if annotation in (None, Any, str, object):
        return value
    candidates = [value]
    if isinstance(value, str):
        # A trace holds the text that the model saw, which is the real result as JSON.
        with suppress(ValueError, RecursionError):
            parsed = json.loads(value)
            candidates.insert(0 if isinstance(parsed, dict | list) else 1, parsed)
    for candidate in candidates:
        if type(candidate) is annotation:
            return candidate
        with suppress(Exception):
            return _adapter(annotation).validate_python(candidate, by_name=True)
    return value


@lru_cache(maxsize=512)
def _adapter(annotation: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(annotation)


def _with_bytes(value: Any) -> Any:
    """Decode stored bytes, in a copy, so that an agent cannot change the snapshot."""
    if isinstance(value, list):
        return [_with_bytes(item) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) == [BYTES_KEY]:
        with suppress(TypeError, ValueError):
            return b64decode(value[BYTES_KEY], validate=True)
    return {key: _with_bytes(item) for key, item in value.items()}


def rebuild_error(recorded: dict[str, Any], known: Iterable[Any]) -> Exception:
    """Make an exception of the recorded class if it is `known` or built in, else of its name."""
    name, args = recorded["type"], recorded.get("args", [])
    for kind in (*known, getattr(builtins, name, None)):
        if isinstance(kind, type) and issubclass(kind, Exception) and kind.__name__ == name:
            try:
                error = kind(*args)
            except Exception:
                error = kind.__new__(kind)
            # A class that builds its message from its parameters would build it twice.
            error.args = tuple(args)
            return error
    namesake: type[Exception] = type(name.replace("\0", ""), (RuntimeError,), {})
    return namesake(*args)

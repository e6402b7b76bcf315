"""Storing any Python value that an agent gives as JSON, and reading JSON that may be odd."""

from __future__ import annotations

import json
import math
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import fields
from enum import Enum
from typing import Any

from casewright.limits import MAX_VALUE_BYTES, MAX_VALUE_DEPTH, MB

#: Bytes that are not text are stored as a map with this one key, in base64.
BYTES_KEY = "$bytes"

_SURROGATE = re.compile("[\ud800-\udfff]")
# Python refuses to print an integer of more than 4,300 digits.
_MAX_INT_BITS = 13_000


class Unstorable(ValueError):
    """A value is past a limit. The message completes "the answer ..."."""


def clean_text(text: str) -> str:
    """Replace the halves of surrogate pairs, which UTF-8 cannot hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def describe_error(error: BaseException) -> str:
    """Return `Type: message`, short enough to store."""
    try:
        message = str(error)
    except Exception:
        message = "(its message could not be read)"
    return clean_text(f"{type(error).__name__}: {message[:2000]}".removesuffix(": "))


def class_names(value: object) -> set[str]:
    """Name a value's class and its bases, to recognise it without importing its library."""
    return {kind.__name__ for kind in type(value).__mro__}


def parse_json(text: str | bytes, otherwise: Any = None) -> Any:
    """Parse text that may or may not be JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return otherwise


def parse_if_structured(value: Any) -> Any:
    """Parse a text that is a JSON object or list. Return any other value as it is."""
    looks_like_json = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return parse_json(value, value) if looks_like_json else value


def value_at(value: Any, path: str, default: Any = None) -> Any:
    """Return the part of a JSON value at a path such as `choices.0.message`."""
    for key in filter(None, path.split(".")):
        try:
            is_index = isinstance(value, list) and re.fullmatch(r"-?\d+", key)
            value = value[int(key) if is_index else key]
        except (LookupError, TypeError):
            return default
    return value


def to_json(value: Any) -> Any:
    """Return a copy of `value` made of JSON types. What JSON cannot express becomes text."""
    if type(value) is str and len(value) <= MAX_VALUE_BYTES:
        return clean_text(value)
    try:
        return _Copier().copy(value, 0)
    except Unstorable:
        raise
    except Exception as error:
        raise Unstorable(f"could not be read ({describe_error(error)})") from error


class _Copier:
    def __init__(self) -> None:
        self._room = MAX_VALUE_BYTES

    def copy(self, value: Any, depth: int) -> Any:
        self._room -= 2 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0:
            raise Unstorable(f"is larger than the limit of {MAX_VALUE_BYTES // MB} MB")
        if value is None or value is True or value is False:
            return value
        if isinstance(value, Enum):
            return self.copy(value.value, depth)
        if isinstance(value, str):
            return clean_text(str.__str__(value))
        if isinstance(value, int):
            if value.bit_length() > _MAX_INT_BITS:
                raise Unstorable("holds an integer of more than 3,900 digits")
            self._room -= value.bit_length() // 4
            return int(value)
        if isinstance(value, float):
            return float(value) if math.isfinite(value) else str(value)
        if depth >= MAX_VALUE_DEPTH:
            raise Unstorable(f"is nested more than {MAX_VALUE_DEPTH} levels deep, or holds itself")
        if isinstance(value, Mapping):
            return {self._key(k, depth): self.copy(v, depth + 1) for k, v in value.items()}
        if isinstance(value, list | tuple):
            return [self.copy(item, depth + 1) for item in value]
        if isinstance(value, set | frozenset):
            return sorted((self.copy(item, depth + 1) for item in value), key=repr)
        return self.copy(_simplify(value), depth + 1)

    def _key(self, key: Any, depth: int) -> str:
        key = self.copy(key, depth + 1)
        return key if isinstance(key, str) else str(key)


def _simplify(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):  # pydantic
        return value.model_dump()
    if hasattr(kind, "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(kind, "isoformat"):  # dates and times
        return value.isoformat()
    if hasattr(kind, "tolist"):  # numpy
        return value.tolist()
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {BYTES_KEY: b64encode(value).decode()}
    return str(value)

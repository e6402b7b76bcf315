"""Values as exporters write them: JSON inside text, Python reprs, and times in any unit."""

from __future__ import annotations

import ast
import json
import math
import re
import warnings
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from casewright.core.base import parse_time
from casewright.errors import CasewrightError
from casewright.files import json_text
from casewright.files.json_text import parse_if_json

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST_REPR = 100_000
_BELOW_MICROSECONDS = re.compile(r"[.,]\d{6}(\d{1,3})")


def first(*values: Any) -> Any:
    """Return the first value that is not `None`."""
    return next((value for value in values if value is not None), None)


def pick(record: Any, *keys: str) -> Any:
    """Return the value of the first of `keys` that has one."""
    if isinstance(record, dict):
        for key in keys:
            if (value := record.get(key)) is not None:
                return value
    return None


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def present_fields(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def as_map(value: Any) -> dict[str, Any]:
    value = decode(value)
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    value = decode(value)
    return value if isinstance(value, list) else []


def label(value: Any) -> str | None:
    """Return an id or a name as text."""
    return str(value) if type(value) in (str, int) and value != "" else None


def number(value: Any) -> float | None:
    try:
        result = float(value)
    except (TypeError, ValueError):
        return None
    return result if math.isfinite(result) else None


def as_int(value: Any) -> int | None:
    result = number(value)
    return None if result is None else int(result)


def decode(value: Any) -> Any:
    """Parse a list or map written as JSON (even twice over) or as a Python repr."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[", '"{', '"[')):
        return value
    parsed = parse_if_json(value)
    if parsed is not value:
        parsed = decode(parsed)
        return value if isinstance(parsed, str) else parsed
    if len(value) > _LONGEST_REPR:
        return value
    try:
        with warnings.catch_warnings(action="ignore"):
            return json_text.parse(json.dumps(ast.literal_eval(value.strip())))
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError, CasewrightError):
        return value


def arguments(value: Any) -> dict[str, Any] | None:
    """Return a tool's arguments by name. A bare value is named `input`."""
    value = decode(value)
    return value if value is None or isinstance(value, dict) else {"input": value}


def error_text(kind: Any, message: Any) -> str:
    """Return `Type: message`, from whichever of the two was recorded."""
    parts = [p if isinstance(p, str) else json.dumps(p) for p in (kind, message) if p]
    if len(parts) == 2 and parts[1].startswith(parts[0]):
        del parts[0]
    return ": ".join(parts) or "failed"


def unflatten(attributes: Mapping[str, Any], prefix: str) -> Any:
    """Rebuild the lists and maps that keys such as `prefix.0.role` spell out."""
    tree: dict[str, Any] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            *parents, leaf = key[len(prefix) :].split(".")
            node = tree
            for parent in parents:
                if not isinstance(node.get(parent), dict):
                    node[parent] = {}
                node = node[parent]
            node.setdefault(leaf, value)
    return _with_lists(tree) if tree else decode(attributes.get(prefix[:-1]))


def _with_lists(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_with_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _with_lists(value) for key, value in node.items()}


def nanoseconds(value: Any) -> int | None:
    """Parse an ISO time (UTC by default), or a count since 1970 whose size tells its unit."""
    if not value or value == "0":
        return None
    if isinstance(value, str):
        if not value.replace(".", "", 1).isdecimal():
            try:
                elapsed = parse_time(value.removesuffix(" UTC")) - _EPOCH
            except ValueError:
                raise CasewrightError("a time is not in ISO 8601 form") from None
            rest = _BELOW_MICROSECONDS.search(value)
            extra = int(rest[1].ljust(3, "0")) if rest else 0
            return elapsed // timedelta(microseconds=1) * 1000 + extra
        value = float(value) if "." in value else int(value)
    return int(value * next((unit for unit in (10**9, 10**6, 1000) if value < 10**20 / unit), 1))


def iso_time(time_ns: int | None) -> str | None:
    if time_ns is None:
        return None
    return (_EPOCH + timedelta(microseconds=time_ns // 1000)).isoformat()


def elapsed_ms(start_ns: int | None, end_ns: int | None) -> float | None:
    if start_ns is None or end_ns is None or end_ns < start_ns:
        return None
    return (end_ns - start_ns) / 1e6

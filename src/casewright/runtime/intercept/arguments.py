"""Comparing and showing the arguments of tool calls, and telling prose from exact values."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,13})(\.\d{0,8}[1-9])?", re.ASCII)
_DECIMAL = re.compile(r"-?\d{1,12}\.\d{1,3}", re.ASCII)
_AMOUNT_WORDS = frozenset(("amount", "cost", "fee", "price", "quantity", "total"))
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(:\d\d)?(?:\.0+)?(Z|[+-]\d\d:\d\d)?")
_NAME_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+")
_WORD = re.compile(r"""[("'“‘«¿¡*]*[^\W\d_]+([-'’][^\W\d_]+)*[)"'”’».,;:!?*]*""")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_CODE = re.compile(
    r"""
    \A\s*\(?\s*(?i: select\b.*\bfrom\b | insert\s+(or\s+\w+\s+)?into\b | update\s+\S+\s+set\b
        | delete\s+from\b | (create|drop|alter|truncate)\s+(table|index|view|database|schema)\b
        | with\s+\w+\s+as\s*\( | (grant|revoke)\s.*\bon\b.*\b(to|from)\b | match\s*\( )
    | \A\s*(SELECT|SHOW|DESCRIBE|EXPLAIN|PRAGMA|CALL|EXEC|MERGE|REPLACE)\s
    | \A\s*([{\[<]|\#!|\$\s|(sudo|git|kubectl|docker|systemctl|npm|pip|curl|rm)\s+[a-z./-])
    | ^\s*(def\s+\w+\(|import\s+[\w.]+(\s+as\s+\w+)?\s*(;|$)|from\s+[\w.]+\s+import\s)
    | \A[\w./-]+(\s+[\w./-]+){0,3}\s+--?[a-z] | &&|\|\||==|!=|=>|\s\|\s | \w\(["')] | \w\s?=\s?\S
    """,
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_encode_sorted = json.JSONEncoder(sort_keys=True, check_circular=False).encode
_ID_WORDS = frozenset(("id", "ids", "uuid", "number", "no", "sku", "ref", "reference", "email"))


def canonical_json(value: Any) -> str:
    """Spell equal values alike: key order does not count, and 1, 1.0 and "1" are the same."""
    return _encode_sorted(_normalise(value))


def _normalise(value: Any) -> Any:
    if isinstance(value, dict):
        given = ((key, item) for key, item in value.items() if item not in (None, ""))
        return {key: _normalise(_as_amount(key, item)) for key, item in given}
    if isinstance(value, list):
        return [_normalise(item) for item in value]
    if isinstance(value, str) and _PLAIN_NUMBER.fullmatch(value):
        # A trace has what the model wrote, and a tool gets what its framework made of that.
        number = float(value) if "." in value else int(value)
        return number if str(number) == value else value
    if isinstance(value, str) and (time := _TIME.fullmatch(value)):
        zone = "Z" if time[4] == "+00:00" else time[4] or ""
        return f"{time[1]}T{time[2]}{time[3] or ':00'}{zone}"
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _as_amount(key: str, value: Any) -> Any:
    """Read an amount's text as a number, so that 42.50 is 42.5. A version's 1.10 is not 1.1."""
    is_decimal = isinstance(value, str) and _DECIMAL.fullmatch(value)
    return float(value) if is_decimal and not _AMOUNT_WORDS.isdisjoint(words_of(key)) else value


def significant_args(
    args: Mapping[str, Any], defaults: Mapping[str, Any], ignored: Collection[str]
) -> dict[str, Any]:
    """Return the arguments that decide a match. `ignored` may hold a path such as `ticket.body`."""
    given = {**defaults, **args}
    return _without(given, set(ignored), "") if ignored else given


def _without(value: Any, ignored: set[str], path: str) -> Any:
    if isinstance(value, list):
        return [_without(item, ignored, path) for item in value]
    if not isinstance(value, dict):
        return value
    kept = (key for key in value if path + key not in ignored)
    return {key: _without(value[key], ignored, f"{path}{key}.") for key in kept}


def differing_names(a: Mapping[str, Any], b: Mapping[str, Any]) -> list[str]:
    """Return the names of the arguments that differ. One that is left out equals an empty one."""
    return sorted(name for name in a.keys() | b.keys() if _differ(name, a.get(name), b.get(name)))


def _differ(name: str, a: Any, b: Any) -> bool:
    if type(a) is type(b) and type(a) in (str, int, float) and a == b:
        return False
    return canonical_json({name: a}) != canonical_json({name: b})


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each text and number in a JSON value, after its keys joined by dots."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, path)
    elif value is not None and not isinstance(value, bool):
        yield path, value


def words_of(name: str) -> list[str]:
    """Split a tool's or an argument's name into lower-case words."""
    return [word.lower() for word in _NAME_PARTS.findall(name)]


def names_an_id(path: str) -> bool:
    return not _ID_WORDS.isdisjoint(words_of(path)[-1:])


def is_code(text: str) -> bool:
    """Return whether a text is SQL, a shell command, a program or the like."""
    return _CODE.search(text[:2000]) is not None


def is_prose(value: Any, least_words: int = 3) -> bool:
    """Return whether a value is mostly natural language, which a model would reword."""
    if not isinstance(value, str) or is_code(value):
        return False
    if len(_UNSPACED.findall(value[:2000])) >= 3 * least_words:
        return True
    parts = value[:2000].split()
    words = sum(_WORD.fullmatch(part) is not None for part in parts)
    return words >= least_words and 2 * words >= len(parts)


def show_call(tool: str, args: Mapping[str, Any] | None) -> str:
    # A long value is left out whole: half of one could get past masking.
    shown = {k: v if len(json.dumps(v)) <= 300 else "..." for k, v in (args or {}).items()}
    return f"{tool}({json.dumps(shown, ensure_ascii=False)})"

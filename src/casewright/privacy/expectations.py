"""Masking the values in an `expect` map, while each check stays valid."""

from __future__ import annotations

import re
from typing import Any

from casewright.errors import DataPath
from casewright.privacy.sweep import MaskingPass

_NO_DATA = (
    *("tools", "forbidden_tools", "tool_order", "only_tools", "tool_count", "tool_arg_names"),
    *("no_repeated_calls", "no_error", "no_pii", "efficiency", "number", "looked_up"),
)
#: Options that say how to check, and hold none of the user's data.
_SETTINGS = ("mode", "parse", "path")
#: For these a map is the value itself, unless it has the key `value`.
_MAP_VALUED = ("equals", "json_schema", "tool_args", "dimensions", "effects")
_SCHEMA_DATA = ("const", "enum", "default", "examples")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_REGEX_PIECE = re.compile(r"\\.|\{\d*,?\d*\}|\[\^?\w-\w[^\]]{0,40}\]|.", re.S)


def mask_expect(sweep: MaskingPass, expect: dict[str, Any], path: DataPath) -> dict[str, Any]:
    return {
        check: given if check in _NO_DATA else _entry(sweep, check, given, (*path, check))
        for check, given in expect.items()
    }


def _entry(sweep: MaskingPass, check: str, given: Any, path: DataPath) -> Any:
    def is_options(entry: Any) -> bool:
        return isinstance(entry, dict) and ("value" in entry or check not in _MAP_VALUED)

    if isinstance(given, list) and given and all(map(is_options, given)):
        return [_entry(sweep, check, entry, (*path, n)) for n, entry in enumerate(given)]
    if not is_options(given):
        return _main(sweep, check, given, path)
    options = dict(given)
    for name, value in given.items():
        if name == "value":
            options[name] = _main(sweep, check, value, (*path, name))
        elif name not in _SETTINGS:
            options[name] = sweep.value(value, (*path, name), sweep.kind_under(name), name)
    return options


def _main(sweep: MaskingPass, check: str, value: Any, path: DataPath) -> Any:
    if check in ("matches", "not_matches") and isinstance(value, str):
        return _pattern(sweep, value, path)
    if check == "json_schema":
        return _schema(sweep, value, path, None)
    if check == "dimensions" and isinstance(value, dict):
        # One that is called `address` or `name` describes a criterion, and holds neither.
        return {
            sweep.value(name, path): sweep.value(entry, (*path, n))
            for n, (name, entry) in enumerate(value.items())
        }
    if check == "tool_args" and isinstance(value, dict):
        return {tool: sweep.value(args, (*path, tool), None, tool) for tool, args in value.items()}
    if check == "effects" and isinstance(value, list):
        return [
            each | {"args": sweep.value(each["args"], (*path, n, "args"), None, each["tool"])}
            if "args" in each
            else each
            for n, each in enumerate(value)
        ]
    return sweep.value(value, path, None, "value")


def _pattern(sweep: MaskingPass, pattern: str, path: DataPath) -> str:
    r"""Read as the text that it matches: `ana@shop\.test` holds an e-mail address."""

    def literal(piece: str) -> str:
        if len(piece) == 1 or (piece[0] == "\\" and not piece[1].isalnum()):
            return piece[-1]
        return " " if piece == r"\s" else "\0"

    pieces = _REGEX_PIECE.findall(pattern)
    for (start, end, _), new in sweep.replacements("".join(map(literal, pieces)), path):
        # A group that opens or closes inside the value must still do so.
        brackets = "".join(piece for piece in pieces[start:end] if piece in ("(", ")", "[", "]"))
        brackets = brackets.replace("()", "").replace("[]", "")
        pieces[start:end] = [re.escape(new) + brackets, *[""] * (end - start - 1)]
        # There is no word boundary between a space and the bracket of a placeholder.
        for beside, edge in ((start - 1, new[0]), (end, new[-1])):
            if pieces[beside : beside + 1] == [r"\b"] and not edge.isalnum():
                pieces[beside] = ""
    return "".join(pieces)


def _schema(sweep: MaskingPass, schema: Any, path: DataPath, kind: str | None) -> Any:
    if isinstance(schema, list):
        return [_schema(sweep, item, (*path, n), kind) for n, item in enumerate(schema)]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for word, value in schema.items():
        at = (*path, word)
        if word in _SCHEMA_DATA:
            result[word] = sweep.value(value, at, kind)
        elif word in ("title", "description", "$comment"):
            result[word] = sweep.value(value, at)
        elif word == "pattern" and isinstance(value, str):
            result[word] = _pattern(sweep, value, at)
        elif word in _SCHEMA_MAPS and isinstance(value, dict):
            result[word] = {
                name: _schema(sweep, inner, (*at, name), sweep.kind_under(name))
                for name, inner in value.items()
            }
        else:
            result[word] = _schema(sweep, value, at, kind)
    return result

"""Masking the values in an `expect` map, while each check stays valid."""

from __future__ import annotations

import re
from typing import Any

from casewright.core.check_definition import Check, ValueShape, describe_check
from casewright.errors import DataPath
from casewright.privacy.masking_pass import MaskingPass

_SCHEMA_DATA = ("const", "enum", "default", "examples")
_SCHEMA_MAPS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_REGEX_PIECE = re.compile(r"\\.|\{\d*,?\d*\}|\[\^?\w-\w[^\]]{0,40}\]|.", re.S)


def mask_expect(masking: MaskingPass, expect: dict[str, Any], path: DataPath) -> dict[str, Any]:
    """Mask the options that each check's definition does not exempt, and keep their spelling."""
    masked = {}
    for name, entry in expect.items():
        check = describe_check(name)
        uses = {
            at: _mask_use(masking, check, use, (*path, name, *at)) for at, use in check.split(entry)
        }
        masked[name] = uses[()] if () in uses else list(uses.values())
    return masked


def _mask_use(masking: MaskingPass, check: Check, use: Any, path: DataPath) -> Any:
    if not check.is_options(use):
        return (
            _mask_main(masking, check.value_shape, use, path)
            if check.masks(str(check.main))
            else use
        )
    options = dict(use)
    for name in filter(check.masks, use):
        if name == "value":
            options[name] = _mask_main(masking, check.value_shape, use[name], (*path, name))
        else:
            options[name] = masking.value(use[name], (*path, name), masking.kind_under(name), name)
    return options


def _mask_main(masking: MaskingPass, shape: ValueShape, value: Any, path: DataPath) -> Any:
    if shape == "pattern" and isinstance(value, str):
        return _mask_pattern(masking, value, path)
    if shape == "schema":
        return _mask_schema(masking, value, path, None)
    if shape == "criteria" and isinstance(value, dict):
        # One that is called `address` or `name` describes a criterion, and holds neither.
        return {
            masking.value(name, path): masking.value(entry, (*path, n))
            for n, (name, entry) in enumerate(value.items())
        }
    if shape == "arguments" and isinstance(value, dict):
        return {
            tool: masking.value(args, (*path, tool), None, tool) for tool, args in value.items()
        }
    if shape == "calls" and isinstance(value, list):
        return [
            each | {"args": masking.value(each["args"], (*path, n, "args"), None, each["tool"])}
            if "args" in each
            else each
            for n, each in enumerate(value)
        ]
    return masking.value(value, path, None, "value")


def _mask_pattern(masking: MaskingPass, pattern: str, path: DataPath) -> str:
    r"""Mask a pattern as the text that it matches: `ana@shop\.test` holds an e-mail address."""

    def literal(piece: str) -> str:
        if len(piece) == 1 or (piece[0] == "\\" and not piece[1].isalnum()):
            return piece[-1]
        return " " if piece == r"\s" else "\0"

    pieces = _REGEX_PIECE.findall(pattern)
    for (start, end, _), new in masking.replacements("".join(map(literal, pieces)), path):
        # A group that opens or closes inside the value must still do so.
        brackets = "".join(piece for piece in pieces[start:end] if piece in ("(", ")", "[", "]"))
        brackets = brackets.replace("()", "").replace("[]", "")
        pieces[start:end] = [re.escape(new) + brackets, *[""] * (end - start - 1)]
        # There is no word boundary between a space and the bracket of a placeholder.
        for beside, edge in ((start - 1, new[0]), (end, new[-1])):
            if pieces[beside : beside + 1] == [r"\b"] and not edge.isalnum():
                pieces[beside] = ""
    return "".join(pieces)


def _mask_schema(masking: MaskingPass, schema: Any, path: DataPath, kind: str | None) -> Any:
    if isinstance(schema, list):
        return [_mask_schema(masking, item, (*path, n), kind) for n, item in enumerate(schema)]
    if not isinstance(schema, dict):
        return schema
    result = {}
    for word, value in schema.items():
        at = (*path, word)
        if word in _SCHEMA_DATA:
            result[word] = masking.value(value, at, kind)
        elif word in ("title", "description", "$comment"):
            result[word] = masking.value(value, at)
        elif word == "pattern" and isinstance(value, str):
            result[word] = _mask_pattern(masking, value, at)
        elif word in _SCHEMA_MAPS and isinstance(value, dict):
            result[word] = {
                name: _mask_schema(masking, inner, (*at, name), masking.kind_under(name))
                for name, inner in value.items()
            }
        else:
            result[word] = _mask_schema(masking, value, at, kind)
    return result

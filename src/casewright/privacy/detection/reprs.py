"""Personal data in a Python repr, where only the class or the other fields show it to be that."""

from __future__ import annotations

import re
from collections.abc import Iterator

from casewright.privacy.detection.keys import kind_by_value
from casewright.privacy.findings import TextSpan

_PIECE = re.compile(
    r"(?<!\w)(?P<key>\w{1,40}+)(?:=|': )"
    r"""(?:'(?P<single>[^'\n]{0,300}+)'|"(?P<double>[^"\n]{0,300}+)"|\[?(?P<map>\{))?"""
    r"|(?<!\w)(?P<type>\w{1,60}+)\(|[(){}]"
)


def find_in_reprs(text: str) -> Iterator[TextSpan]:
    """Find values as in `Customer(name='Ana Silva')` and `{'name': 'Ana Silva', 'dob': None}`."""
    # For each open bracket: its class or its key, and its fields.
    records: list[tuple[str, dict[str, re.Match[str]]]] = [("", {})]
    for piece in _PIECE.finditer(text):
        if piece["key"]:
            records[-1][1][piece["key"]] = piece
            if piece["map"]:
                records.append((piece["key"], {}))
        elif piece[0] not in ")}":
            records.append((piece["type"] or "", {}))
        elif len(records) > 1:
            yield from _find_in_fields(*records.pop())
    for record in records:
        yield from _find_in_fields(*record)


def _find_in_fields(owner: str, fields: dict[str, re.Match[str]]) -> Iterator[TextSpan]:
    values = {key: field["single"] or field["double"] for key, field in fields.items()}
    for key, field in fields.items():
        if values[key] and (kind := kind_by_value(key, values, owner)):
            yield TextSpan(*field.span("single" if field["single"] else "double"), kind)

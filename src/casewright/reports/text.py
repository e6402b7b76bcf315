"""Users' text on a terminal, where it must stay text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# CI runners obey a log line that starts with one of these.
_CI_COMMAND = re.compile(r"^(\s*)(::(?=\w)|##(?=v?s?o?\[))", re.MULTILINE)


def visible(text: str) -> str:
    """`text` with its control characters and direction overrides spelt out. XML can hold it."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """`visible`, and no line of it is a command to a CI runner."""
    return _CI_COMMAND.sub(r"\1\\\2", visible(text))


def one_line(value: object, width: int = 80) -> str:
    text = printable(" ".join(("" if value is None else str(value))[: width * 4].split()))
    return text if len(text) <= width else text[: width - 3] + "..."


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns lined up with spaces."""
    cells = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

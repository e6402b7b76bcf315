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
    """Escape control characters and direction overrides. XML can hold the result."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """Escape as `visible` does, and also any line that a CI runner would take for a command."""
    return _CI_COMMAND.sub(r"\1\\\2", visible(text))


def one_line(value: object, width: int = 80) -> str:
    """Return `value` as one printable line of at most `width` characters."""
    text = printable(" ".join(("" if value is None else str(value))[: width * 4].split()))
    return text if len(text) <= width else text[: width - 3] + "..."


def pad(text: str, width: int) -> str:
    """Fill `text` with spaces to `width` terminal cells. A wide character takes two."""
    return text + " " * (width - cells_in(text))


def cells_in(text: str) -> int:
    """Return the number of terminal cells that a printable line takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Line up columns with spaces, whatever the terminal's width.

    Not a `rich.table.Table`, which takes about 0.7 ms for each row and wraps to fit the terminal.
    """
    lines = [[one_line(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cells_in, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(pad, line, widths)).rstrip() for line in lines)

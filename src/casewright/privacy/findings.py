"""Where personal data was found. Nothing here holds the value."""

from __future__ import annotations

from typing import NamedTuple

from casewright.errors import DataPath, format_path

#: The kind of a name that was found in free text, which the rest of a case may yet disprove.
LIKELY_NAME = "likely name"


class TextSpan(NamedTuple):
    """A stretch of one text."""

    start: int
    end: int
    kind: str


def merged(spans: list[TextSpan]) -> list[TextSpan]:
    """Sort the spans and join those that overlap. The longest, then the first, gives the kind."""
    if len(spans) < 2:
        return spans
    result: list[TextSpan] = []
    longest = 0
    for span in sorted(spans, key=lambda span: span.start):
        length = span.end - span.start
        if result and span.start < (last := result[-1]).end:
            kind = span.kind if length > longest else last.kind
            result[-1] = TextSpan(last.start, max(last.end, span.end), kind)
            longest = max(longest, length)
        else:
            result.append(span)
            longest = length
    return result


class Finding(NamedTuple):
    """One piece of personal data. A key on its path that holds some appears masked."""

    #: The id of the case, or `None` for the suite's own fields.
    case: str | None
    path: DataPath
    kind: str

    @property
    def field(self) -> str:
        """The path as text, like `input.to[0]`."""
        return format_path(self.path)

    @property
    def check(self) -> str | None:
        """The check whose options hold the value, if it is in an expectation."""
        path = self.path[2:] if self.path[:1] == ("turns",) else self.path
        return str(path[1]) if len(path) > 1 and path[0] == "expect" else None


def is_in_a_check(path: DataPath) -> bool:
    return Finding(None, path, "").check is not None

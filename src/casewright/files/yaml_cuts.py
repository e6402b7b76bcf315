"""Detecting unquoted text that YAML would cut short, at a `#` or a comma meant as text."""

from __future__ import annotations

import re
from typing import Any

from casewright.errors import CasewrightError
from casewright.files.positions import problem_at

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_LOOKAHEAD = 200
_CUTTER = re.compile(r"#|,\d")
_COMMENT_AFTER_TEXT = re.compile(r"[^\s#][ \t]++#(?:[^\s#]| \d)")
_COMMA_IN_FIGURES = re.compile(r",(?<=\d,)\d")
#: `#6` or `#A12`.
_NUMBER_SIGN = re.compile(r"[ \t]#[A-Za-z]{0,4}-?\d|[ \t]{2}#\d+[?.!]?$| # \d\S*$")
_SPACED_NUMBER_SIGN = re.compile(r" # \d")
#: `#general` or `#fff`.
_TAG = re.compile(r" #(?!(?:todo|fixme|note|noqa|xxx)\b)\w", re.IGNORECASE)
#: These keys hold a name, so a word after a `#` is no part of the value.
_NAMES = frozenset(
    [
        *("id", "name", "agent", "judge", "model", "version", "snapshot", "tags", "domain"),
        *("split", "status", "mode", "tool", "tools", "forbidden_tools", "tool_order", "type"),
    ]
)
#: These keys hold texts, so `1,500` and `12,50` are each one number.
_TEXTS = ("contains", "not_contains", "answer", "assertions")
_NUMBER = re.compile(r"(?<![\w.])\d[\d.]*$")
_THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2}$")
_GROUP = re.compile(r",\d{3}(?!\d)")
_NEXT_NUMBER = re.compile(r",[1-9]\d\d(?:\.\d+)?\s*(?:[,\]]|$)")


def is_cut_by_comment(text: str, rest: str, key: str = "") -> bool:
    """Return whether the comment in `rest`, after `text`, looks like more of the text."""
    if key in _NAMES and " " not in text and not re.match(r" #\d+$", rest):
        return False
    if _NUMBER_SIGN.match(rest) or _TAG.match(rest):
        return True
    return " " in text and bool(_SPACED_NUMBER_SIGN.match(rest))


def _may_hold_a_cut(text: str) -> bool:
    return bool(
        _COMMA_IN_FIGURES.search(text) or ("#" in text and _COMMENT_AFTER_TEXT.search(text))
    )


class CutDetector:
    """Refuses the plain scalars of one document that may have been cut."""

    def __init__(self, text: str) -> None:
        lines = _LINE_BREAK.split(text) if _may_hold_a_cut(text) else []
        #: The lines on which a scalar may have been cut, by their index.
        self.lines = {n: line for n, line in enumerate(lines) if _CUTTER.search(line)}

    def refuse(self, event: Any, value: Any, key: str) -> None:
        end = event.end_mark
        line = self.lines.get(end.line, "")
        if not (rest := line[end.column : end.column + _LOOKAHEAD]):
            return
        place = (end.line + 1, end.column + 1 + len(rest) - len(rest.lstrip()))
        is_text = isinstance(value, str)
        if (is_text or not event.value) and is_cut_by_comment(event.value, rest.rstrip(), key):
            message = "YAML takes this '#' as the start of a comment, which cuts the text short"
            hint = "put the text in quotes, also if what follows is a comment"
            raise CasewrightError(problem_at(place, message, hint))
        # `[1,500]` is how JSON writes two numbers.
        is_grouped = _GROUP.match(rest) and _THOUSANDS.search(event.value)
        is_in_text = key in _TEXTS and re.match(r",\d", rest) and _NUMBER.search(event.value)
        if is_in_text or (is_grouped and (is_text or not _NEXT_NUMBER.match(rest))):
            message = "between brackets, YAML cuts this number in two at its comma"
            hint = "put the text in quotes, or a space after a comma that parts two values"
            raise CasewrightError(problem_at(place, message, hint))

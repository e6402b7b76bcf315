"""Reducing an error's text to what stays the same from one occurrence to the next."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import NamedTuple

NOT_FOUND = "not found"
_STATUS = r"(?:http|status|code|error|returned|responded with|^)\W{0,3}"
#: Faults that libraries and servers word in many ways. The first that matches counts.
_FAMILIES = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "timeout": rf"time[ds]?[ _-]?out|deadline|took too long|did not (?:respond|answer)"
        rf"|no (?:response|answer) (?:from|in|within|after)|{_STATUS}(?:408|504)\b",
        "rate limit": rf"rate[ _-]?limit|too many requests|throttl|{_STATUS}429\b",
        "context length": r"context[ _](?:length|window)|too many tokens|prompt is too long",
        "not authorised": rf"unauthori[sz]ed|authenticat|invalid api[ _]key|{_STATUS}401\b",
        "outage": r"connection ?(?:error|refused|reset|aborted)|service[ _]?unavailable|overloaded"
        rf"|bad gateway|internal ?server ?error|unreachable|econn|{_STATUS}50[023]\b",
        NOT_FOUND: rf"not[ _]?found|no such|does not exist|{_STATUS}404\b",
    }.items()
}
_TYPE = re.compile(r"(?:\w+\.)*([A-Z]\w*|\w*error)(?::\s*|$)")
_QUOTED = re.compile(r"""(?<!\w)(['"`])(.{1,80}?)\1(?!\w)""")
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z_.]*")
_SAYS_NOTHING = re.compile(r"(?i)\b(?:error|exception|fail\w*|unable|cannot|could not|occurred)\b")
_LONGEST = 500


class ErrorText(NamedTuple):
    #: The line that says what happened.
    line: str
    type: str
    #: Such as `timeout`, or empty.
    family: str
    #: The keys and attributes that it quotes.
    names: tuple[str, ...]
    #: The message without those, and without the conversation's own values.
    wording: str


def read_error(text: str, values: Collection[str] = (), said: str = "") -> ErrorText:
    """Take an error apart. `values` are the conversation's tool data, and `said` its messages."""
    lines = text.strip().splitlines() or [""]
    line = lines[-1 if lines[0].startswith("Traceback") else 0].strip()[:_LONGEST]
    line = line.removeprefix("the agent raised ")  # As a trial words it.
    typed = _TYPE.match(line)
    type, message = (typed[1], line[typed.end() :]) if typed else ("", line)
    names = tuple(
        name
        for _, name in _QUOTED.findall(message)
        if _IDENTIFIER.fullmatch(name) and name not in values
        # A user may happen to say "price", but "Paris" is the user's own.
        if name.islower() or name not in said
    )
    wording = _QUOTED.sub(" ", message)
    family = next((n for n, p in _FAMILIES.items() if p.search(wording) or p.search(type)), "")
    for value in sorted(values, key=lambda each: (-len(each), each)):
        if value and value in wording and 2 * len(value) < len(message):
            wording = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", " ", wording)
    return ErrorText(line, type, family, names, _SAYS_NOTHING.sub(" ", wording))

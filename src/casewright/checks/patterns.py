"""Analysis of a regular expression: its alternatives, and whether it could ever fail."""

from __future__ import annotations

import re

from casewright.checks.values import search
from casewright.errors import MissingEvidence

#: An escape, a whole character class, or any other character.
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]\\])*\]|.", re.DOTALL)
_FLAGS = re.compile(r"(?:\(\?[aimsu]+\))?")
_ONE_GROUP = re.compile(r"((?:\\b)?)\((?:\?:)?(?!\?)(.*)\)((?:\\b)?)", re.DOTALL)
#: With any of these, a part of the pattern may not mean the same by itself.
_INTERLINKED = re.compile(r"\\[1-9gQ]|\(\*|\(\?(?![:=!>]|<[=!]|P?<\w|[aimsu]+:)")
_ANCHORS = frozenset(["^", "$", *(f"\\{letter}" for letter in "AbBGmMZz")])
_LOOKAROUND = re.compile(r"\(\?<?[=!]")


def _split(pattern: str) -> list[str] | None:
    """Split at each `|` outside all brackets. Return `None` if the brackets do not pair up."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(pattern):
        depth += {"(": 1, ")": -1}.get(token, 0)
        if depth < 0:
            return None
        if token == "|" and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return None if depth else parts


def _flags_and_rest(pattern: str) -> tuple[str, str]:
    flags = match[0] if (match := _FLAGS.match(pattern)) else ""
    return flags, pattern.removeprefix(flags)


def alternatives(pattern: str) -> list[str]:
    r"""Return a pattern for each choice in `a|b` or `\b(a|b)\b`, or else the pattern itself."""
    flags, rest = _flags_and_rest(pattern)
    if _INTERLINKED.search(rest):
        return [pattern]
    if (group := _ONE_GROUP.fullmatch(rest)) and (parts := _split(group[2])):
        return [f"{flags}{group[1]}{part}{group[3]}" for part in parts]
    return [flags + part for part in _split(rest) or [rest]]


def _is_always_found(alternative: str) -> bool:
    """Whether a pattern matches the empty text, with no anchor or lookaround that could fail."""
    _, rest = _flags_and_rest(alternative)
    tokens = _TOKEN.findall(rest)
    if tokens[:1] == ["^"]:
        del tokens[0]
    elif tokens[-1:] == ["$"]:
        del tokens[-1]
    if _ANCHORS.intersection(tokens) or _LOOKAROUND.search(rest) or _INTERLINKED.search(rest):
        return False
    return search(alternative, "")


def require_selective(pattern: str) -> None:
    if any(map(_is_always_found, alternatives(pattern))):
        raise MissingEvidence(
            f"/{pattern}/ is found in every text, so this check could never fail; "
            "look for a stray `|`, or a `*` or `?` that makes all of it optional"
        )


def require_no_backspace(pattern: str) -> None:
    if "\b" in pattern:
        raise MissingEvidence(
            r"the pattern holds a backspace, which is what \b means between double quotes; "
            r"use single quotes in YAML, or write \\b"
        )

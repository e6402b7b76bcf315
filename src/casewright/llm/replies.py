"""Finding the one JSON object that a model meant in the text that it sent."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from casewright.errors import CasewrightError
from casewright.files import json_text

_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>.*?(?:</\1>|\Z)", re.S | re.I)
_END_OF_THINKING = "</think>"
#: One that never closes runs to the end, so that it is not tried again from each quote in it.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_BRACE_OR_STRING = re.compile(rf"[{{}}]|{_STRING}", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])", re.S)
_LABELLED_LINE = re.compile(r"^[ *]*+(\w++)[ *]*+:[ *]*+(.*)$", re.M)
_STATED_VERDICT = re.compile(
    r"\b(?:verdict|answer|result|grade|decision|conclusion)\W{0,6}"
    r"(?::|\b(?:is|should be)\b)\W{0,6}(?:a )?(pass|fail)(?:ed)?\b",
    re.I,
)


def without_thinking(reply: str) -> str:
    """Remove the thinking that opens a reply. Further on, such a tag may be a quotation."""
    thinking = _THINKING.match(reply)
    return reply[thinking.end() if thinking else 0 :].strip()


def find_object(reply: str, fields: Collection[str], sent: str = "") -> dict[str, Any]:
    """Return the reply's one JSON object, or raise `ValueError` if it has none or several.

    An object that was also `sent` to the model may be the agent's own, being quoted.
    """
    text = _after_unopened_thinking(without_thinking(reply), sent)
    if not text:
        raise ValueError("it is empty")
    whole = _strip_fence(text)
    readings = [(whole, _parse_object(whole))]
    if readings[0][1] is None:
        readings = [(span, _parse_object(span)) for span in _find_braces(text)]
        if labelled := _parse_labelled_lines(text, fields):
            readings.append((text, labelled))
    if len(readings) > 1:
        raise ValueError("it can be read in more than one way")
    source, found = readings[0] if readings else (text, None)
    if found is None:
        raise ValueError("it is not the JSON object that was asked for")
    if found and _normalise(source) in _normalise(sent):
        raise ValueError("it only repeats something that it was sent")
    prose = text.replace(source, "") if source.startswith("{") else text
    if "verdict" in fields and _contradicts(prose, found):
        raise ValueError("it gives two verdicts")
    return found


def _contradicts(prose: str, found: dict[str, Any]) -> bool:
    """Return whether the words around a verdict give another, as when a model changes its mind."""
    given = str(found.get("verdict")).lower()
    return any(not given.startswith(word.lower()) for word in _STATED_VERDICT.findall(prose))


def _strip_fence(text: str) -> str:
    return text.removeprefix("```json").removeprefix("```").removesuffix("```").strip()


def _after_unopened_thinking(text: str, sent: str) -> str:
    """Drop what precedes a lone `</think>`. Some chat templates open it in the prompt."""
    if _END_OF_THINKING not in text or _parse_object(_strip_fence(text)) is not None:
        return text
    if _END_OF_THINKING in _normalise(sent):
        raise ValueError("its thinking cannot be told from its answer")
    return text.rpartition(_END_OF_THINKING)[2].strip()


def _normalise(text: str) -> str:
    """Reduce a text to a form that is the same however it was escaped or spaced."""
    return re.sub(r"\\++[nrt]?|\s", "", text.replace(r"\u003c", "<")).casefold()


def _parse_object(text: str) -> dict[str, Any] | None:
    repaired = _TRAILING_COMMA.sub(lambda match: match[1] or "", text)
    for attempt in (text, repaired):
        with suppress(CasewrightError):
            value = json_text.parse(attempt)
            return value if isinstance(value, dict) else None
    return None


def _find_braces(text: str) -> Iterator[str]:
    """Yield each outermost `{...}`. One that never closes runs to the end."""
    start = text.find("{")
    while start >= 0:
        depth, end = 0, len(text)
        for token in _BRACE_OR_STRING.finditer(text, start):
            depth += {"{": 1, "}": -1}.get(token[0], 0)
            if not depth:
                end = token.end()
                break
        yield text[start:end]
        start = text.find("{", end)


def _parse_labelled_lines(text: str, fields: Collection[str]) -> dict[str, Any] | None:
    """Read a reply that starts with `verdict: pass`. Any prose after that is the reason."""
    lines = [line for line in _LABELLED_LINE.finditer(text) if line[1].lower() in fields]
    found = {line[1].lower(): line[2].strip(" *\r") for line in lines}
    if not lines or lines[0].start() or len(found) < len(lines):
        return None
    return ({"reason": text[lines[0].end() :].strip()} if "reason" in fields else {}) | found

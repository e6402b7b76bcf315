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
    """Only at the start: further on, such a tag may be inside a quotation."""
    thinking = _THINKING.match(reply)
    return reply[thinking.end() if thinking else 0 :].strip()


def object_in(reply: str, fields: Collection[str], sent: str = "") -> dict[str, Any]:
    """Raises `ValueError` unless the reply has exactly one reading.

    An object that was also `sent` to the model may be the agent's own, being quoted.
    """
    text = _after_unopened_thinking(without_thinking(reply), sent)
    if not text:
        raise ValueError("it is empty")
    whole = _unfenced(text)
    readings = [(whole, _parsed(whole))]
    if readings[0][1] is None:
        readings = [(span, _parsed(span)) for span in _braced(text)]
        if labelled := _labelled(text, fields):
            readings.append((text, labelled))
    if len(readings) > 1:
        raise ValueError("it can be read in more than one way")
    source, found = readings[0] if readings else (text, None)
    if found is None:
        raise ValueError("it is not the JSON object that was asked for")
    if found and _letters(source) in _letters(sent):
        raise ValueError("it only repeats something that it was sent")
    prose = text.replace(source, "") if source.startswith("{") else text
    if "verdict" in fields and _restates(prose, found):
        raise ValueError("it gives two verdicts")
    return found


def _restates(prose: str, found: dict[str, Any]) -> bool:
    """Whether the words around a verdict give another, as when a model changes its mind."""
    given = str(found.get("verdict")).lower()
    return any(not given.startswith(word.lower()) for word in _STATED_VERDICT.findall(prose))


def _unfenced(text: str) -> str:
    return text.removeprefix("```json").removeprefix("```").removesuffix("```").strip()


def _after_unopened_thinking(text: str, sent: str) -> str:
    """Some chat templates open `<think>` in the prompt, so that a reply only closes it."""
    if _END_OF_THINKING not in text or _parsed(_unfenced(text)) is not None:
        return text
    if _END_OF_THINKING in _letters(sent):
        raise ValueError("its thinking cannot be told from its answer")
    return text.rpartition(_END_OF_THINKING)[2].strip()


def _letters(text: str) -> str:
    """The same however the text was escaped or spaced."""
    return re.sub(r"\\++[nrt]?|\s", "", text.replace(r"\u003c", "<")).casefold()


def _parsed(text: str) -> dict[str, Any] | None:
    repaired = _TRAILING_COMMA.sub(lambda match: match[1] or "", text)
    for attempt in (text, repaired):
        with suppress(CasewrightError):
            value = json_text.parse(attempt)
            return value if isinstance(value, dict) else None
    return None


def _braced(text: str) -> Iterator[str]:
    """Each outermost `{...}`. One that never closes runs to the end."""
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


def _labelled(text: str, fields: Collection[str]) -> dict[str, Any] | None:
    """`verdict: pass`, as the first line. Any prose after it stands for the reason."""
    lines = [line for line in _LABELLED_LINE.finditer(text) if line[1].lower() in fields]
    found = {line[1].lower(): line[2].strip(" *\r") for line in lines}
    if not lines or lines[0].start() or len(found) < len(lines):
        return None
    return ({"reason": text[lines[0].end() :].strip()} if "reason" in fields else {}) | found

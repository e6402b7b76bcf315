"""The smallest change to a suite's or a cases file's text that makes it say something else.

No result is trusted: each is parsed again, and compared with what it was meant to say.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

import yaml

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files import json_splice, yaml_splice
from casewright.files.documents import JSON_LINES_SUFFIXES, Document, parse_document
from casewright.files.matching import same

_FIRST_CASE = re.compile(r"(?:\A|^cases:)(?:\s|#.*)*+(?=-\s)", re.MULTILINE)


def is_yaml(document: Document) -> bool:
    return document.path.suffix.lower() not in (".json", *JSON_LINES_SUFFIXES)


def splice(document: Document, new: Any, written: Mapping[str, str] | None = None) -> str:
    """Return the text of `document`, edited to hold `new`.

    `written` has the YAML of some new cases, by id.
    """
    if same(document.data, new):
        return document.text
    text, newline = with_line_feeds(document.text)
    was_open = bool(document.text) and not document.text.endswith(("\n", "\r"))
    for attempt in _attempts(document, text, new, written or {}):
        # A block scalar on the last line may need the line break.
        for ending in (attempt.removesuffix("\n"), attempt) if was_open else (attempt,):
            result = ending.replace("\n", newline)
            with suppress(CasewrightError):
                if same(parse_document(result, document.path).data, new):
                    return result
    message = "this edit cannot be made without disturbing the file's layout, so it was not made"
    hint = Advice("make it in a text editor, or {} the suite as .json", save=...)
    raise CasewrightError(Problem(message, hint, str(document.path)))


def with_line_feeds(text: str) -> tuple[str, str]:
    """End every line with a line feed, and return the ending to put back as well.

    A file with mixed endings keeps each one.
    """
    endings = set(re.findall(r"\r\n?|\n", text)) if "\r" in text else ()
    newline = next(iter(endings)) if len(endings) == 1 else "\n"
    text = text.replace(newline, "\n")
    return text if text.endswith("\n") or not text else text + "\n", newline


def _cases_in(data: Any) -> list[Any] | None:
    cases = data.get("cases") if isinstance(data, dict) else data
    return cases if isinstance(cases, list) else None


def _attempts(document: Document, text: str, new: Any, written: Mapping[str, str]) -> Iterator[str]:
    if document.path.suffix.lower() in JSON_LINES_SUFFIXES:
        yield json_splice.splice_lines(text, document.data, new)
    elif not is_yaml(document):
        yield json_splice.splice(text, document.data, new, _cases_in(new))
    else:
        # An anchor may be among the cases that are set aside.
        with suppress(yaml.YAMLError, KeyError):
            yield from _with_cases_set_aside(text, document.data, new, written)
        yield (text := yaml_splice.splice(text, new, _cases_in(new), written))
        # A block scalar may have taken in blank lines that came to stand below it.
        with suppress(yaml.YAMLError, KeyError):
            yield yaml_splice.splice(text, new, _cases_in(new), written)


def _with_cases_set_aside(
    text: str, old: Any, new: Any, written: Mapping[str, str]
) -> Iterator[str]:
    """Try the edit with one line in place of the unchanged cases at each end.

    Changing one of 10,000 cases then takes a fifth of the time.
    """
    before, after, first = _cases_in(old), _cases_in(new), _FIRST_CASE.search(text)
    if not (before and after and first):
        return
    line = text.rfind("\n", 0, first.end()) + 1
    dash = text[line : first.end()] + "-"
    dashes = re.compile(rf"^{re.escape(dash)}\s", re.MULTILINE).finditer(text, line)
    starts = [match.start() for match in islice(dashes, len(before))]
    head = _shared_length(before, after)
    tail = _shared_length(before[head:][::-1], after[head:][::-1])
    if len(starts) < len(before) or max(head, tail) < 4:
        return
    after, hidden = list(after), {}
    # The first and last case of a run stay, since comments near them may be a neighbour's.
    for start, end in ((1 - tail, -1) if tail > 3 else (0, 0), (1, head - 1)):
        if start < end:
            name = f"cases-{os.urandom(8).hex()}"
            hidden[f"{dash} {name}\n"] = text[starts[start] : starts[end]]
            text = f"{text[: starts[start]]}{dash} {name}\n{text[starts[end] :]}"
            after[start:end] = [name]
    shorter = new | {"cases": after} if isinstance(new, dict) else after
    text = yaml_splice.splice(text, shorter, after, written)
    for stand_in, cases in hidden.items():
        text = text.replace(stand_in, cases)
    yield text


def _shared_length(one: list[Any], other: list[Any]) -> int:
    return sum(takewhile(bool, map(same, one, other)))

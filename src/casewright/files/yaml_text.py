"""YAML as JSON values, built from libyaml's events.

YAML 1.1 loaders read `no` as false, `010` as 8 and `12:30` as 750. Here a plain scalar is text
unless it is true, false, null or a plain decimal. Keys are always text, and tags are refused.
"""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import yaml
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
    StreamEndEvent,
)

from casewright.errors import CasewrightError
from casewright.files.positions import Position, Positions, problem_at, repeated_key, too_deep
from casewright.files.yaml_cuts import CutDetector
from casewright.limits import MAX_ALIAS_CHARACTERS, MAX_ALIAS_VALUES, MAX_DOCUMENT_DEPTH

_WORDS: dict[str, Any] = {"": None, "~": None} | {
    spelling: value
    for word, value in (("true", True), ("false", False), ("null", None))
    for spelling in (word, word.title(), word.upper())
}
# `12e3` could be an id, so an exponent needs a sign or a decimal point.
_NUMBER = re.compile(
    r"-?(?:(0|[1-9][0-9]{0,3999})|(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?"
    r"|[1-9][0-9]*[eE][-+][0-9]+)"
)
_NO_BREAK_SPACE = re.compile(r"^[ -]*+(?:\w++:)?\xa0", re.MULTILINE)
_TEXT_TAG = "tag:yaml.org,2002:str"


def plain_value(text: str) -> Any:
    """Return the value of a scalar that has no quotes."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "-.0123456789" and (match := _NUMBER.fullmatch(text)):
        if match[1]:
            return int(text)
        return number if math.isfinite(number := float(text)) else text
    return text


def parse(text: str) -> Any:
    """Parse one YAML document. A problem has a line and a column, but no file."""
    with _syntax_errors(text):
        return _Builder(text, None).document()


def positions(text: str) -> Positions:
    found = Positions()
    with _syntax_errors(text):
        _Builder(text, found).document()
    return found


@contextmanager
def _syntax_errors(text: str) -> Iterator[None]:
    try:
        yield
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line, column = (mark.line, mark.column) if mark else (0, 0)
        hint = ""
        if "\t" in _line(text, mark)[: column + 1]:
            hint = "indent with spaces, not tabs"
        elif _line(text, mark).startswith("```"):
            hint = "remove the Markdown fence"
        elif spaced := _NO_BREAK_SPACE.search(text):
            number = text.count("\n", 0, spaced.start()) + 1
            hint = f"line {number} has a no-break space, where YAML needs an ordinary one"
        elif "mapping values are not allowed" in (error.problem or ""):
            hint = "check the indentation, or put text that holds ': ' in quotes"
        elif "flow" in (error.context or "") and " #" in _line(text, error.context_mark):
            hint = "a ' #' starts a comment, also between brackets: put such text in quotes"
        elif error.context and error.context_mark and error.context_mark.line != line:
            hint = f"{error.context} from line {error.context_mark.line + 1}"
        problem = problem_at((line + 1, column + 1), f"not valid YAML: {error.problem}", hint)
        raise CasewrightError(problem) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        message = "not valid YAML: this line holds a control character"
        raise CasewrightError(problem_at((line, 1), message)) from None


def _line(text: str, mark: Any) -> str:
    return "".join(text.split("\n")[mark.line : mark.line + 1]) if mark else ""


def _start(event: Any) -> Position:
    return event.start_mark.line + 1, event.start_mark.column + 1


class _Builder:
    def __init__(self, text: str, found: Positions | None) -> None:
        self._text = text
        self._next: Any = yaml.CSafeLoader(text).get_event
        self._found = found
        self._cuts = CutDetector(text)
        #: The key of the value that is being read, or of the list or the `value` that it is in.
        self._key = ""
        self._anchors: dict[str, Any] = {}
        self._aliased_values = 0
        self._aliased_characters = 0

    def document(self) -> Any:
        self._next()
        if type(self._next()) is StreamEndEvent:
            return None
        event = self._next()
        value = self._value(event, None, 0, event)
        self._next()
        # A closing `---` opens a second document with nothing in it.
        while type(event := self._next()) is DocumentStartEvent:
            if getattr(self._next(), "value", None) != "":
                message = "a second YAML document starts here"
                raise CasewrightError(problem_at(_start(event), message, "keep one in each file"))
            self._next()
        return value

    def _value(self, event: Any, name: str | None, depth: int, key: Any) -> Any:
        kind = type(event)
        if self._found is not None:
            self._found.add(depth, name, (_start(key), _start(event)))
        if kind is AliasEvent:
            return self._alias(event, depth)
        if event.tag is not None and (kind, event.tag) != (ScalarEvent, _TEXT_TAG):
            message = "YAML tags are not supported"
            hint = "put text that starts with '!' in quotes"
            raise CasewrightError(problem_at(_start(event), message, hint))
        if kind is ScalarEvent:
            value = event.value if event.style or event.tag else plain_value(event.value)
            if not event.style and self._cuts.lines:
                self._cuts.refuse(event, value, self._key)
        elif depth >= MAX_DOCUMENT_DEPTH:
            raise too_deep(_start(event))
        elif kind is MappingStartEvent:
            value = self._map(depth + 1, event.flow_style)
        else:
            value = self._list(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _list(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, None, depth, event))
        return items

    def _map(self, depth: int, in_braces: bool) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        starts: dict[str, Position] = {}
        found, owner, next_event, suspects = self._found, self._key, self._next, self._cuts.lines
        while type(key := next_event()) is not MappingEndEvent:
            if type(key) is not ScalarEvent:
                hint = "put text that starts with '{' or '[' in quotes"
                is_nested = type(key) in (MappingStartEvent, SequenceStartEvent)
                problem = problem_at(_start(key), "a key must be text", hint if is_nested else "")
                raise CasewrightError(problem)
            name = sys.intern(key.value)
            if name in entries:
                if found is None:
                    positions(self._text)  # Raises the same fault, with both positions.
                raise CasewrightError(repeated_key(name, _start(key), starts[name]))
            event = next_event()
            # Most entries are a scalar that needs none of the care below.
            if (
                type(event) is ScalarEvent
                and (text := event.value)
                and not (event.tag or event.anchor or name == "<<")
                and found is None
                and not (suspects and event.end_mark and event.end_mark.line in suspects)
            ):
                entries[name] = text if event.style else plain_value(text)
                continue
            if found is not None:
                starts[name] = _start(key)
            self._key = owner if name == "value" else name
            if in_braces and getattr(event, "value", None) == "" and not event.style:
                self._require_colon(key, event)
            value = self._value(event, name, depth, key)
            if name == "<<" and not key.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise CasewrightError(problem_at(_start(key), "'<<' can only merge maps"))
                    merged = source | merged
            else:
                entries[name] = value
        self._key = owner
        return merged | entries if merged else entries

    def _require_colon(self, key: Any, empty: Any) -> None:
        if ":" not in self._text[key.end_mark.index : empty.start_mark.index]:
            message = "between braces, YAML ends a text at a comma, and takes this for a key"
            hint = "put text that holds a comma in quotes"
            raise CasewrightError(problem_at(_start(key), message, hint))

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            message = "this alias has no finished anchor before it"
            hint = "put text that starts with '*' in quotes"
            raise CasewrightError(problem_at(_start(event), message, hint))
        value = self._anchors[event.anchor]
        self._count_expansion(value, depth, event)
        return value

    def _count_expansion(self, value: Any, depth: int, alias: Any) -> None:
        self._aliased_values += 1
        if type(value) is str:
            self._aliased_characters += len(value)
        elif type(value) in (dict, list):
            if depth >= MAX_DOCUMENT_DEPTH:
                raise too_deep(_start(alias))
            for child in (*value, *value.values()) if type(value) is dict else value:
                self._count_expansion(child, depth + 1, alias)
        if (
            self._aliased_values > MAX_ALIAS_VALUES
            or self._aliased_characters > MAX_ALIAS_CHARACTERS
        ):
            message = (
                f"aliases expand past the limit of {MAX_ALIAS_VALUES:,} values "
                f"or {MAX_ALIAS_CHARACTERS:,} characters"
            )
            raise CasewrightError(problem_at(_start(alias), message))

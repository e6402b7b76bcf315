"""Collects what a reply may rest on: the ids, numbers and dates that the agent was given."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from casewright.checks.grounding.caching import cached_by_text
from casewright.checks.grounding.dates import Day, pattern_for
from casewright.checks.grounding.figures import Figures, Operands, amount_under, as_number
from casewright.checks.grounding.values import StatedValue, find_values
from casewright.core import Call
from casewright.files.json_text import as_text, parse_structured
from casewright.traces.tool_results import was_refused

_RUN = re.compile(r"[a-z]+|\d+")
#: Full-width letters and digits, as plain ones.
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_DIGIT = re.compile(r"\d")
_ISO_DAY = re.compile(r"((?:19|20)\d\d)-(\d\d)-(\d\d)(?![\d-])")
#: How many characters are indexed. What comes after them is only searched for a reply's values.
_MOST_INDEXED = 300_000
_ALWAYS_INDEXED = 5000
_MOST_HITS = 20
_AROUND_A_HIT = 50


def runs_of(text: str) -> list[str]:
    """Split a text into runs of letters and of digits, so an id's punctuation does not count."""
    if text.isascii():
        return _RUN.findall(text.lower())
    runs = _RUN.findall(text.translate(_NARROW).lower())
    return ["".join(str(int(c)) for c in run) if run.isdecimal() else run for run in runs]


class Sources:
    """The values that were given. They grow as a conversation goes on.

    Most replies only repeat an id, or a field's number or date, and those are noted at once.
    `figures` and `operands` take far longer, so each is brought up to date only when it is read.
    """

    def __init__(self) -> None:
        #: Each text as its runs, with a space on either side of each.
        self.spellings: list[str] = []
        #: The fields that are a number or a date. `figures` has all of these, and more.
        self.plain: set[float | Day] = set()
        self._figures, self._operands = Figures(), Operands()
        #: The parts that each of those two has yet to take in.
        self._for_figures: list[_Part] = []
        self._for_operands: list[_Part] = []
        self._texts: set[str] = set()
        self._room = _MOST_INDEXED
        self._unindexed: list[str] = []

    @property
    def is_whole(self) -> bool:
        """Whether all that was given is indexed, so that `look_for` has nothing to add."""
        return not self._unindexed

    @property
    def figures(self) -> Figures:
        for part in self._for_figures:
            self._figures.merge(part.figures)
        self._for_figures = []
        return self._figures

    @property
    def operands(self) -> Operands:
        for part in self._for_operands:
            self._operands.merge(part.operands)
            for line in part.prose:
                if self._operands.takes_prose:
                    self._operands.add_stated(part.values_in(line))
        self._for_operands = []
        return self._operands

    def copy(self) -> Sources:
        other = Sources()
        other.spellings, other.plain = list(self.spellings), set(self.plain)
        other._figures.merge(self._figures)
        other._operands.merge(self._operands)
        other._for_figures, other._for_operands = list(self._for_figures), list(self._for_operands)
        other._texts, other._unindexed = set(self._texts), list(self._unindexed)
        other._room = self._room
        return other

    def add(self, given: Any) -> None:
        """Take in a text or any JSON value."""
        self._add(as_text(given), given)

    def add_call(self, call: Call) -> None:
        """Index a call's result. A refusal counts without the arguments that it repeats."""
        if call.unrecorded:
            return
        parsed = parse_structured(call.result)
        if not was_refused(call, parsed):
            self._add(as_text(call.result), parsed, call.name)
            return
        text = (call.error or as_text(call.result))[:_MOST_INDEXED]
        own = Sources()
        own.add(call.args)
        spellings = "".join(own.spellings)
        for value in reversed(find_values(text)):
            repeats = f" {' '.join(runs_of(value.text))} " in spellings
            repeats |= any((day.month, day.day) in own.figures.years for day in value.days)
            if repeats or own.figures.numbers.intersection(value.numbers):
                text = f"{text[: value.start]} {text[value.start + len(value.text) :]}"
        self.add(text)

    def look_for(self, values: Sequence[StatedValue]) -> None:
        """Index the places that may hold these values, in what was too long to index whole."""
        if not self._unindexed:
            return
        text = "\n".join(self._unindexed)
        for pattern in {pattern for value in values for pattern in _patterns_for(value)}:
            hits = islice(re.finditer(pattern, text), _MOST_HITS)
            spans = ((hit.start() - _AROUND_A_HIT, hit.end() + _AROUND_A_HIT) for hit in hits)
            self._index([f" {_whole_words(text, *span)}" for span in spans])

    def _add(self, text: str, given: Any, tool: str = "") -> None:
        room = max(self._room, _ALWAYS_INDEXED)
        self._room -= len(text)
        if len(text) > room:
            self._unindexed.append(text.replace("\\n", " ").lower())
            given = _whole_words(text, 0, room)
        self._index(given, tool)

    def _index(self, given: Any, tool: str = "") -> None:
        if given is None:
            return
        part = _Part(given, tool, self._texts)
        self._texts.update(part.texts)
        self.spellings += part.spellings
        self.plain.update(part.plain_values())
        self._for_figures.append(part)
        self._for_operands.append(part)


class _Part:
    """One JSON value that was given. Copies of the sources share what is worked out from it."""

    def __init__(self, given: Any, tool: str, known_texts: set[str]) -> None:
        self._tool = tool
        #: Each number with its key, and each list and record.
        self._numbers: list[tuple[str, float]] = []
        self._groups: list[Any] = []
        self._stated: dict[str, Sequence[StatedValue]] = {}
        self.spellings: list[str] = []
        self.texts = [text for text in dict.fromkeys(self._walk(given)) if text not in known_texts]
        self.spellings.append(_spelling_of(" ".join(self.texts)))

    def _walk(self, given: Any) -> Iterator[str]:
        """Note the numbers, lists and records of a JSON value, and yield its texts."""
        pending = [("", given)]
        while pending:
            key, value = pending.pop()
            if isinstance(value, str):
                value = parse_structured(value)
            if isinstance(value, dict):
                names = list(map(str, value))
                yield from filter(_DIGIT.search, names)
                pending += zip(reversed(names), reversed(value.values()), strict=True)
                self._groups.append(value)
            elif isinstance(value, (list, tuple)):
                pending += [(key, inner) for inner in reversed(value)]
                self._groups.append(value)
            elif (number := as_number(value)) is not None:
                self._numbers.append((key, number))
                self.spellings.append(f" {' '.join(runs_of(str(value)))} ")
                if isinstance(value, str) or number > 1e7:
                    yield str(value)
            elif isinstance(value, str):
                yield value

    def plain_values(self) -> Iterator[float | Day]:
        for key, number in self._numbers:
            if (amount := amount_under(key, number)) is not None:
                yield amount
        for match in filter(None, map(_ISO_DAY.match, self.texts)):
            year, month, day = map(int, match.groups())
            yield from (Day(year, month, day), Day(None, month, day))

    @cached_property
    def _read(self) -> tuple[Figures, list[str]]:
        return _read_text("\n".join(filter(_DIGIT.search, self.texts)))

    @property
    def prose(self) -> list[str]:
        """The lines that may state an amount."""
        return self._read[1]

    def values_in(self, line: str) -> Sequence[StatedValue]:
        if line not in self._stated:
            self._stated[line] = find_values(line[:20_000])
        return self._stated[line]

    @cached_property
    def figures(self) -> Figures:
        figures = Figures()
        figures.merge(self._read[0])
        for key, number in self._numbers:
            figures.add_number(key, number)
        for record in (group for group in self._groups if isinstance(group, dict)):
            if type(record.get("month")) is type(record.get("day")) is int:
                year = record.get("year") if type(record.get("year")) is int else None
                figures.add_day(Day(year, record["month"], record["day"]))
        return figures

    @cached_property
    def operands(self) -> Operands:
        operands = Operands()
        for key, number in self._numbers:
            operands.add_number(self._tool, key, number)
        for group in self._groups:
            if isinstance(group, dict):
                operands.add_totals(group.values())
            else:
                operands.counts.add(len(group))
                operands.add_totals(group)
        return operands


@cached_by_text
def _read_text(text: str) -> tuple[Figures, list[str]]:
    figures = Figures()
    return figures, figures.add_text(text)


@cached_by_text
def _spelling_of(text: str) -> str:
    return f" {' '.join(runs_of(text))} "


def _patterns_for(value: StatedValue) -> Iterator[str]:
    """Yield patterns for a value in lower case. Each starts with a literal, for speed."""
    yield from map(pattern_for, value.days)
    if value.kind in ("id", "code", "number"):
        yield r"[\W_]?".join("".join(runs_of(value.text))) + r"(?!\d)"
    for number in value.numbers:
        digits = f"{number:f}".rstrip("0").replace(".", "")
        more = "".join(f"[.,' ]?{digit}" for digit in digits[1:])
        yield rf"{digits[0]}(?<![\d.-]\d){more}(?:[.,]?00?)?(?![.,]?\d)"


def _whole_words(text: str, start: int, end: int) -> str:
    """Slice a text, and drop the figure or id that either end cuts in two."""
    part = text[max(start, 0) : end]
    cut = "0123456789abcdefghijklmnopqrstuvwxyz._-"
    part = part.lstrip(cut) if start > 0 else part
    return part.rstrip(cut) if end < len(text) else part

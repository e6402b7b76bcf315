"""The check `states`: the replies give certain ids, amounts and dates, in any spelling."""

from __future__ import annotations

import re
from functools import cached_property
from math import isclose
from typing import Annotated, Any

from pydantic import BeforeValidator

from casewright.checks.grounding.dates import Day, find_dates, possible_dates
from casewright.checks.grounding.sources import runs_of
from casewright.checks.grounding.values import find_values, in_figures, numbers_in
from casewright.checks.registry import check
from casewright.core import Trace, Verdict
from casewright.core.base import Words, as_list
from casewright.core.quoting import quote, quote_all
from casewright.files.json_text import as_text

_PLAIN_NUMBER = re.compile(r"(?:0|[1-9]\d{0,14})(?:\.\d+)?")
_WITH_CENTS = re.compile(
    r"(?i)(\d+) (?:dollars?|euros?|pounds?),? (?:and )?(\d\d?) (?:cents?|pence)"
)


def _as_texts(given: Any) -> list[Any]:
    return [str(value) if isinstance(value, float) else value for value in as_list(given)]


@check(kind="output", label="States these ids, amounts and dates")
def states(trace: Trace, *, value: Annotated[Words, BeforeValidator(_as_texts)]) -> Verdict:
    """Each id, amount or date in `value` stands in some reply, in any spelling.

    `42.5` is also `$42.50` and `42,50 €`, `2025-06-03` is `June 3rd`, and `RF-881` is `rf 881`.
    The currency is not compared.
    """
    replies = StatedText.of(trace)
    if not (missing := [fact for fact in value if not replies.state(fact)]):
        return Verdict(True)
    reason = f"expected a reply to state {quote_all(missing)}, got {quote(trace.output)}"
    faults = tuple(str(value.index(fact)) for fact in missing) if len(value) > 1 else ()
    return Verdict(False, reason, 1 - len(missing) / len(value), faults=faults)


class StatedText:
    """A text, read for the values that it states."""

    def __init__(self, text: str) -> None:
        self.text = text

    @classmethod
    def of(cls, trace: Trace) -> StatedText:
        """Read all the replies of a conversation."""
        return cls("\n".join(as_text(reply).replace("\\n", " ") for reply in trace.replies))

    def state(self, fact: str) -> bool:
        """Return whether an id, an amount or a date stands in the text."""
        fact = fact.strip()
        if _PLAIN_NUMBER.fullmatch(fact):
            # A long number is an id, which may be grouped or follow its letters.
            is_id = fact.isdecimal() and len(fact) > 3
            return self._has_number(float(fact)) or (is_id and self._has_id(fact))
        match find_values(fact):
            case [value] if value.text == fact and value.kind == "date":
                return any(_is_same_day(day, said) for day in value.days for said in self._days)
            case [value] if value.text == fact and value.numbers:
                return self._has_number(value.numbers[0])
        return self._has_id(fact)

    def _has_number(self, number: float) -> bool:
        return any(isclose(number, said, rel_tol=0, abs_tol=1e-6) for said in self._numbers)

    def _has_id(self, id: str) -> bool:
        if not (runs := runs_of(id)):
            return id.casefold() in self.text.casefold()
        # A long id may be grouped in another way.
        pattern = " ?".join("".join(runs)) if len("".join(runs)) > 6 else " ".join(runs)
        return re.search(f" {pattern} ", self._spelling) is not None

    @cached_property
    def _spelling(self) -> str:
        return f" {' '.join(runs_of(self.text))} "

    @cached_property
    def _days(self) -> list[Day]:
        dates, rest = find_dates(in_figures(self.text))
        return [*(day for date in dates for day in date.readings), *possible_dates(rest)]

    @cached_property
    def _numbers(self) -> set[float]:
        text = _WITH_CENTS.sub(lambda m: f"${m[1]}.{int(m[2]):02}", in_figures(self.text))
        stated = (n for value in find_values(text) for n in value.numbers)
        return {*stated, *numbers_in(find_dates(text)[1])}


def _is_same_day(wanted: Day, said: Day) -> bool:
    same_year = wanted.year is None or said.year in (None, wanted.year)
    return same_year and wanted.month == said.month and wanted.day in (None, said.day)

"""Checks that let a reply be near the expected one: in its spelling, or as a number."""

from __future__ import annotations

import math
from typing import Annotated, Any

from pydantic import Field

from casewright.checks.registry import built_in
from casewright.checks.values import Share, composed
from casewright.core import Trace, Verdict
from casewright.core.base import Word
from casewright.core.quoting import quote
from casewright.files.json_text import as_text

Number = Annotated[float, Field(strict=True)]
Tolerance = Annotated[float, Field(ge=0, strict=True)]


def _edit_distance(one: str, other: str) -> int:
    """Levenshtein's, by Myers's method: a whole column of the table is one integer."""
    short, long = sorted((one, other), key=len)
    places: dict[str, int] = {}
    for index, letter in enumerate(short):
        places[letter] = places.get(letter, 0) | 1 << index
    column = (1 << len(short)) - 1
    up, down = column, 0
    for letter in long:
        match = places.get(letter, 0) | down
        same = (((match & up) + up) ^ up) | match
        more, less = (down | ~(same | up)) << 1 | 1, (up & same) << 1
        up, down = (less | ~(same | more)) & column, more & same & column
    return len(long) + up.bit_count() - down.bit_count()


def _has_a_bound(at_least: float | None, max_edits: int | None, **_: Any) -> None:
    if at_least is None and max_edits is None:
        raise ValueError("needs `at_least` or `max_edits` beside `value`")


@built_in(validate=_has_a_bound)
def resembles(
    trace: Trace,
    *,
    value: Word,
    at_least: Share | None = None,
    max_edits: Annotated[int, Field(ge=0, strict=True)] | None = None,
) -> Verdict:
    """The last reply is spelt nearly like `value`, both being trimmed.

    `max_edits` limits the characters to add, drop or change. `at_least` is the lowest score,
    which is 1 less the edits over the longer length.
    """
    wanted, got = composed(value).strip(), composed(as_text(trace.output)).strip()
    edits = _edit_distance(wanted, got)
    score = 1 - edits / max(len(wanted), len(got))
    if score >= (at_least or 0) and (max_edits is None or edits <= max_edits):
        return Verdict(True, score=score)
    reason = f"expected nearly {quote(value)}, got {quote(trace.output)}, which is {edits:,} away"
    return Verdict(False, reason, score)


def _can_be_met(value: float | None, min: float | None, max: float | None, **_: Any) -> None:
    if value is None and min is None and max is None:
        raise ValueError("needs `value`, `min` or `max`")
    if min is not None and max is not None and min > max:
        raise ValueError("`min` is above `max`")


@built_in(validate=_can_be_met)
def number(
    trace: Trace,
    *,
    value: Number | None = None,
    rel_tol: Tolerance = 0,
    abs_tol: Tolerance = 0,
    min: Number | None = None,
    max: Number | None = None,
) -> Verdict:
    """The last reply is a number: `value` to within either tolerance, or from `min` to `max`."""
    try:
        got = float(as_text(trace.output))
    except ValueError:
        got = math.nan
    if not math.isfinite(got):
        wanted = "a number"
    elif value is not None and not math.isclose(got, value, rel_tol=rel_tol, abs_tol=abs_tol):
        wanted = f"{'about ' if rel_tol or abs_tol else ''}{value:.15g}"
    elif min is not None and got < min:
        wanted = f"at least {min:.15g}"
    elif max is not None and got > max:
        wanted = f"at most {max:.15g}"
    else:
        return Verdict(True)
    return Verdict(False, f"expected {wanted}, got {quote(trace.output)}")

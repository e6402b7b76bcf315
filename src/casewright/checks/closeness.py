"""Checks that let a reply be near the expected one: in its spelling, or as a number."""

from __future__ import annotations

import math
from typing import Annotated, Any

from pydantic import Field

from casewright.checks.registry import check
from casewright.checks.values import Amount, Count, Share, composed
from casewright.core import Trace, Verdict
from casewright.core.base import Word
from casewright.core.quoting import quote
from casewright.files.json_text import as_text

Number = Annotated[float, Field(strict=True)]


def _require_bound(at_least: float | None, max_edits: int | None, **_: Any) -> None:
    if at_least is None and max_edits is None:
        raise ValueError("needs `at_least` or `max_edits` beside `value`")


@check(kind="output", label="Is spelt nearly like", validate=_require_bound)
def resembles(
    trace: Trace,
    *,
    value: Word,
    at_least: Share | None = None,
    max_edits: Count | None = None,
) -> Verdict:
    """The last reply is spelt nearly like `value`, both being trimmed.

    `max_edits` limits the characters to add, drop or change. `at_least` is the lowest score,
    which is 1 less the edits over the longer length.
    """
    from rapidfuzz.distance import Levenshtein

    wanted, got = composed(value).strip(), composed(as_text(trace.output)).strip()
    edits = Levenshtein.distance(wanted, got)
    score = 1 - edits / max(len(wanted), len(got))
    if score >= (at_least or 0) and (max_edits is None or edits <= max_edits):
        return Verdict(True, score=score)
    reason = f"expected nearly {quote(value)}, got {quote(trace.output)}, which is {edits:,} away"
    return Verdict(False, reason, score)


def _require_satisfiable(
    value: float | None, min: float | None, max: float | None, **_: Any
) -> None:
    if value is None and min is None and max is None:
        raise ValueError("needs `value`, `min` or `max`")
    if min is not None and max is not None and min > max:
        raise ValueError("`min` is above `max`")


@check(kind="output", label="Answers with the number", unmasked=True, validate=_require_satisfiable)
def number(
    trace: Trace,
    *,
    value: Number | None = None,
    rel_tol: Amount = 0,
    abs_tol: Amount = 0,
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

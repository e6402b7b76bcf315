"""Named criteria scored from 1 to 5, and the thresholds on them."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from casewright.checks.context import PartResult
from casewright.core import Model, Verdict
from casewright.core.base import Word, as_list, can_fail
from casewright.errors import suggest_or_list
from casewright.judges.judge import DEFAULT_THRESHOLD, as_fraction
from casewright.judges.prompts import DIMENSIONS
from casewright.judges.replies import Mark


def _validate_threshold(threshold: float) -> float:
    if threshold <= 1:
        raise ValueError("must be above 1, the lowest score, or it could never fail")
    return threshold


Threshold = Annotated[float, Field(le=5, strict=True), AfterValidator(_validate_threshold)]


class Dimension(Model):
    """One criterion. A number alone is its `min`, and text alone its `description`."""

    description: Word | None = Field(None, description="What a score of 5 looks like.")
    min: Threshold | None = Field(None, description="The least that the worst turn may score.")
    average: Threshold | None = Field(None, description="The least that the turns may average.")


def _as_options(entry: Any) -> Any:
    if entry is None or entry is True:
        return {}
    if isinstance(entry, str):
        if entry.strip().replace(".", "", 1).isdecimal():
            raise ValueError("is a number in quotes; a threshold is written without them")
        return {"description": entry}
    return {"min": entry} if isinstance(entry, int | float) else entry


def _as_map(value: Any) -> Any:
    names = as_list(value)
    return dict.fromkeys(names) if all(isinstance(name, str) for name in names) else value


def _with_descriptions(given: dict[str, Dimension]) -> dict[str, Dimension]:
    described = {}
    for name, dimension in given.items():
        if name in Dimension.model_fields:
            raise ValueError(f"{name!r} is an option; put the dimensions beside it, under `value`")
        if not (description := dimension.description or DIMENSIONS.get(name.casefold())):
            hint = suggest_or_list(name, DIMENSIONS)
            raise ValueError(f"{name!r} is not built in, so it needs a description ({hint})")
        described[name] = dimension.replace(description=description)
    return described


_NAME = {"type": "string", "enum": list(DIMENSIONS)}
_THRESHOLD = {"type": "number", "exclusiveMinimum": 1, "maximum": 5}
_ENTRY = {
    "type": ["object", "number", "string", "boolean", "null"],
    "properties": {
        "description": {"type": "string"},
        "min": _THRESHOLD,
        "average": _THRESHOLD,
    },
    "additionalProperties": False,
}
_SPELLINGS = [
    {"type": "object", "additionalProperties": _ENTRY},
    {"type": "array", "items": _NAME},
    _NAME,
]

Dimensions = Annotated[
    dict[Word, Annotated[Dimension, BeforeValidator(_as_options)]],
    BeforeValidator(_as_map),
    AfterValidator(can_fail),
    AfterValidator(_with_descriptions),
    WithJsonSchema({"anyOf": _SPELLINGS}),
]


def score_dimension(
    name: str, own: Dimension, default: Dimension, marks: dict[int, Mark], doubt: str | None
) -> PartResult:
    """Hold a dimension's marks, by turn, to its thresholds. `doubt` says why some are missing."""
    limits = own if own.min or own.average else default
    least = limits.min or (None if limits.average else DEFAULT_THRESHOLD)
    too_low = bool(least and any(mark.score < least for mark in marks.values()))
    if doubt and not too_low:
        return PartResult(name, f"{name}: {doubt}")
    turn, worst = min(marks.items(), key=lambda entry: entry[1].score)
    mean = round(sum(mark.score for mark in marks.values()) / len(marks), 10)
    where = f" in turn {turn}" if len(marks) > 1 or doubt else ""
    found, low_mean = [], False
    if least:
        found.append(f"scored {worst.score:g} of 5{where}, and needs {least:g}")
    if limits.average and not doubt:
        low_mean = mean < limits.average
        lowest = f" (lowest{where})" if where and not least else ""
        found.append(f"averaged {mean:.3g} of 5{lowest}, and needs {limits.average:g}")
    reason = f"{name} {'; it '.join(found)}: {worst.reason or 'the judge gave no reason'}"
    return PartResult(name, Verdict(not (too_low or low_mean), reason, as_fraction(mean)), (turn,))

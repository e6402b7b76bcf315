"""What `casewright.trace()` writes: the fields of a trace, and a format number."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.core import Trace
from casewright.errors import CasewrightError
from casewright.formats.traces.values import nanoseconds

_KEY = "casewright_trace"
_NEWEST = 1


def recognise(record: dict[str, Any]) -> str | None:
    return "casewright" if _KEY in record else None


def read(record: dict[str, Any]) -> Iterator[Trace]:
    found = record[_KEY]
    if type(found) is not int or found < 1:
        raise CasewrightError(f"{_KEY} must be a format number, such as {_NEWEST}")
    if found > _NEWEST:
        message = f"this trace has format {found}, and this release reads up to {_NEWEST}"
        raise CasewrightError(message, "upgrade casewright")
    trace = Trace.from_data({key: value for key, value in record.items() if key != _KEY})
    nanoseconds(trace.started_at)  # Refuses a time that is not one.
    yield trace

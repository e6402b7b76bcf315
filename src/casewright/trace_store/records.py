"""What the trace store holds: records, each a part of one trace."""

from __future__ import annotations

import json
import re
from typing import Any, Literal, NamedTuple

#: `span` and `log` are OTLP JSON. `export` is one record of a vendor's format, and `trace` is one
#: that holds a whole trace. `fault` stands for a part that was lost, and its body says why.
RecordKind = Literal["span", "log", "export", "trace", "score", "fault"]

#: Its output is ASCII, since SQLite refuses the lone surrogates that JSON allows.
to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class StoreRecord(NamedTuple):
    """A span, a log record or a score. It replaces its trace's record with the same key."""

    trace_id: str
    key: str
    kind: RecordKind
    #: JSON.
    body: str
    #: The JSON of the OTLP `resource` and `scope`, which is stored once for all who share it.
    context: str | None = None


def is_trace_id(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"[!-~]{1,200}", value))


def stored_id(trace_id: str) -> str:
    """Return the one spelling under which the store knows a trace."""
    return trace_id.lower().removeprefix("0x").removeprefix("tr-")


def fault_record(trace_id: str, key: str, reason: str) -> StoreRecord:
    """Mark a trace as incomplete, until a good record with this key arrives."""
    return StoreRecord(trace_id, key, "fault", to_json(reason))


def score_record(
    trace_id: str, id: str, name: str, value: Any, feedback: dict[str, Any] | None = None
) -> StoreRecord:
    """Make the record of a score. `feedback` is the data of a `Feedback`, if a user gave it."""
    body = {"name": name, "value": value, "feedback": feedback}
    return StoreRecord(trace_id, f"score:{id}", "score", to_json(body))

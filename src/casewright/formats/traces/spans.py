"""A span as every envelope gives it, and what a vocabulary says that it means."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from typing import Any, Literal

from casewright.core import Step

#: The error of a run whose export says only that it failed. A span's own error says more.
FAILED_UNEXPLAINED = "the trace's state is ERROR"

_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}=")

#: `other` is part of an agent's work, but says nothing of its input, answer or tools.
#: A `scorer` judged the run afterwards, and is no part of it.
Kind = Literal["agent", "chain", "model", "tool", "retriever", "handoff", "other", "scorer"]


@dataclass
class Span:
    """One span, or a part of one: spans with the same id are merged."""

    trace_id: str | int
    span_id: str | int
    parent_id: str | int | None = None
    #: Empty for a log record, which only adds to its span.
    name: str = ""
    start_ns: int | None = None
    end_ns: int | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    #: Each event's name and attributes.
    events: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    #: Set if the span's status is an error.
    error: str | None = None
    service: str | None = None
    #: The tracer left out some of its attributes or events.
    dropped: bool = False


@dataclass
class RunMetadata:
    """What an export states about a run as a whole. It outranks what the spans imply."""

    trace_id: str | int
    name: str | None = None
    session_id: str | None = None
    start_ns: int | None = None
    input: Any = None
    output: Any = None
    error: str | None = None
    usage: Any = None
    #: Whether the run had yet to end when it was exported, if the export says.
    is_running: bool | None = None
    #: How many spans the service has for it, if the export says.
    span_count: int | None = None
    #: Each score's name and value, and its id if it has one. A name may come more than once.
    scores: list[tuple[Any, ...]] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class SpanFacts:
    """What a span means. Where vocabularies overlap, the first to give a field wins."""

    kind: Kind | None = None
    #: The tool's or the agent's.
    name: str | None = None
    call_id: str | None = None
    #: A tool's arguments and result. Otherwise messages in any shape, or any other value.
    input: Any = None
    output: Any = None
    #: The system prompt, where it is not among the messages.
    system: Any = None
    step: Step | None = None
    error: str | None = None
    session_id: str | None = None
    tags: list[Any] | None = None


def id_key(written: str | int | None) -> str:
    """Normalise an id in hex, in base64 or as an integer. A missing id gives `""`."""
    if isinstance(written, int):
        written = f"{written:x}"
    elif written and _BASE64_ID.fullmatch(written):
        written = base64.b64decode(written).hex()
    return (written or "").lower().removeprefix("0x").removeprefix("tr-").lstrip("0")

"""Passing spans through the spool, from the records that held them to their trace."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from casewright.core import Trace
from casewright.errors import CasewrightError, Problem
from casewright.formats.traces.assembly import trace_from_spans
from casewright.formats.traces.spans import RunMetadata, Span, id_key
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import label, present_fields

#: Readers take a recognised record's shape on trust, and one of these says that it was wrong.
SHAPE_ERRORS = (
    *(CasewrightError, TypeError, ValueError, LookupError),
    *(AttributeError, ArithmeticError, RecursionError),
)


def problem_of(error: Exception) -> Problem:
    if isinstance(error, CasewrightError):
        problem = error.problems[0]
        return Problem(str(problem._replace(hint="", line=None, column=None)), problem.hint)
    # The error's own text could quote the record, which may hold personal data.
    return Problem("a field of this trace is missing or has the wrong type")


def part_of(piece: Span | RunMetadata) -> TracePart:
    key = id_key(piece.trace_id)
    # AGNTCY's SDK starts a trace for each decorator, and ties those of one run together.
    if isinstance(piece, Span) and any(name.startswith("ioa_") for name in piece.attributes):
        key = label(piece.attributes.get("execution.id")) or key
    return TracePart(_build, key, [type(piece).__name__, vars(piece)], piece.start_ns)


def span_part(trace_id: Any, read: Callable[..., Span | None], *row: Any) -> Iterator[TracePart]:
    """Yield the span that `read` makes of `row`. A bad one spoils only its own trace.

    Read without that span, the trace would show a run that never happened.
    """
    try:
        if span := read(*row):
            yield part_of(_announced(span))
    except SHAPE_ERRORS as error:
        key = id_key(trace_id) if label(trace_id) else None
        yield TracePart(_build, key, ["fault", problem_of(error).message], is_fault=True)


def _announced(span: Span) -> Span:
    """Read Logfire's pending span, which is sent as a span begins, as that span while open."""
    attributes = dict(span.attributes)
    if attributes.pop("logfire.span_type", None) != "pending_span" or not span.parent_id:
        return span
    parent = attributes.pop("logfire.pending_parent_id", None)
    return replace(
        span, span_id=span.parent_id, parent_id=parent, end_ns=None, attributes=attributes
    )


def _build(parts: list[Any]) -> list[Trace]:
    spans: dict[str, list[Span]] = {}
    runs: dict[str, dict[str, Any]] = {}
    for kind, fields in reversed(parts):
        if kind == "fault":
            raise CasewrightError(fields, "the whole trace was left out")
    for kind, fields in parts:
        key = id_key(fields["trace_id"])
        spans.setdefault(key, []).extend([Span(**fields)] if kind == Span.__name__ else [])
        if kind == RunMetadata.__name__:
            old = runs.get(key, {})
            scores = [*old.get("scores", ()), *fields["scores"]]
            runs[key] = fields | present_fields(**old) | {"scores": scores}
            if fields["is_running"] is False and old.get("is_running"):
                runs[key] |= present_fields(**fields) | {"scores": scores}
    traces = [
        trace_from_spans(spans[k], RunMetadata(**runs[k]) if k in runs else None, model_calls=True)
        for k in spans
    ]
    return [trace for trace in traces if trace.seen_steps or trace.seen_calls] or traces

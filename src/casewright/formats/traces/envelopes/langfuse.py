"""Langfuse: a trace with its observations, or traces, observations and scores apart."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.errors import CasewrightError
from casewright.formats.traces.envelopes.span_rows import attributes_of
from casewright.formats.traces.span_parts import part_of, span_part
from casewright.formats.traces.spans import RunMetadata, Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.users import USER_KEY
from casewright.formats.traces.values import (
    as_list,
    as_map,
    dig,
    label,
    nanoseconds,
    pick,
    present_fields,
)
from casewright.formats.traces.vocabularies.langfuse import decode_value

_OBSERVATION_TYPES = (
    *("GENERATION", "SPAN", "EVENT", "AGENT", "TOOL", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
_TRACE_MARKS = {"observations", "htmlPath", "html_path", "bookmarked"}


def _get(record: dict[str, Any], name: str) -> Any:
    """Get a field in the API's camelCase, or the snake_case of the SDK and bulk exports."""
    head, *rest = name.split("_")
    return pick(record, name, head + "".join(word.title() for word in rest))


def _none_if_empty(value: Any) -> Any:
    """Return `None` for the empty text that bulk exports write for an unset value."""
    return None if value == "" else value


def _is_observation(record: dict[str, Any]) -> bool:
    return record.get("type") in _OBSERVATION_TYPES and bool(_get(record, "trace_id"))


def _is_score(record: dict[str, Any]) -> bool:
    has_subject = _scored_trace(record) or record.get("subject") or _get(record, "session_id")
    return bool(has_subject and _get(record, "data_type") and "name" in record)


def _scored_trace(score: dict[str, Any]) -> Any:
    """Return the id of a score's trace. Version 3 of the API puts it under `subject`."""
    subject = as_map(score.get("subject"))
    return (
        subject.get("id") if subject.get("kind") == "trace" else _get(subject or score, "trace_id")
    )


def recognise(record: dict[str, Any]) -> str | None:
    is_download = isinstance(record.get("trace"), dict) and (
        "observations" in record or "observations" in record["trace"]
    )
    is_trace = "id" in record and bool(record.keys() & _TRACE_MARKS)
    is_known = is_download or is_trace or _is_observation(record) or _is_score(record)
    return "langfuse" if is_known else None


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    if _is_observation(record):
        trace_id = _get(record, "trace_id")
        yield from span_part(trace_id, _span, record, trace_id, {})
        return
    if _is_score(record):
        if not _scored_trace(record):
            raise CasewrightError("this score is of a session or an experiment, not of a trace")
        yield part_of(RunMetadata(_scored_trace(record), scores=_scores([record])))
        return
    trace = record.get("trace") or record
    run = RunMetadata(
        trace_id=trace["id"],
        name=label(trace.get("name")),
        session_id=label(_get(trace, "session_id")),
        start_ns=nanoseconds(trace.get("timestamp")),
        input=decode_value(_none_if_empty(trace.get("input"))),
        output=decode_value(_none_if_empty(trace.get("output"))),
        usage=present_fields(cost=_get(trace, "total_cost") or None),
        scores=_scores(trace.get("scores") or record.get("scores") or []),
        metadata=present_fields(
            tags=as_list(trace.get("tags")), domain=as_map(trace.get("metadata")).get("domain")
        )
        | present_fields(**{USER_KEY: label(_get(trace, "user_id"))}),
    )
    # A list of traces names its observations only by id.
    listed = record.get("observations") or trace.get("observations") or []
    rows = [row for row in listed if not isinstance(row, str)]
    run.span_count = len({row if isinstance(row, str) else row["id"] for row in listed}) or None
    names = {row["id"]: row.get("name") for row in rows}
    # A later export may have more of the same trace, or its scores.
    yield part_of(run)
    for row in rows:
        yield from span_part(run.trace_id, _span, row, run.trace_id, names)


def _scores(rows: list[Any]) -> list[tuple[Any, ...]]:
    """Return each score's name, value and id. A category's value is its name, not its number."""
    return [
        (row["name"], _get(row, "string_value" if _is_category(row) else "value"), row.get("id"))
        for row in rows
        if isinstance(row, dict) and _get(row, "data_type") not in ("TEXT", "CORRECTION")
    ]


def _is_category(score: dict[str, Any]) -> bool:
    is_named = "subject" not in score and not _get(score, "config_id")
    return _get(score, "data_type") == "CATEGORICAL" and is_named


def _is_untyped_tool(row: dict[str, Any], name: str, parent_name: str | None) -> bool:
    """Detect a LangGraph tool's span from before Langfuse had a type for tools."""
    if dig(decode_value(row.get("output")), "type") == "tool":
        return True
    # The node's own plumbing is there too, and is handed the graph's state.
    is_plumbing = name.startswith(("_write", "ChannelWrite", "Branch"))
    return parent_name == "tools" and not (
        is_plumbing or dig(decode_value(row.get("input")), "messages")
    )


def _span(row: dict[str, Any], trace_id: str | int, names: dict[str, Any]) -> Span:
    metadata = as_map(decode_value(row.get("metadata")))
    parent, kind = _get(row, "parent_observation_id"), row["type"]
    name = label(row.get("name")) or kind
    if kind == "SPAN" and _is_untyped_tool(row, name, names.get(parent)):
        kind = "TOOL"
    cost = dig(as_map(_get(row, "cost_details")), "total")
    fields = {
        "type": kind,
        "input": _none_if_empty(row.get("input")),
        "output": _none_if_empty(row.get("output")),
        "metadata": metadata,
        "level": row.get("level"),
        "status_message": _get(row, "status_message"),
        "model.name": row.get("model") or _get(row, "provided_model_name"),
        "model.parameters": _get(row, "model_parameters"),
        "usage_details": _get(row, "usage_details") or row.get("usage"),
        "cost_details": {
            "total": cost or _get(row, "total_cost") or _get(row, "calculated_total_cost")
        },
    }
    attributes = attributes_of(as_map(metadata.get("attributes")))
    attributes |= present_fields(**{"langfuse.session.id": _get(row, "session_id")})
    attributes |= present_fields(**{"langfuse.user.id": _get(row, "user_id")})
    attributes |= present_fields(**{"otel.scope.name": dig(metadata, "scope", "name")})
    attributes |= {f"langfuse.observation.{k}": v for k, v in fields.items() if v is not None}
    if tags := as_list(row.get("tags")):
        attributes.setdefault("langfuse.trace.tags", tags)
    return Span(
        trace_id=trace_id,
        span_id=row["id"],
        parent_id=parent,
        name=name,
        start_ns=nanoseconds(_get(row, "start_time")),
        end_ns=nanoseconds(_get(row, "end_time")),
        attributes=attributes,
    )

"""AgenticLens runs. Their spans are in list order, and the run says whether it succeeded."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.core import Call, Step, Trace, TraceTurn
from casewright.errors import CasewrightError
from casewright.formats.traces.retrieval import documents_in, query_in
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    arguments,
    elapsed_ms,
    error_text,
    first,
    iso_time,
    label,
    nanoseconds,
    present_fields,
)

_USAGE = ("input_tokens", "output_tokens", "estimated_cost_usd")


def recognise(record: dict[str, Any]) -> str | None:
    is_run = "application_name" in record and "messages" not in record
    return "agenticlens" if is_run else None


def read(record: dict[str, Any]) -> Iterator[Trace]:
    spans, metadata = record.get("spans") or [], record.get("metadata") or {}
    start = nanoseconds(record.get("started_at"))
    finals = [span for span in spans if span["span_type"] == "final_response"] or spans
    output = first(*(span.get("output_data") for span in finals[::-1]), metadata.get("output"))
    nested = _under_tools(spans)
    tools = (span for span in spans if span["span_type"] == "tool_call" or _retrieves(span))
    calls = [_call(span, start, span.get("span_id") in nested) for span in tools]
    turn = TraceTurn(
        input=first(metadata.get("input"), *(span.get("input_data") for span in spans)),
        output=output,
        answered=output is not None,
        tool_calls=None if record.get("spans") is None else calls,
        steps=_steps(spans),
        latency_ms=elapsed_ms(start, nanoseconds(record.get("completed_at"))),
    )
    tags = metadata.get("tags")
    yield Trace(
        id=label(record.get("run_id")) or label(record.get("trace_id")),
        name=record["application_name"],
        session_id=label(metadata.get("session_id")),
        started_at=iso_time(start),
        turns=[turn],
        error=_failure(record),
        metadata={key: value for key, value in metadata.items() if key not in ("input", "output")}
        | present_fields(
            tags=[tags] if isinstance(tags, str) else tags,
            domain=record.get("task_type"),
            run_id=label(record.get("run_id")),
            trace_id=label(record.get("trace_id")),
            title=label(record.get("task_id")),
        ),
    )


def _failure(record: dict[str, Any]) -> str | None:
    status, success = record.get("status", "running"), record.get("task_success")
    if not isinstance(success, bool | None):
        raise CasewrightError("task_success must be true, false or null")
    if first(success, status == "succeeded"):
        return None
    reason = "the task did not succeed" if success is False else f"the run's status is {status}"
    return error_text(record.get("error_type"), reason)


def _under_tools(spans: list[dict[str, Any]]) -> set[str]:
    children: dict[str | None, list[str]] = {}
    for span in spans:
        if span.get("span_id") and span.get("parent_span_id"):
            children.setdefault(span["parent_span_id"], []).append(span["span_id"])
    found: set[str] = set()
    waiting = [span.get("span_id") for span in spans if span["span_type"] == "tool_call"]
    while waiting:
        below = children.pop(waiting.pop(), [])
        found.update(below)
        waiting += below
    return found


def _call(span: dict[str, Any], origin: int | None, nested: bool) -> Call:
    start = elapsed_ms(origin, nanoseconds(span.get("started_at")))
    failed = span.get("status") == "failed"
    call = Call(
        name=span.get("tool_name") or span["name"],
        args=arguments(span.get("input_data")),
        result=span.get("output_data"),
        has_result=span.get("output_data") is not None,
        error=error_text(span.get("error_type"), span.get("error_message")) if failed else None,
        start_ms=start,
        end_ms=elapsed_ms(origin, nanoseconds(span.get("completed_at"))),
        nested=nested,
    )
    if _retrieves(span):
        query, found = query_in(span["input_data"]), documents_in(span["output_data"])
        return call.replace(args=query, result=found, has_result=found is not None, kind="read")
    return call


def _retrieves(span: dict[str, Any]) -> bool:
    """Return whether this is a retrieval with its query and documents, not only a timing."""
    data = (span.get("input_data"), span.get("output_data"))
    return span["span_type"] == "retrieval" and None not in data


def _steps(spans: list[dict[str, Any]]) -> list[Step] | None:
    """Read the usage of any span that has some. The cost is known only if every span has one."""
    priced = all(span.get("estimated_cost_usd") is not None for span in spans)
    steps = []
    for span in spans:
        is_model = span["span_type"] == "model_call" or bool(span.get("model_name"))
        if is_model or any(span.get(key) for key in _USAGE):
            cost = span["estimated_cost_usd"] if priced else None
            step = read_step(span, span.get("model_name"), cost)
            steps.append(step if is_model else step.replace(total=True))
    return steps or None

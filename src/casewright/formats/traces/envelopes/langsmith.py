"""LangSmith runs: whole, nested in `child_runs`, or as a `post` and a `patch` each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.formats.traces.span_parts import part_of, span_part
from casewright.formats.traces.spans import RunMetadata, Span
from casewright.formats.traces.spool import TracePart
from casewright.formats.traces.values import (
    as_map,
    dig,
    error_text,
    first,
    label,
    nanoseconds,
    present_fields,
)

_USAGE = ("prompt_tokens", "completion_tokens", "total_cost")


def recognise(record: dict[str, Any]) -> str | None:
    is_batch = any(isinstance(record.get(key), list) for key in ("post", "patch"))
    is_run = "id" in record and (
        "run_type" in record or "dotted_order" in record or record.get("operation") == "patch"
    )
    return "langsmith" if is_batch or is_run else None


def read(record: dict[str, Any]) -> Iterator[TracePart]:
    batch = [*(record.get("post") or ()), *(record.get("patch") or ())]
    for row in batch if "id" not in record else [record]:
        yield from _parts(row, None, None)


def _parts(row: dict[str, Any], root: str | None, parent: str | None) -> Iterator[TracePart]:
    # Each step of the dotted order is a time and a run's id, from the root down.
    path = [step.partition("Z")[2] for step in (row.get("dotted_order") or "").split(".")]
    parent = row.get("parent_run_id") or parent or first(*path[-2:-1])
    root = row.get("trace_id") or root or path[0] or parent or row["id"]
    yield from span_part(root, _span, row, root, parent)
    if not parent and (feedback := as_map(row.get("feedback_stats"))):
        scores = [(name, dig(stats, "avg")) for name, stats in feedback.items()]
        yield part_of(RunMetadata(root, scores=scores))
    if not parent:
        has_ended = row.get("end_time") or row.get("outputs") is not None or row.get("error")
        is_running = not has_ended and row.get("status") != "error"
        below = set(row.get("child_run_ids") or ())
        yield part_of(RunMetadata(root, is_running=is_running, span_count=len(below | {row["id"]})))
    for child in row.get("child_runs") or ():
        yield from _parts(child, root, row["id"])


def _span(row: dict[str, Any], root: str, parent: str | None) -> Span:
    # A patch leaves out, or leaves empty, what the post gave.
    fields = present_fields(
        outputs=row.get("outputs"),
        metadata=dig(row, "extra", "metadata") or row.get("metadata"),
        invocation_params=dig(row, "extra", "invocation_params"),
        usage=present_fields(**{key: row.get(key) or None for key in _USAGE}),
        **{"span.kind": row.get("run_type"), "span.tags": row.get("tags")},
    )
    if row.get("inputs") or (row.get("inputs") == {} and "run_type" in row):
        fields["inputs"] = row["inputs"]
    error = None
    if row.get("error") or row.get("status") == "error":
        error = error_text(None, row.get("error"))
        error = error.partition("Traceback (most recent")[0].strip() or error
    return Span(
        trace_id=root,
        span_id=row["id"],
        parent_id=parent,
        name=label(row.get("name")) or ("run" if "run_type" in row else ""),
        start_ns=nanoseconds(row.get("start_time")),
        end_ns=nanoseconds(row.get("end_time")),
        attributes={f"langsmith.{key}": value for key, value in fields.items()},
        error=error,
    )

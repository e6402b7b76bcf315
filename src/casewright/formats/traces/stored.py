"""Reading the records in a trace store as traces, with their scores and feedback."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

from casewright.core import Trace
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.memory import require_room_for_trace
from casewright.formats.feedback import Feedback, feedback_in
from casewright.formats.traces.envelopes import ENVELOPES
from casewright.formats.traces.finishing import finalise, without_totals
from casewright.formats.traces.span_parts import SHAPE_ERRORS, problem_of
from casewright.formats.traces.spool import Builder, TracePart
from casewright.limits import MAX_DOCUMENT_BYTES, MB
from casewright.trace_store.records import StoreRecord
from casewright.trace_store.store import TraceStore

_OTLP_LEVELS = {
    "span": ("resourceSpans", "scopeSpans", "spans"),
    "log": ("resourceLogs", "scopeLogs", "logRecords"),
}


class StoredTrace(NamedTuple):
    """All that a store has under one trace id. Nothing in it is masked."""

    id: str
    #: `None` if it cannot be read, or if only feedback or log lines have come so far.
    trace: Trace | None
    feedback: list[Feedback]
    dialect: str = ""
    #: Why it cannot be read.
    problem: Problem | None = None


def read_stored(
    store: TraceStore, ids: Iterable[str] | None = None, *, model_calls: bool = False
) -> Iterator[StoredTrace]:
    """Read these traces, or all. An id that the store lacks, or has pruned, is passed over."""
    for id in store.ids() if ids is None else ids:
        if records := store.records(id):
            try:
                yield _read(records, model_calls)
            except SHAPE_ERRORS as error:
                id, problem = records[0].trace_id, problem_of(error)
                problem = problem._replace(file=str(store.path), path=(id,))
                yield StoredTrace(id, None, [], problem=problem)


def _read(records: list[StoreRecord], model_calls: bool) -> StoredTrace:
    if (size := sum(len(record.body) for record in records)) > MAX_DOCUMENT_BYTES:
        raise CasewrightError(
            f"this trace is larger than the limit of {MAX_DOCUMENT_BYTES // MB} MB"
        )
    if size > MB:
        require_room_for_trace(record.body for record in records)
    id, scores = records[0].trace_id, [record for record in records if record.kind == "score"]
    trace, dialect = _build(records, model_calls)
    if trace is None:
        return StoredTrace(id, None, feedback_in(scores))
    if fault := next((record for record in records if record.kind == "fault"), None):
        trace = without_totals(trace.replace(incomplete=json.loads(fault.body)))
    values: dict[str, list[float]] = {}
    for score in (json.loads(record.body) for record in scores):
        if score["value"] is not None:
            values.setdefault(score["name"], []).append(score["value"])
    if values:
        trace = trace.replace(scores=trace.scores | {k: fmean(v) for k, v in values.items()})
    feedback = [each.replace(trace_id=trace.id) for each in feedback_in(scores)]
    return StoredTrace(id, trace, feedback, dialect)


def _build(records: list[StoreRecord], model_calls: bool) -> tuple[Trace | None, str]:
    # A trace that was both collected and pulled whole is read once.
    whole = [record for record in records if record.kind == "trace"]
    parts: dict[Builder, list[Any]] = {}
    dialect = ""
    for value in _values(whole or records):
        envelope, dialect = _envelope_of(value)
        for piece in envelope.read(value):
            if isinstance(piece, Trace):
                return finalise(piece), dialect
            if isinstance(piece, TracePart):
                parts.setdefault(piece.build, []).append(piece.data)
    built = (trace for build, data in parts.items() for trace in build(data))
    return next((finalise(trace, model_calls) for trace in built), None), dialect


def _envelope_of(value: dict[str, Any]) -> tuple[Any, str]:
    for envelope in ENVELOPES:
        if dialect := envelope.recognise(value):
            return envelope, dialect
    raise CasewrightError("a record of this trace is in no known format")


def _parse(text: str) -> Any:
    # The slower reader mends text that was cut in the middle of an emoji.
    return json_text.parse(text) if "\\ud" in text else json.loads(text)


def _values(records: list[StoreRecord]) -> Iterator[dict[str, Any]]:
    """Yield the records as a file of traces would hold them."""
    otlp: dict[tuple[str, str], list[Any]] = {}
    for record in records:
        if record.kind in _OTLP_LEVELS:
            rows = otlp.setdefault((record.kind, record.context or "{}"), [])
            rows.append(_parse(record.body))
        elif record.kind in ("export", "trace"):
            yield _parse(record.body)
    for (kind, text), rows in otlp.items():
        resources, scopes, items = _OTLP_LEVELS[kind]
        context = _parse(text)
        scope = {"scope": context.get("scope"), items: rows}
        yield {resources: [{"resource": context.get("resource"), scopes: [scope]}]}

"""Langfuse: version 2 of its observations, and version 3 of its scores."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from casewright.errors import Advice, CasewrightError
from casewright.formats.traces.values import dig
from casewright.pulling.api import ServiceApi, required, secret, setting
from casewright.pulling.scores import score_records
from casewright.pulling.source import (
    PullProgress,
    Records,
    RootSpan,
    TraceSource,
    as_iso,
    follow,
    in_batches,
    pages_by_day,
    root_span,
)
from casewright.trace_store.store import TraceStore

_KEYS = ("LANGFUSE_PUBLIC_KEY", "LANGFUSE_SECRET_KEY")
_FIELDS = "core,basic,io,metadata,model,usage,trace_context"


class LangfuseSource(TraceSource):
    # Its limit is on requests, and may be as low as 30 a minute.
    page_size = 1000

    def __init__(self, project: str | None) -> None:
        if project:
            raise CasewrightError(Advice("Langfuse's keys name the project; drop {}", project=...))
        public, private = (required(secret(name), name) for name in _KEYS)
        url = setting("LANGFUSE_BASE_URL", "LANGFUSE_HOST") or "https://cloud.langfuse.com"
        self.api = ServiceApi(url, ("LANGFUSE_BASE_URL", *_KEYS), auth=(public, private))
        self.project = public

    def pages(self, progress: PullProgress, store: TraceStore) -> Iterator[Records]:
        yield from pages_by_day(progress, "observations", self._observations_between)
        yield from pages_by_day(progress, "scores", self._scores_between)

    def whole_traces(self, ids: Sequence[str]) -> Iterator[Records]:
        for batch in in_batches(ids, 50):
            among = {"type": "stringOptions", "column": "traceId", "operator": "any of"}
            ask = partial(self._observations, filter=json.dumps([among | {"value": batch}]))
            yield from (records for records, _ in follow(ask))

    def spans_between(self, start: float, end: float) -> Iterator[Records]:
        return (records for records, _ in follow(partial(self._observations_between, start, end)))

    def root_of(self, row: dict[str, Any]) -> RootSpan | None:
        has_parent = row.get("parentObservationId") and not row.get("isRootObservation")
        if "startTime" not in row or has_parent:
            return None
        return root_span(
            row["startTime"], row.get("startTime" if row["type"] == "EVENT" else "endTime")
        )

    def _observations_between(self, start: float, end: float, cursor: Any) -> tuple[Records, Any]:
        return self._observations(cursor, fromStartTime=as_iso(start), toStartTime=as_iso(end))

    def _observations(self, cursor: Any, **query: str) -> tuple[Records, Any]:
        page = self.api.get(
            "/api/public/v2/observations",
            fields=_FIELDS,
            # Other metadata is cut at 200 characters. These hold a span's own attributes.
            expandMetadata="attributes,scope",
            limit=self.page_size,
            cursor=cursor,
            **query,
        )
        rows = ((row.get("traceId"), row.get("id"), row) for row in page["data"])
        return self.span_records(rows), dig(page, "meta", "cursor")

    def _scores_between(self, start: float, end: float, cursor: Any) -> tuple[Records, Any]:
        page = self.api.get(
            "/api/public/v3/scores",
            fields="details,subject,annotation",
            fromTimestamp=as_iso(start),
            toTimestamp=as_iso(end),
            limit=100,
            cursor=cursor,
        )
        records = []
        for row in page["data"]:
            subject, value = row.get("subject") or {}, row.get("value")
            is_correction = row.get("dataType") == "CORRECTION"
            records += score_records(
                subject.get("id" if subject.get("kind") == "trace" else "traceId"),
                row.get("id"),
                row.get("name"),
                None if is_correction else value,
                comment=row.get("comment"),
                # One on an inner observation corrects that step, and not the answer.
                correction=value if is_correction and subject.get("kind") == "trace" else None,
                by=row.get("authorUserId"),
            )
        return records, dig(page, "meta", "cursor")

"""LangSmith: version 2 of its query for runs, and its list of feedback."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from casewright.errors import Advice, CasewrightError
from casewright.formats.traces.payloads import answer_in
from casewright.formats.traces.values import dig, first
from casewright.pulling.api import ServiceApi, required, secret, setting
from casewright.pulling.scores import score_records
from casewright.pulling.source import (
    DAY_S,
    PullProgress,
    Records,
    RootSpan,
    TraceSource,
    as_iso,
    follow,
    pages_by_day,
    root_span,
)
from casewright.trace_store.store import TraceStore

_SELECTS = [
    *("ID", "TRACE_ID", "PARENT_RUN_IDS", "DOTTED_ORDER", "NAME", "RUN_TYPE", "STATUS", "ERROR"),
    *("START_TIME", "END_TIME", "INPUTS", "OUTPUTS", "EXTRA", "METADATA", "TAGS"),
    *("PROMPT_TOKENS", "COMPLETION_TOKENS", "TOTAL_COST"),
]
_FEEDBACK_PAGE = 100
#: A query may span 401 days, and with no start it looks at one.
_LOOK_BACK_S = 399 * DAY_S
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class LangSmithSource(TraceSource):
    def __init__(self, project: str | None) -> None:
        key = required(secret("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY"), "LANGSMITH_API_KEY")
        workspace = secret("LANGSMITH_WORKSPACE_ID")
        url = setting("LANGSMITH_ENDPOINT", "LANGCHAIN_ENDPOINT")
        url = re.sub(r"(?<!/)(/api(/v1)?)?/*$", "", url or "https://api.smith.langchain.com")
        variables = ("LANGSMITH_ENDPOINT", "LANGSMITH_API_KEY", "LANGSMITH_WORKSPACE_ID")
        self.api = ServiceApi(url, variables, {"x-api-key": key, "x-tenant-id": workspace})
        self._name = project or setting("LANGSMITH_PROJECT", "LANGCHAIN_PROJECT") or "default"
        self.project = f"{workspace or ''}/{self._name}"

    @cached_property
    def _project_id(self) -> str:
        if found := self.api.get("/api/v1/sessions", name=self._name, limit=1):
            return str(found[0]["id"])
        hint = Advice("name one with {}", project=...)
        raise CasewrightError(f"LangSmith has no project {self._name!r}", hint)

    def pages(self, progress: PullProgress, store: TraceStore) -> Iterator[Records]:
        yield from pages_by_day(progress, "runs", self._runs)
        yield from pages_by_day(progress, "feedback", self._feedback)

    def whole_traces(self, ids: Sequence[str]) -> Iterator[Records]:
        now = time.time()
        for id in filter(_UUID.fullmatch, ids):
            ask = partial(self._runs, now - _LOOK_BACK_S, now + DAY_S, trace_id=id)
            yield from (records for records, _ in follow(ask))

    def spans_between(self, start: float, end: float) -> Iterator[Records]:
        return (records for records, _ in follow(partial(self._runs, start, end)))

    def root_of(self, row: dict[str, Any]) -> RootSpan | None:
        if "run_type" not in row or row.get("parent_run_id"):
            return None
        return root_span(row["start_time"], row.get("end_time"))

    def _runs(self, start: float, end: float, cursor: Any, **only: str) -> tuple[Records, Any]:
        page = self.api.post(
            "/api/v2/runs/query",
            project_ids=[self._project_id],
            min_start_time=as_iso(start),
            max_start_time=as_iso(end),
            selects=_SELECTS,
            page_size=self.page_size,
            cursor=cursor,
            **only,
        )
        rows = (
            (row.get("trace_id"), row.get("id"), _as_export(row)) for row in page["items"] or ()
        )
        return self.span_records(rows), page.get("next_cursor")

    def _feedback(self, start: float, end: float, offset: int | None) -> tuple[Records, Any]:
        rows = self.api.get(
            "/api/v1/feedback",
            session=self._project_id,
            min_created_at=as_iso(start),
            max_created_at=as_iso(end),
            limit=_FEEDBACK_PAGE,
            offset=offset or 0,
        )
        records = []
        for row in rows:
            trace_id = row.get("trace_id") or row.get("run_id")
            records += score_records(
                trace_id,
                row.get("id"),
                row.get("key"),
                first(row.get("score"), row.get("value")),
                comment=row.get("comment"),
                # One on an inner run corrects that step, and not the answer.
                correction=_corrected(row) if row.get("run_id") == trace_id else None,
                by=dig(row, "feedback_source", "user_id"),
            )
        return records, (offset or 0) + len(rows) if len(rows) >= _FEEDBACK_PAGE else None


def _as_export(run: dict[str, Any]) -> dict[str, Any]:
    """Return a run as LangSmith's exports write it."""
    return run | {
        "run_type": (run.get("run_type") or "chain").lower(),
        "status": (run.get("status") or "").lower(),
        "parent_run_id": (run.get("parent_run_ids") or [None])[-1],
    }


def _corrected(feedback: dict[str, Any]) -> Any:
    """Return the answer in a correction. One that holds a `score` corrects an evaluator."""
    correction = feedback.get("correction")
    if isinstance(correction, dict):
        return None if "score" in correction or not correction else answer_in(correction, None)
    return correction

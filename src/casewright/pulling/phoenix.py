"""Arize Phoenix: its spans, in the order in which it took them, and their annotations."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from casewright.formats.traces.values import dig, first
from casewright.pulling.api import ApiError, ServiceApi, secret, setting
from casewright.pulling.scores import score_records
from casewright.pulling.source import (
    PullProgress,
    Records,
    RootSpan,
    TraceSource,
    as_iso,
    follow,
    in_batches,
    root_span,
    sweep,
)
from casewright.trace_store.store import TraceStore

#: So many ids fit in the 8 kB that proxies allow an address.
_IDS_AT_ONCE = 150


class PhoenixSource(TraceSource):
    # A late span is found by its place in Phoenix's order, so no trace has to be watched.
    patience_s = 0

    def __init__(self, project: str | None) -> None:
        url = setting("PHOENIX_COLLECTOR_ENDPOINT") or "http://localhost:6006"
        key = secret("PHOENIX_API_KEY")
        self.api = ServiceApi(
            re.sub(r"/v1/traces/*$", "", url),
            ("PHOENIX_COLLECTOR_ENDPOINT", "PHOENIX_API_KEY"),
            {"authorization": key and f"Bearer {key}"},
        )
        self.project = project or setting("PHOENIX_PROJECT_NAME") or "default"
        self._path = f"/v1/projects/{quote(self.project, safe='')}"

    def pages(self, progress: PullProgress, store: TraceStore) -> Iterator[Records]:
        yield from self._new_spans(progress)
        if time.time() >= progress.next_sweep:
            yield from sweep(progress, self._all_annotations(store))

    def whole_traces(self, ids: Sequence[str]) -> Iterator[Records]:
        for batch in in_batches(ids, _IDS_AT_ONCE):
            for rows, _ in follow(partial(self._spans, trace_id=batch)):
                yield self._records(rows)

    def root_of(self, row: dict[str, Any]) -> RootSpan | None:
        if "context" not in row or row.get("parent_id"):
            return None
        return root_span(row["start_time"], row.get("end_time"))

    def _new_spans(self, progress: PullProgress) -> Iterator[Records]:
        """Read back from the last span that Phoenix took, to the last that the pass before saw."""
        place = progress.place
        if place.get("is_done"):
            return
        ask = partial(self._spans, start_time=as_iso(progress.earliest))
        for rows, cursor in follow(ask, place.get("cursor")):
            # A row's number alone could be used again, in a Phoenix that was emptied.
            names = [[row.get("id"), dig(row, "context", "span_id")] for row in rows]
            records = self._records(rows)
            place.setdefault("newest", names[0] if names else None)
            place |= {
                "cursor": cursor,
                "is_done": not cursor or progress.memory.get("newest") in names,
            }
            if place["is_done"]:
                progress.memory["newest"] = place["newest"]
                yield records
                return
            yield records

    def _spans(self, cursor: Any, **query: Any) -> tuple[list[Any], Any]:
        page = self.api.get(f"{self._path}/spans", limit=self.page_size, cursor=cursor, **query)
        return page["data"], page.get("next_cursor")

    def _records(self, rows: list[Any]) -> Records:
        return self.span_records(
            (dig(row, "context", "trace_id"), dig(row, "context", "span_id"), row) for row in rows
        )

    def _all_annotations(self, store: TraceStore) -> Iterator[Records]:
        """Ask about every stored trace and span, since Phoenix lists annotations only by id."""
        for ids in in_batches(store.ids(), _IDS_AT_ONCE):
            spans = {key: id for id in ids for key in store.exported_keys(id)}
            for kind, owners in (("trace", {id: id for id in spans.values()}), ("span", spans)):
                for batch in in_batches(owners, _IDS_AT_ONCE):
                    for rows, _ in follow(partial(self._annotations, kind, batch)):
                        yield [r for row in rows for r in _scores(owners[row[f"{kind}_id"]], row)]

    def _annotations(self, kind: str, ids: list[str], cursor: Any) -> tuple[list[Any], Any]:
        query = {f"{kind}_ids": ids, "limit": 1000, "cursor": cursor}
        try:
            page = self.api.get(f"{self._path}/{kind}_annotations", **query)
        except ApiError as error:
            if error.status == 404:  # None of them is in this project.
                return [], None
            raise
        return page["data"], page.get("next_cursor")


def _scores(trace_id: str, row: dict[str, Any]) -> Records:
    result = row.get("result") or {}
    return score_records(
        trace_id,
        [trace_id, row["id"]],
        row.get("name"),
        first(result.get("score"), result.get("label")),
        comment=result.get("explanation"),
        by=row.get("identifier") or row.get("user_id"),
    )

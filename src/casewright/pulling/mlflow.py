"""MLflow 3: its traces, and the assessments that come with them."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from casewright.core.base import parse_time
from casewright.errors import Advice, CasewrightError
from casewright.formats.traces.values import dig
from casewright.pulling.api import ApiError, ServiceApi, required, secret, setting
from casewright.pulling.scores import score_records
from casewright.pulling.source import (
    PullProgress,
    Records,
    RootSpan,
    TraceSource,
    follow,
    in_batches,
    sweep,
)
from casewright.trace_store.records import StoreRecord, is_trace_id, to_json
from casewright.trace_store.store import WHOLE_TRACE, TraceStore

_TRACES = "/api/3.0/mlflow/traces"
_LIST_SIZE = 500
_VARIABLES = ("MLFLOW_TRACKING_URI", "MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")

Info = dict[str, Any]


class MlflowSource(TraceSource):
    page_size = 50

    def __init__(self, project: str | None) -> None:
        url = required(setting("MLFLOW_TRACKING_URI"), "MLFLOW_TRACKING_URI")
        user, password = setting("MLFLOW_TRACKING_USERNAME"), setting("MLFLOW_TRACKING_PASSWORD")
        token, workspace = secret("MLFLOW_TRACKING_TOKEN"), secret("MLFLOW_WORKSPACE")
        headers = {"authorization": token and f"Bearer {token}", "x-mlflow-workspace": workspace}
        self.api = ServiceApi(
            url, _VARIABLES, headers, (user, password) if user and password else None
        )
        self._name = project or setting("MLFLOW_EXPERIMENT_NAME")
        self._id = setting("MLFLOW_EXPERIMENT_ID") or "0"
        self.project = f"{workspace or ''}/{self._name or self._id}"

    @cached_property
    def _experiment_id(self) -> str:
        if not self._name:
            return self._id
        path = "/api/2.0/mlflow/experiments/get-by-name"
        try:
            return str(
                self.api.get(path, experiment_name=self._name)["experiment"]["experiment_id"]
            )
        except ApiError as error:
            if error.status != 404:
                raise
        hint = Advice("name one with {}, and check MLFLOW_TRACKING_URI", project=...)
        raise CasewrightError(f"MLflow has no experiment {self._name!r}", hint)

    def pages(self, progress: PullProgress, store: TraceStore) -> Iterator[Records]:
        # Assessments cannot be listed by time, so late ones are found by listing old traces again.
        if time.time() < progress.next_sweep:
            yield from self._changed(progress.since, progress, store)
        else:
            pruned_to = progress.memory.get("pruned_to", 0)
            pages = self._changed(max(progress.earliest, pruned_to), progress, store)
            yield from sweep(progress, pages) if progress.memory.get("has_swept") else pages
            progress.memory["has_swept"] = True

    def whole_traces(self, ids: Sequence[str]) -> Iterator[Records]:
        # Each listing has every trace that is still running, and it is fetched when it changes
        # or is due.
        return iter(())

    def spans_between(self, start: float, end: float) -> Iterator[Records]:
        for infos, _ in follow(partial(self._search, start)):
            own = [i for i in infos if is_trace_id(i.get("trace_id")) and _start_of(i) < end]
            yield from (list(self._traces(batch)) for batch in in_batches(own, self.page_size))
            if infos and _start_of(infos[-1]) >= end:
                return

    def root_of(self, row: dict[str, Any]) -> RootSpan | None:
        if "info" not in row:
            return None
        start = _start_of(row["info"])
        # A trace comes in one piece, so its end need not be before the pass began.
        return RootSpan(start, None if row["info"].get("state") == "IN_PROGRESS" else 0)

    def _changed(
        self, since: float, progress: PullProgress, store: TraceStore
    ) -> Iterator[Records]:
        """Yield what the store lacks. After a crash, that is where the last pass stopped."""
        for infos, _ in follow(partial(self._search, since)):
            kept, wanted = [], []
            for info in infos:
                if not is_trace_id(info.get("trace_id")):
                    self.skipped += 1
                elif store.was_pruned(info["trace_id"]):
                    progress.memory["pruned_to"] = _start_of(info)
                else:
                    kept.append(info)
                    if _may_have_changed(info, progress, store):
                        wanted.append(info)
            for batch in in_batches(wanted, self.page_size):
                yield list(self._traces(batch))
            yield [record for info in kept for record in _scores(info)]

    def _search(self, since: float, token: Any) -> tuple[list[Info], Any]:
        experiment = {"experiment_id": self._experiment_id}
        page = self.api.post(
            f"{_TRACES}/search",
            locations=[{"type": "MLFLOW_EXPERIMENT", "mlflow_experiment": experiment}],
            filter=f"trace.timestamp_ms >= {int(since * 1000)}",
            order_by=["timestamp_ms ASC"],
            max_results=_LIST_SIZE,
            page_token=token,
        )
        return page.get("traces") or [], page.get("next_page_token")

    def _traces(self, infos: list[Info]) -> Iterator[StoreRecord]:
        """Yield the traces whose spans have all arrived."""
        spans = {}
        in_database = [
            info["trace_id"]
            for info in infos
            if dig(info, "tags", "mlflow.trace.spansLocation") == "TRACKING_STORE"
        ]
        if in_database:
            found = self.api.get(f"{_TRACES}/batchGet", trace_ids=in_database).get("traces") or ()
            spans = {trace["trace_info"]["trace_id"]: trace.get("spans") for trace in found}
        for info in infos:
            id = info["trace_id"]
            if own := spans.get(id) if id in in_database else self._spans_in_a_file(id):
                body = to_json({"info": _summary(info), "data": {"spans": own}})
                yield StoreRecord(id, WHOLE_TRACE, "trace", body)

    def _spans_in_a_file(self, id: str) -> Any:
        try:
            return self.api.get("/ajax-api/2.0/mlflow/get-trace-artifact", request_id=id)["spans"]
        except ApiError as error:
            if error.status not in (400, 404, 500):
                raise
        self.skipped += 1  # One lost file must not hold up every later trace.
        return None


def _start_of(info: Info) -> float:
    return parse_time(info["request_time"]).timestamp()


def _summary(info: Info) -> Info:
    return {key: value for key, value in info.items() if key != "assessments"}


def _may_have_changed(info: Info, progress: PullProgress, store: TraceStore) -> bool:
    change = store.last_change(info["trace_id"])
    # A late span need not show in the listing, so each pass fetches the recent traces once.
    if not change or (
        _start_of(info) >= progress.since and change.changed_at < (progress.began or 0)
    ):
        return True
    if progress.is_due(change.id):
        return True
    whole = (record for record in store.records(change.id) if record.kind == "trace")
    return all(json.loads(record.body)["info"] != _summary(info) for record in whole)


def _scores(info: Info) -> Iterator[StoreRecord]:
    for entry in info.get("assessments") or ():
        name = entry.get("assessment_name")
        # One that somebody overrode stays in the list.
        given = entry if entry.get("valid") is not False else {}
        expected = dig(given, "expectation", "value") if name == "expected_response" else None
        yield from score_records(
            info["trace_id"],
            entry.get("assessment_id"),
            name,
            dig(given, "feedback", "value"),
            comment=entry.get("rationale"),
            correction=expected,
            by=dig(entry, "source", "source_id"),
        )

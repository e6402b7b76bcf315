"""Fetching what is new from a tracing service, so that a crash at any point loses nothing."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import asdict, dataclass
from math import inf
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from casewright.core import digest
from casewright.core.base import parse_time
from casewright.errors import Advice, CasewrightError, suggest_or_list
from casewright.files.atomic import os_errors
from casewright.files.text import PathLike
from casewright.formats.traces.stored import read_stored
from casewright.pulling.api import ApiError, PageTooLarge
from casewright.pulling.langfuse import LangfuseSource
from casewright.pulling.langsmith import LangSmithSource
from casewright.pulling.mlflow import MlflowSource
from casewright.pulling.phoenix import PhoenixSource
from casewright.pulling.source import DAY_S, PullProgress, Records, RootSpan, TraceSource, as_iso
from casewright.trace_store.records import stored_id
from casewright.trace_store.store import WHOLE_TRACE, Retention, TraceStore

SOURCES: dict[str, Callable[[str | None], TraceSource]] = {
    "langfuse": LangfuseSource,
    "langsmith": LangSmithSource,
    "mlflow": MlflowSource,
    "phoenix": PhoenixSource,
}
_FIRST_PULL_S = 7 * DAY_S
_SHORTEST_REREAD_S = 3600
#: Traces that lack a part: how many are remembered, and how many one pull asks for.
_MOST_LACKING, _MOST_ASKED_AGAIN = 2000, 200


@dataclass
class Pulled:
    """What one pull did."""

    address: str
    folder: Path
    #: Another pull from this source was running, so this one did nothing.
    was_busy: bool = False
    #: The earliest time that it asked for.
    since: str | None = None
    #: Traces and scores that were new, or had changed.
    traces: int = 0
    scores: int = 0
    #: Traces that were still running or arriving. A later pull completes them.
    unfinished: int = 0
    #: Spans and traces that the service gave with no id, or could not give.
    skipped: int = 0
    pruned: int = 0

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"folder": str(self.folder)}


def pull(
    source: str,
    to: PathLike | None = None,
    *,
    project: str | None = None,
    since: str | None = None,
    overlap_minutes: float = 60,
    keep_days: float | None = None,
    max_mb: float | None = None,
    notify: Callable[[str], object] | None = None,
) -> Pulled:
    """Fetch what is new from `langfuse`, `langsmith`, `phoenix` or `mlflow` into a trace store.

    The address and the keys come from the service's usual environment variables. The first pull
    goes back seven days, or to `since`. Each later one starts `overlap_minutes` before the last
    did, for spans that came late. Each period is read once more a day later, and a trace that lacks
    a part is asked for by its id until it is whole. `notify` is told of long waits.
    """
    if source not in SOURCES:
        raise CasewrightError(f"there is no source {source!r}", suggest_or_list(source, SOURCES))
    if not 0 <= overlap_minutes < 1e6:
        raise CasewrightError(Advice("{} must be from 0 to a million", overlap_minutes=...))
    asked_since, service = _seconds(since), SOURCES[source](project)
    with ExitStack() as stack:
        stack.enter_context(closing(service.api))
        service.api.notify = notify or service.api.notify
        store = stack.enter_context(TraceStore(to, create=True))
        name = f"pull-{digest([source, service.api.address, service.project])[:16]}"
        result = Pulled(service.api.address, store.folder)
        retention = store.retention(keep_days, max_mb)
        if stack.enter_context(_alone(store.folder / f"{name}.lock")):
            _Pull(service, store, name, retention, result).run(asked_since, overlap_minutes * 60)
        else:
            result.was_busy = True
    return result


def _seconds(since: str | None) -> float | None:
    try:
        seconds = None if since is None else parse_time(str(since)).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    if seconds is not None and not 0 <= seconds <= time.time():
        hint = "write it like 2025-06-01 or 2025-06-01T09:30:00Z"
        raise CasewrightError(Advice("{} is not a date or time in the past", since=...), hint)
    return seconds


@contextmanager
def _alone(path: Path) -> Iterator[bool]:
    """Yield whether this process got the lock. The system frees it if the holder dies."""
    held = None
    with os_errors("lock", path), suppress(Timeout):
        held = FileLock(path, mode=0o600).acquire(blocking=False)
    with held or nullcontext():
        yield held is not None


class _Pull:
    """One pull. A trace that it changes is marked incomplete until all of it is known to be in."""

    def __init__(
        self, source: TraceSource, store: TraceStore, name: str, limits: Retention, result: Pulled
    ) -> None:
        self._source, self._store, self._name = source, store, name
        self._limits, self._result = limits, result
        self._changed: set[str] = set()

    def run(self, asked_since: float | None, overlap_s: float) -> None:
        self._progress = progress = self._load_progress(asked_since)
        self._result.since = as_iso(progress.since)
        if progress.began:
            try:
                self._finish_pass(overlap_s)
            except ApiError as error:
                if error.status not in (400, 404, 410, 422):  # Its cursor may have expired.
                    raise
        since = progress.since
        progress.began, progress.place = time.time(), {}
        due = [id for id in progress.lacking if progress.is_due(id)]
        self._finish_pass(overlap_s)
        self._reread(since)
        self._ask_again(due)
        self._settle(since)
        self._result.traces, self._result.skipped = len(self._changed), self._source.skipped

    def _load_progress(self, asked_since: float | None) -> PullProgress:
        now, stored = time.time(), self._store.note(self._name)
        first = now - _FIRST_PULL_S if asked_since is None else asked_since
        progress = PullProgress(**stored) if stored else PullProgress(first, first, asked_since)
        # On a timer the same time is given again and again, and counts only once.
        if asked_since not in (None, progress.asked_since):
            earliest, since = min(first, progress.earliest), min(first, progress.since)
            kept = progress.reread_to, progress.lacking
            progress = PullProgress(earliest, since, first)
            progress.reread_to, progress.lacking = kept
            return progress
        if not progress.began:
            oldest_kept = min(now - self._limits.keep_days * DAY_S, progress.since)
            progress.earliest = max(progress.earliest, oldest_kept)
        return progress

    def _finish_pass(self, overlap_s: float) -> None:
        progress = self._progress
        self._store_pages(lambda: self._source.pages(progress, self._store))
        progress.unsettled.append((progress.since, progress.began or 0))
        progress.since = max(progress.earliest, (progress.began or 0) - overlap_s)
        progress.began, progress.place = None, {}
        self._add([])
        self._result.pruned += self._store.prune(self._limits)

    def _reread(self, since: float) -> None:
        """Read again what is now a day old, as a trace that lacks a late span may look whole."""
        progress, end = self._progress, time.time() - DAY_S
        start = max(progress.reread_to or end, progress.earliest)
        if progress.reread_to and end - start < _SHORTEST_REREAD_S:
            return

        def pages() -> Iterator[Records]:
            for records in self._source.spans_between(start, min(end, since)):
                yield [each for each in records if not self._store.was_pruned(each.trace_id)]

        if start < min(end, since):
            self._store_pages(pages)
        progress.reread_to = end

    def _ask_again(self, due: list[str]) -> None:
        """Ask by id for the traces that lack a part, those that have waited longest first."""
        lacking = self._progress.lacking
        kept = sorted(filter(self._store.last_change, due), key=lambda id: lacking[id][1])
        asked = kept[:_MOST_ASKED_AGAIN]
        self._store_pages(lambda: self._source.whole_traces(asked))
        lacking.update({id: (lacking[id][0], time.time()) for id in asked})

    def _note_lacking(self, settled: list[str]) -> None:
        """Remember which of these traces still lack a part, and forget those that are pruned."""
        lacking, now = self._progress.lacking, time.time()
        for stored in read_stored(self._store, settled if self._source.patience_s else ()):
            if stored.problem or (stored.trace and stored.trace.incomplete):
                lacking.setdefault(stored.id, (now, now))
            else:
                lacking.pop(stored.id, None)
        kept = list(filter(self._store.last_change, lacking))[-_MOST_LACKING:]
        self._progress.lacking = {id: lacking[id] for id in kept}

    def _store_pages(self, pages: Callable[[], Iterable[Records]]) -> set[str]:
        """Store each page together with the place after it. Return the traces that they had."""
        seen: set[str] = set()
        while True:
            try:
                for records in pages():
                    seen.update(stored_id(record.trace_id) for record in records)
                    if records:
                        self._add(records)
                        self._result.pruned += self._store.prune(self._limits)
            except PageTooLarge:
                if self._source.page_size == 1:
                    raise
                self._source.page_size = max(1, self._source.page_size // 4)
            except (TypeError, LookupError, AttributeError, ValueError):
                raise self._source.api.unexpected() from None
            else:
                return seen

    def _add(self, records: Records) -> None:
        stored = self._store.add(records, {self._name: asdict(self._progress)}, self._name)
        # A page has scores or spans, never both.
        if records and records[0].kind == "score":
            self._result.scores += stored.records
        else:
            self._changed.update(stored.traces)

    def _settle(self, since: float) -> None:
        """Unmark the traces that are all in. Those that began before `since` are fetched whole."""
        store, passes = self._store, self._progress.unsettled
        partly_pruned = {change.id for change in store.marked(WHOLE_TRACE)}
        whole, earlier = [], []
        for id in (marked := [change.id for change in store.marked(self._name)]):
            if (root := self._root(id)) is None or id in partly_pruned:
                earlier.append(id)
            elif any(root.start >= start and _has_ended(root, began) for start, began in passes):
                whole.append(id)
            elif root.start < since:
                earlier.append(id)
        store.unmark(whole, self._name)
        began = time.time()
        fetched = self._store_pages(lambda: self._source.whole_traces(earlier))
        store.unmark(list(fetched & partly_pruned), WHOLE_TRACE)
        store.unmark([id for id in earlier if _has_ended(self._root(id), began)], self._name)
        given_up = time.time() - self._source.patience_s
        store.unmark(
            [c.id for c in store.marked(self._name) if c.changed_at <= given_up], self._name
        )
        running = {change.id for change in store.marked(self._name)}
        self._note_lacking([id for id in marked if id not in running])
        passes.clear()
        self._add([])
        self._result.unfinished = len(running | self._progress.lacking.keys())

    def _root(self, trace_id: str) -> RootSpan | None:
        """Return the trace's root, or of several the one that ends last."""
        roots = []
        for record in self._store.records(trace_id):
            if record.kind in ("export", "trace"):
                with suppress(TypeError, LookupError, ValueError):  # Its reader says what is wrong.
                    roots.append(self._source.root_of(json.loads(record.body)))
        return max(filter(None, roots), key=lambda r: inf if r.end is None else r.end, default=None)


def _has_ended(root: RootSpan | None, before: float) -> bool:
    """Return whether a trace was over before its pages were read, so that none was missed."""
    return root is not None and root.end is not None and root.end <= before

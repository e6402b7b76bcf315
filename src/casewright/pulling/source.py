"""What `pull` needs from each service, and what their readers share."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from casewright.core.base import parse_time
from casewright.errors import CasewrightError
from casewright.pulling.api import ServiceApi
from casewright.trace_store.records import StoreRecord, is_trace_id, to_json
from casewright.trace_store.store import TraceStore

DAY_S = 86_400
#: A search for feedback that took longer than this rests for twenty times as long.
_QUICK_SWEEP_S = 10

Records = list[StoreRecord]
T = TypeVar("T")


@dataclass
class PullProgress:
    """How far the pulls from one source have come. It is stored with each page.

    Times are seconds since 1970. A pass reads all that began at `since` or later. The store's
    schema number is its version, so a change here needs a new step in `trace_store/database.py`.
    """

    #: Nothing older is wanted.
    earliest: float
    since: float
    #: The time that the user last gave.
    asked_since: float | None = None
    #: When the unfinished pass began, and the source's place in it.
    began: float | None = None
    place: dict[str, Any] = field(default_factory=dict)
    #: The `since` and `began` of finished passes whose traces are still marked as incomplete.
    unsettled: list[tuple[float, float]] = field(default_factory=list)
    #: What the source keeps from one pass to the next.
    memory: dict[str, Any] = field(default_factory=dict)
    next_sweep: float = 0
    #: Spans that began before this have been read when they were at least a day old.
    reread_to: float | None = None
    #: For each trace that still lacks a part: when that was first seen, and last asked about.
    lacking: dict[str, tuple[float, float]] = field(default_factory=dict)

    def is_due(self, trace_id: str) -> bool:
        """Return whether to ask again for a trace that lacks a part. Waits double, up to a day."""
        if trace_id not in self.lacking:
            return False
        first, last = self.lacking[trace_id]
        return time.time() >= last + min(last - first, DAY_S)


class RootSpan(NamedTuple):
    start: float
    #: `None` while it is running.
    end: float | None


class TraceSource(ABC):
    """A project in a tracing service. Making one reads the environment, and sends nothing."""

    api: ServiceApi
    #: With the address, it tells this source from all others. It is stored only as a hash.
    project: str
    page_size = 500
    #: How long a trace with no finished root is asked for by its id in every pull. It is 0 for a
    #: source whose pages have each span however late it comes.
    patience_s: float = DAY_S
    #: Rows that had no usable id.
    skipped = 0

    @abstractmethod
    def pages(self, progress: PullProgress, store: TraceStore) -> Iterator[Records]:
        """Yield the pages of one pass, moving `progress` past each just before it is yielded."""

    @abstractmethod
    def whole_traces(self, ids: Sequence[str]) -> Iterator[Records]:
        """Yield all the spans of these traces, whenever they began."""

    def spans_between(self, start: float, end: float) -> Iterator[Records]:
        """Yield the spans that began in a period, if `pages` can have missed late ones."""
        return iter(())

    @abstractmethod
    def root_of(self, row: dict[str, Any]) -> RootSpan | None:
        """Return the times of a stored row, if it is this service's root of a trace."""

    def span_records(self, rows: Iterable[tuple[Any, Any, Any]]) -> Records:
        """Make records of rows, each given after its trace's id and its own."""
        records = []
        for trace_id, span_id, row in rows:
            if is_trace_id(trace_id) and is_trace_id(span_id):
                records.append(StoreRecord(trace_id, span_id.lower(), "export", to_json(row)))
            else:
                self.skipped += 1
        return records


def follow(ask: Callable[[Any], tuple[T, Any]], cursor: Any = None) -> Iterator[tuple[T, Any]]:
    """Yield each page with the cursor after it. Only the lack of a cursor ends them."""
    seen = {cursor}
    while True:
        page, cursor = ask(cursor)
        if cursor and cursor in seen:
            raise CasewrightError("the service gave the same page twice", "pull again later")
        seen.add(cursor)
        yield page, cursor or None
        if not cursor:
            return


def pages_by_day(
    progress: PullProgress, part: str, ask: Callable[[float, float, Any], tuple[Records, Any]]
) -> Iterator[Records]:
    """Read a day at a time, so that the newest traces come last and are the last to be pruned.

    `ask` takes a period and a cursor. The last period reaches past now, for clocks that differ.
    """
    start, cursor = progress.place.get(part, (progress.since, None))
    while start is not None:
        is_last = start + DAY_S > (progress.began or 0)
        end = start + (2 if is_last else 1) * DAY_S
        after = None if is_last else end
        for records, following in follow(partial(ask, start, end), cursor):
            progress.place[part] = (start, following) if following else (after, None)
            yield records
        start, cursor = after, None


def sweep(progress: PullProgress, pages: Iterable[Records]) -> Iterator[Records]:
    """Yield pages that look at every stored trace again, and note when that is next due."""
    began = time.time()
    yield from pages
    took = time.time() - began
    progress.next_sweep = time.time() + 20 * took if took > _QUICK_SWEEP_S else 0


def in_batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def as_iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def root_span(start: str, end: str | None) -> RootSpan:
    return RootSpan(parse_time(start).timestamp(), parse_time(end).timestamp() if end else None)

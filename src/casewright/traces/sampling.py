"""Choosing among traces: by what they hold, and by a seeded sample."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from heapq import heappop, heappush
from typing import Literal

from casewright.core import Trace, digest
from casewright.core.base import parse_time
from casewright.errors import CasewrightError, Problem
from casewright.traces.sessions import TracedRun, ids_of

Rating = Literal["positive", "negative"]


@dataclass(frozen=True)
class TraceFilter:
    """A trace is chosen if it meets every condition given."""

    #: ISO 8601, and UTC unless it names a zone. `since` is included and `until` is not.
    since: str | None = None
    until: str | None = None
    #: It called any of these.
    tools: Sequence[str] = ()
    #: Bounds on named scores, both included.
    min_scores: Mapping[str, float] = field(default_factory=dict)
    max_scores: Mapping[str, float] = field(default_factory=dict)
    feedback: Rating | None = None
    #: Its run id or its trace id is one of these.
    traces: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("tools", "traces"):
            if isinstance(given := getattr(self, name), str):
                object.__setattr__(self, name, (given,))
        if self.feedback not in (None, "positive", "negative"):
            raise CasewrightError("`feedback` is positive or negative")
        since, until = self._period
        if since and until and since >= until:
            raise CasewrightError("`since` must be earlier than `until`")

    @cached_property
    def _period(self) -> tuple[datetime | None, datetime | None]:
        return _time("since", self.since), _time("until", self.until)

    def objection(self, trace: Trace) -> str | None:
        """Return why the trace is not chosen, or `None` if it is."""
        if self.traces and names_of(trace).isdisjoint(self.traces):
            return "it has another id"
        since, until = self._period
        if since or until:
            if not trace.started_at:
                return "it has no time to select by"
            started = parse_time(trace.started_at)
            if (since and started < since) or (until and started >= until):
                return "it is outside the chosen period"
        if self.tools and not any(call.name in self.tools for call in trace.seen_calls):
            return "it calls none of the chosen tools"
        for name in (*self.min_scores, *self.max_scores):
            if name not in trace.scores:
                return f"it has no score {name!r}"
            low, high = self.min_scores.get(name, -math.inf), self.max_scores.get(name, math.inf)
            if not low <= trace.scores[name] <= high:
                return f"its score {name!r} is outside the chosen range"
        if self.feedback and rating_of(trace) != self.feedback:
            return f"it has no {self.feedback} feedback"
        return None


def names_of(trace: Trace) -> set[str]:
    """Return the ids that a trace can be chosen by."""
    return {id for id in (trace.id, *ids_of(trace), TracedRun.of(trace).id) if id}


def _time(name: str, text: str | None) -> datetime | None:
    try:
        return None if text is None else parse_time(str(text))
    except ValueError:
        hint = "write it like 2025-06-01 or 2025-06-01T09:30:00Z"
        raise CasewrightError(Problem(f"`{name}` is not a date or time", hint)) from None


def is_rating(name: str, score: float) -> bool:
    """Return whether a score is a user's thumb up or down."""
    return ("feedback" in name.lower() or "thumb" in name.lower()) and score <= 1


def rating_of(trace: Trace) -> Rating | None:
    """Return the users' rating of a run, from scores named with `feedback` or `thumb`."""
    votes = [score for name, score in trace.scores.items() if is_rating(name, score)]
    if not votes:
        return None
    return "positive" if min(votes) >= 0.5 else "negative"


def spread_sample(
    paths: Sequence[tuple[str, str]], size: int, seed: int, is_usable: Callable[[int], bool]
) -> set[int]:
    """Sample `size` positions in `paths`, each an id and its tool path.

    No tool path gets two until each has one. `is_usable` is asked only of those that are drawn.
    """
    # Shuffled by hash, so that the order of the input does not count.
    shuffled = sorted(range(len(paths)), key=lambda at: digest([seed, paths[at][0]]))
    waiting: dict[str, deque[int]] = {}
    for rank, at in enumerate(shuffled):
        waiting.setdefault(paths[at][1], deque()).append(rank)
    # Each path's next candidate, after the number that the path has in the sample.
    heap = [(0, ranks.popleft()) for ranks in waiting.values()]
    drawn: set[int] = set()
    while heap and len(drawn) < size:
        taken, rank = heappop(heap)
        if is_usable(at := shuffled[rank]):
            drawn.add(at)
            taken += 1
        if ranks := waiting[paths[at][1]]:
            heappush(heap, (taken, ranks.popleft()))
    return drawn

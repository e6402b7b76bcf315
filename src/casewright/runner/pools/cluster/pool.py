"""A pool whose worker processes are on other machines.

It holds no more attempts than the concurrency, so that limit is the whole cluster's. An attempt
belongs to one station at a time, and nothing is heard from a station once it is lost: a trial
on replayed tools may be played twice, but it ends once.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from queue import Empty
from typing import TYPE_CHECKING, Any

from casewright.errors import Advice, CasewrightError, Problem, missing_extra
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import AgentInfo
from casewright.runtime.events import Event, Paused

if TYPE_CHECKING:
    from casewright.runner.pools.cluster.connection import StationLink

#: A trial may be what kills its machine, and must not go on to kill every other.
_MAX_LOSSES = 3
_LOST = "the Dask worker that had this trial was lost"


@dataclass
class _Assignment:
    attempt: Attempt
    link: StationLink | None = None
    #: How often it has waited for `tell` on this link, by which a late answer is known.
    pauses: int = 0
    losses: int = 0


class ClusterPool:
    """Plays attempts on Dask. `plan` has a station's `settings`, `pool` options and `code`."""

    lookahead = 0

    def __init__(self, address: str, plan: dict[str, Any]) -> None:
        if not (isinstance(address, str) and address.strip()):
            hint = "give a scheduler's, such as tcp://10.0.0.5:8786, or `local`"
            raise CasewrightError(Advice("{} needs an address", cluster=...), hint)
        try:
            from casewright.runner.pools.cluster.connection import Connection
        except ImportError:
            raise missing_extra("--cluster", "cluster") from None
        self._connection = Connection(
            address.strip(), plan, max_workers=plan["pool"]["concurrency"]
        )
        self._has_live_tools = bool(plan["settings"]["tools"]["live"])
        self._has_teardown = "teardown" in plan["settings"]["functions"]
        self._starting: set[StationLink] = set()
        #: The stations that are ready, with how many attempts each has.
        self._loads: dict[StationLink, int] = {}
        self._assignments: dict[int, _Assignment] = {}
        self._queue: deque[_Assignment] = deque()
        self._ended: list[Attempt] = []
        self._agent: AgentInfo | None = None
        self._on_late_call: Callable[[int, str], object] | None = None
        self._catching_up: set[StationLink] = set()

    def start(self) -> AgentInfo:
        self._connection.open()
        while self._agent is None or self._starting:
            self.wait(0.1)
        return self._agent

    def submit(self, attempt: Attempt) -> None:
        self._on_late_call = attempt.on_late_call
        entry = self._assignments[attempt.number] = _Assignment(attempt)
        self._queue.append(entry)

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        entry = self._assignments[attempt.number]
        assert entry.link is not None
        attempt.resume(turn)
        self._connection.post(entry.link, ["tell", attempt.number, entry.pauses, turn])

    def wait(self, timeout_s: float) -> list[Attempt]:
        """With no timeout and nothing to play, this hears all that has happened so far."""
        if not (timeout_s or self._assignments):
            self._catch_up()
        while self._queue and self._loads:
            entry = self._queue.popleft()
            link = entry.link = min(self._loads, key=self._loads.__getitem__)
            self._loads[link] += 1
            attempt = entry.attempt
            self._connection.post(
                link, ["job", attempt.number, attempt.job.to_wire(), attempt.timeout_s]
            )
        news = self._connection.news
        with suppress(Empty):
            self._handle(*news.get(timeout=timeout_s))
        for _ in range(news.qsize()):
            self._handle(*news.get())
        ended, self._ended = self._ended, []
        return ended

    def close(self, *, at_once: bool) -> None:
        self._connection.close()

    def _catch_up(self) -> None:
        from casewright.runner.pools.cluster.station import CATCH_UP

        self._catching_up = set(self._loads)
        for link in self._catching_up:
            self._connection.post(link, CATCH_UP)
        while self._catching_up.intersection(self._loads):  # A silent station is soon lost.
            self._handle(*self._connection.news.get())

    def _handle(self, link: StationLink, kind: str, *body: Any) -> None:
        if kind == "refused":
            where = f"on the Dask worker {link.address}, " if link else ""
            problems = (Problem(*fields) for fields in body[0])
            raise CasewrightError(p._replace(message=where + p.message) for p in problems)
        if kind == "joined":
            self._starting.add(link)
        elif kind == "ready":
            self._starting.remove(link)
            self._loads[link], self._agent = 0, AgentInfo(*body)
        elif kind == "lost":
            self._requeue_lost(link)
        elif kind == "caught up":
            self._catching_up.discard(link)
        elif kind == "late":
            if self._on_late_call:
                self._on_late_call(*body)
        elif kind == "events":
            entry = self._assignments[body[0]]
            for event in map(Event.from_wire, body[1]):
                entry.pauses += isinstance(event, Paused)
                entry.attempt.apply(event)
        else:
            self._loads[link] -= 1
            self._end(*body)

    def _end(
        self, number: int, started_at: str, failure: str | None, obstacle: Any, log: str
    ) -> None:
        """End an attempt with what the station's supervisor concluded, which no event tells."""
        entry = self._assignments.pop(number)
        attempt = entry.attempt
        attempt.started_at, attempt.failure, attempt.log = started_at, failure, log
        if obstacle:
            attempt.obstruct(*obstacle)
        if entry.losses and not attempt.job.clean_up_only:
            attempt.notices.append("a Dask worker was lost, and the trials on it were run again")
        self._ended.append(attempt)

    def _requeue_lost(self, link: StationLink) -> None:
        self._starting.discard(link)
        self._loads.pop(link, None)
        for entry in [entry for entry in self._assignments.values() if entry.link is link]:
            entry.link, entry.pauses, entry.losses = None, 0, entry.losses + 1
            attempt = entry.attempt
            attempt.reset()
            is_live = attempt.job.snapshot is None or self._has_live_tools
            if is_live:
                attempt.obstruct(f"{_LOST}; its real tools may have run already", decisive=True)
            elif entry.losses >= _MAX_LOSSES:
                attempt.obstruct(f"{_LOST}, {entry.losses} times", decisive=True)
            if entry.losses < _MAX_LOSSES and (self._has_teardown or not is_live):
                attempt.job = replace(
                    attempt.job, clean_up_first=not is_live, clean_up_only=is_live
                )
                self._queue.append(entry)
            else:
                self._ended.append(self._assignments.pop(attempt.number).attempt)

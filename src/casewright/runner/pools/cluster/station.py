"""A station: one run's pool of worker processes on one Dask worker.

Dask cannot stop a task that hangs, and runs one that crashes again. So no agent runs in a Dask
worker itself. Orders and news are lists of plain JSON, and the functions at the end carry them.
"""

from __future__ import annotations

import asyncio
import json
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.cluster.code import settings_here
from casewright.runner.pools.workers import WorkerPool
from casewright.runtime.events import BackingOff, Event, Paused, Restarted
from casewright.runtime.job import Job
from casewright.runtime.values import describe_error

#: A station that has not heard from its client for this long ends its trials, and itself.
LEASE_S = 20
#: Asks a station to send all that its workers have told it, and then to say so.
CATCH_UP = ["catch up"]
_TICK_S = 0.004
_LONGEST_POLL_S = 1

_stations: dict[str, _Station] = {}


class _RelayedAttempt(Attempt):
    """An attempt that forwards its events, so that the client's copy reaches the same state."""

    def __init__(self, number: int, job: Job, timeout_s: float, send: Callable[..., None]) -> None:
        self._send, self.pauses = send, 0
        super().__init__(number, job, timeout_s)
        self._unsent: list[Event] = []
        self.on_late_call = partial(send, "late")

    def reset(self) -> None:
        super().reset()
        self._unsent = [Restarted()]

    def apply(self, event: Event) -> None:
        super().apply(event)
        self._unsent.append(event)
        self.pauses += isinstance(event, Paused)
        if isinstance(event, Paused | BackingOff):
            self._relay()

    def is_at(self, pause: int) -> bool:
        """Whether it still waits at this pause, and has not restarted since the client heard."""
        return self.pauses == pause and (self.awaits_turn or self.awaits_rate_limit)

    def _relay(self) -> None:
        self._send("events", self.number, [event.to_wire() for event in self._unsent])
        self._unsent = []

    def conclude(self) -> None:
        self._relay()
        obstacle = self.obstacle and [self.obstacle.reason, self.obstacle.decisive]
        self._send("ended", self.number, self.started_at, self.failure, obstacle, self.log)


class _Station:
    def __init__(self, key: str, plan: dict[str, Any]) -> None:
        self._key, self._plan = key, plan
        self._loop = asyncio.get_running_loop()
        self._attempts: dict[int, _RelayedAttempt] = {}
        self.orders: SimpleQueue[list[Any]] = SimpleQueue()
        self.news: deque[list[Any]] = deque()
        self.has_news = asyncio.Event()
        self.heard_at = time.monotonic()
        self.closed = threading.Event()

    def serve(self) -> None:
        try:
            self._supervise()
        except Exception as error:
            known = error.problems if isinstance(error, CasewrightError) else None
            self._send("refused", known or [Problem(describe_error(error))])
            self._wake()
            while self._next_orders(wait_s=1) is not None:
                pass
        finally:
            del _stations[self._key]
            self.closed.set()

    def _supervise(self) -> None:
        settings = self._plan["settings"] | settings_here(self._plan["code"])
        pool = WorkerPool(settings, **self._plan["pool"])
        try:
            self._send("ready", *pool.start())
            self._wake()
            while (orders := self._next_orders(0 if self._attempts else 1)) is not None:
                for kind, number, *body in (order for order in orders if order != CATCH_UP):
                    if kind == "job":
                        job, timeout_s = Job(**body[0]), body[1]
                        self._attempts[number] = _RelayedAttempt(number, job, timeout_s, self._send)
                        pool.submit(self._attempts[number])
                    elif (attempt := self._attempts.get(number)) and attempt.is_at(body[0]):
                        pool.tell(attempt, body[1])
                for ended in pool.wait(_TICK_S):
                    self._attempts.pop(ended.number).conclude()
                if CATCH_UP in orders:
                    self._send("caught up")
                self._wake()
        finally:
            pool.close(at_once=bool(self._attempts))

    def _next_orders(self, wait_s: float) -> list[list[Any]] | None:
        """Return the orders that have arrived, or `None` once the client has left."""
        orders = []
        with suppress(Empty):
            orders.append(self.orders.get(timeout=wait_s))
            orders += (self.orders.get() for _ in range(self.orders.qsize()))
        has_left = ["close"] in orders or time.monotonic() > self.heard_at + LEASE_S
        return None if has_left else orders

    def _send(self, *item: Any) -> None:
        self.news.append(list(item))

    def _wake(self) -> None:
        if self.news:
            with suppress(RuntimeError):  # The Dask worker is closing.
                self._loop.call_soon_threadsafe(self.has_news.set)


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Filter out Dask's log of each call of these functions: there are several a trial."""
    return record.levelno > logging.INFO or record.args not in (("post_orders",), ("fetch_news",))


async def open_station(key: str, plan: str) -> None:
    logging.getLogger("distributed.worker").addFilter(_is_worth_logging)
    station = _stations[key] = _Station(key, json.loads(plan))
    threading.Thread(target=station.serve, name=key, daemon=True).start()


async def post_orders(key: str, orders: str) -> None:
    if station := _stations.get(key):
        for order in json.loads(orders):
            station.orders.put(order)


async def fetch_news(key: str) -> str | None:
    """Return a station's news, waiting briefly for some, or `None` if the station is gone."""
    if (station := _stations.get(key)) is None:
        return None
    station.heard_at = time.monotonic()
    if not station.news:
        station.has_news.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(station.has_news.wait(), _LONGEST_POLL_S)
    return json.dumps([station.news.popleft() for _ in range(len(station.news))])


async def close_station(key: str) -> None:
    if station := _stations.get(key):
        station.orders.put(["close"])
        await asyncio.to_thread(station.closed.wait, LEASE_S)


def occupy(key: str) -> None:
    """Run as a Dask task for as long as the station, so that its cluster does not seem idle."""
    from distributed import secede

    if station := _stations.get(key):
        secede()  # type: ignore[no-untyped-call]
        station.closed.wait()

"""The client's side of Dask: a station on each worker, kept up from a thread of its own."""

from __future__ import annotations

import asyncio
import json
import logging
import os
import threading
import time
from contextlib import AsyncExitStack, suppress
from queue import SimpleQueue
from typing import Any

import dask.config
import distributed

from casewright.errors import CasewrightError, Problem
from casewright.runner.pools.cluster import station
from casewright.runtime.values import describe_error

_CONNECT_TIMEOUT_S = 10
#: Longer than a station's lease, so that a silent worker's trials end before they run again.
_ANSWER_TIMEOUT_S = station.LEASE_S + 10
_NO_WORKERS_TIMEOUT_S = 120
_CLOSE_TIMEOUT_S = 3
_LOOK_EVERY_S = 0.5
_LOCAL_WORKERS = 2
_THREAD_NAME = "casewright-cluster"
_LOCAL_CONFIG = {
    # Dask's pages would show the run to anyone on this machine.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # An agent is to have the environment that it has in any other run.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.worker.profile.enabled": False,
}


def _is_not_our_error(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD_NAME or record.levelno < logging.ERROR


class StationLink:
    """The way to one station. A worker that is lost and comes back gets a new one."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.key = f"casewright-{os.urandom(12).hex()}"
        self.outbox: asyncio.Queue[list[Any]] = asyncio.Queue()


class Connection:
    """Runs a station on each Dask worker, and puts `[link, kind, ...]` messages in `news`."""

    def __init__(self, address: str, plan: dict[str, Any], max_workers: int) -> None:
        self._address, self._plan, self._max_workers = address, json.dumps(plan), max_workers
        self.news: SimpleQueue[list[Any]] = SimpleQueue()
        self._links: dict[StationLink, asyncio.Task[None]] = {}
        self._heard_at = 0.0
        self._closing = threading.Event()
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._run()), name=_THREAD_NAME, daemon=True
        )

    def open(self) -> None:
        self._thread.start()

    def post(self, link: StationLink, order: list[Any]) -> None:
        with suppress(RuntimeError):  # The connection has ended, as `news` will say.
            self._loop.call_soon_threadsafe(link.outbox.put_nowait, order)

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_CONNECT_TIMEOUT_S + _CLOSE_TIMEOUT_S)

    async def _run(self) -> None:
        self._loop = asyncio.get_running_loop()
        message, hint = f"cannot reach a Dask scheduler at {self._address}", ""
        if self._address == "local":
            message = "cannot start a local cluster"
            hint = 'a script must start it under `if __name__ == "__main__":`'
        # Leaving a cluster that has gone can fail.
        with suppress(Exception, asyncio.CancelledError):
            async with AsyncExitStack() as stack:
                try:
                    self._client = await self._connect(stack)
                    stack.push_async_callback(self._close_stations)
                    message = f"lost the Dask scheduler at {self._address}"
                    hint = "the trials that had finished are in the history"
                    await self._maintain_links()
                except CasewrightError as error:
                    self.news.put([None, "refused", error.problems])
                except (Exception, asyncio.CancelledError) as error:
                    problem = Problem(f"{message} ({describe_error(error)})", hint)
                    self.news.put([None, "refused", [problem]])

    async def _connect(self, stack: AsyncExitStack) -> Any:
        dask_: Any = distributed
        # These log a traceback when a connection closes, which is reported in our own words.
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        logging.getLogger("distributed.client").addFilter(_is_not_our_error)
        target = self._address
        if target == "local":
            stack.enter_context(dask.config.set(_LOCAL_CONFIG))
            cluster = dask_.LocalCluster(
                host="127.0.0.1",
                processes=True,
                n_workers=min(_LOCAL_WORKERS, self._max_workers),
                threads_per_worker=1,
                memory_limit=0,
                # Out of reach of the terminal's Ctrl-C, which is for the client to handle.
                preload=["import os; os.setpgrp()"] if os.name == "posix" else [],
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                silence_logs=logging.CRITICAL,
                asynchronous=True,
            )
            target = await stack.enter_async_context(cluster)
        client = dask_.Client(
            target, asynchronous=True, set_as_default=False, timeout=_CONNECT_TIMEOUT_S
        )
        stack.push_async_callback(lambda: client.close(timeout=_CLOSE_TIMEOUT_S))
        return await client

    async def _maintain_links(self) -> None:
        self._heard_at = time.monotonic()
        while not self._closing.is_set():
            workers = await asyncio.wait_for(self._client.nthreads(), _ANSWER_TIMEOUT_S)
            for link, task in list(self._links.items()):
                if task.done() or link.address not in workers:
                    task.cancel()
                    del self._links[link]
            unused = sorted(workers.keys() - {link.address for link in self._links})
            for link in map(StationLink, unused[: self._max_workers - len(self._links)]):
                self.news.put([link, "joined"])
                self._links[link] = asyncio.create_task(self._serve_link(link))
            if time.monotonic() > self._heard_at + _NO_WORKERS_TIMEOUT_S:
                waited = f"has had no worker that answers for {_NO_WORKERS_TIMEOUT_S} s"
                hint = f"start one with `dask worker {self._address}`"
                raise CasewrightError(f"the cluster {waited}", hint)
            await asyncio.to_thread(self._closing.wait, _LOOK_EVERY_S)

    async def _serve_link(self, link: StationLink) -> None:
        """Carry orders and news for one station. Any fault ends the link, as news may be lost."""
        try:
            await self._call(link, station.open_station, self._plan)
            placeholder = self._client.submit(
                station.occupy, link.key, key=link.key, workers=[link.address]
            )
            try:
                async with asyncio.TaskGroup() as both:
                    both.create_task(self._send(link))
                    both.create_task(self._receive(link))
            finally:
                placeholder.release()
        except ImportError as error:
            hint = "there, in a clone of the client's release, run: pip install '.[cluster]'"
            self.news.put([link, "refused", [Problem(describe_error(error), hint)]])
        except Exception:
            # If it is alive after all, its trials must not go on beside their repeats.
            with suppress(Exception):
                await self._call(link, station.close_station, timeout_s=_CLOSE_TIMEOUT_S)
        finally:
            self.news.put([link, "lost"])

    async def _send(self, link: StationLink) -> None:
        while True:
            orders = [await link.outbox.get()]
            orders += (link.outbox.get_nowait() for _ in range(link.outbox.qsize()))
            await self._call(link, station.post_orders, json.dumps(orders))

    async def _receive(self, link: StationLink) -> None:
        while (news := await self._call(link, station.fetch_news)) is not None:
            self._heard_at = time.monotonic()
            for item in json.loads(news):
                self.news.put([link, *item])
        raise ConnectionError("the station has closed")

    async def _call(
        self,
        link: StationLink,
        function: Any,
        *arguments: str,
        timeout_s: float = _ANSWER_TIMEOUT_S,
    ) -> Any:
        async with asyncio.timeout(timeout_s):
            call = self._client.run(function, link.key, *arguments, workers=[link.address])
            return (await call)[link.address]

    async def _close_stations(self) -> None:
        for task in self._links.values():
            task.cancel()
        calls = (
            self._call(link, station.close_station, timeout_s=_CLOSE_TIMEOUT_S)
            for link in self._links
        )
        await asyncio.gather(*calls, *self._links.values(), return_exceptions=True)

"""A pool that plays jobs in worker processes, so that no agent can harm another trial.

Each worker runs one trial at a time, until the concurrency passes the limit on processes; then
trials share them. Whatever goes wrong in a shared worker and cannot be pinned on one trial sends
its trials to run again, each alone, unless that could repeat a real write. A worker plays replayed
trials or live ones, and never both.

A round trip costs more than a quick trial does, so a worker whose trials have been quick gets
several jobs at once. It plays them in order, and a job's clock starts when it says that it begins.
"""

from __future__ import annotations

import json
import math
import selectors
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.limits import MAX_PRINTED_BYTES, MAX_TRACE_BYTES, MB
from casewright.runner.pools.attempt import NOT_AGAIN, TOO_MUCH_RECORDED, Attempt
from casewright.runner.pools.base import AgentInfo
from casewright.runner.pools.worker_process import WorkerProcess
from casewright.runtime.events import CalledLate, Event
from casewright.runtime.intercept.policy import ToolPolicy

_IMPORT_TIMEOUT_S = 120
_PONG_TIMEOUT_S = 0.5
_EXIT_GRACE_S = 1.0
_CHECK_EVERY_S = 0.02
#: The first worker plays alone until it has kept the runner waiting for about as long as another
#: takes to start. While it plays batches, the runner's own work counts against that.
_LONGEST_WAIT_S = 0.1
_LARGEST_BATCH = 64
_STRAY = "made a call that belongs to no trial"


@dataclass
class _Crash:
    """A shared worker's death, which one of its trials should repeat when it runs alone."""

    what: str
    suspects: set[int]


class WorkerPool:
    def __init__(
        self,
        settings: dict[str, Any],
        *,
        concurrency: int,
        workers: int,
        fresh: bool,
    ) -> None:
        self._settings, self._concurrency = settings, concurrency
        self._has_teardown = "teardown" in settings["functions"]
        self._max_workers = min(concurrency, workers)
        self._fresh = fresh
        may_share = not fresh and settings["clock"] != "process"
        self._capacity = math.ceil(concurrency / self._max_workers) if may_share else 1
        self._selector = selectors.DefaultSelector()
        self._workers: list[WorkerProcess] = []
        self._exiting: dict[WorkerProcess, float] = {}
        #: Jobs past the concurrency, in order, for which there is room only in a batch.
        self._ahead: deque[Attempt] = deque()
        #: Jobs that wait, by the capacity of the worker that each needs and whether they replay.
        self._queues: defaultdict[tuple[int, bool], deque[Attempt]] = defaultdict(deque)
        self._ended: list[Attempt] = []
        self._crashes: list[_Crash] = []
        self._agent: AgentInfo | None = None
        self._next_check = self._waited_s = self._woke_at = 0.0
        self._may_grow = False
        self._on_late_call: Callable[[int, str], object] | None = None

    def start(self) -> AgentInfo:
        # The first imports the agent alone, as that may build a cache or a database.
        self._spawn(self._capacity)
        while self._agent is None:
            self.wait(0.1)
        self._waited_s, self._may_grow = 0.0, self._capacity > 1
        return self._agent

    @property
    def lookahead(self) -> int:
        return sum(worker.batch_size - 1 for worker in self._workers)

    def submit(self, attempt: Attempt) -> None:
        self._on_late_call = attempt.on_late_call
        self._ahead.append(attempt)

    def _queue_for(self, attempt: Attempt, capacity: int = 1) -> deque[Attempt]:
        return self._queues[capacity, attempt.job.withholds_tools]

    def tell(self, attempt: Attempt, turn: dict[str, Any] | None) -> None:
        worker = next(w for w in self._workers if attempt.number in w.attempts)
        attempt.resume(turn)
        worker.post(["turn", attempt.number, turn])
        self._flush(worker)

    def wait(self, timeout_s: float) -> list[Attempt]:
        self._admit()
        for (capacity, replays), queue in self._queues.items():
            if queue:
                self._dispatch(capacity, replays, queue)
        # Taken before reading, so that an answer that lay unread is never called late.
        now = time.monotonic()
        selected = self._selector.select(min(timeout_s, _CHECK_EVERY_S))
        if not self._may_grow:
            self._note_wait(now)
        for key, events in selected:
            worker: WorkerProcess = key.data
            if worker not in self._workers:
                continue
            if key.fileobj is worker.output:
                self._read_output(worker)
            elif events & selectors.EVENT_READ:
                self._read(worker)
            else:
                self._flush(worker)
        if now >= self._next_check:
            self._next_check = now + _CHECK_EVERY_S
            self._check_deadlines(now)
        ended, self._ended = self._ended, []
        return ended

    def close(self, *, at_once: bool) -> None:
        workers = [*self._workers, *self._exiting]
        self._selector.close()
        for worker in workers:
            worker.channel.close()
        deadline = time.monotonic() + (0 if at_once else _EXIT_GRACE_S)
        for worker in workers:
            worker.stop(deadline - time.monotonic() if worker.ready and not worker.attempts else 0)

    # Dispatching

    def _admit(self) -> None:
        """Queue as many jobs as the concurrency has room for. A batch counts as one."""
        running = sum(len(worker.attempts) for worker in self._workers)
        room = self._concurrency - running - sum(map(len, self._queues.values()))
        for _ in range(min(room, len(self._ahead))):
            attempt = self._ahead.popleft()
            self._queue_for(attempt, self._capacity).append(attempt)

    def _note_wait(self, began: float) -> None:
        if self.lookahead:
            self._waited_s = max(0, self._waited_s - (began - self._woke_at))
        self._woke_at = time.monotonic()
        self._waited_s += self._woke_at - began
        self._may_grow = self._waited_s > _LONGEST_WAIT_S

    def _dispatch(self, capacity: int, replays: bool, queue: deque[Attempt]) -> None:
        fitting = (w for w in self._workers if w.replays in (None, replays))
        workers = [w for w in fitting if w.capacity == capacity and not w.retiring]
        ready = [worker for worker in workers if worker.ready]
        starting = len(workers) - len(ready)
        most = self._max_workers if self._may_grow else 1
        for _ in range(most - len(workers)):
            if len(queue) > starting + sum(not worker.attempts for worker in ready):
                self._spawn(capacity)
                starting += 1
        while queue and (free := [w for w in ready if len(w.attempts) < self._capacity_of(w)]):
            worker = min(free, key=lambda w: len(w.attempts))
            worker.retiring, worker.replays = self._fresh, replays
            worker.begin(attempt := queue.popleft())
            if not attempt.job.pauses:
                self._fill_batch(worker)
            self._flush(worker)

    def _fill_batch(self, worker: WorkerProcess) -> None:
        while self._ahead and worker.has_room_in_batch:
            job = self._ahead[0].job
            if job.pauses or job.withholds_tools != worker.replays:
                return
            worker.add_to_batch(self._ahead.popleft())

    def _capacity_of(self, worker: WorkerProcess) -> int:
        """Return how many trials a worker may run at once now.

        Until one has ended, a task that serves every trial would pass for its own.
        """
        has_tools = self._agent and self._agent.tools and not self._agent.is_remote
        return 1 if has_tools and not worker.is_proven else worker.capacity

    def _spawn(self, capacity: int) -> None:
        self._workers.append(worker := WorkerProcess(self._settings, capacity))
        self._selector.register(worker.channel, selectors.EVENT_READ, worker)
        self._selector.register(worker.output, selectors.EVENT_READ, worker)
        self._flush(worker)

    def _send(self, worker: WorkerProcess, kind: str, number: int) -> None:
        worker.post([kind, number, None])
        self._flush(worker)

    def _flush(self, worker: WorkerProcess) -> None:
        """Send what the socket has room for, and watch it if anything is left."""
        was_blocked = worker.blocked
        worker.flush()
        if worker.blocked != was_blocked:
            writing = selectors.EVENT_WRITE if worker.blocked else 0
            self._selector.modify(worker.channel, selectors.EVENT_READ | writing, worker)

    # Reading from workers

    def _read(self, worker: WorkerProcess) -> None:
        if not worker.read_lines():
            return self._kill(worker, worker.how_it_ended(), crashed=True)
        while worker.lines and worker in self._workers:
            try:
                kind, *body = json.loads(worker.lines[0].decode())
            except (ValueError, TypeError):
                return self._kill(worker, "wrote to the runner's private socket", crashed=True)
            if kind == "events":
                self._apply_events(worker, body[0], body[1], body[2])
            elif kind == "pong":
                self._time_out_overdue(worker)
            elif kind == "ready":
                worker.ready, self._agent = True, AgentInfo(**body[0])
            elif kind == "refused":
                raise CasewrightError(Problem(*fields) for fields in body[0])
            worker.lines.popleft()  # Only now, as `halt_batch` must count a line that ends it.

    def _apply_events(
        self, worker: WorkerProcess, number: int, events: list[Any], goes_on: bool
    ) -> None:
        attempt = worker.attempts.get(number)
        if attempt is None and isinstance(late := Event.from_wire(events[-1]), CalledLate):
            return self._report_late_call(number, late)
        if attempt is None or (worker.pinged_at and attempt.deadline <= worker.pinged_at):
            return  # It has timed out, and a late answer changes nothing.
        attempt.received_bytes += len(worker.lines[0])
        if attempt.received_bytes > MAX_TRACE_BYTES:
            return self._abandon(worker, attempt, TOO_MUCH_RECORDED)
        for event in events:
            attempt.apply(Event.from_wire(event))
        if attempt.stray:
            # This agent's calls cannot be told apart, so no more of its trials may share.
            if self._capacity > 1:
                for replays in (True, False):
                    self._queues[1, replays] += self._queues.pop((self._capacity, replays), ())
            self._capacity = 1
            self._kill(worker, _STRAY)
        elif attempt.done:
            if worker.capacity == 1 and (attempt.failure or attempt.obstacle):
                attempt.log, traceback = worker.printed(), attempt.log
                attempt.add_log(traceback)
            if goes_on and worker.backlog:
                worker.go_on()
            else:
                # Its share of what the worker printed no longer counts against the others.
                worker.printed_bytes -= worker.printed_bytes // len(worker.attempts)
                self._end_batch(worker, was_whole=goes_on)
            worker.is_proven = worker.is_proven or attempt.builder.has_calls
            worker.retiring |= attempt.left_running
            self._release(worker, attempt)
            self._end(attempt)

    def _end_batch(self, worker: WorkerProcess, *, was_whole: bool) -> None:
        """Take back the jobs that a worker dropped, and size its next batch."""
        size = worker.batch_size * 2 if was_whole else worker.batch_size // 4
        worker.batch_size = max(1, min(size, _LARGEST_BATCH))
        self._ahead.extendleft(reversed(worker.backlog))
        worker.backlog.clear()

    def _report_late_call(self, number: int, late: CalledLate) -> None:
        if self._on_late_call:
            self._on_late_call(number, late.reason)

    def _read_output(self, worker: WorkerProcess) -> None:
        if not worker.read_output():
            self._selector.unregister(worker.output)
        if worker.printed_bytes > MAX_PRINTED_BYTES:
            self._kill(worker, f"printed more than the limit of {MAX_PRINTED_BYTES // MB} MB")

    # Deadlines

    def _check_deadlines(self, now: float) -> None:
        for worker, deadline in list(self._exiting.items()):
            if now > deadline or worker.has_exited():
                del self._exiting[worker]
                worker.stop()
        for worker in list(self._workers):
            overdue = [a for a in worker.attempts.values() if a.deadline <= now]
            if worker.has_exited():
                # A child of the agent's may hold the socket open, so no hang-up would come.
                while worker in self._workers and worker.has_unread():
                    self._read(worker)
                if worker in self._workers:
                    self._kill(worker, worker.how_it_ended(), crashed=True)
            elif not worker.ready:
                limit = max(_IMPORT_TIMEOUT_S, self._settings["timeout_s"])
                if now > worker.born + limit:
                    self._kill(worker, f"took more than {limit:g} s")
            elif worker.pinged_at is not None:
                if now > worker.pinged_at + _PONG_TIMEOUT_S:
                    self._kill(worker, "blocked its worker")
            elif overdue and worker.capacity == 1:
                if not worker.has_unread():  # It may be a long answer that came in time.
                    self._kill(worker, overdue[0].timed_out)
            elif overdue:
                # It may only be the victim of a neighbour that holds the GIL or the event loop.
                worker.pinged_at = now
                self._send(worker, "ping", 0)

    def _time_out_overdue(self, worker: WorkerProcess) -> None:
        """Time out the overdue trials of a worker that answered a ping, so was not blocked."""
        pinged_at, worker.pinged_at = worker.pinged_at or 0, None
        for attempt in [a for a in worker.attempts.values() if a.deadline <= pinged_at]:
            self._abandon(worker, attempt, attempt.timed_out)

    # Ending trials and workers

    def _abandon(self, worker: WorkerProcess, attempt: Attempt, what: str) -> None:
        if worker.capacity == 1:
            return self._kill(worker, what)
        # Its thread cannot be stopped, so the worker goes when the neighbours have finished.
        worker.retiring = True
        self._send(worker, "abandon", attempt.number)
        self._release(worker, attempt)
        self._fail(attempt, what)

    def _release(self, worker: WorkerProcess, attempt: Attempt) -> None:
        del worker.attempts[attempt.number]
        if worker.retiring and not worker.attempts:
            self._unregister(worker)
            worker.channel.close()
            self._exiting[worker] = time.monotonic() + _EXIT_GRACE_S

    def _unregister(self, worker: WorkerProcess) -> None:
        self._workers.remove(worker)
        for stream in (worker.channel, worker.output):
            with suppress(KeyError):
                self._selector.unregister(stream)

    def _kill(self, worker: WorkerProcess, what: str, crashed: bool = False) -> None:
        """End a worker now. `what` completes "the agent ..."."""
        printed = worker.printed()
        self._unregister(worker)
        if worker.backlog:
            self._take_back(worker, what)
        worker.stop()
        if not worker.ready:
            last_output = f", after printing: {printed.strip()[-500:]}" if printed.strip() else ""
            raise CasewrightError(f"while it was being imported, the agent {what}{last_output}")
        attempts = list(worker.attempts.values())
        if worker.capacity == 1:
            for attempt in attempts:
                attempt.add_log(printed)
                self._fail(attempt, what)
            return
        if crashed and attempts:
            self._crashes.append(_Crash(what, set(worker.attempts)))
        for attempt in attempts:
            self._run_again_if_safe(attempt, what, all_calls_seen=what == _STRAY)

    def _take_back(self, worker: WorkerProcess, what: str) -> None:
        """Deal with the backlog of a worker that is killed. It may have just gone on to some."""
        begun, backlog = worker.halt_batch(), list(worker.backlog)
        self._ahead.extendleft(reversed(backlog[begun:]))
        for attempt in backlog[:begun]:
            attempt.start()
            self._run_again_if_safe(attempt, what, all_calls_seen=False)

    def _run_again_if_safe(self, attempt: Attempt, what: str, *, all_calls_seen: bool) -> None:
        """Queue a trial that lost its worker through another's fault, or else give it up."""
        if not attempt.may_run_again(ToolPolicy(**self._settings["tools"]), all_calls_seen):
            attempt.obstruct(
                f"in a worker that this trial shared, the agent {what}; {NOT_AGAIN}", True
            )
            return self._fail(attempt, what)
        if not attempt.job.clean_up_only:
            attempt.job = replace(attempt.job, clean_up_first=True)
            attempt.reset()
        self._queue_for(attempt).append(attempt)

    def _fail(self, attempt: Attempt, what: str) -> None:
        self._crashes = [crash for crash in self._crashes if attempt.number not in crash.suspects]
        if attempt.cut_short(what, self._has_teardown):
            self._queue_for(attempt).appendleft(attempt)
        else:
            self._end(attempt)

    def _end(self, attempt: Attempt) -> None:
        for crash in self._crashes:
            if attempt.number in crash.suspects:
                crash.suspects.remove(attempt.number)
                if not crash.suspects:  # A second chance must not turn a crash into a green run.
                    attempt.obstruct(
                        f"in a worker that this trial shared, the agent {crash.what}; "
                        "no trial did it again when run alone"
                    )
        self._ended.append(attempt)

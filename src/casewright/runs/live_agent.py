"""An agent that is kept running between messages, under the same supervision as in a trial."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from casewright.cases.recordings import snapshot_of
from casewright.core import Suite, Trace, TraceTurn
from casewright.core.agent_label import agent_label
from casewright.core.environment.data import DataSources
from casewright.errors import Advice, CasewrightError, MissingEvidence
from casewright.files.text import PathLike
from casewright.runner.pools.attempt import STRAY_CALL, Attempt
from casewright.runner.pools.base import Pool
from casewright.runs.agents import AgentOption, pool_for, with_settings
from casewright.runs.record import turn_to_record
from casewright.runtime.job import Job
from casewright.runtime.system import HAS_PROCESS_GROUPS
from casewright.scoring.pricing import priced
from casewright.suites.load import as_suite

_TICK_S = 0.02


def suite_to_talk_to(
    source: Suite | PathLike | None, agent: AgentOption, model: str | None
) -> Suite:
    if source is None and agent is None:
        hint = Advice("name a suite, or give {}", agent=...)
        raise CasewrightError("there is no agent to talk to", hint)
    suite = with_settings(Suite(name="chat") if source is None else as_suite(source), agent)
    agent_label(suite)
    return with_settings(suite, model=model)


def has_own_worker(suite: Suite) -> bool:
    return HAS_PROCESS_GROUPS and not any(map(callable, (suite.agent, suite.setup, suite.teardown)))


class Exchange(NamedTuple):
    turn: TraceTurn
    #: Why there is no reply that could be kept.
    error: str | None
    log: str
    #: The turn's calls that belong in a snapshot, or why it cannot have one.
    recording: TraceTurn | str


class LiveAgent:
    """Holds one conversation at a time, on real tools. Other threads may only set `closing`."""

    def __init__(self, suite: Suite, timeout_s: float | None = None) -> None:
        self._suite = with_settings(suite, timeout_s=timeout_s).replace(
            isolation="worker" if has_own_worker(suite) else "inline",
            model=suite.model or os.environ.get("CASEWRIGHT_MODEL"),
            concurrency=1,
            tools=suite.tools.replace(mode="record"),
        )
        self._numbers = count()
        self._attempt: Attempt | None = None
        self._pool: Pool | None = None
        self.closing, self._closing_lock = threading.Event(), threading.Lock()
        self.notices: list[str] = []
        with self._supervised():
            pass

    def another(self, data: DataSources | None = None) -> LiveAgent:
        """Start the same agent in another worker. The two share `closing` and `notices`."""
        other = LiveAgent(self._suite.replace(data=data or self._suite.data))
        other.closing, other.notices = self.closing, self.notices
        return other

    def unused(self, **given: Any) -> list[str]:
        """Return a warning for each of these arguments that the agent would never see."""
        return [
            f"`{name}` is set, but the agent has no such parameter"
            for name, value in given.items()
            if value and name not in self.info.takes
        ]

    def say(self, job: Job) -> Exchange:
        """Play the one turn of `job`, whose history is the conversation as it now stands."""
        if self.closing.is_set():
            raise CasewrightError("the chat is closed")
        with self._supervised() as pool:
            if self._attempt and pool.wait(0):
                self.notices.append(f"between messages, {self._attempt.failure}; it was restarted")
                self._attempt = None
            if attempt := self._attempt:
                attempt.reset_limits()
                pool.tell(attempt, job.turns[0] | {"history": job.history})
            else:
                job = replace(job, stubs=[stub.to_data() for stub in self._suite.stubs])
                attempt = self._attempt = Attempt(next(self._numbers), job, self._suite.timeout_s)
                attempt.builder.visible = bool(self.info.tools) and not self.info.is_remote
                pool.submit(attempt)
            while self._attempt and not attempt.awaits_turn:
                if self.closing.is_set():
                    raise CasewrightError("the chat was closed before the agent replied")
                self._wait(pool)
            if attempt.stray:
                attempt.obstruct(STRAY_CALL, decisive=True)
            if attempt.obstacle or attempt.is_decided:
                self._hang_up(pool)
            return self._exchange(attempt)

    def hang_up(self) -> None:
        """End the conversation, which runs the suite's tear-down."""
        if attempt := self._attempt:
            with self._supervised() as pool:
                self._hang_up(pool)
            if attempt.obstacle:
                self.notices.append(attempt.obstacle.reason)

    def close(self) -> None:
        with self._closing_lock:
            self.hang_up()
            if pool := self._pool:
                self._pool = None
                pool.close(at_once=False)

    @contextmanager
    def _supervised(self) -> Iterator[Pool]:
        """Yield the pool, started if need be. Any exception, Ctrl-C too, stops the agent."""
        is_new = self._pool is None
        pool = self._pool = self._pool or pool_for(self._suite.replace(model_calls="live"))
        try:
            if is_new:
                self.info = pool.start()
            yield pool
        except BaseException:
            self._pool = self._attempt = None
            pool.close(at_once=True)
            raise

    def _wait(self, pool: Pool) -> None:
        if pool.wait(_TICK_S):
            self._attempt = None

    def _hang_up(self, pool: Pool) -> None:
        if self._attempt and self._attempt.awaits_turn:
            pool.tell(self._attempt, None)
        while self._attempt:
            self._wait(pool)

    def _exchange(self, attempt: Attempt) -> Exchange:
        builder = attempt.builder
        data = builder.turns()[-1]
        self.notices += attempt.notices
        attempt.notices.clear()
        recording: TraceTurn | str
        try:
            recording = turn_to_record(builder, data, self._suite.tools)
            calls = snapshot_of([recording]).load().calls
            if only_reported := sorted(builder.reported.intersection(call.tool for call in calls)):
                recording = f"{', '.join(only_reported)} cannot be replayed; use @casewright.tool"
        except MissingEvidence as lack:
            recording = str(lack)
        (turn,) = priced(Trace.model_validate({"turns": [data]})).turns
        obstacle = attempt.obstacle
        error = attempt.failure or (obstacle and obstacle.reason) or None
        if obstacle and obstacle.decisive:
            error = obstacle.reason
        return Exchange(turn, error, attempt.log, recording)

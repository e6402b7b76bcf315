"""Running a suite."""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Unpack, cast

from casewright.core import Case, Obstacle, Suite
from casewright.core.agent_label import agent_label
from casewright.core.report import Report
from casewright.errors import some
from casewright.files.text import PathLike
from casewright.runner.engine import play_all
from casewright.runner.jobs import SnapshotData, job_for, may_leave_script
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import AgentInfo, Pool
from casewright.runner.real_tools import HeldWrites, require_tool_mode_fits
from casewright.runs.agents import mismatches, pool_for
from casewright.runs.late_calls import LateCalls
from casewright.runs.options import RunOptions
from casewright.runs.resume import edits_in
from casewright.runs.run_log import (
    RunLog,
)
from casewright.runs.run_setup import RunSetup, setting_up
from casewright.runs.stale_tools import StaleTools
from casewright.runs.stub_use import StubUse
from casewright.scoring.case_scorer import CaseScorer, Evidence, is_runnable, trials_planned

if TYPE_CHECKING:
    import asyncio

    from casewright.runs.extend import Extending
    from casewright.runs.extra_trials import ExtraTrial
    from casewright.runs.model_calls.session import ModelCallSession
    from casewright.storage.model_recordings import RecordingFolder

_NOTICE_EVERY_S = 0.25
_MASKED = "the case is masked, and live tools do not know its made-up values"
_NOT_RUN_LIVE = (
    f"it was not run, as {_MASKED}; `run --tools extend` makes its missing reads with the real "
    "ones, and `live: true` on the case lets the tools get the made-up ones"
)


def run_suite(suite: Suite | PathLike, **options: Unpack[RunOptions]) -> Report:
    """Run every case `repetitions` times, score each trial, and keep the run in the history.

    An option that the suite also has takes the place of the suite's. An agent that raises or times
    out fails its trial, not the run. This works inside a running event loop, as in a notebook.
    """
    return execute(suite, options)


async def arun_suite(suite: Suite | PathLike, **options: Unpack[RunOptions]) -> Report:
    """`run_suite` without blocking the event loop. An async callable agent runs on that loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    stop, loop = threading.Event(), asyncio.get_running_loop()
    work = partial(execute, suite, options, loop=loop, stop=stop)
    # Not the loop's own executor, whose few threads the agent may need.
    executor = ThreadPoolExecutor(1)
    try:
        return await loop.run_in_executor(executor, contextvars.copy_context().run, work)
    finally:
        stop.set()
        executor.shutdown(wait=False)


def execute(
    source: Suite | PathLike,
    options: RunOptions,
    *,
    loop: asyncio.AbstractEventLoop | None = None,
    stop: threading.Event | None = None,
    texts: dict[str, str] | None = None,
    recordings: RecordingFolder | None = None,
) -> Report:
    """Run a suite. Setting `stop` ends it early, and `texts` replace the agent's tunable ones.

    `recordings` take the place of the suite's own recordings of model calls.
    """
    with setting_up("run", source, options) as setup, ExitStack() as stack:
        suite, options = setup.suite, cast(RunOptions, options | edits_in(setup.options))
        if setup.extends:
            from casewright.runs.extend import require_extendable

            require_extendable(suite, setup.cases, options)
        snapshots = SnapshotData()
        require_tool_mode_fits(suite, setup.cases, snapshots)
        run = setup.plan(
            partial(trials_planned, suite),
            agent=agent_label(suite),
            model=suite.model,
            repetitions=suite.repetitions,
            concurrency=suite.concurrency,
            timeout_s=suite.timeout_s,
            tools="extend" if setup.extends else suite.tools.mode,
            model_calls=None if suite.model_calls == "live" else suite.model_calls,
        )
        extending = None
        if setup.extends:
            from casewright.runs.extend import Extending

            extending = Extending(suite, setup.cases, options)
            suite = setup.suite = extending.suite
        calls = None
        if suite.model_calls != "live":
            from casewright.runs.model_calls.session import ModelCallSession

            calls = ModelCallSession(suite, setup.cases, options, recordings)
            stack.enter_context(calls.surroundings())
        pool = pool_for(suite, loop, texts, options.get("cluster"))
        finished = False
        try:
            agent = pool.start()
            stubs = StubUse(suite, setup.cases, agent.tools)
            stubs.require_no_misspelling()
            if extending:
                extending.meet(agent)
            with setup.logging(run) as log:
                log.warn(mismatches(suite, setup.cases, agent, setup.model_was_set))
                stale = StaleTools(suite, setup.history)
                runner = _TrialRunner(
                    setup, options, pool, agent, log, stop, stale, extending, calls, snapshots
                )
                runner.play(runner.planned_attempts())
                if setup.baseline and log.has_planned_trials:
                    from casewright.runs.extra_trials import settle_baseline

                    settle_baseline(setup.baseline, setup.cases, log, runner.play_extra)
                log.warn(stale.warnings())
                log.warn(stubs.warnings(log))
            finished = True
        finally:
            pool.close(at_once=not finished)
        return log.report()


def _is_masked(case: Case) -> bool:
    """Whether the case would hand look-alikes to real tools, and does not say that it may."""
    if case.live or not case.lookalikes:
        return False
    from casewright.runs.mappings import given_lookalikes

    return bool(given_lookalikes(case))


@dataclass
class _TrialRunner:
    """Plays trials on a pool that has started, and adds each to the log."""

    setup: RunSetup
    #: As the user gave them, without what `resume` and `rerun` fill in.
    options: RunOptions
    pool: Pool
    agent: AgentInfo
    log: RunLog
    stop: threading.Event | None
    stale: StaleTools
    extending: Extending | None
    model_calls: ModelCallSession | None
    snapshots: SnapshotData
    _late_calls: LateCalls = field(default_factory=LateCalls)
    _next_notice: float = 0.0

    def __post_init__(self) -> None:
        self._held_writes = HeldWrites(self.setup.suite, self.agent)

    def planned_attempts(self) -> Iterator[Attempt]:
        """Yield the trials that the log lacks, as they are needed. Skipped cases go straight in."""
        suite, end = self.setup.suite, 0
        if suite.tools.mode == "record":
            from casewright.runs.record import with_guessed_kinds

            suite = with_guessed_kinds(suite, self.agent)
        for case in self.setup.cases:
            start, end = end, end + trials_planned(suite, case)
            if not (missing := [n for n in range(start, end) if n not in self.log.trials]):
                continue
            scorer = CaseScorer(suite, case, self.setup.models.catalogue)
            for position in missing:
                if is_runnable(case):
                    yield from self._attempts(position, scorer, position - start)
                else:
                    self.log.add(position, scorer.skipped())

    def play_extra(self, wanted: list[ExtraTrial]) -> None:
        suite, registry = self.setup.suite, self.setup.models.catalogue
        self.play(
            attempt
            for position, case, repetition in wanted
            for attempt in self._attempts(position, CaseScorer(suite, case, registry), repetition)
        )

    def _attempts(self, position: int, scorer: CaseScorer, repetition: int) -> Iterator[Attempt]:
        """Yield the trial's attempt, or log an `error` if it cannot be played as the run asks."""
        mode, case = self.setup.suite.tools.mode, scorer.case
        reason = self.model_calls.why_not_run(case) if self.model_calls else None
        # Recording replays a masked case that has a snapshot.
        is_live = mode == "live" or (mode == "record" and not case.snapshot)
        if is_live and _is_masked(case) and not self.setup.suite.data_of(case):
            reason = _NOT_RUN_LIVE
        if reason:
            trial = scorer.trial(repetition, Evidence(None, Obstacle(reason=reason)))
            self.log.add(position, trial.replace(extra=position >= (self.log.run.planned or 0)))
        else:
            yield self._attempt(position, scorer, repetition)

    def _attempt(self, position: int, scorer: CaseScorer, repetition: int) -> Attempt:
        suite = self.setup.suite
        replay = suite.tools.mode in (None, "replay") or _is_masked(scorer.case)
        # Nothing is recorded from a case with faults, so recording has no need of its real tools.
        replay = replay or (suite.tools.mode == "record" and bool(scorer.case.faults))
        job = job_for(scorer.case, repetition, replay, suite.stubs_of(scorer.case), self.snapshots)
        if self.extending:
            self.extending.prepare(job, scorer.case)
        if may_leave_script(suite, scorer.case):
            job.turns, job.open = job.turns[:1], True
        self._held_writes.prepare(job, scorer.case)
        self.stale.prepare(job)
        attempt = Attempt(position, job, suite.timeout_s, scorer)
        attempt.on_late_call = self._late_calls.note
        if self.model_calls:
            self.model_calls.prepare(attempt, is_extra=position >= (self.log.run.planned or 0))
        return attempt

    def play(self, attempts: Iterator[Attempt]) -> None:
        suite, models, log, stop = self.setup.suite, self.setup.models, self.log, self.stop
        recording = learner = None
        if suite.tools.mode == "record":
            from casewright.runs.learn_changes import ChangeLearner
            from casewright.runs.record import Recording

            learner = ChangeLearner(suite, self.options.get("mask", True))
            recording = Recording(suite, self.options, self.agent, run_suite)
        labels, finished = {"suite": suite.name, "run": log.run.name}, False
        simulator, pace = models.simulator, models.pace
        try:
            for attempt, trial in play_all(
                self.pool, attempts, suite.concurrency, labels, self._tick, stop, simulator, pace
            ):
                log.warn(attempt.notices)
                self.stale.add(trial)
                if self.extending:
                    trial = self.extending.add(attempt, trial)
                if recording and not (attempt.job.faults or _is_masked(attempt.scorer.case)):
                    recording.add(attempt.scorer.case, attempt, trial.status == "passed")
                if self.model_calls:
                    trial = self.model_calls.add(attempt, trial)
                if learner and attempt.job.data:
                    learner.add(attempt.scorer.case, trial)
                is_extra = attempt.number >= (log.run.planned or 0)
                log.add(attempt.number, trial.replace(extra=True) if is_extra else trial)
            finished = not (stop and stop.is_set())
        finally:
            if recording and suite.file:
                log.warn(recording.save(suite.file, finished))
                if ids := [c.id for c in self.setup.cases if is_runnable(c) and c.faults]:
                    log.warn([f"nothing was recorded for {some(ids)}, which has `faults`"])
                if ids := [c.id for c in self.setup.cases if is_runnable(c) and _is_masked(c)]:
                    log.warn([f"nothing was recorded for {some(ids)}: {_MASKED}"])
            if learner and suite.file:
                log.warn(learner.save(suite.file))
            if self.extending and suite.file:
                log.warn(self.extending.save(suite.file))
            if self.model_calls:  # Last, as it needs the cases' new snapshots.
                log.warn(self.model_calls.finish(execute if finished else None))
            if finished and self.agent.is_remote:
                self.pool.wait(0)  # A worker may have sent word of a late call.
            self._late_calls.amend(log)

    def _tick(self, playing: Collection[Attempt]) -> None:
        self._late_calls.amend(self.log)
        self.log.tick()
        waiting = self.options.get("waiting")
        if waiting and (now := time.monotonic()) > self._next_notice:
            self._next_notice = now + _NOTICE_EVERY_S
            agents = sum(attempt.waiting_until > now for attempt in playing)
            waiting(agents + self.setup.models.waiting())

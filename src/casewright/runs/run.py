"""Running a suite."""

from __future__ import annotations

import contextvars
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from casewright.core import Case, Selection, Suite
from casewright.core.agent_label import agent_label
from casewright.core.outcome import quarantine_warnings
from casewright.core.report import Report, RunInfo
from casewright.errors import Advice, CasewrightError, some
from casewright.files.text import PathLike
from casewright.reports.files import Outputs
from casewright.runner.engine import play_all
from casewright.runner.jobs import job_for
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import AgentInfo, Pool
from casewright.runs.agents import mismatches, pool_for, with_agent
from casewright.runs.models import RunModels, models_for
from casewright.runs.only_failed import rerun_selection
from casewright.runs.options import RunOptions
from casewright.runs.resume import require_same, resumed_baseline, unfinished_run
from casewright.runs.run_log import (
    RunLog,
    chosen_cases,
    history_of,
    logging_run,
    new_run,
    suite_info,
)
from casewright.runs.shards import dealt
from casewright.runs.stale_reports import superseding
from casewright.scoring.status import CaseScorer, runs, those_that_run, trials_planned
from casewright.storage.history import RunStore
from casewright.storage.outcomes import real_runs
from casewright.suites.load import as_suite

if TYPE_CHECKING:
    import asyncio

    from casewright.checks import CheckRegistry
    from casewright.regression.compare import Baseline
    from casewright.runs.baseline import Wanted


def run_suite(suite: Suite | PathLike, **options: Any) -> Report:
    """Run every case `repetitions` times, score each trial, and keep the run in the history.

    It takes the fields of `RunOptions`, and works inside a running event loop, as in a notebook.
    An agent that raises or times out fails its trial, not the run.
    """
    return execute(suite, RunOptions(**options))


async def arun_suite(suite: Suite | PathLike, **options: Any) -> Report:
    """`run_suite` without blocking the event loop. An async callable agent runs on that loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    stop, loop = threading.Event(), asyncio.get_running_loop()
    work = partial(execute, suite, RunOptions(**options), loop=loop, stop=stop)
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
) -> Report:
    outputs = Outputs(options.save, options.mask, options.junit, options.html, options.markdown)
    history = history_of(options.run_history)
    with superseding(outputs, options.baseline, name=options.name, history=history):
        return _execute(as_suite(source), options, outputs, history, loop, stop, texts)


def _execute(
    written: Suite,
    options: RunOptions,
    outputs: Outputs,
    history: RunStore | None,
    loop: asyncio.AbstractEventLoop | None,
    stop: threading.Event | None,
    texts: dict[str, str] | None,
) -> Report:
    info = suite_info(written)
    _require_compatible(options)
    stored, part, per_minute = None, options.shard, options.requests_per_minute
    if options.resume:
        stored = unfinished_run(history, written.name, options.name, part)
        part = str(stored.run.shard) if stored.run.shard else None
        per_minute = stored.run.requests_per_minute if per_minute is None else per_minute
    against = resumed_baseline(stored, options.baseline) if stored else options.baseline
    outputs.require_usable(written.file, against)
    outputs.require_same_suite(written.name)
    suite = _with_overrides(written, options, stored.run if stored else None)
    select = options.select
    if stored and not select.to_data():
        select = Selection(**stored.run.filters)
    rerun_of = stored.run.rerun_of if stored else None
    if options.rerun:
        wanted: Any = [options.rerun] if isinstance(options.rerun, str) else options.rerun
        select = rerun_selection(suite, history, wanted, select)
        rerun_of = real_runs(history, suite.name, 1)[0].name if history else None
    cases = chosen_cases(suite, select)
    _require_tool_mode_fits(suite, cases)
    models = models_for(
        suite,
        cases,
        judge=options.judge,
        max_spend_usd=options.max_spend_usd,
        cache=options.cache,
        requests_per_minute=per_minute,
    )
    cases, shard = dealt(cases, lambda case: trials_planned(suite, [case]), part, against)
    run = new_run(
        suite,
        options.name,
        options.config,
        planned=trials_planned(suite, cases),
        agent=agent_label(suite),
        model=suite.model,
        repetitions=suite.repetitions,
        concurrency=suite.concurrency,
        timeout_s=suite.timeout_s,
        tools=suite.tools.mode,
        filters=select.to_data(),
        rerun_of=rerun_of,
        requests_per_minute=per_minute,
        **shard,
        **models.identity,
    )
    baseline = None
    if against is not None and against is not False:
        from casewright.regression.compare import Baseline

        baseline = Baseline.find(against, history, suite.name, options.allow_removed)
        run = baseline.run_against(suite, cases, run, options.max_extra_trials)
    elif options.max_extra_trials is not None or options.allow_removed:
        raise CasewrightError(
            Advice("{} and {} need {}", max_extra_trials=..., allow_removed=True, baseline=...)
        )
    if stored:
        require_same(stored, info, run)
        run = stored.run.replace(allow_removed=stored.run.allow_removed or run.allow_removed)
        run = run.replace(requests_per_minute=per_minute)
        if options.max_extra_trials is not None:
            run = run.replace(max_extra_trials=options.max_extra_trials)
    catalogue, finished = models.catalogue, False
    pool = pool_for(suite, loop, texts, options.cluster, run.planned or 1)
    try:
        agent = pool.start()
        with logging_run(suite, info, run, history, outputs, options.progress) as log:
            if options.started:
                options.started(log.run)
            model_was_set = bool(options.model or written.model)
            log.warnings |= dict.fromkeys(mismatches(suite, cases, agent, model_was_set))
            log.warnings |= dict.fromkeys(quarantine_warnings(those_that_run(cases)))
            play = partial(_play, suite, models, pool, agent, log, options, stop)
            checked = suite
            if suite.tools.mode == "record":
                from casewright.runs.record import with_guessed_kinds

                checked = with_guessed_kinds(suite, agent)
            play(_attempts(checked, cases, catalogue, log))
            if baseline and log.has_planned_trials:
                _hold_to(baseline, suite, cases, catalogue, log, play)
        finished = True
    finally:
        pool.close(at_once=not finished)
    return log.report()


def _require_compatible(options: RunOptions) -> None:
    has_baseline = options.baseline is not None and options.baseline is not False
    if options.rerun and options.shard is not None:
        hint = "each shard's history could choose other cases"
        raise CasewrightError("--failed and --errors cannot go with --shard", hint)
    if options.rerun and (options.resume or has_baseline):
        other = "--resume" if options.resume else "--baseline"
        hint = "they choose cases by their results, and start a new, partial run"
        raise CasewrightError(f"--failed and --errors cannot go with {other}", hint)


def _hold_to(
    baseline: Baseline,
    suite: Suite,
    cases: Sequence[Case],
    catalogue: CheckRegistry,
    log: RunLog,
    play: Callable[[Iterator[Attempt]], None],
) -> None:
    from casewright.runs.baseline import settle

    replay = suite.tools.mode in (None, "replay")

    def play_extra(wanted: list[Wanted]) -> None:
        play(
            Attempt(
                n, job_for(case, nth, replay), suite.timeout_s, CaseScorer(suite, case, catalogue)
            )
            for n, case, nth in wanted
        )

    if settle(baseline.report, cases, log, play_extra):
        log.comparison = baseline.comparison(log.report())


def _with_overrides(suite: Suite, options: RunOptions, resumed: RunInfo | None) -> Suite:
    """The suite with the settings of this run, held to the same rules as a file's."""
    given = {
        name: value
        for name in ("repetitions", "concurrency", "timeout_s", "isolation", "tools")
        for value in (getattr(resumed, name, None), getattr(options, name))
        if value is not None
    }
    if "tools" in given:
        given["tools"] = suite.tools.model_dump() | {"mode": given["tools"]}
    model = options.model or suite.model or os.environ.get("CASEWRIGHT_MODEL")
    given["model"] = model or (resumed and resumed.model)
    agent = options.agent
    if agent is None and resumed and suite.agent is None and "://" not in str(resumed.agent):
        agent = resumed.agent
    checked = Suite(name=suite.name, **given)
    return with_agent(suite.replace(**{name: getattr(checked, name) for name in given}), agent)


def _require_tool_mode_fits(suite: Suite, cases: Sequence[Case]) -> None:
    mode, playing = suite.tools.mode, those_that_run(cases)
    if mode == "record" and (suite.file is None or suite.approval):
        hint = "load a draft from a file; an approved version cannot change"
        raise CasewrightError("recording writes snapshots into the suite's file", hint)
    if mode == "replay" and (bare := [case.id for case in playing if not case.snapshot]):
        hint = Advice("record one with {}, which runs the real tools", tools="record")
        raise CasewrightError(f"there is no snapshot to replay for {some(bare)}", hint)
    if mode is None and (bare := _from_traces_without_snapshot(suite, playing)):
        message = f"{some(bare)} came from a trace, and with no snapshot would call the real tools"
        hint = "convert a whole trace, or if its tools may run here, set `live: true` on the case"
        raise CasewrightError(message, hint)
    if mode is None and (bare := _with_snapshot_lost(playing)):
        message = f"the snapshot of {some(bare)} was left behind, so the real tools would be called"
        hint = Advice(
            "run the suite that has it; or if its tools may run here, record it again with "
            "{}, or set `live: true` on the case",
            tools="record",
        )
        raise CasewrightError(message, hint)
    if mode in (None, "replay"):  # A damaged snapshot is found now, and not halfway through.
        for snapshot in {case.snapshot for case in playing if case.snapshot}:
            snapshot.load()


def _with_snapshot_lost(cases: Sequence[Case]) -> list[str]:
    return [case.id for case in cases if case.needs_snapshot and not (case.snapshot or case.live)]


def _from_traces_without_snapshot(suite: Suite, cases: Sequence[Case]) -> list[str]:
    """The ids of those that repeat a real user's request, as it was or varied."""
    bare = {
        case.id: case.lineage for case in cases if case.source and not (case.snapshot or case.live)
    }
    if not bare:
        return []
    traced = {case.id for case in suite.cases if case.source and case.source.kind == "trace"}
    return [id for id, lineage in bare.items() if lineage in traced]


def _attempts(
    suite: Suite, cases: Sequence[Case], catalogue: CheckRegistry, log: RunLog
) -> Iterator[Attempt]:
    """The trials that the log lacks, made as they are needed. Skipped cases go straight in."""
    replay, end = suite.tools.mode in (None, "replay"), 0
    for case in cases:
        start, end = end, end + (suite.repetitions_of(case) if runs(case) else 1)
        if not (missing := [n for n in range(start, end) if n not in log.trials]):
            continue
        examiner = CaseScorer(suite, case, catalogue)
        for position in missing:
            if runs(case):
                job = job_for(case, position - start, replay)
                yield Attempt(position, job, suite.timeout_s, examiner)
            else:
                log.add(position, examiner.skipped())


def _play(
    suite: Suite,
    models: RunModels,
    pool: Pool,
    agent: AgentInfo,
    log: RunLog,
    options: RunOptions,
    stop: threading.Event | None,
    attempts: Iterator[Attempt],
) -> None:
    next_notice = 0.0

    def tick(playing: Collection[Attempt]) -> None:
        nonlocal next_notice
        log.tick()
        if options.waiting and (now := time.monotonic()) > next_notice:
            next_notice = now + 0.25
            agents = sum(attempt.waiting_until > now for attempt in playing)
            options.waiting(agents + models.waiting())

    recording = None
    if suite.tools.mode == "record":
        from casewright.runs.record import Recording

        recording = Recording(suite, options, agent, run_suite)
    labels, finished = {"suite": suite.name, "run": log.run.name}, False
    try:
        for attempt, trial in play_all(
            pool, attempts, suite.concurrency, labels, tick, stop, models.simulator, models.pace
        ):
            log.warnings |= dict.fromkeys(attempt.notices)
            if recording:
                recording.add(attempt.examiner.case, attempt, trial.status == "passed")
            is_extra = attempt.number >= (log.run.planned or 0)
            log.add(attempt.number, trial.replace(extra=True) if is_extra else trial)
        finished = not (stop and stop.is_set())
    finally:
        if recording and suite.file:
            log.warnings |= dict.fromkeys(recording.save(suite.file, finished))

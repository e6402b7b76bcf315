"""Scoring answers that were recorded earlier, without calling the agent."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from casewright.core import Case, Obstacle, Suite, Trial
from casewright.core.report import SUPERSEDED, Report
from casewright.errors import CasewrightError, Problem, count, some, suggest
from casewright.files.documents import read_document
from casewright.files.text import PathLike
from casewright.formats.kinds import is_report
from casewright.formats.reports import is_foreign_report
from casewright.formats.samples import samples_from
from casewright.limits import MAX_REPORT_BYTES
from casewright.runs.options import EvaluateOptions, RunOptions
from casewright.runs.run_log import (
    RunLog,
)
from casewright.runs.run_setup import RunSetup, setting_up
from casewright.runs.traced_trials import trials_in
from casewright.scoring.case_scorer import CaseScorer, Evidence, is_runnable
from casewright.scoring.queue import ScoringQueue, ScoringTask, score_traces
from casewright.storage.baseline_files import is_baseline
from casewright.storage.find_report import Run, as_report, names_a_file
from casewright.storage.history import RunStore
from casewright.storage.reports import read_long_report, report_in
from casewright.suites.masking_policy import policy_for

Samples = Run | Iterable[Mapping[str, Any]]

_INHERITED = {
    "agent",
    "model",
    "simulator",
    "git_sha",
    "git_dirty",
    "code_hash",
    "tools",
    "rerun_of",
}


class _Recorded(NamedTuple):
    by_case: dict[str, list[Evidence]]
    #: Ids that the suite does not have, where that is to be expected.
    left_over: list[str]
    #: What the new run inherits from the one that it scores again.
    origin: dict[str, Any]
    warnings: Sequence[str] = ()
    #: Its trials are masked before they are shown or kept.
    is_private: bool = False

    def evidence_of(self, case: Case) -> list[Evidence]:
        if not is_runnable(case):
            return []
        return self.by_case.get(case.id) or [_no_evidence("there is no sample for this case")]


def evaluate(
    suite: Suite | PathLike, samples: Samples, **options: Unpack[EvaluateOptions]
) -> Report:
    """Apply a suite's checks to samples, or again to an earlier run.

    `samples` is a list of samples or a file of them, a report or its file, the name of a run in
    the history, or a folder of traces, where a case takes the conversations that have its inputs.
    A repeated `case_id` is a repetition. A case with no sample is an `error`.
    With a `baseline` it fails only for a regression, but it has no extra trials to settle a doubt.
    """
    with (
        setting_up("evaluate", suite, cast(RunOptions, options), samples) as setup,
        ExitStack() as stack,
    ):
        suite = setup.suite
        recorded = _read_samples(samples, suite, setup.history)
        run = setup.plan(lambda case: len(recorded.evidence_of(case)) or 1, **recorded.origin)
        cluster = options.get("cluster")
        queue = ScoringQueue[int]() if cluster is None else queue_on(cluster, suite, stack)
        with setup.logging(run) as log:
            if ids := recorded.left_over:
                log.warn([f"not scored, as the suite has no such case: {some(ids)}"])
            policy = policy_for(suite=suite, mask=recorded.is_private)

            def add(position: int, trial: Trial) -> None:
                log.add(position, policy.mask_trial(trial))

            score_traces(_tasks(setup, recorded, log), add, suite.concurrency, queue)
            log.warn([*recorded.warnings, *queue.notices])
            if setup.baseline:
                log.comparison = setup.baseline.comparison(log.report())
        return log.report()


def _tasks(setup: RunSetup, recorded: _Recorded, log: RunLog) -> Iterator[ScoringTask[int]]:
    """Yield what to score, keyed by its position in the run. Skipped cases go straight in."""
    positions = itertools.count()
    for case in setup.cases:
        scorer = CaseScorer(setup.suite, case, setup.models.catalogue)
        if not (found := recorded.evidence_of(case)):
            log.add(next(positions), scorer.skipped())
        for repetition, evidence in enumerate(found):
            yield ScoringTask(next(positions), scorer, evidence, repetition)


def queue_on(cluster: str, suite: Suite, stack: ExitStack) -> ScoringQueue[int]:
    """Return a queue that applies the suite's checks on a cluster, until `stack` is closed."""
    from casewright.runner.pools.cluster.scoring import STAND_IN, ClusterScorer
    from casewright.runs.agents import pool_for
    from casewright.suites.validate import import_folders

    settings = suite.model_dump(include={"name", "imports", "concurrency", "workers"})
    pool = pool_for(Suite(agent=STAND_IN, **settings).in_folder(suite.folder), cluster=cluster)
    stack.callback(pool.close, at_once=True)
    pool.start()
    return ClusterScorer(pool, suite, import_folders(suite.folder))


def _no_evidence(reason: str) -> Evidence:
    return Evidence(None, Obstacle(reason=reason))


def _read_samples(samples: Samples, suite: Suite, history: RunStore | None) -> _Recorded:
    if isinstance(samples, str | Path) and _names_traces(samples, suite, history):
        traced = trials_in(Path(samples), suite)
        return _Recorded(traced.by_case, [], {}, traced.warnings, traced.is_private)
    if isinstance(samples, Report | int) or (
        isinstance(samples, str) and not names_a_file(samples)
    ):
        return _from_report(as_report(samples, history, suite.name), suite)
    if not isinstance(samples, str | Path):
        return _from_samples(samples if isinstance(samples, dict) else list(samples), suite)  # type: ignore[arg-type]
    if (report := read_long_report(Path(samples))) is not None:
        return _from_report(report, suite)
    document = read_document(Path(samples), MAX_REPORT_BYTES)
    if is_report(document.data):
        return _from_report(report_in(document), suite)
    if is_foreign_report(document.data):
        return _from_foreign_report(report_in(document), suite)
    try:
        return _from_samples(document.data, suite)
    except CasewrightError as error:
        raise document.error(error.problems) from None


def _names_traces(samples: str | Path, suite: Suite, history: RunStore | None) -> bool:
    """Return whether this is a folder of traces. A run of the same name comes first."""
    if not (str(samples) and os.path.isdir(samples)) or is_baseline(Path(samples)):  # noqa: PTH112
        return False
    if isinstance(samples, str):
        with suppress(CasewrightError):
            as_report(samples, history, suite.name)
            return False
    return True


def _from_samples(data: Any, suite: Suite) -> _Recorded:
    cases = {case.id: case for case in suite.cases}
    is_part_of_a_version = bool(suite.approval and suite.approval.filters)
    recorded, problems = _Recorded({}, [], {}), list[Problem]()
    for path, sample in samples_from(data):
        if case := cases.get(sample.case_id):
            inputs = [turn.input for turn in case.turns] or [case.input]
            replies = len(sample.turns)
            if replies > len(inputs) or (0 < replies < len(inputs) and not sample.error):
                message = f"the case has {count(len(inputs), 'turn')}, and the sample {replies}"
                problems.append(Problem(message, path=(*path, "turns")))
            recorded.by_case.setdefault(case.id, []).append(Evidence(sample.as_trace(inputs)))
        elif is_part_of_a_version:
            recorded.left_over.append(sample.case_id)
        else:
            hint = suggest(sample.case_id, cases) if len(problems) < 10 else ""
            message = f"the suite has no case {sample.case_id!r}"
            problems.append(Problem(message, hint, path=(*path, "case_id")))
    if problems:
        raise CasewrightError(problems)
    return recorded


def _from_report(report: Report, suite: Suite) -> _Recorded:
    if report.run.superseded:
        raise CasewrightError(f"run {report.run.name!r} {SUPERSEDED}", "run the suite again")
    cases, trials = {case.id: case for case in suite.cases}, report.by_case()
    if not cases.keys() & trials.keys():
        raise CasewrightError(f"run {report.run.name!r} has no trial of any case in this suite")
    by_case = {
        id: list(_evidence_in(trials[id], suite.input_hash(cases[id]), report.run.repetitions))
        for id in trials
        if id in cases
    }
    origin = report.run.model_dump(include=_INHERITED)
    return _Recorded(by_case, [id for id in trials if id not in cases], origin)


def _from_foreign_report(report: Report, suite: Suite) -> _Recorded:
    """Read another tool's report. It lacks the inputs, so cases are matched by id alone."""
    traces = {trial.case: trial.trace for trial in report.trials if trial.trace}
    by_case = {
        case.id: [Evidence(trace.replace(turns=[trace.turns[0].replace(input=case.input)]))]
        for case in suite.cases
        if (trace := traces.get(case.id)) and not (case.turns or case.simulate)
    }
    if not by_case:
        raise CasewrightError("the report has no answer to any case in this suite")
    return _Recorded(by_case, sorted(traces.keys() - {case.id for case in suite.cases}), {})


def _evidence_in(
    trials: list[Trial], input_hash: str, repetitions: int | None
) -> Iterator[Evidence]:
    for trial in trials:
        if trial.status == "skipped":
            yield _no_evidence("the case was skipped in that run")
            return
        if trial.input_hash != input_hash:
            yield _no_evidence("what this case gives the agent has changed since that run")
        elif trial.masked:
            hint = "score the run in the history by its name, or save with --no-mask"
            yield _no_evidence(f"masking changed this trial in the report; {hint}")
        else:
            yield Evidence(trial.trace, trial.obstacle, trial.log)
    for _ in range(len(trials), repetitions or 0):
        yield _no_evidence("that run ended before this trial")

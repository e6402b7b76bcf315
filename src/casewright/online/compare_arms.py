"""An A/B test on live traffic: scoring the traces of two arms, and comparing them."""

from __future__ import annotations

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from casewright.core import Case, Suite, Trace, Trial
from casewright.errors import Advice, CasewrightError, Problem, count, some, suggest_or_list
from casewright.files.text import PathLike
from casewright.formats.feedback import read_feedback
from casewright.ingest.convert_files import DiskRunBuffer, Paths
from casewright.online.ab_result import ArmComparison, Direction
from casewright.online.ab_verdict import (
    MOST_MISSING,
    ArmSample,
    arm_comparison,
    require_enough_sessions,
)
from casewright.online.arm_sessions import ArmSessions, Sessions
from casewright.regression.differences import values_of
from casewright.runs.models import models_for
from casewright.scoring.case_scorer import CaseScorer, Evidence
from casewright.scoring.queue import ScoringTask, score_traces
from casewright.suites.load import as_suite
from casewright.suites.masking_policy import policy_for
from casewright.traces.sampling import TraceFilter
from casewright.traces.sessions import ids_of

_MOST_PROBLEMS = 5

_Values = dict[str, list[float | None]]


def compare_arms(
    old: PathLike,
    new: PathLike,
    *,
    traces: Paths = (),
    suite: Suite | PathLike | None = None,
    experiment: str | None = None,
    feedback: PathLike | None = None,
    better: Mapping[str, Direction] | None = None,
    without: Sequence[str] = (),
    weights: Sequence[float] | None = None,
    since: str | None = None,
    until: str | None = None,
    judge: str | dict[str, Any] | None = None,
    max_spend_usd: float | None = None,
) -> ArmComparison:
    """Compare the sessions of the arm `new` with those of `old`. The agent is not called.

    They name arms that `assign` stamped on `traces`. With no `traces`, each is the file or folder
    of one arm's traces, and `weights` are the two arms'. Each conversation is scored with the
    suite's own `expect`, less `without`. Feedback is the traces' scores, and the file `feedback`;
    `better` says which way is good for a score.
    """
    names = os.fspath(old), os.fspath(new)
    _require_compatible(names, bool(traces), experiment, weights, better or {})
    general, warnings = _general_suite(suite, without)
    case = Case(id="traffic", input="(from production)")
    models = models_for(general, [case], judge=judge, max_spend_usd=max_spend_usd)
    scoring = _ArmScorer(CaseScorer(general, case, models.catalogue), general, feedback)
    # The file has no name, since what waits in it is not masked.
    with TemporaryFile() as file:
        traffic = ArmSessions(DiskRunBuffer(file), TraceFilter(since=since, until=until))
        if traces:
            traffic.read_stamped(traces, names, experiment)
        else:
            traffic.share = weights[1] / sum(weights) if weights else None
            traffic.read_separate(old, new)
        require_enough_sessions(names, list(map(len, traffic.arms)), traffic.share)
        before, after = (scoring.sample(names[n], traffic, traffic.arms[n]) for n in (0, 1))
    doubts = [*_doubts_about_lost(traffic), *scoring.doubts()]
    found = arm_comparison(before, after, traffic.share, better, doubts)
    warnings += [*traffic.warnings, *_unreadable(traffic.unreadable), *scoring.warnings()]
    return found.replace(experiment=traffic.experiment, warnings=warnings + found.warnings)


def _require_compatible(
    names: tuple[str, str],
    stamped: bool,
    experiment: str | None,
    weights: Sequence[float] | None,
    better: Mapping[str, str],
) -> None:
    if names[0] == names[1] or not all(names):
        raise CasewrightError("name two different arms")
    if not stamped and experiment is not None:
        raise CasewrightError(Advice("{} needs {}", experiment=..., traces=...))
    if not stamped and not any(map(os.path.exists, names)):
        message = f"neither {names[0]!r} nor {names[1]!r} is a file or folder of traces"
        raise CasewrightError(
            message, Advice("if they are arms, say where the traces are with {}", traces=...)
        )
    if stamped and weights:
        raise CasewrightError(
            Advice("{} cannot go with {}, whose stamps hold the weights", weights=..., traces=...)
        )
    if weights and (len(weights) != 2 or not all(0 < weight < math.inf for weight in weights)):
        raise CasewrightError(Advice("{} takes two numbers above 0", weights=...))
    if not set(better.values()) <= {"higher", "lower"}:
        raise CasewrightError(Advice("{} takes SCORE=higher or SCORE=lower", better=...))


def _general_suite(
    source: Suite | PathLike | None, without: Sequence[str]
) -> tuple[Suite, list[str]]:
    """Return the suite with the checks that hold for any request, and a warning if it has none."""
    suite = Suite(name="traffic") if source is None else as_suite(source)
    if problems := [
        Problem(f"the suite's `expect` has no {name!r}", suggest_or_list(name, suite.expect))
        for name in without
        if name not in suite.expect
    ]:
        raise CasewrightError(problems)
    if expect := {name: value for name, value in suite.expect.items() if name not in without}:
        return suite.replace(expect=expect), []
    warning = "only `no_error` was checked; give --suite, with an `expect` for every case"
    return suite.replace(expect={"no_error": True}), [warning]


class _ArmScorer:
    """Turns an arm's sessions into figures, from the checks and from feedback."""

    def __init__(self, scorer: CaseScorer, suite: Suite, feedback: PathLike | None) -> None:
        self._scorer, self._suite = scorer, suite
        self._records = [] if feedback is None else read_feedback(Path(feedback))
        self._has_file = feedback is not None
        #: The records that name each run id, and each trace id.
        self._by_id: dict[tuple[int, str | None], list[int]] = defaultdict(list)
        for number, record in enumerate(self._records):
            for kind, id in enumerate((record.run_id, record.trace_id)):
                if id is not None:
                    self._by_id[kind, id].append(number)
        self._used: set[int] = set()
        self._undecided = Counter[str]()
        self._examples: dict[str, Trial] = {}

    def sample(self, name: str, traffic: ArmSessions, sessions: Sessions) -> ArmSample:
        values: list[_Values] = []

        def tasks() -> Iterator[ScoringTask[_Values]]:
            for places in sessions.values():
                session: _Values = defaultdict(list)
                values.append(session)
                for whole, parts in traffic.conversations(places):
                    for metric, value in self._feedback(parts):
                        session[metric].append(value)
                    yield ScoringTask(session, self._scorer, Evidence(whole))

        score_traces(tasks(), self._add_trial, self._suite.concurrency)
        sample = ArmSample(name)
        for session in values:
            sample.add(session)
        return sample

    def warnings(self) -> Iterator[str]:
        if unused := len(self._records) - len(self._used):
            yield f"left out {count(unused, 'feedback record')} on no trace of these arms"
        for name, times in self._undecided.most_common():
            reason = _masked_reason(name, self._examples[name], self._suite)
            yield (
                f"`{name}` could not judge {count(times, 'conversation')}: "
                f"{reason}; --without {name} leaves it out"
            )

    def doubts(self) -> Iterator[str]:
        if self._has_file and not self._used:
            yield "No feedback record has the `trace_id` or `run_id` of a trace in these arms."

    def _feedback(self, traces: list[Trace]) -> Iterator[tuple[str, float]]:
        for trace in traces:
            yield from ((f"feedback.{name}", score) for name, score in trace.scores.items())
            named = {n for key in enumerate(ids_of(trace)) for n in self._by_id.get(key, ())}
            self._used |= named
            yield from (("feedback", float(self._records[n].positive)) for n in named)

    def _add_trial(self, values: _Values, trial: Trial) -> None:
        crashed = bool(trial.trace and trial.trace.error)
        for metric, own in values_of([trial]).items():
            # Left out, crashes on the hard requests would raise an arm's scores.
            values[metric] += [0.0] if crashed and metric.startswith("score.") else own
        if not crashed:
            for name in dict.fromkeys(c.name for c in trial.checks if c.status == "error"):
                self._undecided[name] += 1
                self._examples.setdefault(name, trial)


def _masked_reason(check: str, trial: Trial, suite: Suite) -> str:
    """Return why a check could not judge, masked because it may quote a user."""
    results = policy_for(suite=suite).mask_trial(trial).checks
    return next(c.reason for c in results if (c.name, c.status) == (check, "error"))[:300]


def _unreadable(problems: list[Problem]) -> Iterator[str]:
    if problems:
        listed = some(list(map(str, problems)), _MOST_PROBLEMS)
        yield f"left out {count(len(problems), 'unreadable record')}: {listed}"


def _doubts_about_lost(traffic: ArmSessions) -> Iterator[str]:
    if len(traffic.unreadable) > MOST_MISSING * traffic.traces:
        yield "Too many records could not be read."
    if traffic.crossed > MOST_MISSING * sum(map(len, traffic.arms)):
        yield "Too many sessions were in both arms."
    if traffic.guessed > MOST_MISSING * traffic.traces:
        yield "Too many traces with no id and no time were left out as copies of another file's."

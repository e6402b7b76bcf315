"""Scores recorded answers on a cluster, through a stand-in agent whose reply is the trial."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from casewright.checks import CheckRegistry
from casewright.core import Case, Obstacle, Suite, Trace, Trial
from casewright.errors import CasewrightError
from casewright.judges.judge import LocalJudge
from casewright.limits import MAX_TIMEOUT_S
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import Pool
from casewright.runtime.intercept.recorder import unrecorded
from casewright.runtime.job import Job
from casewright.runtime.references import load_module
from casewright.scoring.case_scorer import CaseScorer, Evidence
from casewright.scoring.pricing import priced
from casewright.scoring.queue import ScoringQueue

STAND_IN = f"{__name__}:score"
_TICK_S = 0.01


def _stays_with_client(scorer: CaseScorer) -> bool:
    """Whether a case needs a judge model, whose key, cache and limits stay with the client."""
    plan = scorer.plan
    return plan.asks_judge and not isinstance(plan.context.judge, LocalJudge)


class ClusterScorer(ScoringQueue[int]):
    """Scores on a `pool` that has been started with `STAND_IN` as its agent."""

    def __init__(self, pool: Pool, suite: Suite, folders: list[str]) -> None:
        super().__init__()
        self._pool = pool
        kept = {"name", "expect", "imports", "timeout_s", "tools", "masking"}
        relative_folders = [os.path.relpath(folder) for folder in folders]
        self._suite_json = json.dumps(
            [suite.model_dump(mode="json", include=kept), relative_folders]
        )
        self._sent: dict[int, Evidence] = {}

    def submit(self, key: int, scorer: CaseScorer, repetition: int, evidence: Evidence) -> None:
        if evidence.trace is None:
            return super().submit(key, scorer, repetition, evidence)
        if _stays_with_client(scorer):
            self.notices["trials that need a model as their judge were scored by the client"] = None
            return super().submit(key, scorer, repetition, evidence)
        evidence = self._sent[key] = evidence._replace(trace=priced(evidence.trace))
        task = {
            "suite_json": self._suite_json,
            "judged": isinstance(scorer.plan.context.judge, LocalJudge),
            "case": scorer.case.to_data(),
            "repetition": repetition,
            "trace": evidence.trace and evidence.trace.to_data(),
            "obstacle": evidence.obstacle and evidence.obstacle.to_data(),
        }
        job = Job(scorer.case.id, str(key), [{"input": json.dumps(task)}], repetition=repetition)
        self._pool.submit(Attempt(key, job, MAX_TIMEOUT_S, scorer))

    def take(self, leaving: int | None = None) -> Iterator[tuple[int, Trial]]:
        while True:
            yield from super().take()
            is_full = leaving is not None and self.pending + len(self._sent) > leaving
            for attempt in self._pool.wait(_TICK_S if is_full else 0):
                self.notices |= dict.fromkeys(attempt.notices)
                yield attempt.number, _trial_of(attempt, self._sent.pop(attempt.number))
            if not is_full:
                return


def _trial_of(attempt: Attempt, evidence: Evidence) -> Trial:
    if why := attempt.failure or (attempt.obstacle and attempt.obstacle.reason):
        reason = f"it could not be scored: {why.replace('the agent', 'a check', 1)}"
        void = evidence._replace(obstacle=Obstacle(reason=reason, decisive=True))
        return attempt.scorer.trial(attempt.job.repetition, void)
    reply = json.loads(attempt.builder.turns()[0]["output"])
    if "refused" in reply:
        raise CasewrightError(f"on a Dask worker, {reply['refused']}")
    trace = evidence.trace
    output = trace.turns[-1].output if trace and trace.turns else None
    # The hashes cover the content of the case's data, which only the client has.
    reply |= {"case_hash": attempt.scorer.case_hash, "input_hash": attempt.scorer.input_hash}
    return Trial.model_validate(reply).replace(trace=trace, output=output, log=evidence.log or None)


def score(message: str) -> str:
    """Score one trial in a worker process, and return it without what the client already has."""
    task = json.loads(message)
    with unrecorded():
        try:
            suite, catalogue = _load_suite(task["suite_json"], task["judged"])
            scorer = CaseScorer(suite, Case.from_data(task["case"]), catalogue)
        except CasewrightError as error:
            return json.dumps({"refused": str(error)})
        obstacle = task["obstacle"] and Obstacle.from_data(task["obstacle"])
        evidence = Evidence(Trace.model_validate(task["trace"]), obstacle)
        trial = scorer.trial(task["repetition"], evidence)
    return trial.model_dump_json(exclude={"trace", "output"})


@cache
def _load_suite(suite_json: str, judged: bool) -> tuple[Suite, CheckRegistry]:
    data: dict[str, Any]
    data, relative_folders = json.loads(suite_json)
    suite = Suite.from_data(data)
    folders = [os.path.realpath(folder) for folder in filter(os.path.isdir, relative_folders)]
    catalogue = CheckRegistry([load_module(name, folders) for name in suite.imports])
    catalogue.judge = LocalJudge() if judged else None
    return suite, catalogue

"""The search, by the `gepa` library. It is given no test case, so it cannot learn from one."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from casewright.core import Case, Trial
from casewright.errors import count
from casewright.llm import ModelFailure
from casewright.optimizer.bench import Texts, TuningBench
from casewright.optimizer.plan import BATCH
from casewright.optimizer.proposer import Proposer, example_of
from casewright.optimizer.result import FailureGroup

_MOST_USELESS_PROPOSALS = 5
#: Rounds with no new trial that are allowed, besides one for each train case.
_SPARE_IDLE_ROUNDS = 20


class Search:
    """The adapter that gepa drives. It calls `on_best` with each new best on validation."""

    def __init__(
        self,
        bench: TuningBench,
        proposer: Proposer,
        failures: Sequence[FailureGroup],
        validation: list[Case],
        on_best: Callable[[Texts, list[Trial]], object],
    ) -> None:
        self._bench, self._proposer, self._failures = bench, proposer, failures
        self._validation, self._on_best = validation, on_best
        self._most_passed = -1
        self._proposed: set[tuple[tuple[str, str], ...]] = set()
        self._useless: list[str] = []
        self._idle_rounds, self._trials_before = 0, 0
        self._most_idle_rounds = 0
        self.proposals = 0
        self.ended: str | None = None

    def run(self, start: Texts, train: list[Case], seed: int) -> None:
        failing = {id for group in self._failures for id in group.cases}
        cases = [case for case in train if case.id in failing]
        # As many that pass, to show what must not break. More would leave batches with no lesson.
        passing = [case for case in train if case.id not in failing]
        cases += random.Random(seed).sample(passing, min(len(passing), max(len(cases), BATCH)))
        self._most_idle_rounds = _SPARE_IDLE_ROUNDS + len(cases)
        adapter: Any = self
        optimize(
            seed_candidate=start,
            trainset=cases,
            valset=self._validation,
            adapter=adapter,
            reflection_minibatch_size=min(BATCH, len(cases)),
            stop_callbacks=self._should_stop,
            logger=self,
            track_best_outputs=False,
            seed=seed,
        )

    def validate(self, texts: Texts) -> list[Trial]:
        trials = self._bench.play(texts, self._validation)
        if (passed := sum(trial.status == "passed" for trial in trials)) > self._most_passed:
            self._most_passed = passed
            self._on_best(texts, trials)
        return trials

    # What follows is called by gepa.

    def evaluate(
        self, batch: list[Case], candidate: Texts, capture_traces: bool = False
    ) -> EvaluationBatch[Trial, None]:
        if batch[0].split == "validation":
            self.validate(candidate)
        trials = self._bench.play(candidate, batch)
        return EvaluationBatch([None] * len(trials), list(map(_score, trials)), trials)

    def make_reflective_dataset(
        self, candidate: Texts, eval_batch: EvaluationBatch[Trial, None], names: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        trials = {trial.case: trial for trial in eval_batch.trajectories or ()}
        return {name: [example_of(trial) for trial in trials.values()] for name in names}

    def propose_new_texts(
        self, candidate: Texts, examples: Mapping[str, Sequence[Any]], names: list[str]
    ) -> Texts:
        """Revise the named texts. One that fails stays as it is, which gepa rejects for free."""
        new = {name: candidate[name] for name in names}
        try:
            for name in names:
                new[name] = self._proposer.revise(name, candidate, self._failures, examples[name])
        except ModelFailure as failure:
            self._useless.append(str(failure))
            return new
        if (key := tuple(sorted((candidate | new).items()))) in self._proposed:
            self._useless.append("it repeated an earlier proposal")
        else:
            self._proposed.add(key)
            self._useless.clear()
            self.proposals += 1
        return new

    def log(self, message: str) -> None:
        """Drop gepa's account of each round, which it would otherwise print."""

    def _should_stop(self, gepa_state: object) -> bool:
        was_idle = self._bench.trials == self._trials_before
        self._idle_rounds = self._idle_rounds + 1 if was_idle else 0
        self._trials_before = self._bench.trials
        if self._most_passed == len(self._validation):
            self.ended = "every validation case passes"
        elif reason := self._bench.reason_to_stop():
            self.ended = reason
        elif len(self._useless) >= _MOST_USELESS_PROPOSALS:
            times = count(len(self._useless), "time")
            self.ended = f"the proposer gave nothing new {times} in a row: {self._useless[-1]}"
        elif self._idle_rounds > self._most_idle_rounds:
            self.ended = "the train split has no failure left to learn from"
        return self.ended is not None


def _score(trial: Trial) -> float:
    """Score a trial for gepa. A failure earns up to 0.5, so that fixing one check is a gain."""
    if trial.status != "failed" or trial.reason or not trial.checks:
        return float(trial.status == "passed")
    return fmean(check.status == "passed" for check in trial.checks) / 2

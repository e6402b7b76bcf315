"""The search, by the `gepa` library. It is given no test case, so it cannot learn from one."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, Protocol

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch

from casewright.core import Case, Trial
from casewright.errors import count
from casewright.llm import ModelFailure
from casewright.optimizer.plan import BATCH
from casewright.optimizer.proposer import Proposer, example
from casewright.optimizer.result import FailureGroup

Texts = dict[str, str]

_MOST_USELESS_PROPOSALS = 5


class Bench(Protocol):
    """Where texts are tried."""

    trials: int

    def play(self, texts: Texts, cases: Sequence[Case]) -> list[Trial]:
        """One masked trial for each case. What has been played before is not played again."""

    def spent(self) -> str | None:
        """Why there can be no further round, if there cannot."""


class Search:
    """`keep` is told each time that some texts pass more of validation than any before."""

    def __init__(
        self,
        bench: Bench,
        proposer: Proposer,
        failures: Sequence[FailureGroup],
        validation: list[Case],
        keep: Callable[[Texts, list[Trial]], object],
    ) -> None:
        self._bench, self._proposer, self._failures = bench, proposer, failures
        self._validation, self._keep = validation, keep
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
        self._most_idle_rounds = 20 + len(cases)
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
            self._keep(texts, trials)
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
        return {name: [example(trial) for trial in trials.values()] for name in names}

    def propose_new_texts(
        self, candidate: Texts, examples: Mapping[str, Sequence[Any]], names: list[str]
    ) -> Texts:
        """A proposal that fails leaves the text as it is, which gepa then turns down for free."""
        new = {name: candidate[name] for name in names}
        try:
            for name in names:
                new[name] = self._proposer.revised(name, candidate, self._failures, examples[name])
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
        """gepa would print its own account of each round."""

    def _should_stop(self, gepa_state: object) -> bool:
        self._idle_rounds = (self._idle_rounds + 1) * (self._bench.trials == self._trials_before)
        self._trials_before = self._bench.trials
        if self._most_passed == len(self._validation):
            self.ended = "every validation case passes"
        elif spent := self._bench.spent():
            self.ended = spent
        elif len(self._useless) >= _MOST_USELESS_PROPOSALS:
            times = count(len(self._useless), "time")
            self.ended = f"the proposer gave nothing new {times} in a row: {self._useless[-1]}"
        elif self._idle_rounds > self._most_idle_rounds:
            self.ended = "the train split has no failure left to learn from"
        return self.ended is not None


def _score(trial: Trial) -> float:
    """A failure earns up to a half, so that fixing one of its checks counts as a step."""
    if trial.status != "failed" or trial.reason or not trial.checks:
        return float(trial.status == "passed")
    return fmean(check.status == "passed" for check in trial.checks) / 2

"""The checks of a suite that need no reference, and so can score any conversation."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from casewright.checks import CaseChecks, plan_for
from casewright.core import Case, CheckResult, Obstacle, Suite, Trace, Trial
from casewright.scoring.case_scorer import CaseScorer, Evidence
from casewright.scoring.pricing import priced
from casewright.scoring.queue import ScoringQueue, ScoringTask, score_traces
from casewright.suites.validate import catalogue_of
from casewright.triage.conversations import LiveConversation
from casewright.triage.rates import online_expectations

ANY_CASE = Case(id="production")
#: The name of the results that hold the judge's tags: each has one as its part and its reason.
TAGS = "(tags)"


class OnlineChecks:
    """Scores conversations with the checks that need no judge."""

    def __init__(self, suite: Suite) -> None:
        self.suite = suite = suite.replace(
            expect=online_expectations(suite), cases=[], stubs=[], data={}
        )
        plan = plan_for(suite, ANY_CASE, catalogue_of(suite))
        self.plain = plan._replace(checks=[c for c in plan.checks if not c[1].check.judged])
        self.judged = plan._replace(checks=[c for c in plan.checks if c[1].check.judged])
        self._scorer = CaseScorer(suite, ANY_CASE, self.plain)

    def score(self, conversations: Sequence[LiveConversation]) -> list[list[CheckResult]]:
        return [list(trial.checks) for trial in self._trials(conversations)]

    def _trials(
        self,
        conversations: Sequence[LiveConversation],
        queue: ScoringQueue[int] | None = None,
        first: int = 0,
    ) -> list[Trial]:
        trials: dict[int, Trial] = {}
        numbered = enumerate(conversations, first)
        tasks = (ScoringTask(n, self._scorer, evidence_of(each)) for n, each in numbered)
        score_traces(tasks, trials.__setitem__, self.suite.concurrency, queue)
        return [trials[n] for n in sorted(trials)]

    def only(self, name: str) -> CaseChecks:
        return self.plain._replace(checks=[c for c in self.plain.checks if c[1].check.name == name])

    def first_failing_turn(self, trace: Trace, result: CheckResult) -> int:
        """Return the index of the turn by the end of which a check had failed."""
        last, plan = max(len(trace.turns) - 1, 0), self.only(result.name)
        if result.shown_in or not plan.checks or trace.summarised:
            return min([last, *(turn - 1 for turn in result.shown_in)])
        low, trace = 0, priced(trace)
        while low < last:
            middle = (low + last) // 2
            found = plan.score(trace.replace(turns=trace.turns[: middle + 1], error=None))
            # With several faults, it is the turn by which all had happened.
            if any(r.status == "failed" and set(r.faults) >= set(result.faults) for r in found):
                last = middle
            else:
                low = middle + 1
        return last

    def options_of(self, name: str, option: str) -> list[Any]:
        """Return all the values that the uses of a check list under an option."""
        return [v for _, bound in self.only(name).checks for v in bound.options[option] or ()]


class ClusterChecks(OnlineChecks):
    """Scores on a cluster, which is reached once there is work, and left when `stack` closes."""

    def __init__(self, suite: Suite, address: str, stack: ExitStack) -> None:
        super().__init__(suite)
        self._address, self._stack, self._sent = address, stack, 0

    @cached_property
    def _queue(self) -> ScoringQueue[int]:
        from casewright.runs.evaluate import queue_on

        judged = {bound.check.name for _, bound in self.judged.checks}
        plain = {name: entry for name, entry in self.suite.expect.items() if name not in judged}
        return queue_on(self._address, self.suite.replace(expect=plain), self._stack)

    def score(self, conversations: Sequence[LiveConversation]) -> list[list[CheckResult]]:
        if not conversations:
            return []
        trials = self._trials(conversations, self._queue, self._sent)
        self._sent += len(trials)
        # A result is kept for good, so a worker that was lost must not leave it unchecked.
        lost = [n for n, trial in enumerate(trials) if trial.obstacle]
        for n, trial in zip(lost, self._trials([conversations[n] for n in lost]), strict=True):
            trials[n] = trial
        return [list(trial.checks) for trial in trials]


def evidence_of(conversation: LiveConversation) -> Evidence:
    """Half a conversation can break a prohibition, and cannot pass anything."""
    gap = conversation.gap or (None if conversation.trace.turns else "it has no turns")
    return Evidence(conversation.trace, Obstacle(reason=gap, decisive=True) if gap else None)


def tags_in(results: Iterable[CheckResult]) -> dict[str, str]:
    return {r.part: r.reason for r in results if r.name == TAGS and r.part}


def dump_results(results: Iterable[CheckResult]) -> str:
    return json.dumps([result.to_data() for result in results])


def load_results(text: str | None) -> list[CheckResult]:
    return [CheckResult.from_data(data) for data in json.loads(text or "[]")]

"""The checks of a suite that need no reference, and so can score any conversation."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any

from casewright.checks import CaseChecks, plan_for
from casewright.core import Case, CheckResult, Obstacle, Suite, Trace
from casewright.scoring.case_scorer import CaseScorer, Evidence
from casewright.scoring.pricing import priced
from casewright.scoring.queue import ScoringTask, score_traces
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
        results: list[list[CheckResult]] = [[] for _ in conversations]
        score_traces(
            (ScoringTask(n, self._scorer, evidence_of(c)) for n, c in enumerate(conversations)),
            lambda place, trial: results[place].extend(trial.checks),
            self.suite.concurrency,
        )
        return results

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

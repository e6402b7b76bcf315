"""Playing a case that was cut short, within a budget of agent calls."""

from __future__ import annotations

from collections.abc import Callable

from casewright.core import Case, Selection, Snapshot, SnapshotRef, Suite, Trial
from casewright.runner.jobs import may_leave_script
from casewright.runs.agents import AgentOption
from casewright.runs.options import RunOptions
from casewright.runs.run import execute

#: Given the agent calls made so far, and the budget.
Spent = Callable[[int, int], object]

_NOTHING_RECORDED = SnapshotRef.of(Snapshot(calls=[]))


class BudgetSpent(Exception):
    """The next trials could cost more than is left."""


class Player:
    """Plays cases as `run` would, except that only with `live` does one fall back on real tools."""

    def __init__(self, suite: Suite, case: Case, budget: int, live: bool, spent: Spent | None):
        mode = suite.tools.mode
        is_live = live and mode in ("live", "record")
        tools = suite.tools.replace(mode="live" if is_live else None)
        # No recording of the model fits a conversation that was cut.
        self._suite = suite.replace(tools=tools, model_calls="live")
        # `run` looks at these to tell whether the case came from production.
        self._relatives = [c for c in suite.cases if c.id != case.id and c.lineage == case.lineage]
        self._live, self._spent, self.budget = live, spent, budget
        self.calls = 0
        self.warnings: list[str] = []

    @property
    def left(self) -> int:
        return self.budget - self.calls

    def cost(self, case: Case) -> int:
        """Return the most agent calls that one trial can take."""
        turns = len(case.script)
        return 2 * turns + 4 if may_leave_script(self._suite, case) else turns

    def lacks_answers(self, case: Case) -> bool:
        """Whether `run` would give all of the case's calls to the real tools."""
        answers = self._suite.stubs_of(case) or self._suite.data_of(case)
        return not (case.snapshot or (answers and not case.live))

    def guards(self, tool: str) -> bool:
        """Whether a stub or a fault may be all that keeps this tool from running for real."""
        return self._live or tool in self._suite.tools.live

    def play(self, case: Case, times: int, agent: AgentOption, reserve: int = 0) -> list[Trial]:
        """Return new trials of the case, unless they might leave fewer calls than `reserve`."""
        if times * self.cost(case) + reserve > self.left:
            raise BudgetSpent
        case = case.replace(pass_rule=None, quarantine=None, disabled=False, review=None)
        if not self._live and self.lacks_answers(case):
            case = case.replace(snapshot=_NOTHING_RECORDED)
        options: RunOptions = {"agent": agent, "repetitions": times, "run_history": False}
        options["select"] = Selection(cases=[case.id])
        report = execute(self._suite.replace(cases=[*self._relatives, case]), options)
        trials = list(report.trials)
        if not self.calls:
            self.warnings += report.run.warnings
        self.calls += sum(len(t.trace.turns) if t.trace else self.cost(case) for t in trials)
        if self._spent:
            self._spent(self.calls, self.budget)
        return trials

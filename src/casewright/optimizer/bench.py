"""Running a suite's cases with other texts, and counting what that uses."""

from __future__ import annotations

from collections.abc import Sequence

from casewright.core import Case, Selection, Suite, Trial, digest
from casewright.core.report import Report
from casewright.errors import CasewrightError, count, some
from casewright.llm import Budget, Meter
from casewright.optimizer.result import SearchPlan
from casewright.runs.options import RunOptions
from casewright.runs.run import execute
from casewright.runs.run_log import Progress
from casewright.suites.masking_policy import policy_for

Texts = dict[str, str]

_HINT = 'wrap its prompt: casewright.tunable("system", "You are ...")'
_INLINE_HINT = (
    "call casewright.tunable inside the agent's function, or name the agent as module:function"
)


class TuningBench:
    """Runs cases with candidate texts.

    No run is kept in the history, where it would pass for one of the agent as it is.
    """

    def __init__(
        self,
        suite: Suite,
        plan: SearchPlan,
        round_trials: int,
        spending: Budget,
        progress: Progress | None,
    ) -> None:
        self._suite, self._plan, self._round_trials = suite, plan, round_trials
        self._spending, self._progress = spending, progress
        self._policy = policy_for(suite=suite)
        self._played: dict[str, dict[str, Trial]] = {}
        #: The agent's own texts, as its trials have shown them.
        self.defaults: Texts = {}
        self.trials = 0
        self.meter = Meter()
        self.warnings: dict[str, None] = {}

    def changed(self, texts: Texts) -> Texts:
        """Return the texts that differ from the agent's own."""
        return {name: text for name, text in texts.items() if text != self.defaults.get(name)}

    def play(self, texts: Texts, cases: Sequence[Case]) -> list[Trial]:
        """Return one masked trial for each case. What was played before is not played again."""
        played = self._played.setdefault(digest(self.changed(texts)), {})
        if new := {
            case.id: case.replace(pass_rule=None) for case in cases if case.id not in played
        }:
            part = self._suite.replace(cases=list(new.values()), repetitions=1)
            report = self._policy.mask_report(self._run(part, texts, Selection()))
            played |= {trial.case: trial for trial in report.trials}
        return [played[case.id] for case in cases]

    def test(self, texts: Texts, cases: Sequence[Case], name: str) -> Report:
        return self._run(self._suite, texts, Selection(cases=[case.id for case in cases]), name)

    def reason_to_stop(self) -> str | None:
        """Say why the budget allows no further round, if it does not."""
        ahead = self._round_trials + self._plan.test_trials
        if self.trials + ahead > self._plan.budget:
            return "the budget is used up"
        each_usd = ((self.meter.usage and self.meter.usage.cost_usd) or 0) / self.trials
        cap = self._spending.limit_usd
        if cap is not None and self._spending.spent_usd + each_usd * ahead > cap:
            return "the rest of the spending cap is needed for the test"
        return None

    def require_texts(self) -> None:
        if not self.defaults:
            is_inline = callable(self._suite.agent) or self._suite.isolation == "inline"
            hint = _INLINE_HINT if is_inline else _HINT
            raise CasewrightError("the agent asked for no tunable text", hint)

    def _run(
        self, suite: Suite, texts: Texts, select: Selection, name: str | None = None
    ) -> Report:
        cap, changed = self._spending.limit_usd, self.changed(texts)
        options = RunOptions(
            run_history=False,
            model_calls="live",
            select=select,
            name=name,
            config={"tuned": ", ".join(changed)} if changed else None,
            max_spend_usd=None if cap is None else max(0, cap - self._spending.spent_usd),
            progress=self._count,
        )
        report = execute(suite, options, texts=changed)
        self.warnings |= dict.fromkeys(self._policy.mask_value(report.run.warnings))
        self._note_defaults(report.trials)
        return report

    def _count(self, trial: Trial, done: int, planned: int) -> None:
        self.trials += 1
        for usage in filter(None, (trial.judge_usage, trial.simulator_usage)):
            self.meter.add(usage)
            self._spending.charge(usage.cost_usd or 0)
        if self._progress:
            self._progress(trial, self.trials, self._plan.budget)

    def _note_defaults(self, trials: Sequence[Trial]) -> None:
        asked = {
            (name, default): None
            for trial in trials
            if trial.trace
            for name, default in trial.trace.metadata.pop("tunable", ())
        }
        if unsteady := sorted(
            {n for n, text in asked if self.defaults.setdefault(n, text) != text}
        ):
            raise CasewrightError(
                f"{count(len(unsteady), 'tunable text')} had more than one default: "
                f"{some(unsteady)}",
                "give each text a name of its own; mark a template, and fill it in afterwards",
            )

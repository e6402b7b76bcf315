"""Searching for better texts for an agent, and testing the best of them once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from casewright.checks.registry import built_in_checks
from casewright.core import CommandAgent, HttpAgent, Suite, Trial
from casewright.core.agent_label import agent_label
from casewright.core.comparison import Counts
from casewright.core.judging import ModelSpec
from casewright.errors import Advice, CasewrightError, Interrupted, count, missing_extra, some
from casewright.files.text import PathLike
from casewright.llm import Budget, ChatModel, Meter
from casewright.optimizer.bench import Texts, TuningBench
from casewright.optimizer.failures import group_failures
from casewright.optimizer.plan import Splits, plan_search, splits_of
from casewright.optimizer.proposer import Proposer
from casewright.optimizer.result import Improvement, Outcome, SearchPlan, TextChange
from casewright.optimizer.store import improvements_of, new_folder, write_improvement
from casewright.regression.compare import compare_reports
from casewright.reports.files import save_report
from casewright.runs.agents import with_settings
from casewright.runs.models import Choice, models_for, problems_under
from casewright.runs.run_log import Progress
from casewright.runs.run_setup import suite_info
from casewright.suites.load import as_suite
from casewright.suites.masked_models import open_masked_model
from casewright.suites.masking_policy import policy_for

_LEAST_REPETITIONS = 3


def improve(
    suite: Suite | PathLike,
    *,
    proposer: Choice | None = None,
    budget: int | None = None,
    max_spend_usd: float | None = None,
    repetitions: int | None = None,
    agent: str | Callable[..., Any] | None = None,
    model: str | None = None,
    judge: Choice | None = None,
    seed: int = 0,
    resume: bool = False,
    planned: Callable[[SearchPlan], object] | None = None,
    progress: Progress | None = None,
) -> Improvement:
    """Search for better values of the texts that the agent marks with `tunable`.

    It learns on the train split, chooses on validation, and runs the test split once with the old
    texts and once with the new, `repetitions` times each. `budget` is the most trials in all.
    `planned` sees the plan before any trial, and `progress` is as for `run_suite`.
    `resume` starts from the best texts of an unfinished search. No code or suite is edited.
    """
    written = as_suite(suite)
    info = suite_info(written)
    suite = _with_overrides(written, agent, model, judge, repetitions)
    splits = splits_of(suite)
    plan = plan_search(suite, splits, budget)
    if not find_spec("gepa"):
        raise missing_extra("`improve`", "improve")
    spending = Budget(max_spend_usd)
    writer = _open_proposer(suite, proposer, spending)
    cases = [case for split in splits for case in split]
    models_for(suite, cases, max_spend_usd=max_spend_usd)
    earlier = list(improvements_of(suite.name))
    if resume and not (earlier and earlier[0].verdict == "unfinished"):
        raise CasewrightError(f"suite {suite.name!r} has no unfinished search to resume")
    if planned:
        planned(plan)
    bench = TuningBench(suite, plan, splits.round_trials, spending, progress)
    start = Improvement(suite=info, plan=plan, proposer=writer.identity)
    tuning = _Tuning(start, suite, splits, bench)
    if tested := sum(past.comparison is not None for past in earlier):
        bench.warnings[
            f"{count(tested, 'earlier search', 'earlier searches')} used this suite's test split; "
            "the more there are, the likelier that one passes it by luck"
        ] = None
    try:
        tuning.search(writer, earlier[0].changes if resume else [], seed)
        if tuning.result.changes:
            tuning.test()
    except KeyboardInterrupt:
        raise Interrupted(tuning.update(ended="it was interrupted")) from None
    return tuning.result


class _Tuning:
    """One search and its test. `result` is up to date after each step."""

    def __init__(
        self, start: Improvement, suite: Suite, splits: Splits, bench: TuningBench
    ) -> None:
        self.result, self._suite, self._splits, self._bench = start, suite, splits, bench
        self._meter = Meter()
        self._folder: Path | None = None
        self._proposals: Callable[[], int] = lambda: 0

    def update(self, **changes: Any) -> Improvement:
        """Update the result, and its file from the first time that there are texts to lose."""
        bench = self._bench
        if changes.get("changes"):
            self._folder = self._folder or new_folder()
        self.result = self.result.replace(
            **changes,
            proposals=self._proposals(),
            trials=bench.trials,
            proposer_usage=self._meter.usage,
            judge_usage=bench.meter.usage,
            folder=self._folder and str(self._folder),
            warnings=list(bench.warnings),
        )
        if self._folder:
            write_improvement(self.result, self._folder)
        return self.result

    def search(self, writer: ChatModel, kept: list[TextChange], seed: int) -> None:
        from casewright.optimizer.search import Search

        bench, splits = self._bench, self._splits
        first = bench.play({}, splits.train)
        failures = group_failures(
            first, (check.name for check in built_in_checks() if check.judged)
        )
        if all(trial.status == "error" for trial in first):
            raise CasewrightError(f"no train case could be judged: {failures[0].reason}")
        bench.require_texts()
        if not any(trial.status == "failed" for trial in first):
            unjudged = any(trial.status == "error" for trial in first)
            self.update(failures=failures, verdict="inconclusive" if unjudged else "nothing_fails")
            return
        before = _counts(bench.play({}, splits.validation))
        self.update(failures=failures, validation_old=before)
        search = Search(
            bench, Proposer(writer, self._meter), failures, splits.validation, self._keep_best
        )
        self._proposals = lambda: search.proposals
        search.validate({})
        if stale := [c.name for c in kept if bench.defaults.get(c.name) != c.old]:
            message = f"the agent's own texts have changed since that search: {some(stale)}"
            raise CasewrightError(message, Advice("start afresh, without {}", resume=True))
        search.run(
            bench.defaults | {change.name: change.new for change in kept}, splits.train, seed
        )
        if not (self.result.changes or search.proposals or before.passed == len(splits.validation)):
            raise CasewrightError(f"no text was proposed, as {search.ended}")
        verdict = "unfinished" if self.result.changes else "nothing_better"
        self.update(ended=search.ended, verdict=verdict)

    def test(self) -> None:
        old = self._bench.test({}, self._splits.test, "old texts")
        new = self._bench.test(self.result.texts, self._splits.test, "new texts")
        assert self._folder
        for name, report in (("old", old), ("new", new)):
            save_report(report, self._folder / f"{name}.json", suite=self._suite)
        comparison = policy_for(suite=self._suite).mask_comparison(
            compare_reports(old, new, gating=False)
        )
        verdict: Outcome = (
            "within_noise" if comparison.verdict == "no_regression" else comparison.verdict
        )
        self.update(comparison=comparison, verdict=verdict)

    def _keep_best(self, texts: Texts, trials: list[Trial]) -> None:
        defaults, changed = self._bench.defaults, self._bench.changed(texts)
        if changes := [TextChange(name=n, old=defaults[n], new=changed[n]) for n in changed]:
            self.update(changes=changes, validation_new=_counts(trials))


def _counts(trials: list[Trial]) -> Counts:
    seen = Counter(trial.status for trial in trials)
    return Counts(passed=seen["passed"], failed=seen["failed"], errors=seen["error"])


def _with_overrides(
    suite: Suite, agent: Any, model: str | None, judge: Choice | None, repetitions: int | None
) -> Suite:
    if repetitions is None:
        repetitions = max(suite.repetitions, _LEAST_REPETITIONS)
    suite = with_settings(suite, agent, model=model, judge=judge, repetitions=repetitions)
    agent_label(suite)
    if isinstance(suite.agent, CommandAgent):
        hint = "only a Python agent can mark them, with casewright.tunable"
        raise CasewrightError("the texts of a command are out of reach", hint)
    if isinstance(suite.agent, HttpAgent):
        hint = Advice("give {}, the function behind the endpoint", agent="module:function")
        raise CasewrightError("the texts of an HTTP agent are out of reach", hint)
    if suite.tools.mode == "record":
        raise CasewrightError(
            "a search cannot record snapshots", "remove the suite's `record` mode"
        )
    return suite


def _open_proposer(suite: Suite, given: Choice | None, spending: Budget) -> ChatModel:
    specs = (ModelSpec.of(choice) for choice in (given, suite.judge, suite.simulator) if choice)
    spec = next((spec for spec in specs if given or not spec.is_local), None)
    if spec is None or spec.is_local:
        hint = Advice("give {}, or name a model as the suite's `judge`", proposer="openai:gpt-4o")
        raise CasewrightError("there is no model that can write a text", hint)
    with problems_under("proposer"):
        # A judge's settings are for short, repeatable verdicts.
        spec = spec if given else spec.replace(temperature=None, max_tokens=None)
        return open_masked_model(spec, suite.masking, budget=spending)

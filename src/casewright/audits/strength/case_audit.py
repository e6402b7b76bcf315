"""One case under audit: its mutants, which of them survive, and what would catch those."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from casewright.audits.result import CaseStrength, Suggestion, Survivor
from casewright.audits.strength.call_mutants import CallMutants
from casewright.audits.strength.mutant import Mutant, SuggestedCheck
from casewright.audits.strength.reply_mutants import ReplyMutants
from casewright.audits.strength.suggested_checks import as_entry
from casewright.checks import CaseChecks, CheckRegistry, plan_for, status_of
from casewright.core import Call, Case, Status, Suite, Trace, Trial
from casewright.core.check_definition import Check
from casewright.core.judging import ModelUsage
from casewright.llm import Meter
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.scoring.case_scorer import CaseScorer, Evidence, score_until_failure
from casewright.scoring.queue import ScoringTask, score_traces

if TYPE_CHECKING:
    from casewright.privacy import PIIMasker

_TRIALS_DIFFER = "no check on that holds on every passing trial of the case"
#: Words that fewer passing trials share may be chance.
_TRIALS_TO_QUOTE = 3
#: These search whole replies for values, which takes several times as long as other checks.
_SEARCHING = ("grounded", "states", "no_pii")


class CaseAudit:
    def __init__(
        self,
        suite: Suite,
        case: Case,
        registry: CheckRegistry,
        trials: Sequence[Trial],
        policy: ToolPolicy,
    ) -> None:
        """Keep those of `trials`, which all passed when they ran, that the checks still pass.

        `policy` is the suite's, with the guesses that a fix would add.
        """
        self._policy = policy
        self.case, self._suite, self._registry = case, suite, registry
        whole = plan_for(suite, case, registry)
        self._memo: dict[Any, Any] = {}
        context = whole.context._replace(status_only=True, memo=self._memo)
        checks = sorted(_select_checks(whole, judged=False).checks, key=lambda c: _cost(c[1].check))
        self._plan = whole._replace(checks=checks, context=context)
        self.judged_checks = sum(b.check.asks_judge(bool(suite.judge)) for _, b in whole.checks)
        self.trials = [t for t in trials if t.trace and _status(self._plan, t.trace) == "passed"]
        self.made = Counter[str]()
        #: Each survivor, with its original, and whether some check could not tell.
        self.survivors: list[tuple[Mutant, Trace, bool]] = []
        self._judged = False
        self._suggested: dict[str, tuple[CaseChecks, Suggestion | None]] = {}

    def damage(self, masker: PIIMasker, writers: Mapping[str, Call]) -> None:
        """Score the mutants of each trial that differs from the earlier ones."""
        seen = set()
        # Checks that passed the trial, and ignore its replies, would pass those mutants too.
        of_replies = self._plan._replace(
            checks=[
                (index, bound)
                for index, bound in self._plan.checks
                if self._plan.has_fingerprints or not bound.check.ignores_replies
            ]
        )
        for trial in self.trials:
            assert trial.trace
            did = [
                (t.output, [(c.name, c.args) for c in t.tool_calls or ()])
                for t in trial.trace.turns
            ]
            if repr(did) in seen:
                continue
            seen.add(repr(did))
            masked = cache(partial(self._masked, trial, masker))
            for mutant in self._mutants(trial.trace, masked, writers):
                self.made[mutant.kind] += 1
                plan = of_replies if mutant.changes_only_a_reply else self._plan
                if (status := _status(plan, mutant.trace, mutant.turns)) == "failed":
                    continue
                if mutant.first_remedy:
                    remedies = [mutant.first_remedy(), *mutant.remedies]
                    mutant = mutant._replace(remedies=remedies, first_remedy=None)
                self.survivors.append((mutant, trial.trace, status == "error"))
        self._memo.clear()

    def scorer_with(self, judged: CheckRegistry, turns: Sequence[int] | None = None) -> CaseScorer:
        """Return a scorer of the case's judged checks. The registry `judged` has the judge."""
        plan = _select_checks(plan_for(self._suite, self.case, judged), judged=True)
        return CaseScorer(self._suite, self.case, _on_turns(plan, turns), fail_fast=True)

    def drop_caught(self, statuses: Mapping[int, Status]) -> None:
        """Drop the survivors that the judge failed. `statuses` is keyed by each mutant's `id`."""
        self.survivors = [
            (mutant, original, undecided or status == "error")
            for mutant, original, undecided in self.survivors
            if (status := statuses.get(id(mutant), "error")) != "failed"
        ]
        self._judged = True

    def result(self) -> CaseStrength:
        survivors = [self._with_remedy(mutant) for mutant, _, _ in self.survivors]
        self._memo.clear()
        return CaseStrength(
            case=self.case.id,
            trials=len(self.trials),
            mutants=self.made.total(),
            caught=self.made.total() - len(survivors),
            fixable=sum(survivor.suggestion is not None for survivor in survivors),
            undecided=sum(undecided for _, _, undecided in self.survivors),
            judge_left_out=bool(self.judged_checks and not self._judged),
            survivors=survivors,
        )

    def _masked(self, trial: Trial, masker: PIIMasker) -> Trace:
        """Mask all of a trial, as a tool's result may show that a word of a reply is personal."""
        masked = trial if self.case.allow_pii else masker.mask_trial(trial, self.case.lookalikes)
        assert masked.trace
        return masked.trace

    def _mutants(
        self, trace: Trace, masked: Callable[[], Trace], writers: Mapping[str, Call]
    ) -> Iterator[Mutant]:
        # A mutant keeps the original's rows, so it cannot show what `changes` would catch.
        holds_rows = any(bound.check.name == "changes" for _, bound in self._plan.checks)
        calls = CallMutants(trace, masked, self._policy, spares_inside=holds_rows)
        replies = ReplyMutants(trace, masked, self.case, len(self.trials) >= _TRIALS_TO_QUOTE)
        yield from calls.dropped()
        yield from calls.added(writers)
        yield from calls.repeated()
        yield from calls.changed_arguments()
        yield from replies.changed_numbers()
        yield from replies.changed_negations()
        yield from replies.emptied()
        yield from replies.leaked()

    def _with_remedy(self, mutant: Mutant) -> Survivor:
        checks = {remedy.check for remedy in mutant.remedies}
        if "matches" in checks:
            checks |= {"contains", "equals"}
        # A check that has been suggested already is better than one more.
        known = [pair for pair in self._suggested.values() if pair[1] and pair[1].check in checks]
        for plan, suggestion in known:
            if _status(plan, mutant.trace, mutant.turns) == "failed":
                return Survivor(kind=mutant.kind, damage=mutant.damage, suggestion=suggestion)
        for remedy in mutant.remedies:
            plan, suggestion = self._try_remedy(remedy)
            if suggestion and _status(plan, mutant.trace) == "failed":
                self._suggested[repr(remedy)] = plan, suggestion
                return Survivor(kind=mutant.kind, damage=mutant.damage, suggestion=suggestion)
            if not suggestion:
                self._suggested[repr(remedy)] = plan, None
        advice = mutant.advice or _TRIALS_DIFFER
        return Survivor(kind=mutant.kind, damage=mutant.damage, advice=advice)

    def _try_remedy(self, remedy: SuggestedCheck) -> tuple[CaseChecks, Suggestion | None]:
        """Return the remedy as a plan, and as a suggestion if every passing trial meets it."""
        if known := self._suggested.get(repr(remedy)):
            return known
        entry = as_entry(self._registry.named(remedy.check), [remedy.options])
        [bound] = self._registry.bind({remedy.check: entry})
        checks = [(remedy.turn, bound)]
        plan = self._plan._replace(
            checks=checks, context=self._plan.context._replace(tools=self._policy)
        )
        if any(trial.trace and _status(plan, trial.trace) != "passed" for trial in self.trials):
            return plan, None
        turn = None if remedy.turn is None else remedy.turn + 1
        return plan, Suggestion(check=remedy.check, value=entry, turn=turn)


def _cost(check: Check) -> tuple[bool, bool]:
    """Order checks from the quickest, since a mutant is scored only until one of them fails."""
    return check.slow, check.name in _SEARCHING


def _select_checks(plan: CaseChecks, judged: bool) -> CaseChecks:
    """Keep the checks that ask a judge, or those that work without one. Some do both."""
    checks = [
        (index, bound)
        for index, bound in plan.checks
        if (bound.check.asks_judge() if judged else not bound.check.judged)
    ]
    return plan._replace(checks=checks)


def judge_survivors(
    audits: Sequence[CaseAudit], judged: CheckRegistry, concurrency: int
) -> ModelUsage | None:
    """Put each case's survivors to its judged checks, and return what the judge used."""
    meter, statuses = Meter(), dict[int, Status]()

    def note(key: int, trial: Trial) -> None:
        statuses[key] = status_of(trial.checks) if trial.checks else "passed"
        if trial.judge_usage:
            meter.add(trial.judge_usage)

    originals = {
        id(original): ScoringTask(id(original), audit.scorer_with(judged), Evidence(original))
        for audit in audits
        for _, original, _ in audit.survivors
    }
    score_traces(originals.values(), note, concurrency)
    mutants = (
        ScoringTask(id(mutant), audit.scorer_with(judged, mutant.turns), Evidence(mutant.trace))
        for audit in audits
        for mutant, original, _ in audit.survivors
        # A judge that fails the original would seem to catch every mutant of it.
        if statuses[id(original)] == "passed"
    )
    score_traces(mutants, note, concurrency)
    for audit in audits:
        audit.drop_caught(statuses)
    return meter.usage


def _on_turns(plan: CaseChecks, turns: Sequence[int] | None) -> CaseChecks:
    """Given the `turns` that changed, leave out the checks on other turns."""
    if turns is None:
        return plan
    return plan._replace(checks=[(n, bound) for n, bound in plan.checks if n is None or n in turns])


def _status(plan: CaseChecks, trace: Trace, turns: Sequence[int] | None = None) -> Status:
    """Score up to the first failure. Given the `turns` that changed, skip checks on others."""
    results = score_until_failure(_on_turns(plan, turns), trace)
    return status_of(results) if results else "passed"

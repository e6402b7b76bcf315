"""How much of the damage that could be done to a run's passing trials the suite would catch."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from casewright.audits.result import CaseStrength, MutantTally, Strength
from casewright.audits.strength.case_audit import CaseAudit, judge_survivors
from casewright.audits.strength.mutant import KINDS
from casewright.cases.tool_survey import (
    ToolSurvey,
    additions,
    extended,
    pinned_arguments,
    without_ignoring,
)
from casewright.checks import plan_for
from casewright.core import Call, Case, Suite, Trial
from casewright.core.judging import ModelUsage
from casewright.core.report import Report
from casewright.core.suite import ToolRules
from casewright.errors import CasewrightError, Problem, count, some, suggest_or_list
from casewright.runs.models import models_for
from casewright.suites.masking_policy import policy_for
from casewright.suites.validate import catalogue_of


class JudgeCost(NamedTuple):
    """The most that the judged checks will take, known before they begin."""

    calls: int
    #: By what the run's own judge calls cost. `None` if that is unknown.
    usd: float | None


@dataclass(frozen=True)
class Judging:
    """How the judge takes part in an audit."""

    judge: str | dict[str, Any] | None = None
    max_spend_usd: float | None = None
    #: Sees the cost first, and may raise to stop.
    announce: Callable[[JudgeCost], object] | None = None


def measure(
    suite: Suite,
    cases: list[Case],
    report: Report,
    side_effects: Sequence[str] | None = None,
    judging: Judging | None = None,
) -> Strength:
    # Under a fault it is right to drop a write or change the reply, so those would be no damage.
    if cases and not (cases := [case for case in cases if not case.faults]):
        raise CasewrightError("every chosen case has `faults`", "audit their originals")
    registry, by_case = catalogue_of(suite), report.by_case()
    not_seen = {
        case.id: why for case in cases if (why := _why_unusable(suite, case, by_case.get(case.id)))
    }
    calls = _example_calls(suite, cases, report)
    rules = _tool_rules(suite, report, calls, side_effects)
    passing = {id: [t for t in trials if t.status == "passed"] for id, trials in by_case.items()}
    writers = {name: calls[name] for name in sorted(calls) if name not in rules.reads}
    masker, policy, audits = policy_for(suite=suite).masker("redact"), rules.policy, []
    for case in cases:
        if case.id not in not_seen:
            audits.append(audit := CaseAudit(suite, case, registry, passing[case.id], policy))
            audit.damage(masker, writers)
    not_passing = [audit.case.id for audit in audits if not audit.trials]
    if not (audits := [audit for audit in audits if audit.trials]):
        raise _nothing_to_damage(report, not_seen)
    judged = [audit for audit in audits if audit.judged_checks]
    usage = _judge(suite, judged, report, judging) if judging else None
    results = [audit.result() for audit in audits]
    if not (total := _total(results))["mutants"]:
        raise CasewrightError("the passing trials have no reply and no tool call to damage")
    return Strength(
        **total,
        run=report.run.name,
        by_kind=_by_kind(audits, results),
        cases=sorted(results, key=lambda result: result.share),
        not_passing=not_passing,
        not_seen=not_seen,
        side_effects=list(writers),
        guessed_tools=additions(suite.tools, rules),
        judge_usage=usage,
    )


def _why_unusable(suite: Suite, case: Case, trials: list[Trial] | None) -> str | None:
    if not trials or all(trial.status == "skipped" for trial in trials):
        return "not in that run"
    if trials[0].input_hash != suite.input_hash(case):
        return "what it gives the agent has changed since that run"
    if any(trial.masked and trial.status == "passed" for trial in trials):
        return "masking changed it in the report; audit the run in the history, by its name"
    if all(trial.status == "error" for trial in trials):
        return "no trial of it could be judged"
    return None


def _nothing_to_damage(report: Report, not_seen: dict[str, str]) -> CasewrightError:
    run = f"run {report.run.name!r}" if report.run.name else "the run"
    message = f"{run} has no passing trial to damage"
    problems = [Problem(message, "run the suite until some case passes, and audit that run")]
    if any(trial.status == "passed" and trial.case in not_seen for trial in report.trials):
        problems = [Problem(f"{run} has no passing trial that can be damaged")]
    for why in dict.fromkeys(not_seen.values()):
        ids = [id for id in not_seen if not_seen[id] == why]
        problems.append(Problem(f"{count(len(ids), 'case')} ({some(ids, 3)}): {why}"))
    return CasewrightError(problems)


def _example_calls(suite: Suite, cases: list[Case], report: Report) -> dict[str, Call]:
    """Return a call of each tool that a trial calls, or that the suite forbids or calls a write."""
    named = (*_forbidden(suite, cases), *suite.tools.writes)
    calls = {name: Call(name=name, args={}) for name in named}
    for trial in report.trials:
        for call in trial.trace.seen_calls if trial.trace else ():
            calls[call.name] = Call(name=call.name, args=call.args)
    return calls


def _tool_rules(
    suite: Suite, report: Report, calls: dict[str, Call], writes: Sequence[str] | None
) -> ToolRules:
    """Return the suite's tool rules, completed by guesses. Given `writes`, any other tool reads."""
    if unknown := [name for name in writes or () if name not in calls]:
        raise CasewrightError(
            Problem(f"no trial calls the tool {name!r}", suggest_or_list(name, calls))
            for name in unknown
        )
    known = suite.tools
    if writes is not None:
        reads = [name for name in sorted(calls) if name not in writes]
        known = extended(known, ToolRules(reads=reads, writes=list(writes)))
    survey = ToolSurvey(known)
    for trial in report.trials:
        if trial.trace:
            survey.learn_trace(trial.trace)
    return extended(suite.tools, without_ignoring(survey.rules(), pinned_arguments(suite)))


def _forbidden(suite: Suite, cases: list[Case]) -> Iterator[str]:
    registry = catalogue_of(suite)
    for case in cases:
        for _, bound in plan_for(suite, case, registry).checks:
            if bound.check.prohibits and bound.check.unwanted_tools:
                yield from bound.check.unwanted_tools(**bound.options)


def _judge(
    suite: Suite, audits: list[CaseAudit], report: Report, judging: Judging
) -> ModelUsage | None:
    if not audits:
        return None
    models = models_for(
        suite,
        [audit.case for audit in audits],
        judge=judging.judge,
        max_spend_usd=judging.max_spend_usd,
        cache=True,
        simulating=False,
    )
    if judging.announce:
        judging.announce(_cost(audits, report, models.identity.get("judge")))
    return judge_survivors(audits, models.catalogue, suite.concurrency)


def _cost(audits: list[CaseAudit], report: Report, judge: str | None) -> JudgeCost:
    calls = 0
    for audit in audits:
        used = [t.judge_usage.calls + t.judge_usage.cached for t in audit.trials if t.judge_usage]
        calls += max(*used, audit.judged_checks, 1) * (len(audit.survivors) + len(audit.trials))
    paid = [usage for t in report.trials if (usage := t.judge_usage) and usage.calls]
    if not paid or judge != report.run.judge or (whole := sum(paid[1:], paid[0])).cost_usd is None:
        return JudgeCost(calls, None)
    return JudgeCost(calls, calls * whole.cost_usd / whole.calls)


def _total(results: Sequence[MutantTally]) -> dict[str, Any]:
    return {
        name: sum(getattr(result, name) for result in results) for name in MutantTally.model_fields
    }


def _by_kind(audits: list[CaseAudit], results: list[CaseStrength]) -> dict[str, MutantTally]:
    made = sum((audit.made for audit in audits), Counter[str]())
    survivors = [survivor for result in results for survivor in result.survivors]
    survived = Counter(survivor.kind for survivor in survivors)
    fixable = Counter(survivor.kind for survivor in survivors if survivor.suggestion)
    undecided = Counter(m.kind for audit in audits for m, _, unsure in audit.survivors if unsure)
    return {
        kind: MutantTally(
            mutants=made[kind],
            caught=made[kind] - survived[kind],
            fixable=fixable[kind],
            undecided=undecided[kind],
        )
        for kind in KINDS
        if made[kind]
    }

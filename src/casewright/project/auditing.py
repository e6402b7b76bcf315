"""Auditing a suite."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from casewright.errors import CasewrightError, count, some
from casewright.model import Case, Selection, Suite
from casewright.model.audit import Audit, Strength
from casewright.model.report import Report
from casewright.project.editing import Edit, edit_suite
from casewright.project.loading import PathLike, as_suite
from casewright.project.reporting import as_report
from casewright.project.run_log import chosen_cases, suite_info
from casewright.project.strength import JudgeCost, Judging, measure
from casewright.runner.verdicts import runs
from casewright.storage.history import RunStore
from casewright.strength.strengthening import strengthened


def audit(
    suite: Suite | PathLike,
    *,
    report: Report | PathLike | None = None,
    select: Selection | None = None,
    side_effects: Sequence[str] | None = None,
    min_strength: float | None = None,
    judged: bool = False,
    judge: str | dict[str, Any] | None = None,
    max_spend_usd: float | None = None,
    before_judging: Callable[[JudgeCost], object] | None = None,
    fix: bool = False,
    save: PathLike | None = None,
    dry_run: bool = False,
    store: RunStore | None = None,
) -> Audit:
    """Damage the passing trials of the suite's last run, or of `report`, and score them again.

    The agent is not called, and the judge only with `judged`. `side_effects` names the tools that
    change something, in place of a guess from their names. `fix` adds the suggested checks to the
    suite's file, or to a copy at `save`, and marks their cases for review.
    """
    suite = as_suite(suite)
    if min_strength is not None and not 0 < min_strength <= 1:
        raise CasewrightError("the minimum strength must be above 0, and at most 1")
    if (save or dry_run) and not fix:
        raise CasewrightError(
            "only --fix changes the suite", "add it, or drop --save and --dry-run"
        )
    if (judge or max_spend_usd is not None) and not judged:
        raise CasewrightError("the judge takes no part in an audit unless asked", "add --judged")
    if fix and suite.file is None:
        hint = "audit the draft's file; an approved version cannot change"
        raise CasewrightError("--fix writes checks into the suite's file", hint)
    info = suite_info(suite)
    cases = list(filter(runs, chosen_cases(suite, select or Selection())))
    judging = Judging(judge, max_spend_usd, before_judging) if judged else None
    strength = measure(suite, cases, _run_of(suite, report, store), side_effects, judging)
    result = Audit(
        suite=info,
        strength=strength,
        min_strength=min_strength,
        warnings=list(_warnings(strength, fix)),
    )
    if fix:
        edit = _fix(suite, strength, save, dry_run)
        pairs = zip(edit.before.cases, edit.after.cases, strict=True)
        result = result.replace(fixed=[b.id for a, b in pairs if a is not b], diff=edit.diff)
    return result


def _run_of(suite: Suite, report: Report | PathLike | None, store: RunStore | None) -> Report:
    store = store or RunStore()
    if report is None:
        whole = (s for s in store.runs(suite.name, 200) if s.run.complete and not s.run.rerun_of)
        if (last := next(whole, None)) is None:
            hint = "run it first, or give a report with --report"
            raise CasewrightError(f"the history has no finished run of {suite.name!r}", hint)
        report = str(last.run.id)
    return as_report(report, store, suite.name)


def _warnings(strength: Strength, fix: bool) -> Iterator[str]:
    def listed(ids: list[str]) -> str:
        return f"{count(len(ids), 'case')} ({some(ids, 3)})"

    for why in dict.fromkeys(strength.not_seen.values()):
        ids = [id for id, reason in strength.not_seen.items() if reason == why]
        yield f"left out {listed(ids)}: {why}"
    if strength.not_passing:
        yield f"left out {listed(strength.not_passing)}: no trial passes"
    if ids := [case.case for case in strength.cases if case.judge_left_out]:
        yield f"the judged checks of {listed(ids)} took no part, and may catch more; add --judged"
    if strength.undecided:
        mutants = count(strength.undecided, "mutant")
        yield f"a check could not tell for {mutants}, which count as not caught"
    if fix and (ids := [c.case for c in strength.cases if c.trials == 1 and c.fixable]):
        yield (
            f"the new checks of {listed(ids)} rest on one trial; "
            "run with --repetitions 3 first, to leave out what the agent varies"
        )


def _fix(audited: Suite, strength: Strength, save: PathLike | None, dry_run: bool) -> Edit:
    suggestions = {case.case: case.suggestions for case in strength.cases if case.fixable}
    hashes = {c.id: audited.case_hash(c) for c in audited.cases if c.id in suggestions}

    def change(suite: Suite) -> Suite:
        def fixed(case: Case) -> Case:
            # One that somebody has edited meanwhile is no longer the case that was audited.
            if case.id in hashes and hashes[case.id] == suite.case_hash(case):
                return strengthened(suite, case, suggestions[case.id])
            return case

        return suite.replace(cases=list(map(fixed, suite.cases)))

    assert audited.file
    return edit_suite(audited.file, change, save=save, dry_run=dry_run)

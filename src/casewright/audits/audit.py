"""Auditing a suite."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Any

from casewright import stored_advice
from casewright.audits.coverage.options import CoverageOptions
from casewright.audits.fault_use import measure_fault_use
from casewright.audits.result import Audit, Strength
from casewright.audits.strength.measure import JudgeCost, Judging, measure
from casewright.audits.strength.suggested_checks import with_suggestions
from casewright.cases.tool_survey import extended
from casewright.core import Case, Selection, Suite
from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, Problem, count, some
from casewright.files.atomic import write_text
from casewright.files.text import PathLike
from casewright.reports.files import RUNS_SEARCHED, Outputs
from casewright.runs.run_setup import chosen_cases, suite_info
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.find_report import HistoryLike, Run, as_history, as_report
from casewright.suites.load import as_suite
from casewright.suites.masking_policy import policy_for

if TYPE_CHECKING:
    from casewright.ingest.convert_files import Paths
    from casewright.suites.transaction import Edit


def audit(
    suite: Suite | PathLike,
    *,
    report: Run | None = None,
    select: Selection | None = None,
    side_effects: Sequence[str] | None = None,
    min_strength: float | None = None,
    judged: bool = False,
    judge: str | dict[str, Any] | None = None,
    max_spend_usd: float | None = None,
    before_judging: Callable[[JudgeCost], object] | None = None,
    fix: bool = False,
    traces: Paths | None = None,
    since: str | None = None,
    semantic: bool = False,
    semantic_model: str | None = None,
    similarity: float | None = None,
    min_gap: int | None = None,
    names: bool = False,
    fill_gaps: bool = False,
    html: PathLike | None = None,
    mask: bool = True,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
    run_history: HistoryLike = None,
) -> Audit:
    """Damage the passing trials of the suite's last run, or of `report`, and score them again.

    The agent is not called, and the judge only with `judged`. `side_effects` names the tools that
    change something, in place of a guess from their names. `fix` adds the suggested checks to the
    suite's file, or to a copy at `save`, and marks their cases for review.

    With `traces`, it also finds what production does that has no case, and needs no run.
    `fill_gaps` adds a masked case for each gap. `mask` concerns the run in the page at `html`.
    """
    suite = as_suite(suite)
    if min_strength is not None and not 0 < min_strength <= 1:
        raise CasewrightError("the minimum strength must be above 0, and at most 1")
    _require_one_edit(suite, fix, fill_gaps, bool(save or dry_run))
    options = CoverageOptions(since, semantic, semantic_model, similarity, min_gap, names)
    if traces is None and (fill_gaps or options != CoverageOptions()):
        raise CasewrightError(
            "coverage is measured against production", Advice("add {}", traces="DIR")
        )
    if (judge or max_spend_usd is not None) and not judged:
        raise CasewrightError(
            "the judge takes no part in an audit unless asked", stored_advice.ADD_JUDGED
        )
    if html and dry_run:
        raise CasewrightError(
            "a dry run writes nothing", Advice("drop {}, or drop {}", html=..., dry_run=True)
        )
    sources = traces if isinstance(traces, list | tuple) else [traces]
    Outputs(html=html).require_usable(report, suite.file, save, *sources)
    select = select or Selection()
    needs_strength = traces is None or any((min_strength, fix, judged, side_effects))
    chosen = chosen_cases(suite, select) if needs_strength else select.apply(suite.cases)
    cases = list(filter(is_runnable, chosen))
    result = Audit(suite=suite_info(suite), min_strength=min_strength)
    run = _find_run(suite, report, run_history)
    if run is None and needs_strength:
        hint = Advice("run it first, or give a report with {}", report=...)
        raise CasewrightError(f"the history has no finished run of {suite.name!r}", hint)
    if (faults := measure_fault_use(suite, cases, run)).failed or faults.never_failed:
        result = result.replace(faults=faults)
    judging = Judging(judge, max_spend_usd, before_judging) if judged else None
    # The file has no name, since the traces that wait in it are not masked.
    with TemporaryFile() as file:
        # Bad traces stop it before the judge is paid, and a bad run before the suite is changed.
        survey = None
        if traces is not None:
            from casewright.audits.coverage.measure import Survey, require_model
            from casewright.audits.coverage.traffic import Traffic

            require_model(options)
            survey = Survey(suite, cases, run, Traffic(traces, since, file), options)
        strength, warnings = None, ["strength was not measured: the suite has no finished run"]
        try:
            if run is not None:
                strength = measure(suite, cases, run, side_effects, judging)
                warnings = list(_strength_warnings(strength, fix))
        except CasewrightError as error:
            if needs_strength:
                raise
            warnings = [f"strength was not measured: {error.problems[0].message}"]
        result = result.replace(strength=strength, warnings=warnings)
        if survey:
            result = result.replace(coverage=survey.coverage, warnings=warnings + survey.warnings)
        if survey and fill_gaps:
            from casewright.audits.coverage.fill import FilledGaps
            from casewright.ingest.add_cases import Destination

            place = Destination(save, suite.file, names=names, dry_run=dry_run, force=force)
            filled = FilledGaps(suite, survey, place)
            result = result.replace(
                coverage=survey.coverage.replace(gaps=filled.gaps),
                diff=filled.diff,
                warnings=result.warnings + filled.warnings,
            )
    if fix and strength:
        edit = _add_suggested_checks(suite, strength, save, dry_run, force)
        pairs = zip(edit.before.cases, edit.after.cases, strict=True)
        result = result.replace(fixed=[b.id for a, b in pairs if a is not b], diff=edit.diff)
    if html is not None:
        page = _render_page(result, run if strength else None, suite, run_history, mask)
        write_text(Path(html), page)
    return result


def _require_one_edit(suite: Suite, fix: bool, fill_gaps: bool, has_edit_options: bool) -> None:
    if has_edit_options and not (fix or fill_gaps):
        hint: str = Advice("add one, or drop {} and {}", save=..., dry_run=True)
        raise CasewrightError(
            Advice("only {} and {} change the suite", fix=True, fill_gaps=True), hint
        )
    if fix and fill_gaps:
        hint = "fill the gaps, run the suite, and then fix"
        raise CasewrightError(
            Advice("{} cannot strengthen cases that have not run yet", fix=True), hint
        )
    if (fix or fill_gaps) and suite.file is None:
        option, made = ("fix", "checks") if fix else ("fill_gaps", "cases")
        hint = "audit the draft's file; an approved version cannot change"
        raise CasewrightError(
            Advice(f"{{}} writes {made} into the suite's file", **{option: True}), hint
        )


def _render_page(
    result: Audit, run: Report | None, suite: Suite, history: HistoryLike, mask: bool
) -> str:
    from casewright.audits.html import audit_page

    if run is None:
        return audit_page(result, masked=mask)
    run = policy_for(run, suite=suite, mask=mask).mask_report(run)
    return audit_page(result, run, as_history(history).runs(suite.name, RUNS_SEARCHED), masked=mask)


def _find_run(suite: Suite, report: Run | None, run_history: HistoryLike) -> Report | None:
    run_history = as_history(run_history)
    if report is None:
        whole = (
            s for s in run_history.runs(suite.name, 200) if s.run.complete and not s.run.is_partial
        )
        if (last := next(whole, None)) is None:
            return None
        report = str(last.run.id)
    return as_report(report, run_history, suite.name)


def _strength_warnings(strength: Strength, fix: bool) -> Iterator[str]:
    def listed(ids: list[str]) -> str:
        return f"{count(len(ids), 'case')} ({some(ids, 3)})"

    for why in dict.fromkeys(strength.not_seen.values()):
        ids = [id for id, reason in strength.not_seen.items() if reason == why]
        yield f"left out {listed(ids)}: {why}"
    if strength.not_passing:
        yield f"left out {listed(strength.not_passing)}: no trial passes"
    if ids := [case.case for case in strength.cases if case.judge_left_out]:
        yield (
            f"the judged checks of {listed(ids)} took no part, and may catch more; "
            + stored_advice.ADD_JUDGED
        )
    if strength.undecided:
        mutants = count(strength.undecided, "mutant")
        yield f"a check could not tell for {mutants}, which count as not caught"
    if fix and (ids := [c.case for c in strength.cases if c.trials == 1 and c.fixable]):
        yield (f"the new checks of {listed(ids)} rest on one trial; " + stored_advice.REPEAT_FIRST)


def is_audit_of(suite: Suite, shown: Audit) -> bool:
    """Whether the suite is still as it was when it was audited."""
    return shown.suite.hash == suite.content_hash() or shown.suite.hash == suite_info(suite).hash


def require_audited(suite: Suite, shown: Audit) -> None:
    """Raise, with the code `stale`, if the suite is no longer the one that was audited."""
    if not is_audit_of(suite, shown):
        message = "the suite has been edited since this audit"
        raise CasewrightError(Problem(message, "measure it again", code="stale"))


def apply_suggestions(suite: Suite, shown: Audit) -> Edit:
    """Add the very checks that an earlier audit of this suite suggested, whatever has run since."""
    require_audited(suite, shown)
    if shown.strength is None or not shown.strength.fixable:
        raise CasewrightError("this audit suggested no check")
    return _add_suggested_checks(suite, shown.strength, None, dry_run=False, force=False)


def _add_suggested_checks(
    audited: Suite, strength: Strength, save: PathLike | None, dry_run: bool, force: bool
) -> Edit:
    from casewright.suites.transaction import edit_suite

    suggestions = {case.case: case.suggestions for case in strength.cases if case.fixable}
    hashes = {c.id: audited.case_hash(c) for c in audited.cases if c.id in suggestions}

    def change(suite: Suite) -> Suite:
        def fixed(case: Case) -> Case:
            # One that somebody has edited meanwhile is no longer the case that was audited.
            if case.id in hashes and hashes[case.id] == suite.case_hash(case):
                return with_suggestions(suite, case, suggestions[case.id])
            return case

        tools = extended(suite.tools, strength.guessed_tools) if hashes else suite.tools
        return suite.replace(cases=list(map(fixed, suite.cases)), tools=tools)

    assert audited.file
    return edit_suite(audited.file, change, save=save, dry_run=dry_run, force=force)

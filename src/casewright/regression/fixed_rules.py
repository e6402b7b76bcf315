"""The gate's rules that hold whatever its limits. Each has a result only if it is not met."""

from __future__ import annotations

from collections.abc import Iterator

from casewright import stored_advice
from casewright.core.comparison import Comparison
from casewright.core.critical import has_critical_failure
from casewright.core.outcome import breaks_pass_rule
from casewright.core.packed import group_by_case
from casewright.core.report import Report
from casewright.core.trial import case_of
from casewright.errors import count, some
from casewright.regression.gate_limits import LimitResult


def fixed_rule_results(
    report: Report, comparison: Comparison | None, allow_removed: bool
) -> Iterator[LimitResult]:
    """Yield each unmet rule. All are applied, as an older release may have made `comparison`."""
    if comparison is not None and comparison.verdict == "regressed":
        return
    recorded = report.comparison
    if recorded is not None and recorded.verdict == "regressed":
        reason = f"against the run's own baseline: {' '.join(recorded.reasons)}"
        yield LimitResult("recorded_regression", None, recorded.delta, "broken", reason)
    yield from _case_results(report, comparison)
    if comparison is None:
        return
    left_out = [
        change.case
        for change in comparison.cases
        if (change.finding, change.unpaired) == ("unpaired", "not_selected")
    ]
    if left_out and not (allow_removed or report.run.allow_removed):
        reason = (
            f"the run's filters left out {count(len(left_out), 'case')} of the baseline: "
            f"{some(left_out)}; {stored_advice.ALLOW_REMOVED}"
        )
        yield LimitResult("left_out", None, len(left_out), "undecided", reason)
    if comparison and not any(trial.status == "passed" for trial in report.trials):
        yield LimitResult("passes", None, 0, "undecided", "no trial passed")


def _case_results(report: Report, comparison: Comparison | None) -> Iterator[LimitResult]:
    if not report.summary.failed and not report.summary.extra_trials:
        return
    changes = {} if comparison is None else {change.case: change for change in comparison.cases}

    def failed_in_baseline(id: str) -> bool:
        if (change := changes.get(id)) is None:  # A compared case that is as it was.
            return comparison is not None
        return not change.unpaired and change.old is not None and change.old.failed > 0

    critical, broken = [], []
    for trials in group_by_case(report.trials, case_of):
        id = trials[0].case
        is_excused = trials[0].quarantine or failed_in_baseline(id)
        if not is_excused and any(map(has_critical_failure, trials)):
            critical.append(id)
        if breaks_pass_rule(trials):
            broken.append(id)
    if critical:
        reason = f"{count(len(critical), 'case')} failed a critical check: {some(critical)}"
        yield LimitResult("critical_checks", None, len(critical), "broken", reason)
    if broken:
        reason = f"{count(len(broken), 'case')} broke a pass rule: {some(broken)}"
        yield LimitResult("pass_rules", None, len(broken), "broken", reason)

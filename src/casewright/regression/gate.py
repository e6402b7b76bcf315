"""The `gate` function, which reads a report and its limits and applies them."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from casewright.errors import Advice, CasewrightError
from casewright.files.documents import read_document, require_format
from casewright.files.text import PathLike
from casewright.regression.gate_limits import Limits
from casewright.regression.gate_rules import GateResult, apply_limits
from casewright.storage.baseline_files import is_baseline
from casewright.storage.find_report import HistoryLike, Run, as_results


def gate(
    report: Run,
    *,
    config: PathLike | None = None,
    baseline: Run | bool | None = None,
    allow_removed: bool = False,
    run_history: HistoryLike = None,
    **limits: Any,
) -> GateResult:
    """Hold a report, its file or a run in the history to limits. The result is true on a pass.

    The limits are `min_pass_rate` (1, unless there is `max_failed_cases` or a baseline),
    `min_tag_pass_rate`, `min_check_pass_rate`, `min_score` (maps from a tag or check to a number),
    `min_average_score`, `max_failed_cases`, `max_average_latency_ms` and `max_total_cost_usd`. They
    are laid over those in the YAML or JSON file `config`. An unfinished run never passes.

    `no_regression`, `max_pass_rate_drop`, `max_score_drop` (a map), `max_cost_increase`,
    `max_latency_increase` and `max_steps_increase` are relative to `baseline`, else to the one
    that the run had. With either baseline `no_regression` always applies, and `allow_removed`
    accepts that some of its cases did not run. No limit excuses a critical check or a pass rule.
    """
    if "store" in limits:  # Otherwise it would be reported as an unknown limit.
        raise CasewrightError("there is no option 'store'", "the run history is `run_history`")
    merged = _limits_in(Path(config)) if config else {}
    for name, value in Limits(**limits).to_data().items():
        merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    is_summary = isinstance(report, str | Path) and is_baseline(Path(report))
    report = as_results(report, run_history)
    comparison = None
    if baseline is not None and baseline is not False:
        from casewright.regression.compare import Baseline, compare_reports
        from casewright.regression.pairing import require_a_pass

        old = Baseline.find(baseline, run_history, report.suite.name).report
        if report.complete and not report.run.is_partial:  # Otherwise the gate fails it.
            comparison = compare_reports(old, report, gating=True, allow_removed=allow_removed)
            require_a_pass(old)
    elif allow_removed and report.run.baseline is None:
        raise CasewrightError(Advice("{} needs {}", allow_removed=True, baseline=...))
    result = apply_limits(report, Limits(**merged), comparison, allow_removed=allow_removed)
    if is_summary:
        note = "this is a baseline file, which says nothing of the agent as it is now"
        return replace(result, notes=(*result.notes, note))
    return result


class _LimitsFile(Limits):
    format: Literal[1] = 1


def _limits_in(path: Path) -> dict[str, Any]:
    require_format(document := read_document(path), 1)
    return document.parse_as(_LimitsFile).to_data()

"""The gate, from a report and limits in whichever form the caller has them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from casewright.files.documents import read_document
from casewright.model.report import Report
from casewright.project.loading import PathLike
from casewright.project.reporting import as_report
from casewright.runner.gate import GateResult, Limits, apply_limits


def gate(report: Report | PathLike, *, config: PathLike | None = None, **limits: Any) -> GateResult:
    """Hold a report, its file or a run in the history to limits. The result is true on a pass.

    The limits are `min_pass_rate` (1 if none at all is given), `min_tag_pass_rate`,
    `min_check_pass_rate`, `min_score` (maps from a tag or check to a number), `min_average_score`,
    `max_failed_cases`, `max_average_latency_ms` and `max_total_cost_usd`. They are laid over those
    in the YAML or JSON file `config`. An unfinished run never passes.
    """
    merged = read_document(Path(config)).parse_as(Limits).to_data() if config else {}
    for name, value in Limits(**limits).to_data().items():
        merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    return apply_limits(as_report(report), Limits(**merged))

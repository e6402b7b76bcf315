"""Showing a calibration in a terminal."""

from __future__ import annotations

from decimal import ROUND_FLOOR, Context

from casewright.calibration.result import Agreement, Calibration, FlaggedRecord
from casewright.errors import count
from casewright.reports.text import one_line, table
from casewright.reports.wording import as_text

_KINDS = {"false_pass": "FALSE PASS", "false_fail": "FALSE FAIL", "unjudged": "NOT JUDGED"}


def calibration_lines(result: Calibration, shown: int) -> list[str]:
    """List `shown` flagged records of each kind, and then the figures, which so stay in view."""
    lines = []
    for kind in reversed(_KINDS):
        findings = [f for f in (*result.disagreements, *result.unjudged) if f.kind == kind]
        for finding in findings[:shown]:
            lines += [*_finding_lines(finding), ""]
        if shown and (hidden := len(findings[shown:])):
            lines += [f"... and {hidden:,} more of these; see them with --show or --json", ""]
    labels = result.labels
    name = f"{labels.name}@{labels.version}" if labels.version else labels.name
    lines += [
        f"Judge         {one_line(result.judge or 'not recorded', 200)}",
        f"Labels        {one_line(name)} ({labels.hash[:8]})"
        + (f", split {labels.split}" if labels.split else ""),
    ]
    if result.threshold is not None:
        lines.append(f"Threshold     {result.threshold:g}")
    lines += _figures(result)
    if result.unjudged:
        lines.append(
            f"Not judged    {count(len(result.unjudged), 'record')}, left out of the above"
        )
    if best := result.best_threshold:
        # Rounded up, it would fail the very record that it was taken from.
        least = Context(prec=4, rounding=ROUND_FLOOR).create_decimal(str(best.threshold))
        lines.append(
            f"Best score    from {least:f} up: "
            f"{_percent(best.agreement_rate)} agreement, "
            f"{count(best.false_passes, 'false pass', 'false passes')}, "
            f"{count(best.false_fails, 'false fail')} (chosen on these records)"
        )
    if usage := result.judge_usage:
        cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
        lines.append(f"Spent         {count(usage.calls, 'call')}, {usage.cached:,} cached, {cost}")
    if len(result.by_check) > 1:
        rows = [
            (name, a.sample_count, _percent(a.agreement_rate), a.false_passes, a.false_fails)
            for name, a in result.by_check.items()
        ]
        lines += ["", table(("check", "records", "agreement", "false passes", "false fails"), rows)]
    return lines + [f"Limit broken: {limit}." for limit in result.broken_limits]


def _figures(found: Agreement) -> list[str]:
    if not found.agreement_interval:
        return ["Agreement     unknown"]
    low, high = found.agreement_interval
    wrong, right = found.false_passes + found.true_fails, found.false_fails + found.true_passes
    return [
        f"Agreement     {_percent(found.agreement_rate)} of {found.sample_count:,} "
        f"(95% interval {low:.1%} to {high:.1%})",
        f"Kappa         {'undefined' if found.kappa is None else f'{found.kappa:.2f}'}",
        f"False passes  {found.false_passes:,} of {wrong:,} labelled wrong "
        f"({_percent(found.false_pass_rate)})",
        f"False fails   {found.false_fails:,} of {right:,} labelled right "
        f"({_percent(found.false_fail_rate)})",
    ]


def _finding_lines(finding: FlaggedRecord) -> list[str]:
    score = "" if finding.score is None else f", scored {finding.score:.2f}"
    parts = {
        "asked": finding.input,
        "answer": finding.output,
        "wanted": next(iter(finding.expect.values()), None),
        "judge": finding.reason,
        "notes": finding.notes,
    }
    return [
        f"{_KINDS[finding.kind]} {one_line(finding.id)}{score}",
        *(f"  {name:<7}{one_line(as_text(v), 300)}" for name, v in parts.items() if v is not None),
    ]


def _percent(share: float | None) -> str:
    return "undefined" if share is None else f"{share:.1%}"

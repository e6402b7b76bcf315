"""The output that the commands which end in a run's report share."""

from __future__ import annotations

import os
import shlex
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli.output import (
    is_ci,
    is_logged,
    paint,
    set_log_policy,
    show,
    show_json,
    show_next,
    show_painted,
    warn,
)

if TYPE_CHECKING:
    from casewright.core import Suite, Trial
    from casewright.core.report import Report
    from casewright.privacy.policy import MaskingPolicy


def mask_log_for(suite: Suite | None, mask: bool = True) -> None:
    """Mask the rest of a CI log by this suite's rules too."""
    if is_ci():
        from casewright.suites.masking_policy import policy_for

        set_log_policy(policy_for(suite=suite, mask=mask))


def show_report(report: Report, suite: Suite | None, as_json: bool, given: dict[str, Any]) -> None:
    """Print a run. `given` has the command's `mask`, and the files that it wrote."""
    from casewright.reports.terminal import run_lines
    from casewright.runs.stale_reports import keeps_earlier_report

    @cache
    def policy() -> MaskingPolicy:  # The detectors are slow to load, and a pass quotes nothing.
        from casewright.suites.masking_policy import policy_for

        return policy_for(report, suite=suite, mask=given["mask"] and (as_json or is_logged()))

    if is_ci():
        set_log_policy(policy())
    for warning in report.run.warnings:
        warn(policy().mask_text(warning))
    if as_json:
        return show_json(policy().mask_report(report).to_data(), as_is=True)
    show_painted(run_lines(report, paint, mask=lambda trial: policy().mask_trial(trial)))
    for path in files_in(given):
        if path == given["save"] and keeps_earlier_report(given["save"], report):
            show(f"{path} keeps the earlier run, which can be a baseline but passes no gate")
        else:
            show(f"report saved to {path}")


def files_in(given: dict[str, Any]) -> list[object]:
    return [given[name] for name in ("save", "junit", "markdown", "html") if given.get(name)]


def suggest_next(report: Report, run: object, saved: object) -> None:
    """Suggest showing the worst case of `run`, or else gating it or saving a baseline."""
    from casewright.reports.run_view import first_blocking

    if blocking := first_blocking(report):
        _suggest_accepting(report, blocking.trials, run)
        show_next("runs", run, "--case", blocking.id)
    elif report.complete and report.comparison is None and not report.run.is_partial:
        file = report.run.suite_file
        if saved or not file or report.suite.approved_by or report.run.kind != "run":
            show_next("gate", saved or run)
        elif not Path("baseline.json").exists():
            show_next("baseline", os.path.relpath(file), "--save", "baseline.json")


def _suggest_accepting(report: Report, trials: list[Trial], run: object) -> None:
    """Name the command for an intended change, if every trial of a draft's worst case shows one."""
    from casewright.core.critical import has_critical_failure

    file, hints = report.run.suite_file, click.get_current_context().meta.get("hints", True)
    if not (hints and file and run) or report.suite.approved_by or report.run.kind != "run":
        return

    def shows_a_change(trial: Trial) -> bool:
        trace = trial.trace
        # An agent may crash only because replay refused its new write.
        crashed = trace and trace.error and not any(call.unrecorded for call in trace.seen_calls)
        return trial.status == "failed" and not (crashed or has_critical_failure(trial))

    if all(map(shows_a_change, trials)):
        command = shlex.join(["casewright", "suite", "accept", os.path.relpath(file), str(run)])
        show(f"If the change is intended: {command}")

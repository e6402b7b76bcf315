"""How the commands that end in a run's report tell of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from casewright.cli.output import (
    follow,
    is_ci,
    is_logged,
    paint,
    say,
    say_json,
    say_next,
    say_painted,
    warn,
)

if TYPE_CHECKING:
    from casewright.core import Suite
    from casewright.core.report import Report


def follow_suite(suite: Suite | None, mask: bool = True) -> None:
    """Mask the rest of a CI log by this suite's rules too."""
    if is_ci():
        from casewright.suites.masking_policy import policy_for

        follow(policy_for(suite=suite, mask=mask))


def say_report(report: Report, suite: Suite | None, as_json: bool, given: dict[str, Any]) -> None:
    """`given` has the command's `mask`, and the files that it wrote."""
    from casewright.reports.terminal import run_lines
    from casewright.runs.stale_reports import keeps_earlier_report
    from casewright.suites.masking_policy import policy_for

    policy = policy_for(report, suite=suite, mask=given["mask"] and (as_json or is_logged()))
    follow(policy)
    for warning in report.run.warnings:
        warn(policy.mask_text(warning))
    if as_json:
        return say_json(policy.mask_report(report).to_data(), as_is=True)
    say_painted(run_lines(report, paint, mask=policy.mask_trial))
    for path in files_in(given):
        if path == given["save"] and keeps_earlier_report(given["save"], report):
            say(f"{path} keeps the earlier run, which can be a baseline but passes no gate")
        else:
            say(f"report saved to {path}")


def files_in(given: dict[str, Any]) -> list[object]:
    return [given[name] for name in ("save", "junit", "markdown", "html") if given.get(name)]


def suggest_next(report: Report, run: object, saved: object) -> None:
    """`run` and `saved` name the report as it is best shown, and as it is best gated."""
    from casewright.reports.run_view import first_blocking

    if blocking := first_blocking(report):
        say_next("runs", run, "--case", blocking.id)
    elif report.complete and report.comparison is None and not report.run.is_partial:
        say_next("gate", saved or run)

"""How the commands that end in a run's report tell of it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from casewright.cli.output import note, paint, say, say_json, say_next, say_painted, warn

if TYPE_CHECKING:
    from casewright.model import Suite
    from casewright.model.report import Report


def say_report(report: Report, suite: Suite | None, as_json: bool, given: dict[str, Any]) -> None:
    """`given` has the command's `mask`, and the files that it wrote."""
    from casewright.project.reporting import masked
    from casewright.report.terminal import run_lines

    for warning in report.run.warnings:
        warn(warning)
    if as_json:
        return say_json((masked(report, suite) if given["mask"] else report).to_data())
    say_painted(run_lines(report, paint))
    for path in files_in(given):
        say(f"report saved to {path}")


def files_in(given: dict[str, Any]) -> list[object]:
    return [given[name] for name in ("save", "junit", "markdown", "html") if given.get(name)]


def suggest_next(report: Report, run: object, saved: object) -> None:
    """`run` and `saved` name the report as it is best shown, and as it is best gated."""
    from casewright.report.standing import first_blocking

    if blocking := first_blocking(report):
        say_next("runs", run, "--case", blocking.id)
    elif report.complete and report.comparison is None and not report.run.is_partial:
        say_next("gate", saved or run)


def note_built_in_rules(runs: Iterable[str], advice: str = "name it with --suite") -> None:
    """The history keeps neither a suite's masking rules nor what they would take out."""
    from casewright.project.reporting import names_a_file

    if not all(map(names_a_file, runs)):
        note(f"masked by the built-in rules; if the suite has its own, {advice}")

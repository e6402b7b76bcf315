"""`casewright report`. The work is in `casewright.reports.files`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show, show_json
from casewright.cli.report_command import ReportCommand
from casewright.cli.run_output import files_in


@click.command(cls=ReportCommand)
@click.argument("run")
@options.report_files
@options.mask
@click.option("--suite", metavar="SUITE", help="Also mask by this suite's own rules.")
@options.store
@options.as_json
def report(
    run: str, save: Path | None, suite: str | None, store: Path | None, as_json: bool, **given: Any
) -> None:
    """Write RUN, a report file or a name or number in the history, in other formats.

    It exits 0 whatever the run's result was.
    """
    from casewright.reports.files import save_report
    from casewright.suites.load import load_suite

    if not (save or files_in(given)):
        raise click.UsageError("give at least one of --junit, --markdown, --html and --save")
    rules = load_suite(suite, store=store) if suite else None
    written = save_report(run, save, suite=rules, **given)
    if as_json:
        return show_json({"written": {name: str(path) for name, path in written.items()}})
    for path in written.values():
        show(f"report saved to {path}")

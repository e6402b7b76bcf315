"""`report`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import note, say, say_json


@click.command()
@click.argument("run")
@click.option("--junit", type=options.PATH, metavar="FILE", help="Write JUnit XML.")
@click.option("--markdown", type=options.PATH, metavar="FILE", help="Write a short summary.")
@click.option(
    "--html", type=options.PATH, metavar="FILE", help="Write one page that opens offline."
)
@click.option("--save", type=options.PATH, metavar="REPORT", help="Write the JSON report.")
@click.option("--mask/--no-mask", default=True, help="Mask personal data. On by default.")
@click.option("--suite", metavar="SUITE", help="Also mask by this suite's own rules.")
@options.store
@options.as_json
def report(
    run: str, save: Path | None, suite: str | None, store: Path | None, as_json: bool, **given: Any
) -> None:
    """Write RUN, a report file or a name or number in the history, in other formats.

    It exits 0 whatever the run's result was.
    """
    from casewright.project.loading import load_suite
    from casewright.project.reporting import names_a_file, save_report

    if not (save or given["junit"] or given["markdown"] or given["html"]):
        raise click.UsageError("give at least one of --junit, --markdown, --html and --save")
    rules = load_suite(suite, store=store) if suite else None
    written = save_report(run, save, suite=rules, **given)
    if given["mask"] and not suite and not names_a_file(run):
        note("masked by the built-in rules; if the suite has its own, name it with --suite")
    if as_json:
        return say_json({"written": {name: str(path) for name, path in written.items()}})
    for path in written.values():
        say(f"report saved to {path}")

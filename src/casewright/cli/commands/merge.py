"""`casewright merge`. The work is in `casewright.runs.shards`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.report_command import ReportCommand
from casewright.cli.running import conclude


@click.command(cls=ReportCommand)
@click.argument("shards", nargs=-1, required=True, metavar="SHARD...")
@click.option("--name", help="Its name in the history. By default, the suite's and a number.")
@options.report_files
@options.mask
@click.option("--suite", metavar="SUITE", help="Also mask by this suite's own rules.")
@options.store
@options.as_json
def merge(
    shards: tuple[str, ...], suite: str | None, store: Path | None, as_json: bool, **given: Any
) -> None:
    """Join every SHARD of a run, each a report file or a run in the history.

    It refuses a shard that is missing, repeated, unfinished or from another run. Otherwise it
    exits as the whole run would have.
    """
    from casewright.runs.shards import merge
    from casewright.suites.load import load_suite

    rules = load_suite(suite, store=store) if suite else None
    report = merge(shards, suite=rules, **given)
    conclude(report, rules, as_json, given)

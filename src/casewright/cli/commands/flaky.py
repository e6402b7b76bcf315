"""`casewright flaky`. The work is in `casewright.regression.flakiness`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show, show_json, show_painted


@click.command()
@click.argument("source", metavar="[SUITE]", required=False)
@options.store
@click.option("--case", metavar="ID", help="Only this case.")
@click.option(
    "--runs", type=click.IntRange(1), default=50, show_default=True, help="The latest runs to read."
)
@click.option("--all", "everything", is_flag=True, help="Also list the cases that never failed.")
@options.as_json
def flaky(
    source: str | None,
    store: Path | None,
    case: str | None,
    runs: int,
    everything: bool,
    as_json: bool,
) -> None:
    """Show each case's pass rate over the history, and tell flaky cases from broken ones.

    SUITE is a file, name@version, or a suite's name in the history. By default, it is all of them.
    """
    from casewright.regression.flakiness import case_histories
    from casewright.reports.flakiness import history_lines
    from casewright.suites.load import load_suite

    suite = load_suite(source, store=store) if source and store else source
    histories = case_histories(suite, case=case, runs=runs)
    if as_json:
        show_json({"cases": [history.to_data() for history in histories]})
    elif any(history.runs for history in histories):
        show_painted(history_lines(histories, everything or case is not None))
    else:
        show("No case has run in its present form. Start with `casewright run`.")

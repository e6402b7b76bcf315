"""`casewright baseline`. The work is in `casewright.storage.history`."""

from __future__ import annotations

import click

from casewright.cli import options
from casewright.cli.commands.runs import show_runs
from casewright.cli.output import is_ci


@click.command()
@click.argument("run", required=False)
@click.option("--suite", metavar="NAME", help="Only this suite's baseline.")
@click.option("--clear", is_flag=True, help="Leave --suite with no baseline.")
@options.as_json
def baseline(run: str | None, suite: str | None, clear: bool, as_json: bool) -> None:
    """Make RUN, a name or a number, its suite's one baseline. Without RUN, show the baselines."""
    from casewright.storage.history import RunStore

    history = RunStore()
    if clear:
        if run or not suite:
            raise click.UsageError("--clear takes --suite, and no RUN")
        history.clear_baseline(suite)
    elif run:
        suite = history.set_baseline(str(history.find(run, suite).run.id)).suite.name
    nothing = "There is no baseline. Set one with `casewright baseline RUN`."
    show_runs(history.baselines(suite), "baselines", as_json, nothing, is_ci())

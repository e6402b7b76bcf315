"""`casewright pull`. The work is in `casewright.pulling.pull`."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import note, show, show_json, show_next, warn
from casewright.cli.store_options import store_options
from casewright.errors import count


@click.command()
@click.argument("source")
@click.option("--project", metavar="NAME", help="The project, or MLflow's experiment.")
@click.option("--since", metavar="TIME", help="Go back to this date or time. At first, seven days.")
@click.option(
    "--overlap-minutes",
    type=float,
    default=60,
    metavar="N",
    help="How late a span may reach the service. By default 60.",
)
@store_options
@options.as_json
def pull(source: str, as_json: bool, **settings: Any) -> None:
    """Fetch new traces and feedback from SOURCE: langfuse, langsmith, phoenix or mlflow.

    The address and the keys come from the service's usual environment variables. It goes on from
    where the last pull stopped, so it can run on a timer.
    """
    from casewright.pulling import pull as pulling

    done = pulling.pull(source, notify=note, **settings)
    if done.skipped:
        warn(f"{count(done.skipped, 'record')} had no id or no data, and could not be stored")
    if as_json:
        return show_json(done.to_data())
    if done.was_busy:
        return show("another pull from this source is running, so this one did nothing")
    new = f"{count(done.traces, 'trace')} and {count(done.scores, 'score')}"
    show(f"{new} new or changed at {done.address} since {str(done.since)[:16]}Z", as_is=True)
    if done.unfinished:
        note(f"{count(done.unfinished, 'trace')} still arriving; a later pull fetches the rest")
    if done.pruned:
        note(f"{count(done.pruned, 'trace')} pruned; --keep-days and --max-mb set the limits")
    show_next("traces", done.folder)

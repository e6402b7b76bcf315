"""`casewright prune`. The work is in `casewright.storage.prune`."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show, show_json
from casewright.errors import count

_MOST_LISTED = 20


@click.command()
@click.option("--keep-days", type=float, metavar="N", help="Keep the runs of the last N days.")
@click.option("--keep-runs", type=int, metavar="N", help="Keep each suite's latest N runs.")
@click.option("--suite", metavar="NAME", help="Only prune runs of this suite.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@options.as_json
def prune(as_json: bool, **given: Any) -> None:
    """Remove old runs from the history, and give their space back.

    With both limits, a run stays if either keeps it. Baselines, runs that are going or can be
    resumed, and each suite's latest run always stay.
    """
    from casewright.storage.prune import prune_runs

    result = prune_runs(**given)
    if as_json:
        return show_json(result.to_data(), as_is=True)
    for id, reason in result.protected.items():
        show(f"Run {id} stays: {reason}.")
    removed = count(len(result.removed), "run")
    if result.removed:
        more = ", ..." if len(result.removed) > _MOST_LISTED else ""
        removed += f" ({', '.join(map(str, result.removed[:_MOST_LISTED]))}{more})"
    if result.dry_run:
        return show(f"Would remove {removed} and keep {result.remaining:,}.")
    show(f"Removed {removed}, kept {result.remaining:,}, freed {result.freed_bytes / 1e6:.1f} MB.")
    if result.shrink_deferred:
        show("A run is going, so the file keeps its size. Prune again when it has finished.")

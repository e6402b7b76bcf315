"""`casewright run`. The work is in `casewright.runs.run`."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli import options
from casewright.cli.report_command import ReportCommand
from casewright.cli.running import run_command, shared_options


@click.command(cls=ReportCommand)
@click.argument("source", metavar="SUITE")
@click.option("--agent", metavar="MODULE:FUNCTION|URL", help="In place of the suite's.")
@click.option("--model", help="In place of the suite's, or of CASEWRIGHT_MODEL.")
@click.option("--repetitions", type=int, metavar="N", help="Trials of each case.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="For one trial.")
@click.option(
    "--isolation",
    type=click.Choice(["worker", "fresh", "inline"]),
    help="Reused processes, a new one for each trial, or this process (for a debugger).",
)
@click.option(
    "--tools",
    type=click.Choice(["replay", "extend", "record", "live"]),
    help="By default, a case replays if it has a snapshot. `extend` adds the reads that it lacks.",
)
@options.repeatable("--read", "reads", "TOOL", "With extend: it only reads, so it may run.")
@options.repeatable("--refresh", "refresh", "TOOL", "With extend: make its recorded reads again.")
@click.option("--dry-run", is_flag=True, help="With extend: show the reads, and change no suite.")
@click.option(
    "--model-calls",
    type=click.Choice(["live", "record", "replay", "reuse"]),
    help="`replay` needs no key. `reuse` replays what is unchanged, and pays for the rest.",
)
@click.option("--update-recordings", is_flag=True, help="With reuse: keep the calls that it made.")
@click.option("--resume", is_flag=True, help="Finish the latest unfinished run, or --name's.")
@click.option("--failed", is_flag=True, help="Only the cases that failed in the last run.")
@click.option("--errors", is_flag=True, help="Only those that could not be judged in it.")
@click.option(
    "--max-extra-trials",
    type=int,
    metavar="N",
    help="For settling doubts about the baseline. By default, 3 for each case and 80 more.",
)
@shared_options
def run(source: str, failed: bool, errors: bool, **settings: Any) -> None:
    """Run SUITE, a file or name@version, against its agent.

    Exits 1 if a trial failed, and 3 if none did but some could not be judged. With --baseline,
    it runs further trials where there is doubt, and exits 1 only for a regression.
    """
    rerun = [outcome for outcome, wanted in (("failed", failed), ("error", errors)) if wanted]
    run_command("run", source, rerun=rerun, **settings)

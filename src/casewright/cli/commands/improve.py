"""`casewright improve`. The work is in `casewright.optimizer.improve`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import exit_with, note, paint, show_json, show_next, show_painted, warn
from casewright.cli.progress import ProgressBar
from casewright.cli.run_output import mask_log_for
from casewright.errors import Interrupted


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@click.option(
    "--proposer", metavar="MODEL", help="Writes the texts. By default, the suite's judge."
)
@click.option("--budget", type=int, metavar="TRIALS", help="In all. By default, for ten proposals.")
@click.option(
    "--max-spend-usd", type=float, metavar="USD", help="For the proposer, judge and simulated user."
)
@click.option("--repetitions", type=int, metavar="N", help="Of each test case. 3 or the suite's.")
@click.option("--agent", metavar="MODULE:FUNCTION", help="In place of the suite's.")
@click.option("--model", metavar="MODEL", help="Handed to an agent that names `model`.")
@click.option("--judge", metavar="MODEL", help="In place of the suite's.")
@click.option("--seed", type=int, default=0, help="For the order in which cases are tried.")
@click.option("--resume", is_flag=True, help="Start from an interrupted search's best texts.")
@options.as_json
def improve(source: str, store: Path | None, as_json: bool, **given: Any) -> None:
    """Search for better values of the texts that SUITE's agent marks with casewright.tunable.

    It prints a diff and the evidence from the test split, and edits nothing. It exits as `compare`
    does on that evidence.
    """
    from casewright.optimizer.improve import improve
    from casewright.optimizer.terminal import improvement_lines, plan_line
    from casewright.suites.load import load_suite

    suite, code = load_suite(source, store=store), None
    mask_log_for(suite)
    try:
        with ProgressBar() as bar:
            given["planned"] = lambda plan: note(plan_line(plan))
            result = improve(suite, progress=bar.trial_finished, **given)
    except Interrupted as interruption:
        result, code = interruption.result, 130
    for warning in result.warnings:
        warn(warning)
    if as_json:
        show_json(result.to_data())
    else:
        show_painted(improvement_lines(result, paint))
        if code and result.changes:
            show_next(*(word for word in sys.argv[1:] if word != "--resume"), "--resume")
    exit_with(code or result.exit_code)

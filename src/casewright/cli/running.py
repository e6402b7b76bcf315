"""What the commands `run` and `evaluate` share: their options, and how they end."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

import casewright
from casewright.cli import options
from casewright.cli.output import exit_with, show, show_json, show_next
from casewright.cli.progress import ProgressBar
from casewright.cli.run_output import mask_log_for, show_report, suggest_next
from casewright.errors import Interrupted

if TYPE_CHECKING:
    from casewright.core import Suite
    from casewright.core.report import Report

#: No command line can hold this, so it stands for `--baseline` with nothing after it.
_SET_BASELINE = "\0"

against_baseline = options.together(
    click.option(
        "--baseline",
        metavar="[RUN|REPORT]",
        is_flag=False,
        flag_value=_SET_BASELINE,
        callback=lambda context, option, value: value == _SET_BASELINE or value,
        help="What to tell a regression from. With no value, the suite's set baseline.",
    ),
    click.option(
        "--allow-removed",
        is_flag=True,
        help="Accept that some of the baseline's cases did not run.",
    ),
)

shared_options = options.together(
    against_baseline,
    options.store,
    options.selection,
    click.option("--concurrency", type=int, metavar="N", help="Trials at once."),
    click.option(
        "--requests-per-minute",
        type=int,
        metavar="N",
        help="The most calls to the agent, the judge and the simulated user, all together.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, or `local` to start one."),
    click.option("--shard", metavar="I/N", help="Only part I of N, for `casewright merge`."),
    click.option("--background", is_flag=True, help="Return at once; see `casewright wait`."),
    click.option("--judge", metavar="MODEL", help="In place of the suite's."),
    click.option(
        "--max-spend-usd",
        type=float,
        metavar="USD",
        help="The most that the judge and the simulated user may cost.",
    ),
    click.option("--cache/--no-cache", default=True, help="Reuse the judge's earlier verdicts."),
    click.option("--name", help="Its name in the history. By default, the suite's and a number."),
    click.option(
        "--config",
        multiple=True,
        metavar="KEY=VALUE",
        callback=options.pairs(),
        help="Kept with the run, such as a prompt's version. Repeatable.",
    ),
    options.report_files,
    click.option(
        "--mask/--no-mask",
        default=True,
        help="Mask personal data in logs, reports and recorded snapshots. On by default.",
    ),
    options.as_json,
)


def run_command(
    kind: Literal["run", "evaluate"],
    source: str,
    *,
    store: Path | None,
    as_json: bool,
    background: bool,
    **settings: Any,
) -> None:
    """Carry out `run` or `evaluate`. `settings` are the library's options, by their own names."""
    if background:
        from casewright.background.detach import detach

        run = detach(kind, source, store, settings)
        if as_json:
            return show_json({"run": run._asdict()})
        show(f"{run.name} is running in the background; `kill -INT {run.pid}` stops it")
        return show_next("wait", run.name)

    from casewright.suites.load import load_suite

    interrupted = False
    # An inline agent's prints are no part of the result.
    with redirect_stdout(sys.stderr), ProgressBar() as bar:
        suite = load_suite(source, store=store)
        mask_log_for(suite, settings["mask"])
        if kind == "run":
            settings["waiting"] = bar.waiting
        operation = casewright.run_suite if kind == "run" else casewright.evaluate
        try:
            report = operation(suite, progress=bar.trial_finished, **settings)
        except Interrupted as interruption:
            report, interrupted = interruption.result, True
    show_report(report, suite, as_json, settings)
    if not as_json:
        if interrupted and kind == "run":
            dropped = ("--resume", "--failed", "--errors")
            show_next(*(word for word in sys.argv[1:] if word not in dropped), "--resume")
        else:
            suggest_next(report, report.run.id, settings["save"])
    exit_with(130 if interrupted else report.exit_code)


def conclude(report: Report, suite: Suite | None, as_json: bool, given: dict[str, Any]) -> None:
    """Show the report of a run that was done elsewhere, and exit as that run would."""
    show_report(report, suite, as_json, given)
    if not as_json:
        suggest_next(report, report.run.id, None)
    exit_with(report.exit_code)

"""`run` and `evaluate`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.concluding import follow_suite, say_report, suggest_next
from casewright.cli.distributing import spreading
from casewright.cli.output import leave, say_next
from casewright.cli.progress import ProgressBar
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

_shared = options.together(
    against_baseline,
    options.store,
    options.selection,
    click.option("--concurrency", type=int, metavar="N", help="Trials at once."),
    spreading,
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


def _conclude(
    source: str,
    store: Path | None,
    operation: Callable[[Suite, ProgressBar], Report],
    as_json: bool,
    settings: dict[str, Any],
) -> None:
    from casewright.suites.load import load_suite

    interrupted = False
    # An inline agent's prints are no part of the result.
    with redirect_stdout(sys.stderr), ProgressBar() as bar:
        suite = load_suite(source, store=store)
        follow_suite(suite, settings["mask"])
        try:
            report = operation(suite, bar)
        except Interrupted as interruption:
            report, interrupted = interruption.result, True
    say_report(report, suite, as_json, settings)
    if not as_json:
        if interrupted and report.run.kind == "run":
            dropped = ("--resume", "--failed", "--errors")
            say_next(*(word for word in sys.argv[1:] if word not in dropped), "--resume")
        else:
            suggest_next(report, report.run.id, settings["save"])
    leave(130 if interrupted else report.exit_code)

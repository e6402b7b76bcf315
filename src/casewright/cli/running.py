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
from casewright.cli.distributing import leave_running, spreading
from casewright.cli.output import leave, say_next
from casewright.cli.progress import ProgressBar
from casewright.cli.report_command import ReportCommand
from casewright.errors import Interrupted

if TYPE_CHECKING:
    from casewright.model import Suite
    from casewright.model.report import Report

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
    type=click.Choice(["replay", "record", "live"]),
    help="By default, a case replays if it has a snapshot.",
)
@click.option("--resume", is_flag=True, help="Finish the latest unfinished run, or --name's.")
@click.option("--failed", is_flag=True, help="Only the cases that failed in the last run.")
@click.option("--errors", is_flag=True, help="Only those that could not be judged in it.")
@click.option(
    "--max-extra-trials",
    type=int,
    metavar="N",
    help="For settling doubts about the baseline. By default, 3 for each case and 80 more.",
)
@_shared
def run(
    source: str, store: Path | None, as_json: bool, failed: bool, errors: bool, **settings: Any
) -> None:
    """Run SUITE, a file or name@version, against its agent.

    Exits 1 if a trial failed, and 3 if none did but some could not be judged. With --baseline,
    it runs further trials where there is doubt, and exits 1 only for a regression.
    """
    from casewright.project.running import run_suite

    settings["rerun"] = ["failed"] * failed + ["error"] * errors
    if settings.pop("background"):
        return leave_running("run", source, store, as_json, settings)

    def operation(suite: Suite, bar: ProgressBar) -> Report:
        return run_suite(suite, progress=bar.trial_finished, waiting=bar.waiting, **settings)

    _conclude(source, store, operation, as_json, settings)


@click.command(cls=ReportCommand)
@click.argument("source", metavar="SUITE")
@click.argument("samples")
@_shared
@click.option(
    "--strict-evidence",
    is_flag=True,
    expose_value=False,
    help="Changes nothing: missing evidence is always an error.",
)
def evaluate(source: str, samples: str, store: Path | None, as_json: bool, **settings: Any) -> None:
    """Apply SUITE's checks to SAMPLES, without calling the agent.

    SAMPLES is a file of recorded answers, a saved report, or a run in the history. It exits as
    `run` does.
    """
    from casewright.project.evaluating import evaluate

    if settings.pop("background"):
        return leave_running("evaluate", source, store, as_json, settings | {"samples": samples})

    def operation(suite: Suite, bar: ProgressBar) -> Report:
        return evaluate(suite, samples, progress=bar.trial_finished, **settings)

    _conclude(source, store, operation, as_json, settings)


def _conclude(
    source: str,
    store: Path | None,
    operation: Callable[[Suite, ProgressBar], Report],
    as_json: bool,
    settings: dict[str, Any],
) -> None:
    from casewright.project.loading import load_suite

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

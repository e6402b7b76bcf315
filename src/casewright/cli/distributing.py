"""`merge` and `wait`, and the options that spread a run out or leave it running."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from casewright.cli import options
from casewright.cli.concluding import say_report, suggest_next
from casewright.cli.output import leave, say, say_json, say_next

if TYPE_CHECKING:
    from casewright.core import Suite
    from casewright.core.report import Report

spreading = options.together(
    click.option(
        "--requests-per-minute",
        type=int,
        metavar="N",
        help="The most calls to the agent, the judge and the simulated user, all together.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="A Dask scheduler, or `local` to start one."),
    click.option("--shard", metavar="I/N", help="Only part I of N, for `casewright merge`."),
    click.option("--background", is_flag=True, help="Return at once; see `casewright wait`."),
)


def leave_running(
    kind: Literal["run", "evaluate"],
    source: str,
    store: Path | None,
    as_json: bool,
    settings: dict[str, Any],
) -> None:
    from casewright.background.detach import detach

    run = detach(kind, source, store, settings)
    if as_json:
        return say_json({"run": run._asdict()})
    say(f"{run.name} is running in the background; `kill -INT {run.pid}` stops it")
    say_next("wait", run.name)


def _conclude(report: Report, suite: Suite | None, as_json: bool, given: dict[str, Any]) -> None:
    say_report(report, suite, as_json, given)
    if not as_json:
        suggest_next(report, report.run.id, None)
    leave(report.exit_code)

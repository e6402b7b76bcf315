"""`casewright baseline`.

The work is in `casewright.runs.update_baseline` and `casewright.storage.history`.
"""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.commands.runs import show_runs
from casewright.cli.output import exit_with, is_ci, show, show_json, show_next, show_written, warn
from casewright.errors import CasewrightError, count, some

if TYPE_CHECKING:
    from casewright.runs.update_baseline import BaselineUpdate

_for_a_file = options.together(
    click.option("--all", "every", is_flag=True, help="Run every case again."),
    options.repeatable("--case", "cases", "ID", "Run this case again too."),
    options.repeatable("--add-run", "add_runs", "RUN", "Add a green run's trials, and run none."),
    click.option(
        "--accept-failures",
        is_flag=True,
        help="Go ahead with a critical failure, a wrong write or a regression.",
    ),
    click.option("--agent", metavar="MODULE:FUNCTION|URL", help="In place of the suite's."),
    click.option("--model", help="In place of the suite's, or of CASEWRIGHT_MODEL."),
    click.option("--judge", metavar="MODEL", help="In place of the suite's."),
    click.option("--concurrency", type=int, metavar="N", help="Trials at once."),
    click.option("--requests-per-minute", type=int, metavar="N", help="As for `run`."),
    options.store,
    options.dry_run,
)


@click.command()
@click.argument("source", metavar="[SUITE|RUN]", required=False)
@click.option("--save", metavar="FILE", help="Make or refresh this baseline file, or FOLDER/.")
@_for_a_file
@click.option("--suite", metavar="NAME", help="In the history: only this suite's baseline.")
@click.option("--clear", is_flag=True, help="In the history: leave --suite with no baseline.")
@options.as_json
def baseline(
    source: str | None, save: str | None, suite: str | None, clear: bool, as_json: bool, **how: Any
) -> None:
    """Make or refresh the baseline of SUITE at --save. Only new and changed cases are run.

    It exits 2 and writes nothing if the results should not be accepted, and 3 if some case could
    not be judged.

    Without --save, make RUN, a name or a number, its suite's one baseline in the history. Without
    RUN, show those baselines.
    """
    if save is not None:
        if not (source and save) or suite or clear:
            raise click.UsageError("--save takes a FILE and a SUITE, and no --suite or --clear")
        return _update_file(source, save, as_json, **how)
    if any(how.values()):
        raise click.UsageError("these options need a SUITE and --save FILE")
    _set_in_history(source, suite, clear, as_json)


def _set_in_history(run: str | None, suite: str | None, clear: bool, as_json: bool) -> None:
    from casewright.storage.history import RunStore

    history = RunStore()
    if clear:
        if run or not suite:
            raise click.UsageError("--clear takes --suite, and no RUN")
        history.clear_baseline(suite)
    elif run:
        try:
            found = history.find(run, suite)
        except CasewrightError:
            if Path(run).is_file():
                raise click.UsageError("to make a suite's baseline, add --save FILE") from None
            raise
        suite = history.set_baseline(str(found.run.id)).suite.name
    nothing = "There is no baseline. Set one with `casewright baseline RUN`."
    show_runs(history.baselines(suite), "baselines", as_json, nothing, is_ci())


def _update_file(
    source: str,
    save: str,
    as_json: bool,
    store: Path | None,
    every: bool,
    cases: tuple[str, ...],
    **how: Any,
) -> None:
    from casewright.cli.progress import ProgressBar
    from casewright.cli.run_output import mask_log_for
    from casewright.runs.update_baseline import update_baseline
    from casewright.suites.load import load_suite

    with redirect_stdout(sys.stderr), ProgressBar() as bar:
        mask_log_for(suite := load_suite(source, store=store))
        again = every or cases
        update = update_baseline(suite, save, again=again, progress=bar.trial_finished, **how)
    for warning in update.warnings:
        warn(warning)
    if as_json:
        show_json(update.to_data())
    else:
        _show(update, how["dry_run"])
        if update.unjudged and update.runs:
            show_next("runs", update.runs[0])
        elif not how["dry_run"]:
            show_next("run", source, *(("--store", store) if store else ()), "--baseline", save)
    exit_with(update.exit_code)


def _show(update: BaselineUpdate, dry_run: bool) -> None:
    summary = f"{count(update.cases, 'case')}, {count(update.trials, 'trial')} run"
    show_written(update.path, update.diff, summary if update.diff else "up to date", dry_run)
    for ids, words in (
        (update.measured, "measured"),
        (update.deepened, "deepened"),
        (update.removed, "removed"),
        (update.flaky, "flaky"),
        (update.failing, "never passed, which builds will accept"),
        (update.unjudged, "could not be judged"),
    ):
        if ids:
            show(f"  {words}: {some(ids)}")

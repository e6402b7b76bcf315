"""`casewright runs`."""

from __future__ import annotations

import click

from casewright.cli import options
from casewright.cli.concluding import suggest_next
from casewright.cli.history import _list
from casewright.cli.output import (
    follow,
    is_ci,
    paint,
    say_json,
    say_next,
    say_painted,
)


@click.command()
@click.argument("run", required=False)
@click.option("--case", metavar="ID", help="Show this case's trials in RUN, with their traces.")
@click.option("--suite", metavar="NAME", help="Only runs of this suite.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Runs listed.")
@click.option("--mask/--no-mask", default=None, help="Mask personal data. By default, only in CI.")
@options.as_json
def runs(
    run: str | None,
    case: str | None,
    suite: str | None,
    limit: int,
    mask: bool | None,
    as_json: bool,
) -> None:
    """List the runs in the history, or show RUN: a name, a number or a report file."""
    from casewright.reports.terminal import run_lines, trial_lines
    from casewright.storage.find_report import as_report
    from casewright.storage.history import RunStore
    from casewright.suites.masking_policy import policy_for

    mask = is_ci() if mask is None else mask
    if run is None:
        if case:
            raise click.UsageError("--case needs a RUN")
        found = RunStore().runs(suite, limit)
        nothing = "There are no runs yet. Start one with `casewright run`."
        _list(found, "runs", as_json, nothing, mask)
        if found and not as_json:
            say_next("runs", found[0].run.id)
        return
    report = as_report(run, suite=suite)
    follow(policy := policy_for(report, mask=mask))
    if case:
        trials = [policy.mask_trial(each) for each in report.trials_of(case)]
        if as_json:
            data = {"trials": [trial.model_dump(mode="json") for trial in trials]}
            return say_json(data, as_is=True)
        say_painted(line for trial in trials for line in (*trial_lines(trial, paint), ""))
    elif as_json:
        say_json(policy.mask_report(report).to_data(), as_is=True)
    else:
        say_painted(run_lines(report, paint, everything=True, mask=policy.mask_trial))
        suggest_next(report, run, run)

"""`casewright runs`.

The work is in `casewright.storage.history` and `casewright.reports.terminal`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from casewright.cli import options
from casewright.cli.output import (
    is_ci,
    paint,
    set_log_policy,
    show,
    show_json,
    show_next,
    show_painted,
    show_table,
)
from casewright.cli.run_output import suggest_next

if TYPE_CHECKING:
    from casewright.storage.history import StoredRun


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
        show_runs(found, "runs", as_json, nothing, mask)
        if found and not as_json:
            show_next("runs", found[0].run.id)
        return
    report = as_report(run, suite=suite)
    set_log_policy(policy := policy_for(report, mask=mask))
    if case:
        trials = [policy.mask_trial(each) for each in report.trials_of(case)]
        if as_json:
            data = {"trials": [trial.model_dump(mode="json") for trial in trials]}
            return show_json(data, as_is=True)
        show_painted(line for trial in trials for line in (*trial_lines(trial, paint), ""))
    elif as_json:
        show_json(policy.mask_report(report).to_data(), as_is=True)
    else:
        show_painted(run_lines(report, paint, everything=True, mask=policy.mask_trial))
        suggest_next(report, run, run)


def show_runs(found: list[StoredRun], key: str, as_json: bool, nothing: str, mask: bool) -> None:
    """Print runs as a table, or as JSON under `key`. `nothing` is said if there are none."""
    if as_json:
        from casewright.suites.masking_policy import policy_for

        policy = policy_for(*found, mask=mask)
        found = [replace(each, run=policy.mask_run(each.run)) for each in found]
        return show_json({key: [stored.to_data() for stored in found]}, as_is=True)
    if not found:
        return show(nothing)
    header = ("#", "name", "suite", "passed", "failed", "errors", "model", "commit", "started", "")
    show_table(header, map(_row, found))


def _row(stored: StoredRun) -> tuple[object, ...]:
    run, suite = stored.run, stored.suite
    return (
        run.id,
        run.name,
        f"{suite.name}@{suite.version}" if suite.approved_by else suite.name,
        *(stored.counts.get(status, 0) for status in ("passed", "failed", "error")),
        run.model,
        run.git_sha and run.git_sha[:8],
        run.started_at,
        _remark(stored),
    )


def _remark(stored: StoredRun) -> str:
    if not stored.run.complete:
        return "unfinished"
    if stored.run.shard:
        return f"shard {stored.run.shard}"
    if stored.is_baseline:
        return "baseline"
    return "rerun" if stored.run.rerun_of else ""

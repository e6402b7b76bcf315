"""`runs` and `baseline`."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import click

from casewright.cli import options
from casewright.cli.concluding import suggest_next
from casewright.cli.output import (
    follow,
    is_ci,
    paint,
    say,
    say_json,
    say_next,
    say_painted,
    say_table,
)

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
    from casewright.project.policies import policy_for
    from casewright.project.reporting import as_report
    from casewright.report.terminal import run_lines, trial_lines
    from casewright.storage.history import RunStore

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
    follow(policy := policy_for(report) if mask else None)
    if case:
        trials = [policy.mask_trial(each) if policy else each for each in report.trials_of(case)]
        if as_json:
            data = {"trials": [trial.model_dump(mode="json") for trial in trials]}
            return say_json(data, as_is=True)
        say_painted(line for trial in trials for line in (*trial_lines(trial, paint), ""))
    elif as_json:
        say_json((policy.mask_report(report) if policy else report).to_data(), as_is=True)
    else:
        say_painted(
            run_lines(report, paint, everything=True, mask=policy.mask_trial if policy else None)
        )
        suggest_next(report, run, run)


@click.command()
@click.argument("run", required=False)
@click.option("--suite", metavar="NAME", help="Only this suite's baseline.")
@click.option("--clear", is_flag=True, help="Leave --suite with no baseline.")
@options.as_json
def baseline(run: str | None, suite: str | None, clear: bool, as_json: bool) -> None:
    """Make RUN, a name or a number, its suite's one baseline. Without RUN, show the baselines."""
    from casewright.storage.history import RunStore

    store = RunStore()
    if clear:
        if run or not suite:
            raise click.UsageError("--clear takes --suite, and no RUN")
        store.clear_baseline(suite)
    elif run:
        suite = store.set_baseline(str(store.find(run, suite).run.id)).suite.name
    nothing = "There is no baseline. Set one with `casewright baseline RUN`."
    _list(store.baselines(suite), "baselines", as_json, nothing, is_ci())


def _list(found: list[StoredRun], key: str, as_json: bool, nothing: str, mask: bool) -> None:
    if as_json:
        from casewright.project.policies import policy_for

        if mask:
            policy = policy_for(*found)
            found = [replace(each, run=policy.mask_run(each.run)) for each in found]
        return say_json({key: [stored.to_data() for stored in found]}, as_is=True)
    if not found:
        return say(nothing)
    header = ("#", "name", "suite", "passed", "failed", "errors", "model", "commit", "started", "")
    say_table(header, map(_row, found))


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
    return "baseline" if stored.is_baseline else "rerun" if stored.run.rerun_of else ""

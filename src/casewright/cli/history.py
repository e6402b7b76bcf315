"""`runs` and `baseline`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from casewright.cli import options
from casewright.cli.concluding import suggest_next
from casewright.cli.output import paint, say, say_json, say_next, say_painted, say_table

if TYPE_CHECKING:
    from casewright.storage.history import StoredRun


@click.command()
@click.argument("run", required=False)
@click.option("--case", metavar="ID", help="Show this case's trials in RUN, with their traces.")
@click.option("--suite", metavar="NAME", help="Only runs of this suite.")
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True, help="Runs listed.")
@options.as_json
def runs(run: str | None, case: str | None, suite: str | None, limit: int, as_json: bool) -> None:
    """List the runs in the history, or show RUN: a name, a number or a report file.

    The history is not masked.
    """
    from casewright.project.reporting import as_report
    from casewright.report.terminal import run_lines, trial_lines
    from casewright.storage.history import RunStore

    if run is None:
        if case:
            raise click.UsageError("--case needs a RUN")
        found = RunStore().runs(suite, limit)
        _list(found, "runs", as_json, "There are no runs yet. Start one with `casewright run`.")
        if found and not as_json:
            say_next("runs", found[0].run.id)
        return
    report = as_report(run, suite=suite)
    if case:
        trials = report.trials_of(case)
        if as_json:
            return say_json({"trials": [trial.model_dump(mode="json") for trial in trials]})
        say_painted(line for trial in trials for line in (*trial_lines(trial, paint), ""))
    elif as_json:
        say_json(report.to_data())
    else:
        say_painted(run_lines(report, paint, everything=True))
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
    _list(store.baselines(suite), "baselines", as_json, nothing)


def _list(found: list[StoredRun], key: str, as_json: bool, nothing: str) -> None:
    if as_json:
        return say_json({key: [stored.to_data() for stored in found]})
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

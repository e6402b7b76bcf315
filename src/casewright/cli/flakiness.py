"""`flaky` and `suite quarantine`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.editing import change_cases, choice, remark, switching
from casewright.cli.output import say, say_json, say_painted, warn
from casewright.errors import CasewrightError


@click.command()
@click.argument("source", metavar="[SUITE]", required=False)
@options.store
@click.option("--case", metavar="ID", help="Only this case.")
@click.option(
    "--runs", type=click.IntRange(1), default=50, show_default=True, help="The latest runs to read."
)
@click.option("--all", "everything", is_flag=True, help="Also list the cases that never failed.")
@options.as_json
def flaky(
    source: str | None,
    store: Path | None,
    case: str | None,
    runs: int,
    everything: bool,
    as_json: bool,
) -> None:
    """Show each case's pass rate over the history, and tell flaky cases from broken ones.

    SUITE is a file, name@version, or a suite's name in the history. By default, it is all of them.
    """
    from casewright.project.flakiness import case_histories
    from casewright.project.loading import load_suite
    from casewright.report.flakiness import history_lines

    suite = load_suite(source, store=store) if source and store else source
    histories = case_histories(suite, case=case, runs=runs)
    if as_json:
        say_json({"cases": [history.to_data() for history in histories]})
    elif any(history.runs for history in histories):
        say_painted(history_lines(histories, everything or case is not None))
    else:
        say("No case has run in its present form. Start with `casewright run`.")


@click.command()
@switching
@click.option("--reason", help="Why, for whoever finds it later.")
@click.option("--until", metavar="DATE|Nd", help="When it ends: 2030-06-01, or 14d for 14 days.")
@click.option("--lift", is_flag=True, help="End it now.")
def quarantine(
    file: Path,
    ids: tuple[str, ...],
    cases: tuple[str, ...],
    every: bool,
    reason: str | None,
    until: str | None,
    lift: bool,
    **how: Any,
) -> None:
    """Let cases run and show without blocking, until a date. Then they block again."""
    from casewright.curate.quarantine import lift_quarantine, quarantine_cases
    from casewright.model.outcome import all_quarantined
    from casewright.runner.verdicts import runs

    chosen = choice(ids + cases, every)
    if lift:
        if reason is not None or until is not None:
            raise CasewrightError("--lift takes no --reason and no --until")
        change_cases(file, lambda suite: lift_quarantine(suite, chosen(suite)), "released", **how)
        return
    if reason is None or until is None:
        hint = "give --reason and --until, or --lift to end one"
        raise CasewrightError("a quarantine needs a reason and an end", hint)
    edit = change_cases(
        file,
        lambda s: quarantine_cases(s, chosen(s), reason=remark(s, reason), until=until),
        "quarantined",
        **how,
    )
    if all_quarantined(list(filter(runs, edit.after.cases))):
        warn("every case is in quarantine, so no run of this suite can pass")

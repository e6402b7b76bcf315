"""`audit`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import leave, note, say, say_json, say_next, warn
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.model.audit import Audit
    from casewright.project.strength import JudgeCost


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@click.option("--report", metavar="REPORT", help="A file or a run. By default, the suite's last.")
@options.selection
@click.option(
    "--side-effect",
    "side_effects",
    multiple=True,
    metavar="TOOL",
    help="A tool that changes something, in place of a guess from the names. Repeatable.",
)
@click.option("--min-strength", type=float, metavar="SHARE", help="Exit 1 below it; 0 to 1.")
@click.option("--judged", is_flag=True, help="Put survivors to the judge, after showing the cost.")
@click.option("--judge", metavar="MODEL", help="In place of the suite's.")
@click.option("--max-spend-usd", type=float, metavar="USD", help="The most that it may cost.")
@click.option("--all", "every", is_flag=True, help="Show every survivor of every case.")
@click.option("--fix", is_flag=True, help="Add the suggested checks, for review.")
@options.editing
@options.as_json
def audit(
    source: str,
    store: Path | None,
    side_effects: tuple[str, ...],
    every: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure whether SUITE could have gone red.

    It damages the traces of passing trials the way agents go wrong, and scores them again without
    calling the agent. For what survives, it suggests a check.
    """
    from casewright.project.auditing import audit
    from casewright.project.loading import load_suite

    suite = load_suite(source, store=store)
    result = audit(suite, side_effects=side_effects or None, before_judging=_show_cost, **given)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        say_json(result.to_data())
    elif given["dry_run"]:
        say(result.diff.removesuffix("\n") or "no change")
        note(f"dry run, nothing written: would add checks to {count(len(result.fixed), 'case')}")
    else:
        _show(result, every or bool(given["select"].cases))
        if given["fix"]:
            path = given["save"] or source
            say(f"{path}: added checks to {count(len(result.fixed), 'case')}")
            if result.fixed:
                say_next("suite", "review", path, "--reviewer", "NAME")
        elif suite.file and result.strength and result.strength.fixable:
            report = ("--report", given["report"]) if given["report"] else ()
            say_next("audit", source, *report, "--fix", "--dry-run")
    leave(result.exit_code)


def _show(result: Audit, every: bool) -> None:
    from casewright.report.audit import strength_lines

    if result.strength:
        say("\n".join(strength_lines(result.strength, every)))
    if result.min_strength is not None:
        verdict = {0: "is met", 1: "is not met", 3: "cannot be shown: evidence is missing"}
        say(f"The minimum of {result.min_strength * 100:g}% {verdict[result.exit_code]}.")


def _show_cost(cost: JudgeCost) -> None:
    price = "at an unknown price" if cost.usd is None else f"for about {cost.usd:.2f} USD"
    note(f"The judge will be asked up to {count(cost.calls, 'time')}, {price}.")
    if sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm("Go on?", abort=True, err=True)

"""`casewright suite shrink`. The work is in `casewright.shrinking.shrink`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import exit_with, note, show, show_json, show_next, warn
from casewright.cli.progress import ProgressBar
from casewright.cli.run_output import mask_log_for

if TYPE_CHECKING:
    from casewright.shrinking.result import Shrunk

_NOUNS = {"history": "earlier messages"}


@click.command()
@options.file
@click.argument("id")
@click.option("--new-id", metavar="ID", help="The new case's id. By default ID--shrunk.")
@click.option("--budget", default=1000, show_default=True, help="The most agent calls, in all.")
@click.option("--repetitions", default=10, show_default=True, help="Trials to confirm the result.")
@click.option("--agent", metavar="MODULE:FUNCTION|URL", help="In place of the suite's.")
@click.option(
    "--right-agent",
    metavar="MODULE:FUNCTION|URL",
    help="One that passes the case, such as the last release. It must pass the new one too.",
)
@click.option("--live", is_flag=True, help="Call the real tools wherever `run` would.")
@options.dry_run
@options.as_json
def shrink(file: Path, id: str, as_json: bool, **how: Any) -> None:
    """Add a shorter copy of the failing case ID to the suite FILE, which fails in the same way.

    It leaves out the turns, history, stubs and faults that do not matter, and keeps those that a
    right agent needs. Exits 1 if it finds no shorter case.
    """
    from casewright.shrinking.shrink import shrink_case
    from casewright.suites.load import load_suite

    with redirect_stdout(sys.stderr), ProgressBar("agent calls") as bar:
        if file.is_file():
            mask_log_for(load_suite(file))
        result = shrink_case(file, id, progress=bar.update, **how)
    for warning in result.warnings:
        warn(warning)
    if as_json:
        show_json(result.to_data())
    elif result.dry_run:  # Then stdout holds the diff alone.
        show(result.diff.removesuffix("\n") or "no change")
        note("\n".join(_summary(result)))
    else:
        show("\n".join(_summary(result)))
        if result.case:
            show_next("run", file, "--case", result.case.id)
    exit_with(result.exit_code)


def _summary(result: Shrunk) -> Iterator[str]:
    from casewright.shrinking.result import sizes_of

    yield f"{result.original.id} failed this way in {result.original_rate}:"
    yield from (f"  {reason}" for reason in result.reasons)
    if result.case:
        place = "dry run, nothing written" if result.dry_run else result.path
        yield f"{place}: added {result.case.id}, which failed so in {result.rate}"
        before, after = sizes_of(result.original), sizes_of(result.case)
        kept = (f"{after[key]} of {n} {_NOUNS.get(key, key)}" for key, n in before.items() if n)
        yield f"  it keeps {', '.join(kept)}"
        if not result.has_passed:
            yield "  no trial has passed it yet: see in review that it asks for what it expects"
    else:
        yield "no shorter case was found"
    yield from (f"  {text}" for text in result.notes)
    yield f"{result.agent_calls:,} of {result.budget:,} agent calls were used"

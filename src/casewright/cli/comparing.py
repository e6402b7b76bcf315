"""`compare`."""

from __future__ import annotations

import click

from casewright.cli import options
from casewright.cli.output import leave, paint, say_json, say_painted


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--all", "everything", is_flag=True, help="Every case, and each group's figures.")
@click.option(
    "--mask/--no-mask", default=True, help="Mask personal data in the JSON. On by default."
)
@options.as_json
def compare(old: str, new: str, everything: bool, mask: bool, as_json: bool) -> None:
    """Show how NEW differs from OLD. Each is a report file, or a run in the history.

    Exits 1 for a regression, and 3 if the trials are too few to tell or could not be judged.
    """
    from casewright.project.comparing import compare, masked_comparison
    from casewright.report.comparison import comparison_lines

    comparison = compare(old, new)
    if as_json:
        say_json((masked_comparison(comparison) if mask else comparison).to_data())
    else:
        say_painted(comparison_lines(comparison, paint, everything))
    leave(comparison.exit_code)

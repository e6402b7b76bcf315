"""`casewright schema`. The work is in `casewright.suites.schema`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout

import click

from casewright.cli.output import show_json


@click.command()
@click.argument("source", metavar="[SUITE]", required=False)
def schema(source: str | None) -> None:
    """Print the JSON Schema of suite files. With SUITE, it also covers that suite's own checks."""
    from casewright.suites.schema import suite_schema

    with redirect_stdout(sys.stderr):
        found = suite_schema(source)
    show_json(found, as_is=True)

"""`record` and `suite from-run`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from casewright.cli.destination import say_added
from casewright.cli.output import note, say_json, warn

if TYPE_CHECKING:
    from casewright.ingest.destination import Saved

_id = click.option("--id", metavar="ID", help="The new case's id.")
_snapshot = click.option(
    "--snapshot/--no-snapshot", default=True, help="Keep the tools' data. On by default."
)


def _tell(saved: Saved, as_json: bool) -> None:
    for warning in saved.warnings:
        warn(warning)
    if as_json:
        return say_json(saved.to_data())
    for id in saved.added.added:
        note(f"the case is {id!r}")
    say_added(saved.added, "run")

"""`casewright suite disable`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli.editing import change_cases, choice, switching


@click.command()
@switching
def disable(
    file: Path, ids: tuple[str, ...], cases: tuple[str, ...], every: bool, **how: Any
) -> None:
    """Keep cases in the suite, but do not run them."""
    from casewright.cases.edits import disable_cases

    chosen = choice(ids + cases, every)
    change_cases(file, lambda suite: disable_cases(suite, chosen(suite)), "disabled", **how)

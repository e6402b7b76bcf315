"""`casewright suite enable`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli.editing import change_cases, choice, switching


@click.command()
@switching
def enable(
    file: Path, ids: tuple[str, ...], cases: tuple[str, ...], every: bool, **how: Any
) -> None:
    """Let cases run again."""
    from casewright.cases.edits import enable_cases

    chosen = choice(ids + cases, every)
    change_cases(file, lambda suite: enable_cases(suite, chosen(suite)), "enabled", **how)

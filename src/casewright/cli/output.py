"""Printing. Results go to stdout, and everything else to stderr."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import click

from casewright.errors import Problem, count
from casewright.report.text import printable, table

if TYPE_CHECKING:
    from casewright.project.editing import Edit

_MOST_PROBLEMS = 1000
_COLOURS = {"passed": "green", "failed": "red", "error": "yellow"}


def say(text: str = "") -> None:
    click.echo(printable(text))


def note(text: str) -> None:
    click.echo(printable(text), err=True)


def warn(text: str) -> None:
    click.echo(paint("warning: ", "error") + printable(text), err=True)


def paint(text: str, status: str) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, fg=_COLOURS.get(status))


def say_painted(lines: Iterable[str]) -> None:
    """For views that have made users' text printable themselves, and then coloured their own."""
    click.echo("\n".join(lines))


def say_next(*words: object) -> None:
    if click.get_current_context().meta.get("hints", True):
        say(f"Next: {shlex.join(['casewright', *map(str, words)])}")


def say_json(value: Any) -> None:
    # Escaped to ASCII, so that it parses whatever the terminal's encoding.
    click.echo(json.dumps(value, indent=2), file=click.get_current_context().meta.get("stdout"))


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    say(table(header, rows))


def say_edit(edit: Edit, summary: str, dry_run: bool) -> None:
    """How every editing command ends: what it did, or the diff that it would make."""
    if dry_run:
        say_dry_run(edit.diff, summary)
    else:
        say(f"{edit.path}: {summary}")


def say_dry_run(diff: str, summary: str) -> None:
    say(diff.removesuffix("\n") or "no change")
    note(f"dry run, nothing written: {summary}")


def show_problems(problems: Sequence[Problem]) -> None:
    lines = [
        ("" if problem.file else paint("error: ", "failed")) + printable(str(problem))
        for problem in problems[:_MOST_PROBLEMS]
    ]
    if len(problems) > 1:
        hidden = f", the first {_MOST_PROBLEMS:,} shown" if len(problems) > _MOST_PROBLEMS else ""
        lines.append(count(len(problems), "problem") + hidden)
    with suppress(OSError):  # The log's disk may be full, and the exit code must still be right.
        for line in lines:
            click.echo(line, err=True)


def leave(code: int) -> NoReturn:
    raise click.exceptions.Exit(code)

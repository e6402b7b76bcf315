"""`traces` and `suite from-traces`."""

from __future__ import annotations

import functools
from typing import Any

import click

from casewright.cli import options


def _score_option(flag: str, name: str, text: str) -> Any:
    return click.option(
        flag, name, multiple=True, metavar="NAME=NUMBER", callback=options.pairs(float), help=text
    )


_filter_flags = options.together(
    click.option("--since", metavar="TIME", help="Only runs from this date or time on (UTC)."),
    click.option("--until", metavar="TIME", help="Only runs before this date or time."),
    click.option(
        "--tool", "tools", multiple=True, metavar="NAME", help="Only runs that call it. Repeatable."
    ),
    _score_option("--min-score", "min_scores", "Only runs that score this or more. Repeatable."),
    _score_option("--max-score", "max_scores", "Only runs that score this or less. Repeatable."),
    click.option(
        "--feedback",
        type=click.Choice(["positive", "negative"]),
        help="Only runs rated so, by a score with `feedback` or `thumb` in its name.",
    ),
)


def _filters(command: options.Command) -> options.Command:
    @functools.wraps(command)
    def with_filter(**given: Any) -> Any:
        from dataclasses import fields

        from casewright.traces.sampling import TraceFilter

        select = TraceFilter(**{field.name: given.pop(field.name) for field in fields(TraceFilter)})
        return command(select=select, **given)

    return _filter_flags(with_filter)


_paths = click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="PATH...")

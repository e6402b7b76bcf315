"""The options of the commands that fill a trace store."""

from __future__ import annotations

import click

from casewright.cli import options

store_options = options.together(
    click.option(
        "--to",
        type=options.PATH,
        metavar="DIR",
        help="The trace store. By default .casewright/collected.",
    ),
    click.option(
        "--keep-days",
        type=float,
        metavar="N",
        help="Prune a trace so long after its last change. At first 30; the store remembers it.",
    ),
    click.option(
        "--max-mb",
        type=float,
        metavar="N",
        help="Prune the oldest traces past this size. At first 2048; the store remembers it.",
    ),
)

"""The options that name one customer's rows in a live database."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options

if TYPE_CHECKING:
    from casewright.extraction.extract import CustomerRows


def _customer(from_env: str | None, **given: Any) -> CustomerRows | None:
    if not (from_env or any(given.values())):
        return None
    if not (from_env and given["row"]):
        raise click.UsageError("rows from a live database need both --from-env and --row")
    from casewright.extraction.extract import CustomerRows

    return CustomerRows(from_env, **given)


customer = options.gathered(
    "customer",
    _customer,
    click.option(
        "--from-env",
        metavar="VARIABLE",
        help="Holds the URL of a live database, which is only read.",
    ),
    options.repeatable(
        "--row",
        "row",
        "TABLE.COLUMN=VALUE",
        "The customer's row there. {KEY} stands for a param.",
        callback=options.pairs(),
    ),
    options.repeatable("--table", "tables", "TABLE", "Take all of this table too."),
    options.repeatable(
        "--link",
        "links",
        "TABLE.COLUMN=TABLE.COLUMN",
        "A foreign key that the schema lacks.",
        callback=options.pairs(),
    ),
    options.repeatable("--skip-table", "skip_tables", "TABLE", "Do not descend into this table."),
    click.option("--data", metavar="NAME", help="The data's name. By default, the suite's one."),
)

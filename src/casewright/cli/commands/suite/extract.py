"""`casewright suite extract`. The work is in `casewright.extraction.into_case`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.customer_rows import customer
from casewright.cli.output import note, show_json, show_next, show_written, warn
from casewright.errors import count, some

if TYPE_CHECKING:
    from casewright.extraction.extract import CustomerRows


@click.command()
@options.file
@click.argument("id")
@customer
@options.mask
@click.option("--salt", metavar="KEY", help="Else CASEWRIGHT_MASK_KEY, or a key in .casewright/.")
@click.option("--names", is_flag=True, help="Add a model that finds more names (`local` extra).")
@options.dry_run
@options.as_json
def extract(file: Path, id: str, customer: CustomerRows | None, as_json: bool, **how: Any) -> None:
    """Give the case ID one customer's rows from a live SQLite or PostgreSQL database.

    It takes the schema, the starting row, its descendants by foreign key, and the parents that
    those need. They are masked with the case's own mapping.
    """
    from casewright.extraction.into_case import extract_data

    if customer is None:
        raise click.UsageError("name the database with --from-env, and the customer with --row")
    result = extract_data(file, id, customer, **how)
    for text in result.notes:
        warn(text)
    if as_json:
        return show_json(result.to_data())
    rows, masked = count(sum(result.rows.values()), "row"), sum(result.masked.values())
    summary = f"gave {id} {rows} as the data {result.name!r}, and masked {count(masked, 'value')}"
    show_written(file, result.edit.diff, summary, how["dry_run"])
    note(some([f"{table}: {number:,}" for table, number in result.rows.items()], most=30))
    if not how["dry_run"]:
        show_next("run", file, "--case", id)

"""`calibrate` and `labels`."""

from __future__ import annotations

import click

_split = click.option("--split", metavar="NAME", help="Only the records in this split.")

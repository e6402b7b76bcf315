"""`casewright labels`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.calibrating import _split
from casewright.cli.output import (
    say,
    say_dry_run,
    say_json,
    say_table,
    warn,
)
from casewright.errors import count


@click.group()
def labels() -> None:
    """Summarise, split and export labelled sets."""


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@options.as_json
def summary(path: Path, as_json: bool) -> None:
    """Count the records by label, check, split and tag."""
    from casewright.calibration.labels import load_labels

    found = load_labels(path).summary()
    if as_json:
        return say_json(found)
    name = "@".join(filter(None, (found["name"], found["version"])))
    say(
        f"{name} ({found['hash'][:8]}): {count(found['records'], 'record')}, "
        f"{found['passed']:,} right, {found['failed']:,} wrong, {found['unlabelled']:,} unlabelled"
    )
    kinds = ("check", "split", "tag")
    rows = [(kind, *entry) for kind in kinds for entry in found[f"{kind}s"].items()]
    return say_table(("by", "name", "records"), rows)


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@click.option("--train", type=float, default=0.7, show_default=True, help="Its share.")
@click.option("--validation", type=float, default=0.15, show_default=True, help="Its share.")
@click.option("--test", type=float, default=0.15, show_default=True, help="Its share.")
@click.option("--seed", type=int, default=0, show_default=True, help="Another gives other splits.")
@click.option("--overwrite", is_flag=True, help="Also move the records that have a split.")
@options.editing
@options.as_json
def split(path: Path, as_json: bool, **settings: Any) -> None:
    """Assign records to train, validation and test, keeping each question's together."""
    from casewright.calibration.labels import split_labels

    edit = split_labels(path, **settings)
    sizes = edit.labels.summary()["splits"]
    names = ("train", "validation", "test")
    for name in names:
        if settings[name] and name not in sizes:
            warn(f"the split {name} is empty")
    told = ", ".join(f"{sizes.get(name, 0):,} {name}" for name in names)
    if as_json:
        say_json({"path": str(edit.path), "splits": sizes, "diff": edit.diff})
    elif settings["dry_run"]:
        say_dry_run(edit.diff, told)
    else:
        say(f"{edit.path}: {told}")


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@_split
@click.option("--save", type=options.PATH, metavar="FILE", help="By default they are printed.")
@options.force
@options.as_json
def export(path: Path, split: str | None, save: Path | None, force: bool, as_json: bool) -> None:
    """Write the labelled answers as samples, for `evaluate`."""
    from casewright.calibration.labels import export_labels

    samples = export_labels(path, save, split=split, force=force)
    if as_json or not save:
        say_json(samples, as_is=True)
    else:
        say(f"{save}: {count(len(samples), 'sample')}")

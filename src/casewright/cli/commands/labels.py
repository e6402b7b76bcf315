"""`casewright labels`. The work is in `casewright.calibration.labels`."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show, show_json, show_table, show_written, warn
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
        return show_json(found)
    name = "@".join(filter(None, (found["name"], found["version"])))
    show(
        f"{name} ({found['hash'][:8]}): {count(found['records'], 'record')}, "
        f"{found['passed']:,} right, {found['failed']:,} wrong, {found['unlabelled']:,} unlabelled"
    )
    kinds = ("check", "split", "tag")
    rows = [(kind, *entry) for kind in kinds for entry in found[f"{kind}s"].items()]
    return show_table(("by", "name", "records"), rows)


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
    summary = ", ".join(f"{sizes.get(name, 0):,} {name}" for name in names)
    if as_json:
        show_json({"path": str(edit.path), "splits": sizes, "diff": edit.diff})
    else:
        show_written(edit.path, edit.diff, summary, settings["dry_run"])


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@options.label_split
@click.option("--save", type=options.PATH, metavar="FILE", help="By default they are printed.")
@options.mask
@options.force
@options.as_json
def export(path: Path, save: Path | None, as_json: bool, **settings: Any) -> None:
    """Write the labelled answers as samples, for `evaluate`."""
    from casewright.calibration.labels import export_labels

    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        samples = export_labels(path, save, **settings)
    for each in caught:
        warn(str(each.message))
    if as_json or not save:
        show_json(samples, as_is=True)
    else:
        show(f"{save}: {count(len(samples), 'sample')}")

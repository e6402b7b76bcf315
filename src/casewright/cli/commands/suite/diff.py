"""`casewright suite diff`. The work is in `casewright.cases.diff`."""

from __future__ import annotations

import json
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import TYPE_CHECKING

import click

from casewright.cli import options
from casewright.cli.output import show, show_json

if TYPE_CHECKING:
    from casewright.cases.diff import FieldChange


_WIDTH = 200


@click.command()
@click.argument("old")
@click.argument("new")
@options.store
@options.as_json
def diff(old: str, new: str, store: Path | None, as_json: bool) -> None:
    """Compare two suites, field by field. Each is a file, or name@version with --store.

    Cases are matched by id. Their order, comments and layout do not count.
    """
    from casewright.cases.diff import diff_suites
    from casewright.suites.load import load_suite

    found = diff_suites(load_suite(old, store=store), load_suite(new, store=store))
    if as_json:
        return show_json(found.to_data())
    if found.settings:
        show("\n".join(["settings", *map(_line, found.settings)]))
    for sign, ids in (("+", found.added), ("-", found.removed)):
        for id in ids:
            show(f"{sign} {id}")
    for id, changes in found.changed.items():
        show("\n".join([f"~ {id}", *map(_line, changes)]))
    show(
        f"{old} -> {new}: {len(found.added):,} added, {len(found.removed):,} removed, "
        f"{len(found.changed):,} changed, {found.unchanged:,} unchanged"
    )


def _line(change: FieldChange) -> str:
    old, new = (json.dumps(value, ensure_ascii=False) for value in (change.old, change.new))
    # Long values are shown from just before where they part.
    shared = sum(takewhile(bool, map(eq, old, new))) if max(len(old), len(new)) > _WIDTH else 0
    old, new = (_excerpt(text, max(shared - _WIDTH // 4, 0)) for text in (old, new))
    old = "(absent)" if change.kind == "added" else old
    return f"    {change.field}: {old} -> {'(absent)' if change.kind == 'removed' else new}"


def _excerpt(text: str, start: int) -> str:
    end = start + _WIDTH
    before, after = ("..." if is_cut else "" for is_cut in (start > 0, end < len(text)))
    return before + text[start:end] + after

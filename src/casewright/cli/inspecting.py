"""`suite filter`, `summary` and `diff`."""

from __future__ import annotations

import json
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import TYPE_CHECKING

import click

from casewright.cli import options
from casewright.cli.editing import finish
from casewright.cli.output import say, say_json
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.curate.differences import Change
    from casewright.model import Selection

_WIDTH = 200


@click.command("filter")
@click.argument("file", type=options.PATH)
@click.option("--save", type=options.PATH, metavar="FILE", required=True, help="Where to write.")
@options.force
@options.selection
@click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
def filter_(file: Path, save: Path, select: Selection, force: bool, dry_run: bool) -> None:
    """Save the cases of FILE that match as a new suite, with their comments and snapshots.

    A case must have any one value of each flag that is given. To match none is an error.
    """
    from casewright.curate.inspecting import filter_suite
    from casewright.project.editing import edit_suite
    from casewright.storage.destinations import require_replaceable

    # In place, it would delete every case that does not match.
    if not force:
        require_replaceable(save, force=True, inputs=[file])
    edit = edit_suite(
        file, lambda suite: filter_suite(suite, select), save=save, dry_run=dry_run, force=force
    )
    finish(edit, f"{len(edit.after.cases):,} of {count(len(edit.before.cases), 'case')}", dry_run)


@click.command()
@click.argument("suite")
@options.store
@options.as_json
def summary(suite: str, store: Path | None, as_json: bool) -> None:
    """Count the cases of SUITE by split, domain, tag, source and review status."""
    from casewright.curate.inspecting import summarize_suite
    from casewright.project.loading import load_suite

    found = summarize_suite(load_suite(suite, store=store))
    if as_json:
        return say_json(found.model_dump())
    name = f"{found.name}@{found.version}" if found.version else found.name
    disabled = f", {found.disabled_cases:,} disabled" if found.disabled_cases else ""
    say(f"{name}: {count(found.total_cases, 'case')}{disabled}")
    for label, counts in (
        ("split", found.by_split),
        ("domain", found.by_domain),
        ("tag", found.by_tag),
        ("source", found.by_source),
        ("review", found.by_review_status),
    ):
        say(f"  {label:8}{', '.join(f'{k} {n:,}' for k, n in counts.items()) or 'none'}")


@click.command()
@click.argument("old")
@click.argument("new")
@options.store
@options.as_json
def diff(old: str, new: str, store: Path | None, as_json: bool) -> None:
    """Compare two suites, field by field. Each is a file, or name@version with --store.

    Cases are matched by id. Their order, comments and layout do not count.
    """
    from casewright.curate.differences import diff_suites
    from casewright.project.loading import load_suite

    found = diff_suites(load_suite(old, store=store), load_suite(new, store=store))
    if as_json:
        return say_json(found.to_data())
    if found.settings:
        say("\n".join(["settings", *map(_line, found.settings)]))
    for sign, ids in (("+", found.added), ("-", found.removed)):
        for id in ids:
            say(f"{sign} {id}")
    for id, changes in found.changed.items():
        say("\n".join([f"~ {id}", *map(_line, changes)]))
    say(
        f"{old} -> {new}: {len(found.added):,} added, {len(found.removed):,} removed, "
        f"{len(found.changed):,} changed, {found.unchanged:,} unchanged"
    )


def _line(change: Change) -> str:
    old, new = (json.dumps(value, ensure_ascii=False) for value in (change.old, change.new))
    # Long values are shown from just before where they part.
    shared = sum(takewhile(bool, map(eq, old, new))) if max(len(old), len(new)) > _WIDTH else 0
    old, new = (_part(text, max(shared - _WIDTH // 4, 0)) for text in (old, new))
    old = "(absent)" if change.kind == "added" else old
    return f"    {change.field}: {old} -> {'(absent)' if change.kind == 'removed' else new}"


def _part(text: str, start: int) -> str:
    end = start + _WIDTH
    return "..." * (start > 0) + text[start:end] + "..." * (end < len(text))

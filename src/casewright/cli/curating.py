"""`suite dedupe`, `vary` and `split`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import note, say, say_edit, say_json, say_next, say_table, warn
from casewright.errors import count, some

if TYPE_CHECKING:
    from casewright.project.curating import Dedupe
    from casewright.project.editing import Edit

_MOST_ROWS = 50


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@click.option(
    "--threshold", default=0.85, show_default=True, help="How alike near duplicates are, up to 1."
)
@click.option("--include-variants", is_flag=True, help="Compare a case with its own variants too.")
@click.option("--semantic", is_flag=True, help="Also suggest paraphrases. Needs the `local` extra.")
@click.option("--semantic-threshold", type=float, help="Their lowest cosine.  [default: 0.9]")
@click.option("--semantic-model", metavar="NAME", help="Another embedding model, or its folder.")
@click.option("--report", type=options.PATH, metavar="FILE", help="Write the findings as JSON.")
@click.option("--drop", is_flag=True, help="Remove the duplicates that test nothing more.")
@options.editing
@options.as_json
def dedupe(
    source: str,
    semantic: bool,
    semantic_threshold: float | None,
    semantic_model: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the cases of SUITE that ask the same thing, and those that conflict.

    Cases conflict if they are given the same and expect different results. --drop removes a case
    only if another asks the same, checks as strictly, and blocks a build wherever it does.
    """
    if settings["save"] and not settings["drop"]:
        raise click.UsageError("--save needs --drop; to save the findings, use --report")
    from casewright.project.curating import dedupe_suite

    given = {"threshold": semantic_threshold, "model": semantic_model}
    given = {name: value for name, value in given.items() if value is not None}
    result = dedupe_suite(source, semantic=given if semantic or given else None, **settings)
    if as_json:
        return say_json(result.to_data() | (_about(result.edit) if result.edit else {}))
    _say_findings(result)
    redundant = count(len(result.duplicates.duplicate_case_ids), "duplicate")
    if variants := result.duplicates.dropped_variant_ids:
        redundant += f" and {count(len(variants), 'variant')} of theirs ({some(variants)})"
    if result.edit:
        summary = f"dropped {redundant}; {count(len(result.edit.after.cases), 'case')} left"
        say_edit(result.edit, summary, settings["dry_run"])
    elif result.duplicates.duplicate_case_ids:
        say(f"--drop would remove {redundant}")


def _about(edit: Edit) -> dict[str, Any]:
    return {"path": str(edit.path), "cases": len(edit.after.cases), "diff": edit.diff}


def _say_rows(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    if rows:
        say_table(header, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        say(f"and {len(rows) - _MOST_ROWS:,} more; --report and --json list them all")


def _say_findings(result: Dedupe) -> None:
    groups = result.duplicates.groups
    conflicts = [ids for group in groups for ids in group.conflicts]
    say(
        f"{count(result.duplicates.total_cases, 'case')}: "
        f"{count(len(groups), 'group')} of duplicates, {count(len(conflicts), 'conflict')}"
    )
    rows: list[tuple[str, ...]] = []
    gone = {*result.duplicates.duplicate_case_ids, *result.duplicates.dropped_variant_ids}
    for group in sorted(groups, key=lambda group: not group.conflicting):
        staying = [id for id in group.case_ids if id not in gone]
        kind = f"{group.kind}, conflicting" if group.conflicting else group.kind
        rows.append((kind, f"{group.similarity:.2f}", some(staying), some(group.drop)))
    _say_rows(("kind", "similarity", "keep", "drop"), rows)
    if any(len(group.case_ids) - len(group.drop) > 1 and not group.conflicting for group in groups):
        note("Variants, and cases with other words, checks, labels or data, are kept.")
    for ids in conflicts[:_MOST_ROWS]:
        warn(f"{some(ids)} are given the same but expect different results; fix or remove one")
    if result.has_redacted_conflict:
        note("Redaction can make different inputs alike; `--strategy hash` keeps them apart.")
    if result.paraphrases is not None:
        say(f"{count(len(result.paraphrases), 'possible paraphrase')}, for you to judge")
        pairs = result.paraphrases
        _say_rows(
            ("similarity", "case", "similar to"),
            [(f"{pair.similarity:.2f}", pair.case_id, pair.similar_to) for pair in pairs],
        )


@click.command()
@click.argument("file", type=options.PATH)
@click.option(
    "--per-case", default=2, show_default=True, help="Variants of each original, at most."
)
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    metavar="KIND",
    help="lowercase, uppercase, whitespace, punctuation, typo or prefix; else any. Repeatable.",
)
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same variants.")
@options.editing
@options.as_json
def vary(
    file: Path, save: Path | None, force: bool, dry_run: bool, as_json: bool, **settings: Any
) -> None:
    """Add variants of the cases in FILE that are typed differently.

    Each has its original's checks and split, and needs review. Running it again adds nothing.
    """
    from casewright.curate.variations import generate_variations
    from casewright.project.editing import edit_suite

    edit = edit_suite(
        file, lambda s: generate_variations(s, **settings), save=save, dry_run=dry_run, force=force
    )
    added = [case.id for case in edit.after.cases[len(edit.before.cases) :]]
    if as_json:
        return say_json(_about(edit) | {"added": added})
    say_edit(edit, f"added {count(len(added), 'variant')}", dry_run)
    if added and not dry_run:
        say_next("suite", "review", edit.path, "--reviewer", "NAME")


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--train", default=0.7, show_default=True, help="The share for training.")
@click.option("--validation", default=0.15, show_default=True, help="The share for validation.")
@click.option("--test", default=0.15, show_default=True, help="The share for testing.")
@click.option("--seed", default=0, show_default=True, help="Hashed with each original's id.")
@click.option("--overwrite", is_flag=True, help="Also move the cases that have a split.")
@options.editing
@options.as_json
def split(
    file: Path, save: Path | None, force: bool, dry_run: bool, as_json: bool, **settings: Any
) -> None:
    """Assign the cases in FILE to train, validation and test.

    A case's split never depends on the other cases, so the sizes only approximate the shares.
    A variant goes with its original.
    """
    from casewright.curate.splits import assign_splits
    from casewright.project.editing import edit_suite

    edit = edit_suite(
        file, lambda s: assign_splits(s, **settings), save=save, dry_run=dry_run, force=force
    )
    counts: Counter[str | None] = Counter(case.split for case in edit.after.cases)
    sizes = {name: counts[name] for name in ("train", "validation", "test")}
    if as_json:
        say_json(_about(edit) | {"splits": sizes})
    else:
        say_edit(edit, ", ".join(f"{name} {size:,}" for name, size in sizes.items()), dry_run)
    for name, size in sizes.items():
        if settings[name] and not size:
            warn(f"the {name} split is empty; add cases, or try another --seed with --overwrite")

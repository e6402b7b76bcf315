"""`casewright suite dedupe`. The work is in `casewright.suites.dedupe`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import note, show, show_json, show_table, show_written, warn
from casewright.errors import count, some

if TYPE_CHECKING:
    from casewright.suites.dedupe import DedupeResult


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
    from casewright.suites.dedupe import dedupe_suite

    given = {"threshold": semantic_threshold, "model": semantic_model}
    given = {name: value for name, value in given.items() if value is not None}
    result = dedupe_suite(source, semantic=given if semantic or given else None, **settings)
    if as_json:
        return show_json(result.to_data() | (result.edit.to_data() if result.edit else {}))
    _show_findings(result)
    redundant = count(len(result.duplicates.duplicate_case_ids), "duplicate")
    if variants := result.duplicates.dropped_variant_ids:
        redundant += f" and {count(len(variants), 'variant')} of theirs ({some(variants)})"
    if result.edit:
        summary = f"dropped {redundant}; {count(len(result.edit.after.cases), 'case')} left"
        show_written(result.edit.path, result.edit.diff, summary, settings["dry_run"])
    elif result.duplicates.duplicate_case_ids:
        show(f"--drop would remove {redundant}")


def _show_rows(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    if rows:
        show_table(header, rows[:_MOST_ROWS])
    if len(rows) > _MOST_ROWS:
        show(f"and {len(rows) - _MOST_ROWS:,} more; --report and --json list them all")


def _show_findings(result: DedupeResult) -> None:
    groups = result.duplicates.groups
    conflicts = [ids for group in groups for ids in group.conflicts]
    show(
        f"{count(result.duplicates.total_cases, 'case')}: "
        f"{count(len(groups), 'group')} of duplicates, {count(len(conflicts), 'conflict')}"
    )
    rows: list[tuple[str, ...]] = []
    gone = {*result.duplicates.duplicate_case_ids, *result.duplicates.dropped_variant_ids}
    for group in sorted(groups, key=lambda group: not group.conflicting):
        staying = [id for id in group.case_ids if id not in gone]
        kind = f"{group.kind}, conflicting" if group.conflicting else group.kind
        rows.append((kind, f"{group.similarity:.2f}", some(staying), some(group.drop)))
    _show_rows(("kind", "similarity", "keep", "drop"), rows)
    if any(len(group.case_ids) - len(group.drop) > 1 and not group.conflicting for group in groups):
        note("Variants, and cases with other words, checks, labels or data, are kept.")
    for ids in conflicts[:_MOST_ROWS]:
        warn(f"{some(ids)} are given the same but expect different results; fix or remove one")
    if result.has_redacted_conflict:
        note("Redaction can make different inputs alike; `--strategy hash` keeps them apart.")
    if result.paraphrases is not None:
        show(f"{count(len(result.paraphrases), 'possible paraphrase')}, for you to judge")
        pairs = result.paraphrases
        _show_rows(
            ("similarity", "case", "similar to"),
            [(f"{pair.similarity:.2f}", pair.case_id, pair.similar_to) for pair in pairs],
        )

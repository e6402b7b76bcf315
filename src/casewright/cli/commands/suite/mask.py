"""`casewright suite mask`. The work is in `casewright.suites.mask`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import (
    exit_with,
    note,
    show,
    show_json,
    show_next,
    show_table,
    show_written,
    warn,
)
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.suites.mask import MaskResult


_MOST_ROWS = 50
_FOUND_PERSONAL_DATA = 7


@click.command()
@options.file
@click.option(
    "--strategy",
    type=click.Choice(["redact", "hash", "lookalike"]),
    help="By default, lookalike for a case with a snapshot, and redact for the rest.",
)
@click.option("--salt", metavar="KEY", help="Else CASEWRIGHT_MASK_KEY, or a key in .casewright/.")
@click.option("--names", is_flag=True, help="Add a model that finds more names (`local` extra).")
@click.option("--check", is_flag=True, help="Only look, and exit 7 if anything is found.")
@click.option("--verify", is_flag=True, help="Replay masked cases, and exit 1 unless they pass.")
@click.option("--report", type=options.PATH, metavar="FILE", help="Write the findings as JSON.")
@options.editing
@options.as_json
def mask(file: Path, as_json: bool, verify: bool, **how: Any) -> None:
    """Mask the personal data in the suite FILE and its snapshots.

    A finding gives the case, the field and the kind, never the value. For the same reason,
    --dry-run prints only the new lines of its diff.
    """
    from casewright.suites.mask import mask_file

    if verify:
        from casewright.runs.replay_masked import replay_masked

        how["verify"] = replay_masked
    result = mask_file(file, **how)
    if as_json:
        show_json(result.describe())
    else:
        _show_result(result, how["check"], how["dry_run"])
    for warning in (*map(str, result.comments + result.unused), *result.warnings):
        warn(warning)
    if how["check"] and result.has_personal_data:
        exit_with(_FOUND_PERSONAL_DATA)
    if result.broken:
        exit_with(1)


def _show_result(result: MaskResult, check: bool, dry_run: bool) -> None:
    findings, path = result.findings, result.edit.path
    if findings and not dry_run:
        rows = list(dict.fromkeys((f.case or "(suite)", f.field, f.kind) for f in findings))
        show_table(("case", "field", "kind"), rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            show(f"and {len(rows) - _MOST_ROWS:,} more; --json lists them all")
    cases = len({finding.case for finding in findings} - {None})
    summary = count(len(findings), "value") + (f" in {count(cases, 'case')}" if cases else "")
    nothing = "no personal data found" + (", outside comments" if result.comments else "")
    nothing += ", outside unused snapshots" if result.unused else ""
    if check:
        show(f"{result.edit.path}: {f'found {summary}' if findings else nothing}")
    else:
        show_written(
            result.edit.path,
            result.edit.diff,
            f"masked {summary}" if findings else nothing,
            dry_run,
        )
    if exempt := sum(case.allow_pii for case in result.edit.before.cases):
        note(f"left alone: {count(exempt, 'case')} with `allow_pii`")
    if result.replayed is not None:
        passed = len(result.replayed) - len(result.broken)
        replayed = count(len(result.replayed), "masked case")
        show(f"replayed {replayed} with a snapshot: {passed:,} passed")
        for case, fault in result.broken.items():
            show(f"  {case} {fault}")
    if check and (findings or result.unused):
        show_next("suite", "mask", path)
    elif result.applied and result.sent_to_review:
        waiting = count(len(result.sent_to_review), "case")
        show(f"{waiting} could now give another result, and went back to review")
        show_next("suite", "review", path, "--reviewer", "NAME")

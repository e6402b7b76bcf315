"""`casewright suite mask`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import leave, note, say, say_edit, say_json, say_next, say_table, warn
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.suites.mask import MaskResult


_MOST_ROWS = 50


@click.command()
@click.argument("file", type=options.PATH)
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
        from casewright.runs.verify_masking import replay_masked

        how["verify"] = replay_masked
    result = mask_file(file, **how)
    if as_json:
        say_json(result.describe())
    else:
        _show(result, how["check"], how["dry_run"])
    for warning in (*map(str, result.comments + result.unused), *result.warnings):
        warn(warning)
    if how["check"] and (result.findings or result.comments or result.unused):
        leave(7)
    if result.broken:
        leave(1)


def _show(result: MaskResult, check: bool, dry_run: bool) -> None:
    findings, path = result.findings, result.edit.path
    if findings and not dry_run:
        rows = list(dict.fromkeys((f.case or "(suite)", f.field, f.kind) for f in findings))
        say_table(("case", "field", "kind"), rows[:_MOST_ROWS])
        if len(rows) > _MOST_ROWS:
            say(f"and {len(rows) - _MOST_ROWS:,} more; --json lists them all")
    cases = len({finding.case for finding in findings} - {None})
    summary = count(len(findings), "value") + (f" in {count(cases, 'case')}" if cases else "")
    nothing = "no personal data found" + (", outside comments" if result.comments else "")
    nothing += ", outside unused snapshots" if result.unused else ""
    if check:
        say(f"{result.edit.path}: {f'found {summary}' if findings else nothing}")
    else:
        say_edit(result.edit, f"masked {summary}" if findings else nothing, dry_run)
    if exempt := sum(case.allow_pii for case in result.edit.before.cases):
        note(f"left alone: {count(exempt, 'case')} with `allow_pii`")
    if result.replayed is not None:
        passed = len(result.replayed) - len(result.broken)
        replayed = count(len(result.replayed), "masked case")
        say(f"replayed {replayed} with a snapshot: {passed:,} passed")
        for case, fault in result.broken.items():
            say(f"  {case} {fault}")
    if check and (findings or result.unused):
        say_next("suite", "mask", path)
    elif result.applied and result.sent_to_review:
        waiting = count(len(result.sent_to_review), "case")
        say(f"{waiting} could now give another result, and went back to review")
        say_next("suite", "review", path, "--reviewer", "NAME")

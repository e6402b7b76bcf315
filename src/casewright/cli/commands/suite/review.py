"""`casewright suite review`. The work is in `casewright.cases.edits`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import show, warn
from casewright.cli.suite_edits import case_picker, change_cases, mask_remark, show_edit
from casewright.errors import CasewrightError, count

if TYPE_CHECKING:
    from casewright.core import Case, Suite


_DECISIONS = {"a": "accepted", "r": "rejected"}


@click.command()
@options.file
@click.option(
    "--status",
    type=click.Choice(["accepted", "rejected", "needs_review"]),
    help="The decision, for --case or --all.",
)
@click.option("--reviewer", required=True, metavar="NAME", help="Who decides.")
@options.repeatable("--case", "ids", "ID", "This case.")
@click.option("--all", "every", is_flag=True, help="Every case that awaits review.")
@click.option("--notes", help="Why. Kept with each case.")
@options.editing
def review(
    file: Path,
    status: str | None,
    reviewer: str,
    ids: tuple[str, ...],
    every: bool,
    notes: str | None,
    **how: Any,
) -> None:
    """Accept or reject cases of the suite FILE.

    On a terminal, with neither --case nor --all, it shows each case that needs review and asks.
    Each decision is saved as it is made.
    """
    from casewright.cases.edits import review_cases, undecided

    if not (ids or every) and sys.stdin.isatty() and sys.stdout.isatty():
        return _ask_about_each(file, reviewer, notes, **how)
    chosen = case_picker(ids, every)
    if status is None:
        raise CasewrightError("say what was decided", "give --status accepted or rejected")

    def decide(suite: Suite) -> Suite:
        why = notes and mask_remark(suite, notes)
        cases = undecided(suite, status) if every else chosen(suite)
        return review_cases(suite, cases, status=status, reviewer=reviewer, notes=why)

    change_cases(file, decide, "reopened" if status == "needs_review" else status, **how)


def _ask_about_each(
    file: Path, reviewer: str, notes: str | None, save: Path | None, dry_run: bool, force: bool
) -> None:
    from casewright.cases.edits import review_cases, undecided
    from casewright.suites.edit import edit_suite
    from casewright.suites.edit_case import edit_case

    # An edit that changes nothing, to refuse what cannot be edited before any question is asked.
    suite = edit_suite(
        file,
        lambda suite: review_cases(suite, (), status="accepted", reviewer=reviewer),
        save=save,
        dry_run=dry_run,
        force=force,
    ).after
    file = file if dry_run else save or file
    shown: set[str] = set()
    while waiting := [id for id in undecided(suite, "accepted") if id not in shown]:
        case = suite.case(waiting[0])
        _show_case(suite, case, f"{len(shown) + 1} of {len(shown) + len(waiting)}")
        keys = click.Choice(["a", "r", "s", "q"], case_sensitive=False)
        key = click.prompt("[a]ccept, [r]eject, [s]kip or [q]uit", type=keys, show_choices=False)
        if key == "q":
            break
        if status := _DECISIONS.get(key):
            typed = key == "r" and click.prompt("Why", default=notes or "", show_default=False)
            why = mask_remark(suite, said) if (said := typed or notes) else None
            decide = partial(review_cases, ids=case.id, status=status, reviewer=reviewer, notes=why)
            try:
                edit, _ = edit_case(file, case.id, decide, mask=False, seen=case, dry_run=dry_run)
            except CasewrightError as error:
                if error.problems[0].code != "stale":
                    raise
                warn(f"{error}, and the decision was not saved")
                suite = edit_suite(file, lambda suite: suite, dry_run=True).after
                continue
            show_edit(edit, f"{status} {case.id}", dry_run)
            suite = edit.after
        shown.add(case.id)
    show(f"{count(len(undecided(suite, 'accepted')), 'case')} left to review")


def _show_case(suite: Suite, case: Case, position: str) -> None:
    from casewright.files.yaml_writer import dump

    data = case.to_data()
    if checks := suite.expectations(case):
        data["expect"] = checks
    show(f"\n--- {position} ---\n{dump(data)}")

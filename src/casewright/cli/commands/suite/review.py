"""`casewright suite review`. The work is in `casewright.cases.review`."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import show, warn
from casewright.cli.suite_edits import change_cases, mask_remark, show_edit
from casewright.errors import CasewrightError, count

if TYPE_CHECKING:
    from casewright.core import Case, Suite


_DECISIONS = {"a": "accepted", "r": "rejected"}


@click.command()
@options.file
@click.option(
    "--status",
    type=click.Choice(["accepted", "rejected", "needs_review"]),
    help="The decision, for the chosen cases.",
)
@click.option("--reviewer", required=True, metavar="NAME", help="Who decides.")
@picking(every="Every case that awaits review.")
@click.option("--notes", help="Why. Kept with each case.")
@options.editing
def review(
    file: Path,
    status: str | None,
    reviewer: str,
    picker: CasePicker,
    notes: str | None,
    **how: Any,
) -> None:
    """Accept or reject cases of the suite FILE.

    Filters and --all take only the cases that await review. On a terminal, with no ID and no
    --all, it shows each of those and asks, unless a filter comes with a --status.
    """
    from casewright.cases.review import review_cases, undecided

    is_named = bool(picker.selection.cases)
    asks = picker.is_empty or not (is_named or picker.every or status)
    if asks and sys.stdin.isatty() and sys.stdout.isatty():
        return _ask_about_each(file, picker, reviewer, notes, **how)
    picker.required()
    if status is None:
        raise CasewrightError("say what was decided", "give --status accepted or rejected")

    def decide(suite: Suite) -> Suite:
        why = notes and mask_remark(suite, notes)
        cases = set(picker(suite))
        if not is_named:
            cases.intersection_update(undecided(suite, status))
        return review_cases(suite, cases, status=status, reviewer=reviewer, notes=why)

    change_cases(file, decide, "reopened" if status == "needs_review" else status, **how)


def _ask_about_each(
    file: Path,
    picker: CasePicker,
    reviewer: str,
    notes: str | None,
    save: Path | None,
    dry_run: bool,
    force: bool,
) -> None:
    from casewright.cases.review import review_cases, undecided
    from casewright.suites.masked_edit import edit_case
    from casewright.suites.transaction import edit_suite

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
    others = set() if picker.is_empty else {case.id for case in suite.cases} - {*picker(suite)}
    while waiting := [
        id for id in undecided(suite, "accepted") if not (id in shown or id in others)
    ]:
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

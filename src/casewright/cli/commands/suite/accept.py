"""`casewright suite accept`. The work is in `casewright.runs.acceptance.accept`."""

from __future__ import annotations

import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import exit_with, note, show, show_json, show_next
from casewright.cli.suite_edits import show_edit
from casewright.errors import CasewrightError, count

if TYPE_CHECKING:
    from casewright.runs.acceptance.accept import Acceptance


@click.command()
@options.file
@click.argument("run", required=False)
@picking(bare_ids=False, every="Every case that fails, as by default.")
@click.option("--yes", "-y", is_flag=True, help="Write without asking.")
@options.dry_run
@options.repeatable("--write", "write", "TOOL", "A new tool that is a write.")
@options.repeatable("--known", "known", "VALUE", "A value that the agent has from its prompt.")
@click.option("--agent", metavar="REFERENCE", help="The agent to replay. By default, the run's.")
@click.option("--judge", metavar="MODEL", help="In place of the suite's judge.")
@click.option(
    "--repetitions",
    type=click.IntRange(1),
    metavar="N",
    help="Trials of each case in a replay. By default 3, or the suite's if that is more.",
)
@options.mask
@options.as_json
def accept(
    file: Path, run: str | None, picker: CasePicker, yes: bool, as_json: bool, **how: Any
) -> None:
    """Make the failing cases of RUN expect what the agent did, after an intended change.

    RUN is a name, a number or a report file, and by default the suite's last run. The cases are
    replayed, with a stub for each new write, so no write runs. The diff comes first. A terminal
    then asks, and anywhere else only --yes writes. It exits 1 if a failing case was refused.
    """
    from casewright.runs.acceptance.accept import accept_run

    can_ask = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    shown: list[Acceptance] = []

    def confirm(result: Acceptance) -> Collection[str]:
        shown.append(result)
        if not as_json:
            _show_cases(result)
            show(result.edit.diff)
        ids = [each.after.id for each in result.accepted]
        return ids if yes else _ask(ids) if can_ask else ()

    result = accept_run(
        file,
        run,
        ids=picker.selection if picker.selection.to_data() else None,
        confirm=confirm,
        replaying=lambda trials: note(f"replaying {count(trials, 'trial')}; no write runs"),
        **how,
    )
    is_unconfirmed = bool(shown) and not (yes or can_ask)
    if as_json:
        show_json((shown[0] if is_unconfirmed else result).to_data())
    elif not shown:
        _show_cases(result)
    if is_unconfirmed:
        hint = "if the changes above are all meant, give --yes; --case or --tag chooses some"
        raise CasewrightError("nothing was written", hint)
    if not as_json:
        _show_summary(result, how["dry_run"], was_asked=bool(shown))
    exit_with(1 if result.refused else 0)


def _show_cases(result: Acceptance) -> None:
    for each in result.accepted:
        show("\n  ".join([each.after.id, *each.changes, *each.notes]))
    for id, problem in result.refused.items():
        show(f"{id}\n  not accepted: {problem}")
    if result.accepted or result.refused:
        show()


def _ask(ids: list[str]) -> list[str]:
    keys = click.Choice(["y", "n", "p"], case_sensitive=False)
    question = f"Accept {count(len(ids), 'case')}? [y]es, [n]o or [p]ick"
    key = click.prompt(question, type=keys, default="n", show_choices=False, show_default=False)
    return [id for id in ids if key == "y" or (key == "p" and click.confirm(f"Accept {id}?"))]


def _show_summary(result: Acceptance, dry_run: bool, was_asked: bool) -> None:
    refused = f", and refused {len(result.refused):,}" if result.refused else ""
    if not (result.accepted or result.refused or was_asked):
        return show(f"nothing to accept: no chosen case fails in run {result.run}")
    summary = f"accepted {count(len(result.accepted), 'case')} from run {result.run}{refused}"
    show_edit(result.edit, summary, dry_run)
    if result.written:
        show_next("suite", "review", result.edit.path, "--reviewer", "NAME")
    return None

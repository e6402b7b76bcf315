"""`suite add-case`, `update-case`, `remove-case`, `move-case`, `tag` and the other small edits."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_values import case_values
from casewright.cli.output import note, say_edit, warn
from casewright.errors import CasewrightError, count, suggest_or_list

if TYPE_CHECKING:
    from casewright.model import Suite
    from casewright.project.editing import Edit

_file = click.argument("file", type=options.PATH)
_ids = click.argument("ids", nargs=-1, required=True, metavar="ID...")


@click.command()
@_file
@click.option("--id", required=True, metavar="ID", help="Unique in the suite. It never changes.")
@case_values
@options.editing
def add_case(file: Path, id: str, values: dict[str, Any], **how: Any) -> None:
    """Add a case to the end of the suite FILE."""
    from casewright.curate import edits
    from casewright.model import Case

    has_turns = any(path.startswith("turns") for path in values)
    case = edits.with_values(Case(id=id), values if has_turns else {"input": None} | values)
    _edit_case(file, case.id, lambda suite: edits.add_case(suite, case), "added", **how)


@click.command()
@_file
@click.argument("id")
@case_values
@click.option(
    "--unset", multiple=True, metavar="PATH", help="Remove a field or a check. Repeatable."
)
@options.editing
def update_case(
    file: Path, id: str, values: dict[str, Any], unset: tuple[str, ...], **how: Any
) -> None:
    """Change the case ID. A flag replaces its value, and all else stays."""
    from casewright.curate import edits

    if not (values or unset):
        raise CasewrightError("nothing to change", "give --set, --unset or another flag of --help")
    _edit_case(file, id, lambda s: edits.update_case(s, id, values, unset=unset), "updated", **how)


@click.command()
@_file
@_ids
@options.editing
def remove_case(file: Path, ids: tuple[str, ...], **how: Any) -> None:
    """Remove cases, each with its own comments."""
    from casewright.curate.edits import remove_cases
    from casewright.project.editing import edit_suite

    edit = edit_suite(file, lambda suite: remove_cases(suite, ids), **how)
    finish(edit, f"removed {count(len(set(ids)), 'case')}", how["dry_run"])


@click.command()
@_file
@click.argument("id")
@click.argument("title")
@options.editing
def rename_case(file: Path, id: str, title: str, **how: Any) -> None:
    """Set the title of the case ID. The id stays, so its history and baselines do."""
    from casewright.curate import edits

    change_cases(file, lambda s: edits.rename_case(s, id, remark(s, title)), "renamed", **how)


@click.command()
@_file
@click.argument("id")
@click.option("--id", "new_id", metavar="NEW", help="The copy's id. By default, ID-copy.")
@options.editing
def duplicate_case(file: Path, id: str, new_id: str | None, **how: Any) -> None:
    """Put a copy of the case ID just after it."""
    from casewright.curate import edits
    from casewright.project.editing import edit_suite

    edit = edit_suite(file, lambda suite: edits.duplicate_case(suite, id, new_id), **how)
    (twin,) = {case.id for case in edit.after.cases} - {case.id for case in edit.before.cases}
    finish(edit, f"copied {id} to {twin}", how["dry_run"])


@click.command()
@_file
@_ids
@click.option("--to", type=options.PATH, required=True, metavar="SUITE", help="Their new suite.")
@click.option("--allow-loss", is_flag=True, help="Accept settings under which they catch less.")
@click.option("--dry-run", is_flag=True, help="Print both diffs, and write nothing.")
def move_case(file: Path, ids: tuple[str, ...], to: Path, allow_loss: bool, dry_run: bool) -> None:
    """Move cases to another suite, with their comments and snapshots.

    Checks that a case had from its suite become its own, and its tool rules go along. An id that
    is taken gets a number.
    """
    from casewright.project.moving import move_cases

    move = move_cases(file, ids, to, dry_run=dry_run, allow_loss=allow_loss)
    finish(move.target, f"added {count(len(move.ids), 'case')}", dry_run)
    finish(move.source, f"removed {count(len(move.ids), 'case')}", dry_run)
    for text in move.notes:
        warn(text)


def switching(command: options.Command) -> options.Command:
    return options.together(
        _file,
        click.argument("ids", nargs=-1, metavar="[ID]..."),
        click.option("--case", "cases", multiple=True, metavar="ID", help="The same as an ID."),
        click.option("--all", "every", is_flag=True, help="Every case."),
        options.editing,
    )(command)


@click.command()
@switching
def enable(
    file: Path, ids: tuple[str, ...], cases: tuple[str, ...], every: bool, **how: Any
) -> None:
    """Let cases run again."""
    from casewright.curate.edits import enable_cases

    chosen = choice(ids + cases, every)
    change_cases(file, lambda suite: enable_cases(suite, chosen(suite)), "enabled", **how)


@click.command()
@switching
def disable(
    file: Path, ids: tuple[str, ...], cases: tuple[str, ...], every: bool, **how: Any
) -> None:
    """Keep cases in the suite, but do not run them."""
    from casewright.curate.edits import disable_cases

    chosen = choice(ids + cases, every)
    change_cases(file, lambda suite: disable_cases(suite, chosen(suite)), "disabled", **how)


@click.command()
@_file
@click.option("--case", "ids", multiple=True, metavar="ID", help="Only this case. Repeatable.")
@click.option("--add", multiple=True, metavar="TAG", help="Add this tag. Repeatable.")
@click.option("--remove", multiple=True, metavar="TAG", help="Remove this tag. Repeatable.")
@click.option("--domain", metavar="NAME", help="Set the domain, or remove it with ''.")
@options.editing
def tag(
    file: Path,
    ids: tuple[str, ...],
    add: tuple[str, ...],
    remove: tuple[str, ...],
    domain: str | None,
    **how: Any,
) -> None:
    """Change the tags or the domain of every case, or of those named by --case."""
    from casewright.curate.edits import tag_cases

    if not (add or remove or domain is not None):
        raise CasewrightError("nothing to change", "give --add, --remove or --domain")
    edit = change_cases(
        file,
        lambda s: tag_cases(s, ids or None, add=add, remove=remove, domain=domain),
        "changed",
        **how,
    )
    known = {tag for case in edit.before.cases for tag in case.tags}
    for name in sorted(set(remove) - known):
        warn(f"no case has the tag {name!r}; {suggest_or_list(name, known)}")


def choice(ids: tuple[str, ...], every: bool) -> Callable[[Suite], list[str]]:
    """The cases that were named, or all of them. Never all for want of a name."""
    if bool(ids) == every:
        raise CasewrightError("say which cases", "give either --case ID or --all")
    return lambda suite: list(ids) or [case.id for case in suite.cases]


def change_cases(file: Path, change: Callable[[Suite], Suite], verb: str, **how: Any) -> Edit:
    """Make an edit that adds and removes no case, and say how many it changed."""
    from casewright.project.editing import edit_suite

    edit = edit_suite(file, change, **how)
    pairs = zip(edit.before.cases, edit.after.cases, strict=True)
    changed = sum(old is not new and old != new for old, new in pairs)
    finish(edit, f"{verb} {count(changed, 'case')}" if changed else "no change", how["dry_run"])
    return edit


def finish(edit: Edit, summary: str, dry_run: bool) -> None:
    say_edit(edit, summary, dry_run)
    if edit.before.approval and not edit.after.approval:
        note(f"{edit.path} is a draft now: it no longer has the export's approval or version")


def _edit_case(
    file: Path, id: str, change: Callable[[Suite], Suite], verb: str, **how: Any
) -> None:
    from casewright.files.matching import same
    from casewright.project.cases import edit_case, forbidding_too

    change = forbidding_too(change, id)
    edit, findings = edit_case(file, id, change, **how)
    case = edit.after.case(id)
    unchanged = any(same(c.to_data(), case.to_data()) for c in edit.before.cases if c.id == id)
    finish(edit, "no change" if unchanged else f"{verb} {id}", how["dry_run"])
    if findings:
        places = ", ".join(dict.fromkeys(f"{found.kind} in {found.field}" for found in findings))
        note(f"masked {places}; --no-mask keeps made-up values")
    if case.input is None and not case.turns:
        warn(f"{id} has no input, so the agent is given null")
    if not (edit.after.expectations(case) or any(turn.expect for turn in case.turns)):
        warn(f"{id} checks nothing, so it cannot pass; give it a check with `suite update-case`")


def remark(suite: Suite, text: str) -> str:
    """`masked_remark`, which is told of if it changes anything."""
    from casewright.project.masking import masked_remark

    if (masked := masked_remark(suite, text)) != text:
        note(f"masked personal data: {masked}")
    return masked

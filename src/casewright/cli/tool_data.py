"""The options and the output that `suite stub` and `suite snapshot` share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_options import parse_value
from casewright.cli.output import note, show_json
from casewright.cli.suite_edits import show_edit, show_remarks
from casewright.errors import CasewrightError

if TYPE_CHECKING:
    from casewright.suites.edit_stubs import ToolDataEdit


def _given(args: str | None, result: str | None, error: str | None) -> dict[str, Any]:
    given: dict[str, Any] = {} if error is None else {"error": error}
    if result is not None:
        given["result"] = parse_value(result, "--result")
    if args is not None:
        given["args"] = parse_value(args, "--args")
        if not isinstance(given["args"], dict):
            raise CasewrightError("--args takes a map", "for example --args '{order_id: B204}'")
    return given


call_data = options.gathered(
    "given",
    _given,
    click.option("--args", metavar="MAP", help="Arguments, as in '{order_id: B204}'."),
    click.option("--result", metavar="VALUE", help="What the tool returns: text, YAML or JSON."),
    click.option("--error", metavar="TEXT", help="What it raises, as in 'TimeoutError: too slow'."),
)


def show_result(result: ToolDataEdit, summary: str, dry_run: bool, as_json: bool) -> None:
    if as_json:
        return show_json(result.to_data())
    is_same = result.edit.before == result.edit.after
    show_edit(result.edit, "no change" if is_same else summary, dry_run)
    show_remarks(result.edit.after, (), result.findings)
    for line in result.notes:
        note(line)
    return None


def cases_in(result: ToolDataEdit) -> str:
    changed = result.changed
    return changed[0] if len(changed) == 1 else f"{len(changed):,} cases"

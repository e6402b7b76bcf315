"""`casewright suite snapshot`. The work is in `casewright.suites.edit_snapshots`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import show, show_json
from casewright.cli.tool_data import call_data, cases_in, show_result
from casewright.errors import CasewrightError, count


@click.command()
@options.file
@picking()
@click.option("--call", metavar="N|TOOL", help="Set the --result or --error of this call.")
@click.option("--add", metavar="TOOL", help="Add a call of this tool.")
@click.option("--drop", metavar="N|TOOL", help="Drop this call.")
@call_data
@click.option("--at", type=int, metavar="N", help="The number of the added call.")
@options.mask
@options.editing
@options.as_json
def snapshot(
    file: Path,
    picker: CasePicker,
    call: str | None,
    add: str | None,
    drop: str | None,
    given: dict[str, Any],
    at: int | None,
    mask: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Show the recorded calls of the chosen cases, or change them.

    A tool's name stands for all of its calls, or with --args for those that have these arguments.
    An edit gives a case a new snapshot, and leaves other cases that shared the old one alone.
    """
    from casewright.suites import edit_snapshots as edits

    picker.required()
    actions = [action for action in (call, add, drop) if action is not None]
    if len(actions) > 1 or (not actions and (given or how["save"])):
        raise CasewrightError("give one of --call, --add and --drop")
    if at is not None and add is None:
        raise CasewrightError("--at goes with --add")
    if not actions:
        return _show_calls(file, picker, as_json)
    which = int(actions[0]) if actions[0].isdecimal() else actions[0]
    if add is not None:
        result = edits.add_snapshot_call(file, picker, add, at=at, mask=mask, **given, **how)
    elif call is not None:
        result = edits.set_snapshot_call(file, picker, which, mask=mask, **given, **how)
    elif given.keys() - {"args"}:
        raise CasewrightError("--drop takes no --result or --error")
    else:
        result = edits.drop_snapshot_call(file, picker, which, **given, **how)
    return show_result(result, f"new snapshot for {cases_in(result)}", how["dry_run"], as_json)


def _show_calls(file: Path, picker: CasePicker, as_json: bool) -> None:
    from casewright.suites.edit_snapshots import describe_call, snapshot_calls

    found = snapshot_calls(file, picker)
    if as_json:
        cases = [
            {"case_id": id, "calls": None if calls is None else [c.to_data() for c in calls]}
            for id, calls in found.items()
        ]
        show_json({"format": 1, "cases": cases})
        return
    for id, calls in found.items():
        show(f"{id}: {'no snapshot' if calls is None else count(len(calls), 'call')}")
        for number, call in enumerate(calls or (), 1):
            show(f"{number:3}  {describe_call(call)}")

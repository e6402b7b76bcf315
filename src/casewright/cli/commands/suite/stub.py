"""`casewright suite stub`. The work is in `casewright.suites.edit_stubs`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_options import parse_value
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.tool_data import call_data, cases_in, show_result
from casewright.errors import CasewrightError


@click.command()
@options.file
@click.argument("tool")
@picking(bare_ids=False, every="Every case, each with its own copy.")
@click.option("--shared", is_flag=True, help="On the suite, for all of its cases.")
@call_data
@click.option("--function", metavar="MODULE:NAME", help="Call this with the call's arguments.")
@options.repeatable("--after", "after", "TOOL", "Answer only once this write has taken place.")
@click.option("--remove", is_flag=True, help="Remove the tool's stubs, or those with --args.")
@options.mask
@options.editing
@options.as_json
def stub(
    file: Path,
    tool: str,
    picker: CasePicker,
    shared: bool,
    given: dict[str, Any],
    function: str | None,
    after: tuple[str, ...],
    remove: bool,
    mask: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Add, replace or remove a stub on the chosen cases, or on the suite.

    TOOL is a tool's name, or a whole stub as a miss printed it, which the options then change.
    """
    from casewright.suites.edit_stubs import remove_stubs, set_stub

    if shared != picker.is_empty:
        hint = "give --case ID, a filter such as --tag, or else --shared"
        raise CasewrightError("say whose stub it is", hint)
    data: dict[str, Any] = parse_value(tool, "the stub") if tool.startswith("{") else {"tool": tool}
    given |= {"function": function} if function else {}
    answers = given.keys() - {"args"}
    if remove and (answers or after):
        raise CasewrightError("--remove takes only a tool and --args")
    if answers:
        data = {key: data[key] for key in data if key not in ("result", "error", "function")}
    data |= given | ({"after": list(after)} if after else {})
    cases = None if shared else picker
    if remove:
        result = remove_stubs(file, str(data.get("tool")), cases, args=data.get("args"), **how)
    else:
        result = set_stub(file, data, cases, mask=mask, **how)
    where = "the suite" if shared else cases_in(result)
    summary = f"{'removed the stubs of' if remove else 'stubbed'} {data['tool']} in {where}"
    show_result(result, summary, how["dry_run"], as_json)

"""`casewright suite rename-tool`. The work is in `casewright.cases.tool_renames`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show_json, warn
from casewright.cli.suite_edits import show_edit
from casewright.errors import count


@click.command()
@options.file
@click.argument("tool")
@click.argument("new", required=False)
@options.repeatable(
    "--argument", "arguments", "OLD=NEW", "Rename this argument.", callback=options.pairs()
)
@click.option("--merge", is_flag=True, help="Some cases have the new name already: join the two.")
@options.editing
@options.as_json
def rename_tool(
    file: Path,
    tool: str,
    new: str | None,
    arguments: dict[str, str],
    merge: bool,
    as_json: bool,
    **how: Any,
) -> None:
    """Rename TOOL to NEW, or its arguments, in the rules, checks, stubs and snapshots.

    No value changes, so no case goes back to review.
    """
    from casewright.cases import tool_renames
    from casewright.suites.transaction import edit_suite

    edit = edit_suite(
        file,
        lambda suite: tool_renames.rename_tool(suite, tool, new, arguments=arguments, merge=merge),
        **how,
    )
    pairs = [(a, b) for a, b in zip(edit.before.cases, edit.after.cases, strict=True) if a != b]
    snapshots = len({a.snapshot for a, b in pairs if a.snapshot != b.snapshot})
    for mention in tool_renames.remaining_mentions(edit.after, [tool] if new else [*arguments]):
        warn(f"{mention}; if that means the old name, change it with `suite update-case`")
    if as_json:
        changed = [case.id for case, _ in pairs]
        return show_json(edit.to_data() | {"changed": changed, "snapshots": snapshots})
    names = [f"{tool}({old}) to {name}" for old, name in arguments.items()]
    names += [f"{tool} to {new}"] if new else []
    where = f"{count(len(pairs), 'case')} and {count(snapshots, 'snapshot')}"
    show_edit(edit, f"renamed {', '.join(names)}, in {where}", how["dry_run"])

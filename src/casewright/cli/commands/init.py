"""`casewright init`. The work is in `casewright.scaffold.init_project`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show, show_next, warn

_MOST_LISTED = 3


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default=".")
def init(folder: Path) -> None:
    """Find the agent and the traces in DIR or here, and print the next commands.

    Where it finds no agent, it writes a starter suite that runs, its agent, and the schema for
    editors. Your code is parsed, never run, and no file is replaced.
    """
    from casewright.scaffold.init_project import init_project

    start = init_project(folder)
    if start.agents:
        agent, *others = start.agents
        show(f"framework: {agent.framework or 'none, plain functions'}")
        show(f"agent: {agent.reference}, in {agent.file}")
        if others:
            show(f"other likely agents: {_first_few([other.reference for other in others])}")
    if start.traces:
        show(f"traces: {_first_few(start.traces)}")
    for path in start.written:
        show(f"wrote {path}")
    for warning in start.warnings:
        warn(warning)
    if start.commands[0][0] == "record":
        show("`record` chats with your agent on its real tools. Ctrl-D saves the chat as a case.")
    for command in start.commands:
        show_next(*command)


def _first_few(items: Sequence[object]) -> str:
    more = f" and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
    return ", ".join(map(str, items[:_MOST_LISTED])) + more

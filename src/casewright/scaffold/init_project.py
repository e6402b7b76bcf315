"""Looking at a project, writing what it needs to start, and choosing its next commands."""

from __future__ import annotations

import os
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from casewright.files.atomic import write_once
from casewright.files.text import PathLike
from casewright.scaffold.create import create_starter
from casewright.scaffold.entry_file import entry_text
from casewright.scaffold.find_agent import ENTRY_FILE, FoundAgent, find_agents
from casewright.scaffold.project_files import find_traces, list_files
from casewright.suites.project_settings import starting_settings

_STARTER = "suite.yaml", "starter_agent.py", "suite.schema.json"
_MOST_TRACE_PATHS = 3


@dataclass(frozen=True)
class ProjectStart:
    #: The likeliest first. The commands are for that one.
    agents: list[FoundAgent]
    traces: list[Path]
    written: list[Path]
    #: The arguments of each `casewright` command to run next.
    commands: list[list[str]]
    warnings: list[str]


def init_project(folder: PathLike = ".") -> ProjectStart:
    """Find a project's agent and traces, and return the next commands.

    The project's code is parsed, never run, and no file is replaced. An agent that cannot be
    called as it is gets a `casewright_agent.py`, and a project with no agent gets a starter
    suite. The result has `agents`, `traces`, the `written` files, `commands` and `warnings`.
    """
    folder = Path(folder)
    starting_settings(None, folder)  # The next commands would fail on a bad `casewright.yaml`.
    files = list_files(folder)
    agents, traces = find_agents(folder, files), find_traces(folder, files)
    is_started = any(os.path.lexists(folder / name) for name in _STARTER)
    written = [] if agents or (is_started and traces) else create_starter(folder)
    paths = [str(path) for path in traces[:_MOST_TRACE_PATHS]]
    suite = str(_unused(folder, "suite" if agents else "regressions", ".yaml"))
    from_traces = ["suite", "from-traces", *paths, "--sample", "20", "--save", suite]
    if not agents:
        commands = [["run", str(folder / "suite.yaml")]] if written else []
        commands += [["traces", *paths], from_traces] if traces else []
        return ProjectStart(agents, traces, written, commands, [])

    agent, warnings = agents[0], []
    reference = agent.reference
    if _needs_entry_file(agent, folder):
        entry = folder / ENTRY_FILE
        if not os.path.lexists(entry) and write_once(entry, entry_text(agent, folder)):
            written.append(entry)
        reference = f"{entry.stem if folder == Path() else entry}:run"
    can_replay = agent.shows_tools or agent.target is not None
    if not can_replay:
        mend = "mark each with @casewright.tool"
        if agent.framework:
            mend = "pass its agent to casewright.instrument()"
        warnings.append(f"no tool of {agent.reference} is seen, so each would run for real; {mend}")
    # Production's messages must not reach tools that cannot be replayed.
    first = from_traces if traces and can_replay else ["record", "--save", suite]
    baseline = str(_unused(folder, "baseline", ".json"))
    commands = [
        [*first, "--agent", reference],
        ["baseline", suite, "--save", baseline],
        ["run", suite, "--baseline", baseline],
    ]
    return ProjectStart(agents, traces, written, commands, warnings)


def _needs_entry_file(agent: FoundAgent, folder: Path) -> bool:
    is_ready = agent.function and not (agent.target or agent.maker)
    return not (is_ready and agent.root == folder == Path())


def _unused(folder: Path, stem: str, suffix: str) -> Path:
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))

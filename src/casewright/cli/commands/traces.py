"""`casewright traces`. The work is in `casewright.ingest.list_traces`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import ci_policy, note, show_json, show_next, show_table, warn
from casewright.cli.trace_options import trace_filter, trace_paths
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.traces.sampling import TraceFilter


@click.command()
@trace_paths
@trace_filter
@options.as_json
def traces(paths: tuple[Path, ...], select: TraceFilter, as_json: bool) -> None:
    """List the traces in files, folders and trace stores.

    With no PATH it reads the project's store. A store's traces are masked, as all are in a CI log.
    """
    from casewright.ingest.list_traces import list_traces

    found = list_traces(paths, select)
    if policy := ci_policy():
        for trace in found.traces:
            trace["input"] = policy.mask_value(trace["input"])
            trace["incomplete"] = policy.mask_value(trace["incomplete"])
    for problem in found.unreadable:
        warn(str(problem))
    if as_json:
        return show_json({"traces": found.traces, "unreadable": list(map(str, found.unreadable))})
    show_table(("id", "started", "turns", "status", "input", "tools"), map(_row, found.traces))
    for trace in found.traces:
        if trace["incomplete"]:
            note(f"{trace['run_id']} is incomplete: {trace['incomplete']}")
        elif trace["paused"]:
            note(f"{trace['run_id']} is paused: it gives a case only with the run that resumes it")
    dialects = ", ".join(dict.fromkeys(trace["dialect"] for trace in found.traces))
    note(f"{count(len(found.traces), 'trace')} ({dialects})")
    show_next("suite", "from-traces", *paths, "--save", "suite.yaml")


def _row(trace: dict[str, Any]) -> tuple[object, ...]:
    from casewright.reports.text import one_line

    asked = trace["input"]
    return (
        trace["run_id"],
        (trace["started_at"] or "-")[:19],
        trace["turns"],
        next((state for state in ("incomplete", "paused", "failed") if trace[state]), "ok"),
        one_line(
            asked if isinstance(asked, str | None) else json.dumps(asked, ensure_ascii=False), 50
        ),
        " > ".join(trace["tools"]),
    )

"""`traces` and `suite from-traces`."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.destination import destination, say_converted
from casewright.cli.output import ci_policy, note, say_json, say_next, say_table, warn
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.curate.sampling import TraceFilter
    from casewright.project.adding import Destination


def _score_option(flag: str, name: str, text: str) -> Any:
    return click.option(
        flag, name, multiple=True, metavar="NAME=NUMBER", callback=options.pairs(float), help=text
    )


_filter_flags = options.together(
    click.option("--since", metavar="TIME", help="Only runs from this date or time on (UTC)."),
    click.option("--until", metavar="TIME", help="Only runs before this date or time."),
    click.option(
        "--tool", "tools", multiple=True, metavar="NAME", help="Only runs that call it. Repeatable."
    ),
    _score_option("--min-score", "min_scores", "Only runs that score this or more. Repeatable."),
    _score_option("--max-score", "max_scores", "Only runs that score this or less. Repeatable."),
    click.option(
        "--feedback",
        type=click.Choice(["positive", "negative"]),
        help="Only runs rated so, by a score with `feedback` or `thumb` in its name.",
    ),
)


def _filters(command: options.Command) -> options.Command:
    @functools.wraps(command)
    def with_filter(**given: Any) -> Any:
        from dataclasses import fields

        from casewright.curate.sampling import TraceFilter

        select = TraceFilter(**{field.name: given.pop(field.name) for field in fields(TraceFilter)})
        return command(select=select, **given)

    return _filter_flags(with_filter)


_paths = click.argument("paths", nargs=-1, required=True, type=options.PATH, metavar="PATH...")


@click.command()
@_paths
@_filters
@options.as_json
def traces(paths: tuple[Path, ...], select: TraceFilter, as_json: bool) -> None:
    """List the traces in files and folders, as they were recorded. Only a CI log is masked."""
    from casewright.project.converting import list_traces

    found = list_traces(paths, select)
    if policy := ci_policy():
        for trace in found.traces:
            trace["input"] = policy.mask_value(trace["input"])
            trace["incomplete"] = policy.mask_value(trace["incomplete"])
    for problem in found.unreadable:
        warn(str(problem))
    if as_json:
        return say_json({"traces": found.traces, "unreadable": list(map(str, found.unreadable))})
    say_table(("id", "started", "turns", "status", "input", "tools"), map(_row, found.traces))
    for trace in found.traces:
        if trace["incomplete"]:
            note(f"{trace['run_id']} is incomplete: {trace['incomplete']}")
        elif trace["paused"]:
            note(f"{trace['run_id']} is paused: it gives a case only with the run that resumes it")
    dialects = ", ".join(dict.fromkeys(trace["dialect"] for trace in found.traces))
    note(f"{count(len(found.traces), 'trace')} ({dialects})")
    say_next("suite", "from-traces", *paths, "--save", "suite.yaml")


def _row(trace: dict[str, Any]) -> tuple[object, ...]:
    from casewright.report.text import one_line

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


@click.command()
@_paths
@destination
@click.option(
    "--expect",
    type=click.Choice(["outcome", "path"]),
    default="outcome",
    show_default=True,
    help="The effects and a grounded reply, or the tools and their order.",
)
@click.option("--read", "reads", multiple=True, metavar="TOOL", help="It only reads. Repeatable.")
@click.option("--write", "writes", multiple=True, metavar="TOOL", help="It writes. Repeatable.")
@click.option(
    "--budgets/--no-budgets", default=None, help="Limit latency and cost. A margin implies it."
)
@click.option("--latency-margin", type=float, help="Times the recorded latency; 1.5 by default.")
@click.option("--cost-margin", type=float, help="Times the recorded cost; 1.5 by default.")
@click.option("--include-output", is_flag=True, help="Expect the last reply, or its meaning.")
@click.option("--snapshot/--no-snapshot", default=True, help="Keep tool data. On by default.")
@click.option(
    "--sessions/--no-sessions", default=True, help="Make one case of a session. On by default."
)
@click.option(
    "--param",
    "params",
    multiple=True,
    metavar="KEY",
    help="Copy this key of a trace's metadata into the case's params. Repeatable.",
)
@click.option("--keep-failed", is_flag=True, help="Keep failed runs as disabled drafts.")
@_filters
@click.option("--sample", type=int, metavar="N", help="Take N cases, spread over tool paths.")
@click.option("--seed", default=0, show_default=True, help="Decides the sample.")
@options.as_json
def from_traces(
    paths: tuple[Path, ...],
    destination: Destination,
    select: TraceFilter,
    as_json: bool,
    **how: Any,
) -> None:
    """Make cases that expect the outcome of each conversation in traces and chat logs.

    Each is masked, keeps its tool data as a snapshot, and needs review. Exits 2 if no trace gives
    a case.
    """
    from casewright.curate.trace_cases import TraceOptions
    from casewright.project.converting import suite_from_traces

    say_converted(suite_from_traces(paths, destination, TraceOptions(**how), select), as_json)

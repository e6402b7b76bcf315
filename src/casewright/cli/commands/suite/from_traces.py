"""`casewright suite from-traces`. The work is in `casewright.ingest.convert_files`.

For an incident, it is in `casewright.ingest.incident`.
"""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.incident import right_outcome, show_guard
from casewright.cli.new_cases import destination, show_converted
from casewright.cli.progress import ProgressBar
from casewright.cli.trace_options import trace_filter, trace_paths
from casewright.errors import CasewrightError

if TYPE_CHECKING:
    from casewright.ingest.add_cases import Destination
    from casewright.ingest.incident_case import RightOutcome
    from casewright.traces.sampling import TraceFilter


@click.command()
@trace_paths
@destination
@click.option(
    "--expect",
    type=click.Choice(["outcome", "path"]),
    default="outcome",
    show_default=True,
    help="The effects and a grounded reply, or the tools and their order.",
)
@options.repeatable("--read", "reads", "TOOL", "It only reads.")
@options.repeatable("--write", "writes", "TOOL", "It writes.")
@click.option(
    "--budgets/--no-budgets", default=None, help="Limit latency and cost. A margin implies it."
)
@click.option("--latency-margin", type=float, help="Times the recorded latency; 1.5 by default.")
@click.option("--cost-margin", type=float, help="Times the recorded cost; 1.5 by default.")
@click.option("--include-output", is_flag=True, help="Expect the last reply, or its meaning.")
@click.option("--snapshot/--no-snapshot", default=True, help="Keep tool data. On by default.")
@click.option(
    "--model-calls/--no-model-calls",
    default=True,
    help="Keep the prompts and replies that a trace has. On by default.",
)
@click.option(
    "--sessions/--no-sessions", default=True, help="Make one case of a session. On by default."
)
@click.option(
    "--per-turn", is_flag=True, help="Make a case of each turn that matters, given its history."
)
@options.repeatable(
    "--param", "params", "KEY", "Copy this key of a trace's metadata into the case's params."
)
@click.option("--keep-failed", is_flag=True, help="Keep failed runs as disabled drafts.")
@trace_filter
@click.option("--sample", type=int, metavar="N", help="Take N cases, spread over tool paths.")
@click.option("--seed", default=0, show_default=True, help="Decides the sample.")
@right_outcome
@click.option(
    "--repetitions",
    type=int,
    metavar="N",
    help="Incident: trials on today's agent; 5, or 0 for none.",
)
@options.as_json
def from_traces(
    paths: tuple[Path, ...],
    destination: Destination,
    select: TraceFilter,
    outcome: RightOutcome | None,
    repetitions: int | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Make cases that expect the outcome of each conversation in traces and chat logs.

    Each is masked, keeps its tool data as a snapshot, and needs review. Exits 2 if no trace gives
    a case.

    For an incident, choose one conversation with --trace, and say what should have happened. Its
    case is then replayed on the suite's agent, which it should fail.
    """
    from casewright.ingest.convert_files import suite_from_traces
    from casewright.ingest.trace_case import TraceOptions

    if outcome:
        from casewright.ingest.incident import suite_from_incident

        given: dict[str, Any] = {} if repetitions is None else {"repetitions": repetitions}
        with redirect_stdout(sys.stderr), ProgressBar() as bar:
            given["progress"] = bar.trial_finished
            guard = suite_from_incident(
                paths, destination, outcome, TraceOptions(**how), select, **given
            )
        return show_guard(guard, as_json)
    if repetitions is not None:
        raise CasewrightError("--repetitions needs a right outcome", "give --no-effects, say")
    converted = suite_from_traces(paths, destination, TraceOptions(**how), select)
    next_command = "suite stabilize" if how["snapshot"] else "suite review --reviewer NAME"
    show_converted(converted, as_json, next_command)

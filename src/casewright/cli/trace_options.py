"""The paths and filters that `traces` and `suite from-traces` share."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli import options


def _trace_filter(**filters: Any) -> Any:
    from casewright.traces.sampling import TraceFilter

    return TraceFilter(**filters)


def _score_option(flag: str, name: str, text: str) -> options.Decorator:
    return options.repeatable(flag, name, "NAME=NUMBER", text, callback=options.pairs(float))


def _or_default_store(context: click.Context, argument: click.Argument, paths: Any) -> Any:
    if paths or context.resilient_parsing:
        return paths
    from casewright.trace_store.database import default_store, is_store

    if not is_store(default_store()):
        hint = "Name files or folders of traces, or run `collect` or `pull` first"
        raise click.MissingParameter(hint, context, argument)
    return (default_store(),)


trace_paths = click.argument(
    "paths", nargs=-1, type=options.PATH, metavar="[PATH]...", callback=_or_default_store
)
trace_filter = options.gathered(
    "select",
    _trace_filter,
    options.repeatable("--trace", "traces", "ID", "Only the run with this id."),
    click.option("--since", metavar="TIME", help="Only runs from this date or time on (UTC)."),
    click.option("--until", metavar="TIME", help="Only runs before this date or time."),
    options.repeatable("--tool", "tools", "NAME", "Only runs that call it."),
    _score_option("--min-score", "min_scores", "Only runs that score this or more."),
    _score_option("--max-score", "max_scores", "Only runs that score this or less."),
    click.option(
        "--feedback",
        type=click.Choice(["positive", "negative"]),
        help="Only runs rated so, by a score with `feedback` or `thumb` in its name.",
    ),
)

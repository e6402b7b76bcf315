"""What every command that makes cases shares: where they go, and how it ends."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import note, say, say_dry_run, say_json, say_next, warn
from casewright.errors import count, some

if TYPE_CHECKING:
    from casewright.ingest.add_cases import Added
    from casewright.ingest.convert_files import Converted

_flags = options.together(
    click.option("--save", type=options.PATH, metavar="FILE", help="Write a new suite here."),
    click.option(
        "--into", type=options.PATH, metavar="SUITE", help="Add to this, in place unless --save."
    ),
    click.option("--name", help="The suite's name. By default, that of its file."),
    click.option("--version", help="The suite's version."),
    click.option("--agent", metavar="MODULE:FUNCTION", help="The suite's agent."),
    click.option("--mask/--no-mask", default=True, help="Mask personal data. On by default."),
    click.option(
        "--strategy",
        type=click.Choice(["redact", "hash", "lookalike"]),
        help="How to mask. By default lookalike for a case with a snapshot, else redact.",
    ),
    click.option("--salt", help="The masking key."),
    click.option("--names", is_flag=True, help="Add a model that finds more names."),
    options.force,
    click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing."),
)


def destination(command: options.Command) -> options.Command:
    """The flags for new cases, which reach the command as one argument, `destination`."""

    @functools.wraps(command)
    def with_destination(**given: Any) -> Any:
        from dataclasses import fields

        from casewright.ingest.add_cases import Destination

        chosen = Destination(**{field.name: given.pop(field.name) for field in fields(Destination)})
        return command(destination=chosen, **given)

    return _flags(with_destination)


def say_added(added: Added, next_command: str = "check") -> None:
    """Print what was added. For `--json`, there is `added.to_data()`."""
    from casewright.cases.tool_survey import described

    summary = f"added {count(len(added.added), 'case')}"
    if added.already_there:
        summary += f", {len(added.already_there):,} already there"
    if added.masked:
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in added.masked.most_common())
        summary += f"; masked {kinds}"
    if added.dry_run:
        say_dry_run(added.diff, summary)
    else:
        say(f"{added.path}: {summary}")
    if lines := described(added.tools):
        note("Review these under `tools`; what no tool or flag declared is a guess:")
        for line in lines:
            note(f"  {line}")
    if added.unchecked:
        _warn_of(added.unchecked, "nothing is checked, so it cannot pass; add `expect`")
    if added.masked_checks:
        _warn_of(added.masked_checks, "masking put a placeholder in `expect`; review it")
    if added.added and not added.dry_run:
        say_next(*next_command.split(), added.path)


def say_converted(converted: Converted, as_json: bool) -> None:
    """Print what became of each trace or feedback record, and what was added."""
    for problem in converted.unreadable_traces:
        warn(str(problem))
    if as_json:
        return say_json(converted.to_data())
    ledger = converted.ledger
    # In a dry run, stdout holds the diff alone.
    tell = note if converted.added.dry_run else say
    outcome = f"{ledger.converted:,} converted, {len(ledger.skipped):,} skipped"
    tell(f"{count(ledger.records, 'record')}: {outcome}")
    for reason in ledger.reasons():
        tell(f"  {reason}")
    for notice, ids in ledger.notices.items():
        _warn_of(ids, notice)
    say_added(converted.added, "suite review --reviewer NAME")


def _warn_of(ids: list[str], fault: str) -> None:
    warn(f"{count(len(ids), 'case')}: {fault} ({some(ids)})")

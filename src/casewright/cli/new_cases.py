"""The options and the output that the commands which make cases share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import note, show, show_json, show_next, show_written, warn
from casewright.errors import count, some

if TYPE_CHECKING:
    from casewright.ingest.add_cases import Added
    from casewright.ingest.case_writer import Saved
    from casewright.ingest.convert_files import Converted


def _destination(**settings: Any) -> Any:
    from casewright.ingest.add_cases import Destination

    return Destination(**settings)


new_id = click.option("--id", metavar="ID", help="The new case's id.")
snapshot = click.option(
    "--snapshot/--no-snapshot", default=True, help="Keep the tools' data. On by default."
)
destination = options.gathered(
    "destination",
    _destination,
    click.option("--save", type=options.PATH, metavar="FILE", help="Write a new suite here."),
    click.option(
        "--into", type=options.PATH, metavar="SUITE", help="Add to this, in place unless --save."
    ),
    click.option("--name", help="The suite's name. By default, that of its file."),
    click.option("--version", help="The suite's version."),
    click.option("--agent", metavar="MODULE:FUNCTION", help="The suite's agent."),
    options.mask,
    click.option(
        "--strategy",
        type=click.Choice(["redact", "hash", "lookalike"]),
        help="How to mask. By default lookalike for a case with a snapshot, else redact.",
    ),
    click.option("--salt", help="The masking key."),
    click.option("--names", is_flag=True, help="Add a model that finds more names."),
    options.force,
    options.dry_run,
)


def show_added(added: Added, next_command: str = "check") -> None:
    """Print what was added. For `--json`, there is `added.to_data()`."""
    from casewright.cases.tool_survey import described

    summary = f"added {count(len(added.added), 'case')}"
    if added.already_there:
        summary += f", {len(added.already_there):,} already there"
    if added.with_model_calls:
        summary += f", {len(added.with_model_calls):,} with recorded model calls"
    if added.masked:
        kinds = ", ".join(f"{number:,} {kind}" for kind, number in added.masked.most_common())
        summary += f"; masked {kinds}"
    show_written(added.path, added.diff, summary, added.dry_run)
    if lines := described(added.tools):
        note("Added under `tools`; review any that you did not declare, as those are guesses:")
        for line in lines:
            note(f"  {line}")
    for reason, ids in added.without_model_calls.items():
        _warn_of(ids, reason)
    if added.unchecked:
        _warn_of(added.unchecked, "nothing is checked, so it cannot pass; add `expect`")
    if added.word_for_word:
        mend = "give the suite a `judge` and add it again, or replace `equals` with `contains`"
        _warn_of(added.word_for_word, f"a model will seldom repeat the reply exactly; {mend}")
    if added.masked_checks:
        _warn_of(added.masked_checks, "masking put a placeholder in `expect`; review it")
    if next_command and added.added and not added.dry_run:
        show_next(*next_command.split(), added.path)


def show_converted(
    converted: Converted, as_json: bool, next_command: str = "suite review --reviewer NAME"
) -> None:
    """Print what became of each trace or feedback record, and what was added."""
    for problem in converted.unreadable_traces:
        warn(str(problem))
    if as_json:
        return show_json(converted.to_data())
    log = converted.ledger
    # In a dry run, stdout holds the diff alone.
    write = note if converted.added.dry_run else show
    outcome = f"{log.converted:,} converted, {len(log.skipped):,} skipped"
    write(f"{count(log.records, 'record')}: {outcome}")
    for reason in log.reasons():
        write(f"  {reason}")
    for notice, ids in log.notices.items():
        _warn_of(ids, notice)
    show_added(converted.added, next_command)


def show_saved(saved: Saved, as_json: bool) -> None:
    """Print the one case that a chat or a trial became."""
    for warning in saved.warnings:
        warn(warning)
    if as_json:
        return show_json(saved.to_data())
    for id in saved.added.added:
        note(f"the case is {id!r}")
    show_added(saved.added, "run")


def _warn_of(ids: list[str], fault: str) -> None:
    warn(f"{count(len(ids), 'case')}: {fault} ({some(ids)})")

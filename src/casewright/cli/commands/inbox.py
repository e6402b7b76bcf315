"""`casewright inbox`. The work is in `casewright.triage.inbox`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import inbox_output as output
from casewright.cli import options
from casewright.cli.incident import right_outcome
from casewright.cli.output import exit_with, show, show_json, warn
from casewright.cli.progress import ProgressBar

if TYPE_CHECKING:
    from casewright.ingest.incident_case import RightOutcome
    from casewright.triage.inbox import Inbox
    from casewright.triage.updating import InboxUpdate


class _ListByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_named else ["list", *args])


@click.group(cls=_ListByDefault)
def inbox() -> None:
    """Group what went wrong in production, and what has no case, by how many users met it.

    With no command it lists the groups. Each command first scores the conversations that have
    finished since the last, with those of the suite's checks that need no reference.
    """


_any_suite = click.argument("suite", type=options.PATH, required=False)
_one_group = options.together(click.argument("suite", type=options.PATH), click.argument("group"))
_traces = options.repeatable(
    "--traces", "traces", "PATH", "A trace store, or files to import.", type=options.PATH
)
_scoring = options.gathered(
    "scoring",
    dict,
    click.option(
        "--quiet-minutes",
        type=float,
        default=10,
        metavar="N",
        help="A session is finished after so long. By default 10.",
    ),
    click.option(
        "--max-spend-usd", type=float, metavar="USD", help="Ask the judge, for at most this a day."
    ),
    click.option(
        "--judge-sample",
        type=float,
        default=0.1,
        metavar="SHARE",
        help="The share of conversations to judge. By default 0.1.",
    ),
    click.option("--cluster", metavar="ADDRESS", help="Score on a Dask scheduler, or `local`."),
)
_repetitions = click.option(
    "--repetitions", default=5, metavar="N", help="Trials of a case; 5, or 0 for none."
)


def _updated(
    suite: Path | None, traces: tuple[Path, ...], **scoring: Any
) -> tuple[Inbox, InboxUpdate]:
    from casewright.triage.inbox import Inbox

    with redirect_stdout(sys.stderr), output.counting() as progress:
        opened = Inbox(suite, traces)
        done = opened.update(progress=progress, **scoring)
    for notice in done.notices:
        warn(notice)
    return opened, done


@inbox.command("list")
@_any_suite
@_traces
@click.option("--all", "closed", is_flag=True, help="Also the guarded and the dismissed.")
@click.option("--limit", default=10, metavar="N", help="Groups of each sort. By default 10.")
@_scoring
@options.as_json
def list_(
    suite: Path | None,
    traces: tuple[Path, ...],
    closed: bool,
    limit: int,
    scoring: dict[str, Any],
    as_json: bool,
) -> None:
    """List the open groups of SUITE, or of the project's only suite."""
    opened, done = _updated(suite, traces, **scoring)
    groups = opened.groups(closed=closed, limit=limit)
    if as_json:
        return show_json(done.to_data() | {"groups": [g.to_data() for g in groups]}, as_is=True)
    output.show_groups(groups, done, [opened.suite_file, *output.store_flags(traces)])


@inbox.command("show")
@click.argument("suite", type=options.PATH)
@click.argument("id")
@_traces
@options.as_json
def show_(suite: Path, id: str, traces: tuple[Path, ...], as_json: bool) -> None:
    """Show a group with its examples, or one conversation, masked."""
    opened, _ = _updated(suite, traces)
    if id.startswith("c"):
        conversation = opened.conversation(id)
        return (
            show_json(conversation.to_data()) if as_json else output.show_conversation(conversation)
        )
    group = opened.group(id)
    if as_json:
        return show_json(group.to_data(), as_is=True)
    output.show_group(group, [suite, *output.store_flags(traces)])


@inbox.command()
@_one_group
@_traces
@_repetitions
@right_outcome
@options.dry_run
@options.as_json
def test(
    suite: Path,
    group: str,
    traces: tuple[Path, ...],
    outcome: RightOutcome | None,
    as_json: bool,
    **how: Any,
) -> None:
    """Make a masked case for GROUP, and replay it to see whether it reproduces the fault.

    Run it again after the fix: the group is guarded once that case passes. Where no check can see
    the fault, say what was right in the group's first example. Exits 1 if it cannot tell.
    """
    opened, _ = _updated(suite, traces)
    with redirect_stdout(sys.stderr), ProgressBar() as bar:
        result = opened.test(group, outcome, progress=bar.trial_finished, **how)
    if as_json:
        show_json(result.to_data(), as_is=True)
    else:
        output.show_test(result, [suite, *output.store_flags(traces)], how["dry_run"])
    was_to_run = how["repetitions"] and not how["dry_run"]
    if was_to_run and result.verdict in ("undecided", "not_run"):
        exit_with(1)


@inbox.command()
@_one_group
@_traces
@click.option("--note", metavar="TEXT", help="Why it needs no case.")
@options.as_json
def dismiss(
    suite: Path, group: str, traces: tuple[Path, ...], note: str | None, as_json: bool
) -> None:
    """Take GROUP off the list, however often it comes again."""
    output.show_states([_updated(suite, traces)[0].dismiss(group, note)], as_json)


@inbox.command()
@_one_group
@_traces
@options.as_json
def reopen(suite: Path, group: str, traces: tuple[Path, ...], as_json: bool) -> None:
    """Put a dismissed or guarded GROUP back on the list."""
    output.show_states([_updated(suite, traces)[0].reopen(group)], as_json)


@inbox.command()
@click.argument("suite", type=options.PATH)
@click.argument("groups", nargs=-1)
@_traces
@click.option("--at", metavar="TIME", help="When it went live. By default now.")
@options.as_json
def deployed(
    suite: Path, groups: tuple[str, ...], traces: tuple[Path, ...], at: str | None, as_json: bool
) -> None:
    """Record that the fixes of GROUPS, or of all guarded groups, are live.

    Only a conversation after that reopens a group. Until then, a fix is given 24 hours.
    """
    output.show_states(_updated(suite, traces)[0].deployed(*groups, at=at), as_json)


@inbox.command()
@_any_suite
@_traces
@click.option("--by", type=click.Choice(["day", "hour"]), default="day", help="By default day.")
@click.option("--periods", default=7, metavar="N", help="How many days or hours. By default 7.")
@click.option("--until", metavar="TIME", help="End here. By default now.")
@_scoring
@options.as_json
def trends(
    suite: Path | None, traces: tuple[Path, ...], scoring: dict[str, Any], as_json: bool, **how: Any
) -> None:
    """Show the rates of errors, failed checks and feedback. Exits 1 if one has really risen."""
    found = _updated(suite, traces, **scoring)[0].trends(**how)
    for notice in found.notices:
        warn(notice)
    if as_json:
        show_json(found.to_data(), as_is=True)
    else:
        output.show_trends(found, how["by"])
    if found.alerts:
        exit_with(1)


@inbox.command()
@_any_suite
@_traces
@click.option("--markdown", type=options.PATH, metavar="FILE", help="Write a summary for a PR.")
@click.option("--limit", default=5, metavar="N", help="The most drafts to await review; 5.")
@click.option("--min-users", default=2, metavar="N", help="The fewest users for a draft; 2.")
@_repetitions
@_scoring
@options.as_json
def drafts(
    suite: Path | None, traces: tuple[Path, ...], scoring: dict[str, Any], as_json: bool, **how: Any
) -> None:
    """For a scheduled job: draft cases for the top groups, prove fixes, and write a summary."""
    opened, _ = _updated(suite, traces, **scoring)
    with redirect_stdout(sys.stderr), ProgressBar() as bar:
        done = opened.drafts(progress=bar.trial_finished, **how)
    for notice in done.notices:
        warn(notice)
    if as_json:
        return show_json(done.to_data(), as_is=True)
    for each in done.tests:
        show(f"{'added ' if each.is_new else ''}{each.case}: {each.summary}")
    if not any(each.is_new for each in done.tests):
        show("no new draft")

"""`casewright generate`. The work is in `casewright.authoring.generate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.customer_rows import customer
from casewright.cli.new_cases import show_added, snapshot
from casewright.cli.output import exit_with, note, show, show_json, warn
from casewright.cli.progress import ProgressBar
from casewright.errors import Interrupted, count
from casewright.reports.text import one_line

if TYPE_CHECKING:
    from casewright.authoring.generate import Generated


def _id_sets(context: click.Context, option: click.Option, given: tuple[str, ...]) -> Any:
    sets = [options.pairs()(context, option, tuple(each.split(","))) for each in given]
    return [{key.strip(): value.strip() for key, value in ids.items()} for ids in sets]


@click.command()
@click.argument("suite", type=options.PATH, required=False)
@click.option(
    "--questions",
    "file",
    type=options.PATH,
    metavar="FILE",
    help="Text with one on each line and `# domain` headings, or YAML, JSON, CSV or Excel.",
)
@options.repeatable("--question", "listed", "TEXT", "One of them.")
@click.option(
    "--describe", metavar="TEXT", help="What the agent is for. A model proposes questions."
)
@click.option("--count", type=int, default=10, show_default=True, help="How many it proposes.")
@options.repeatable(
    "--ids",
    "ids",
    "KEY=VALUE[,KEY=VALUE]",
    "Ask each question with these as params, and in place of {KEY}.",
    callback=_id_sets,
)
@options.repeatable("--persona", "persona", "TEXT", "A model plays this user.")
@click.option("--personas", type=int, default=0, metavar="N", help="Have a model propose N users.")
@click.option("--max-turns", type=int, default=10, show_default=True, help="In one conversation.")
@click.option("--agent", metavar="MODULE:FUNCTION", help="Or an address. By default, the suite's.")
@click.option("--model", help="Given to an agent that names `model`.")
@click.option("--timeout", "timeout_s", type=float, metavar="SECONDS", help="For one reply.")
@click.option(
    "--simulator", metavar="MODEL", help="By default the suite's simulator, or its judge."
)
@click.option("--max-spend-usd", type=float, metavar="USD", help="The most that it may cost.")
@click.option(
    "--folder",
    type=options.PATH,
    metavar="DIR",
    help="Where each domain's suite goes. By default beside SUITE, or in suites/.",
)
@snapshot
@customer
@options.mask
@click.option("--salt", help="The masking key.")
@click.option("--names", is_flag=True, help="Add a model that finds more names.")
@click.option(
    "--dry-run", is_flag=True, help="Run the agent and print the diff, but write nothing."
)
@options.as_json
def generate(
    suite: Path | None, file: Path | None, listed: tuple[str, ...], as_json: bool, **how: Any
) -> None:
    """Ask the real agent some questions, and save its answers as cases to review.

    SUITE names the agent. Each domain gets a suite with the same settings, and questions with no
    domain join SUITE. The agent's real tools run. Exits 2 if no question gives a case.
    """
    from casewright.authoring.generate import generate_suites

    if file and listed:
        raise click.UsageError("give --questions or --question, not both")
    try:
        with ProgressBar("asked") as bar:
            generated = generate_suites(suite, questions=file or listed, progress=bar.update, **how)
    except Interrupted as interruption:
        _show_result(interruption.result, as_json)
        note("interrupted; the same command asks the rest")
        exit_with(130)
    _show_result(generated, as_json)


def _show_result(generated: Generated, as_json: bool) -> None:
    for warning in generated.warnings:
        warn(warning)
    for each in generated.skipped:
        given = "".join(f", {key}={value}" for key, value in each["ids"].items())
        warn(f"no case for {one_line(each['question'])!r}{given}: {each['reason']}")
    if as_json:
        return show_json(generated.to_data())
    if there := generated.already_there:
        write = note if any(added.dry_run for added in generated.suites) else show
        write(f"{count(len(there), 'question')} not asked again, as the case is there already")
    for added in generated.suites:
        show_added(added, "suite review --reviewer NAME")

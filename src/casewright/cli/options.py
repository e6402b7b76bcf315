"""Options that several commands share."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

#: The library says what is wrong with a path, so click only converts it.
PATH = click.Path(path_type=Path, readable=False)

store = click.option(
    "--store",
    type=PATH,
    metavar="DIR",
    help="The version store, for a SUITE given as name@version.",
)
required_store = click.option(
    "--store", type=PATH, metavar="DIR", required=True, help="The folder of approved versions."
)


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several options as one decorator, shown in the order given."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


force = click.option("--force", is_flag=True, help="Replace another file at --save.")

editing = together(
    click.option("--save", type=PATH, metavar="FILE", help="Write here instead of in place."),
    force,
    click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing."),
)


report_files = together(
    click.option("--save", type=PATH, metavar="REPORT", help="Write the JSON report."),
    click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML, for CI."),
    click.option("--html", type=PATH, metavar="FILE", help="Write a self-contained page."),
    click.option("--markdown", type=PATH, metavar="FILE", help="Write a summary for a PR."),
)


def as_json(command: Command) -> Command:
    """With `--json`, stdout is for `say_json` alone, whatever a suite's own code prints."""

    @functools.wraps(command)
    def with_stdout_kept(**given: Any) -> Any:
        click.get_current_context().meta["stdout"] = sys.stdout if given["as_json"] else None
        with redirect_stdout(sys.stderr) if given["as_json"] else nullcontext():
            return command(**given)

    flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
    return flag(with_stdout_kept)


def pairs(convert: Callable[[str], Any] = str) -> Callable[..., dict[str, Any]]:
    """The callback of a repeatable `KEY=VALUE` option."""

    def callback(context: click.Context, option: click.Option, given: tuple[str, ...]) -> Any:
        split = [
            item.rpartition("=") if convert is float else item.partition("=") for item in given
        ]
        try:
            if all(key and equals for key, equals, _ in split):
                return {key: convert(value) for key, _, value in split}
        except ValueError:
            pass
        raise click.BadParameter(f"write it as {option.metavar}")

    return callback


_FILTERS = {
    "cases": ("--case", "ID", "Only this case."),
    "tags": ("--tag", "TAG", "Only cases with this tag."),
    "exclude_tags": ("--exclude-tag", "TAG", "No cases with this tag."),
    "domains": ("--domain", "NAME", "Only cases of this domain."),
    "splits": ("--split", "NAME", "Only cases in this split."),
}


def selection(command: Command) -> Command:
    """The filter flags, which reach the command as one argument, `select`."""

    @functools.wraps(command)
    def with_selection(**options: Any) -> Any:
        from casewright.core import Selection

        select = Selection(**{name: options.pop(name) for name in _FILTERS})
        return command(select=select, **options)

    flags = (
        click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")
        for name, (flag, metavar, text) in _FILTERS.items()
    )
    return together(*flags)(with_selection)

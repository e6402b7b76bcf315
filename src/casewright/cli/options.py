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
Decorator = Callable[[Command], Command]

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


def together(*decorators: Decorator) -> Decorator:
    """Join several options into one decorator. Help shows them in the order given."""
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(decorators), command)


def gathered(argument: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Join several options that reach the command as one `argument`, which `build` makes."""

    def decorate(command: Command) -> Command:
        names = [option.name for option in click.command()(together(*options)(lambda: None)).params]

        @functools.wraps(command)
        def with_argument(**given: Any) -> Any:
            value = build(**{name: given.pop(name) for name in names if name})
            return command(**given, **{argument: value})

        return together(*options)(with_argument)

    return decorate


file = click.argument("file", type=PATH)
force = click.option("--force", is_flag=True, help="Replace another file at --save.")
dry_run = click.option("--dry-run", is_flag=True, help="Print the diff, and write nothing.")
mask = click.option("--mask/--no-mask", default=True, help="Mask personal data. On by default.")
label_split = click.option("--split", metavar="NAME", help="Only the records in this split.")
editing = together(
    click.option("--save", type=PATH, metavar="FILE", help="Write here instead of in place."),
    force,
    dry_run,
)
report_files = together(
    click.option("--save", type=PATH, metavar="REPORT", help="Write the JSON report."),
    click.option("--junit", type=PATH, metavar="FILE", help="Write JUnit XML, for CI."),
    click.option("--html", type=PATH, metavar="FILE", help="Write a self-contained page."),
    click.option("--markdown", type=PATH, metavar="FILE", help="Write a summary for a PR."),
)


def as_json(command: Command) -> Command:
    """Add `--json`, which keeps stdout for `show_json` whatever a suite's own code prints."""

    @functools.wraps(command)
    def with_stdout_kept(**given: Any) -> Any:
        click.get_current_context().meta["stdout"] = sys.stdout if given["as_json"] else None
        with redirect_stdout(sys.stderr) if given["as_json"] else nullcontext():
            return command(**given)

    flag = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
    return flag(with_stdout_kept)


def pairs(convert: Callable[[str], Any] = str) -> Callable[..., dict[str, Any]]:
    """Return the callback of a repeatable `KEY=VALUE` option."""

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


def repeatable(flag: str, name: str, metavar: str, text: str, **settings: Any) -> Decorator:
    """Declare an option that may be given several times."""
    help = f"{text} Repeatable."
    return click.option(flag, name, multiple=True, metavar=metavar, help=help, **settings)


def _selection(**filters: Any) -> Any:
    from casewright.core import Selection

    return Selection(**filters)


selection = gathered(
    "select",
    _selection,
    repeatable("--case", "cases", "ID", "Only this case."),
    repeatable("--tag", "tags", "TAG", "Only cases with this tag."),
    repeatable("--exclude-tag", "exclude_tags", "TAG", "No cases with this tag."),
    repeatable("--domain", "domains", "NAME", "Only cases of this domain."),
    repeatable("--split", "splits", "NAME", "Only cases in this split."),
)

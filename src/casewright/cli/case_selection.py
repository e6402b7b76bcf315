"""The options that say which cases an edit is for."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.errors import CasewrightError

if TYPE_CHECKING:
    from casewright.core import Selection, Suite

_FILTERS = {
    "tags": ("--tag", "TAG", "Cases with this tag."),
    "exclude_tags": ("--exclude-tag", "TAG", "No cases with this tag."),
    "domains": ("--domain", "NAME", "Cases of this domain."),
    "splits": ("--split", "NAME", "Cases in this split."),
}


@dataclass(frozen=True)
class CasePicker:
    """The cases that a command line chose. Called with a suite, it returns their ids."""

    selection: Selection
    every: bool

    @property
    def is_empty(self) -> bool:
        return not (self.every or self.selection.to_data())

    def narrowed(self, **filters: Any) -> CasePicker:
        return replace(self, selection=replace(self.selection, **filters))

    def required(self) -> CasePicker:
        """Return itself, or raise if it chooses nothing, which never stands for all."""
        if self.is_empty:
            hint = "give --case ID, a filter such as --tag, or --all"
            raise CasewrightError("say which cases", hint)
        return self

    def __call__(self, suite: Suite) -> list[str]:
        return [case.id for case in self.required().selection.apply(suite.cases)]


def _picker(cases: tuple[str, ...], every: bool, ids: tuple[str, ...] = (), **given: Any) -> Any:
    from casewright.core import Selection

    if every and (ids or cases):
        raise CasewrightError("say which cases", "give either --case ID or --all")
    filters = {name.removeprefix("of_"): values for name, values in given.items()}
    return CasePicker(Selection(cases=ids + cases, **filters), every)


def picking(
    *, bare_ids: bool = True, every: str = "Every case.", **flags: str
) -> options.Decorator:
    """Declare the options, which reach the command as `picker`.

    `flags` renames a filter whose usual flag has another meaning in this command.
    """
    return options.gathered(
        "picker",
        _picker,
        *([click.argument("ids", nargs=-1, metavar="[ID]...")] if bare_ids else []),
        options.repeatable("--case", "cases", "ID", "This case."),
        *(
            options.repeatable(flags.get(name, flag), f"of_{name}", metavar, text)
            for name, (flag, metavar, text) in _FILTERS.items()
        ),
        click.option("--all", "every", is_flag=True, help=every),
    )

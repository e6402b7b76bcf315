"""The flags that set a case's values, for `suite add-case` and `update-case`."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import click

from casewright.cli import options
from casewright.errors import CasewrightError

#: For each path in a case: its flags, their metavar, and its help.
_SINGLE = {
    "title": ("--title --name", "TEXT", "The case's title."),
    "domain": ("--domain", "NAME", "Its domain."),
    "input": ("--input", "TEXT", "What the user says. A JSON object or list is read as one."),
    "expect.equals": ("--expected-output", "TEXT", "The exact answer."),
}
_REPEATED = {
    "expect.contains": ("--contains", "TEXT", "Text that the answer must hold."),
    "expect.tools": ("--required-tool", "TOOL", "A tool that must be called."),
    "expect.forbidden_tools": ("--forbidden-tool", "TOOL", "A tool that must not be called."),
    "tags": ("--tag", "TAG", "One of its tags."),
}
_NUMBERS = {
    "expect.max_latency_ms": ("--max-latency-ms", "MS", "The longest that it may take."),
    "expect.max_cost_usd": ("--max-cost-usd", "USD", "The most that it may cost."),
}
_FLAGS = _SINGLE | _REPEATED | _NUMBERS


def _values(assignments: tuple[str, ...], **given: Any) -> dict[str, Any]:
    """Return the values that were given, by their paths in the case."""
    flagged = {path: given[path.replace(".", "_")] for path in _FLAGS}
    values = {p: _flag_value(p, v) for p, v in flagged.items() if v not in (None, ())}
    for path, value in map(parse_assignment, assignments):
        if path in values:
            raise CasewrightError(f"{path} is given twice")
        values[path] = value
    return values


def _option(path: str) -> options.Decorator:
    flags, metavar, text = _FLAGS[path]
    name = path.replace(".", "_")
    if path in _REPEATED:
        return options.repeatable(flags, name, metavar, text)
    kind = float if path in _NUMBERS else str
    return click.option(*flags.split(), name, metavar=metavar, type=kind, help=text)


_SET_HELP = "Any field or check, as in expect.max_steps=4 or turns.0.input=Hi."
case_values = options.gathered(
    "values",
    _values,
    *map(_option, _FLAGS),
    options.repeatable("--set", "assignments", "PATH=VALUE", _SET_HELP),
)


def _flag_value(path: str, value: Any) -> Any:
    from casewright.files import json_text

    if path == "input" and value.lstrip().startswith(("{", "[")):
        with suppress(CasewrightError):
            return json_text.parse(value)
    if path in _NUMBERS and value.is_integer():
        return int(value)
    return list(value) if path in _REPEATED else value


def parse_assignment(text: str) -> tuple[str, Any]:
    path, equals, value = text.partition("=")
    if not equals:
        raise CasewrightError("--set takes PATH=VALUE", "for example --set expect.no_error=true")
    return path, parse_value(value, f"--set {path}")


def parse_value(value: str, option: str) -> Any:
    """Parse a value as a suite file would, except that `: ` and ` #` stay plain text."""
    from casewright.files import yaml_text

    if not value.startswith(("{", "[", '"', "'")):
        return yaml_text.plain_value(value) if value else ""
    try:
        return yaml_text.parse(value)
    except UnicodeEncodeError:
        raise CasewrightError(f"{option}: this is not UTF-8 text") from None
    except CasewrightError as error:
        hint = "put text that starts with a bracket or a quote in double quotes"
        raise CasewrightError(f"{option}: {error.problems[0].message}", hint) from None

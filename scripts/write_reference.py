"""Write the reference pages and the JSON Schema from the source. A test keeps them current."""

import inspect
import json
import runpy
from pathlib import Path
from types import SimpleNamespace

import click

from casewright.checks.registry import built_in_checks
from casewright.cli.main import cli
from casewright.suites.schema import suite_schema

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by scripts/write_reference.py. -->"
surface = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/surface.py")))
CORE = {
    "Prepare an agent": ("tool", "instrument", "now", "trace"),
    "Write a suite": ("Suite", "Case", "load_suite", "save_suite", "edit_suite"),
    "Write a check": ("check", "Trace", "Verdict", "MissingEvidence"),
    "Run it": ("run_suite", "evaluate", "Report", "Trial"),
    "Decide in CI": ("gate", "compare", "CasewrightError"),
}
#: One for each of `surface.MODULES`.
TITLES = ("More at the top level", "Building suites", "Personal data", "Middleware")


def command_sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=96, **cli.context_settings)
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from command_sections(command.get_command(context, child), child, context)


def check_section(check):
    options = [
        f"`{field.alias}`" + ("" if field.is_required() else f" (`{json.dumps(field.default)}`)")
        for field in check.options.model_fields.values()
    ]
    return (
        f"## {check.name}\n\n{inspect.getdoc(check.function)}\n\nOptions: {', '.join(options)}.\n"
    )


def call_of(name, function):
    """Its parameters by name. Those with `=` are optional."""
    words = []
    for parameter in surface.parameters_of(function):
        if parameter.kind is parameter.KEYWORD_ONLY and not any("*" in word for word in words):
            words.append("*")
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        words.append(stars + parameter.name + "=" * (parameter.default is not parameter.empty))
    return f"`{name}({', '.join(words)})`"


def python_section(module, name, found):
    is_class = inspect.isclass(found)
    fields = surface.fields_of(found) if is_class else []
    parts = [f"### {module.__name__}.{name}", *[call_of(name, found)] * (not fields)]
    parts.append(inspect.getdoc(found))
    parts += [f"Fields: {', '.join(f'`{field}`' for field in fields)}."] * bool(fields)
    members = [
        f"- {call_of(member, value) if callable(value) else f'`{member}`'} {summary}".rstrip()
        for member, value in (surface.members_of(found) if is_class else {}).items()
        for summary in [(value.__doc__ or "").partition("\n")[0]]
    ]
    return "\n\n".join(filter(None, [*parts, "\n".join(members)])) + "\n"


def link_to(name):
    """`trace` and `Trace` have the same anchor, so GitHub gives the later one a number."""
    return f"[`{name}`](#casewright{name.lower()}{'-1' if name == 'Trace' else ''})"


def python_page():
    public = {f"{each[0].__name__}.{each[1]}": each for each in surface.public_objects()}
    yield f"{NOTICE}\n# Python\n"
    yield "Most programs need only these names.\n"
    rows = (f"| {job} | {', '.join(map(link_to, names))} |\n" for job, names in CORE.items())
    yield "| To | Use |\n|---|---|\n" + "".join(rows)
    yield "What the manual does not show may change. A parameter with `=` is optional.\n"
    yield "## Core\n"
    for names in CORE.values():
        yield from (python_section(*public.pop(f"casewright.{name}")) for name in names)
    for module, title in zip(surface.MODULES, TITLES, strict=True):
        yield f"## {title}\n"
        yield from (python_section(*each) for each in public.values() if each[0] is module)


def pages():
    checks = built_in_checks()
    intro = (
        "Defaults are in brackets. [Write cases and checks](../writing-cases.md#choose-checks) "
        "shows how options are written.\n"
    )
    return {
        "docs/reference/commands.md": "\n".join(
            [f"{NOTICE}\n# Commands\n", *command_sections(cli, "casewright")]
        ),
        "docs/reference/checks.md": "\n".join(
            [f"{NOTICE}\n# Checks\n", intro, *map(check_section, checks)]
        ),
        "docs/reference/python.md": "\n".join(python_page()),
        "src/casewright/suite.schema.json": json.dumps(suite_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8")

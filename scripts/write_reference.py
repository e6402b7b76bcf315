"""Write the reference pages and the JSON Schema from the source. A test keeps them current."""

import inspect
import json
from pathlib import Path

import click

from casewright.checks.registry import built_in_checks
from casewright.cli.main import cli
from casewright.project.schema import suite_schema

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "<!-- Written by scripts/write_reference.py. -->"


def command_sections(command, name, parent=None):
    context = click.Context(command, parent, name, terminal_width=96)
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


def pages():
    checks = sorted(built_in_checks(), key=lambda check: check.name)
    intro = (
        "Defaults are in brackets. [Suites](../suites.md#checks) shows how options are written.\n"
    )
    return {
        "docs/reference/commands.md": "\n".join(
            [f"{NOTICE}\n# Commands\n", *command_sections(cli, "casewright")]
        ),
        "docs/reference/checks.md": "\n".join(
            [f"{NOTICE}\n# Checks\n", intro, *map(check_section, checks)]
        ),
        "src/casewright/suite.schema.json": json.dumps(suite_schema(), indent=2) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (ROOT / name).parent.mkdir(exist_ok=True)
        (ROOT / name).write_text(text, encoding="utf-8")

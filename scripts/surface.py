"""The public surface: every name, argument, command, flag, check and suite key.

    python scripts/surface.py

That adds what is new to tests/promises/surface.txt. It never removes an entry, as a released one
must keep working. A line there has an owner, then its flags, keys, `.attributes` or parameters,
with the position of each that can be given by position.
"""

import dataclasses
import inspect
from importlib.metadata import metadata
from itertools import groupby
from pathlib import Path
from typing import is_typeddict

import click
from pydantic import BaseModel

import casewright
from casewright.authoring.generation_tasks import GenerateOptions
from casewright.checks.registry import built_in_checks
from casewright.cli.main import cli
from casewright.formats.tables.options import ImportOptions
from casewright.regression.gate_limits import Limits
from casewright.runs.options import EvaluateOptions, RunOptions
from casewright.suites.schema import suite_schema

PINNED = Path(__file__).resolve().parent.parent / "tests/promises/surface.txt"
MODULES = casewright, casewright.curate, casewright.privacy, casewright.middleware

#: Whose fields a function's `**keywords` are.
KEYWORDS = {
    "run_suite": RunOptions,
    "arun_suite": RunOptions,
    "evaluate": EvaluateOptions,
    "gate": Limits,
    "generate_suites": GenerateOptions,
    "import_cases": ImportOptions,
    "import_suite": ImportOptions,
}
#: The methods and properties that the manual shows. Any other is the library's own.
MEMBERS = {
    "Case": "replace review_status to_data",
    "Chat": "params turns warnings send correct drop save close",
    "Finding": "check field",
    "PIIMasker": "mask_case mask_ids mask_value scan_case scan_value",
    "Report": "exit_code summary complete by_case trials_of to_data",
    "RunStore": "runs find report baseline baselines set_baseline clear_baseline",
    "Suite": "case replace expectations content_hash foreign to_data",
    "SuiteStore": "approve get load_suite export verify versions",
    "Trace": "input output replies calls turn turn_count steps tokens cost_usd latency_ms to_data",
    "Trial": "to_data",
}


def public_objects():
    """Each with its module."""
    for module in MODULES:
        for name in sorted(module.__all__):
            if not inspect.ismodule(found := getattr(module, name)):
                yield module, name, found


def fields_of(cls):
    if is_typeddict(cls):
        return list(cls.__annotations__)
    if issubclass(cls, BaseModel):
        return list(cls.model_fields)
    return [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def members_of(cls):
    return {name: getattr(cls, name) for name in MEMBERS.get(cls.__name__, "").split()}


def parameters_of(function):
    hidden = ("self", "traits")  # `check` takes `traits` from the built-in checks alone.
    found = [p for p in inspect.signature(function).parameters.values() if p.name not in hidden]
    if more := KEYWORDS.get(function.__name__):
        *found, _ = found
        names = (name for name in fields_of(more) if name not in {p.name for p in found})
        found += (inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=...) for n in names)
    return found


def call_entries(name, function):
    yield name, ""
    for place, parameter in enumerate(parameters_of(function), 1):
        by_place = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        yield name, f"{place}:{parameter.name}" if by_place else parameter.name


def python_entries():
    for module, name, found in public_objects():
        name = f"{module.__name__}.{name}"
        if not inspect.isclass(found):
            yield from call_entries(name, found)
            continue
        if not issubclass(found, BaseModel):
            yield from call_entries(name, found)
        if found not in (casewright.Case, casewright.Suite):  # Theirs are the suite's keys.
            yield from ((name, f".{field}") for field in fields_of(found))
        for member, value in members_of(found).items():
            if callable(value):
                yield from call_entries(f"{name}.{member}", value)
            else:
                yield name, f".{member}"


def command_entries(command, name):
    yield name, ""
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield name, flag
                yield from ((name, f"{flag}={c}") for c in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from command_entries(command.get_command(context, child), f"{name} {child}")


def suite_entries():
    for check in built_in_checks():
        yield f"check {check.name}", ""
        yield from ((f"check {check.name}", f.alias) for f in check.options.model_fields.values())
    schema = suite_schema()
    for name, part in {"Suite": schema, **schema["$defs"]}.items():
        if name != "Expect":
            yield from ((f"keys of {name}", key) for key in part.get("properties", ()))


def entries():
    """Pairs of an owner and one thing that it has, or "" for the owner itself."""
    extras = set(metadata("casewright").get_all("Provides-Extra")) - {"bench", "lint", "test"}
    found = {*python_entries(), *command_entries(cli, "casewright"), *suite_entries()}
    found |= {("extras", extra) for extra in extras}
    return found | {(owner, "") for owner, _ in found}


def pinned():
    lines = (line.partition(":") for line in PINNED.read_text(encoding="utf-8").splitlines())
    return {(owner, item) for owner, _, items in lines for item in ("", *items.split())}


if __name__ == "__main__":
    owners = groupby(sorted(pinned() | entries()), key=lambda entry: entry[0])
    lines = (f"{owner}:{' '.join(item for _, item in own)}\n" for owner, own in owners)
    PINNED.write_text("".join(lines), encoding="utf-8")

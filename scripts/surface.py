"""The public surface: every name, argument, command, flag, check and suite key.

    python scripts/surface.py

That adds what is new to tests/promises/surface.txt. It never removes a line, as a released one
must keep working.
"""

import dataclasses
import inspect
from functools import cached_property
from importlib.metadata import metadata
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
#: Members of public classes that only the library itself is meant to use.
INTERNAL = {
    "Case": {"has_opening", "input_hash", "lineage", "script", "stimulus"},
    "Chat": {"put_aside", "require_savable"},
    "PIIMasker": {"mask_settings", "mask_trial"},
    "Report": {"heading"},
    "RunStore": {"is_being_written", "trials"},
    "Suite": {"case_hash", "in_folder", "read_from", "repetitions_of", "settings", "stamped"},
    "SuiteStore": {"references"},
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
    """Its methods and properties, and those that it inherits from this package."""
    own = (base for base in reversed(cls.__mro__) if base.__module__.startswith("casewright"))
    return {
        name: getattr(cls, name)
        for base in own
        for name, member in vars(base).items()
        if not name.startswith(("_", "model_")) and name not in INTERNAL.get(cls.__name__, ())
        if inspect.isfunction(member)
        or isinstance(member, property | cached_property | classmethod)
    }


def parameters_of(function):
    found = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    if more := KEYWORDS.get(function.__name__):
        *found, _ = found
        names = (name for name in fields_of(more) if name not in {p.name for p in found})
        found += (inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=...) for n in names)
    return found


def call_lines(name, function):
    yield name
    for place, parameter in enumerate(parameters_of(function), 1):
        by_place = parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        yield f"{name}({parameter.name})" + f" at {place}" * by_place


def python_lines():
    for module, name, found in public_objects():
        name = f"{module.__name__}.{name}"
        if not inspect.isclass(found):
            yield from call_lines(name, found)
            continue
        yield from [name] if issubclass(found, BaseModel) else call_lines(name, found)
        yield from (f"{name}.{field}" for field in fields_of(found))
        for member, value in members_of(found).items():
            path = f"{name}.{member}"
            yield from call_lines(path, value) if callable(value) else [path]


def command_lines(command, name):
    yield name
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"{name} {flag}"
                yield from (f"{name} {flag} {c}" for c in getattr(parameter.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for child in command.list_commands(context):
            yield from command_lines(command.get_command(context, child), f"{name} {child}")


def suite_lines():
    for check in built_in_checks():
        yield f"check {check.name}"
        yield from (f"check {check.name}: {f.alias}" for f in check.options.model_fields.values())
    schema = suite_schema()
    for name, part in {"Suite": schema, **schema["$defs"]}.items():
        if name != "Expect":
            yield from (f"key {name}.{key}" for key in part.get("properties", ()))


def lines():
    extras = set(metadata("casewright").get_all("Provides-Extra")) - {"bench", "lint", "test"}
    found = *python_lines(), *command_lines(cli, "casewright"), *suite_lines()
    return {*found, *(f"extra {extra}" for extra in extras)}


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | lines())), encoding="utf-8")

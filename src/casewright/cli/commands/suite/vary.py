"""`casewright suite vary`. The work is in `casewright.cases.variations`.

With `--faults`, it is in `casewright.authoring.fault_cases`.
"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import show_json, show_next, show_written, warn
from casewright.errors import count, some


@click.command()
@options.file
@click.option(
    "--per-case", default=2, show_default=True, help="Variants of each original, at most."
)
@options.repeatable(
    "--kind",
    "kinds",
    "KIND",
    "lowercase, uppercase, whitespace, punctuation, typo or prefix; else any. With --faults: "
    "lost_reply, exception, timeout, rate_limit, malformed or empty.",
)
@click.option("--faults", is_flag=True, help="Make a tool fail, in place of retyping the input.")
@options.repeatable("--tool", "tools", "TOOL", "With --faults, the tool that is to fail.")
@options.repeatable(
    "--idempotency-key",
    "keys",
    "TOOL=ARG",
    "With --faults: a retry with the same ARG is not a second write.",
)
@click.option("--seed", default=0, show_default=True, help="The same seed gives the same variants.")
@options.editing
@options.as_json
def vary(
    file: Path, save: Path | None, force: bool, dry_run: bool, as_json: bool, **settings: Any
) -> None:
    """Add variants of the cases in FILE that are typed differently, or in which a tool fails.

    Each has its original's split, and needs review. Running it again adds nothing.
    """
    from casewright.authoring.fault_cases import FAULT_KINDS, generate_fault_cases, unfit_for_faults
    from casewright.cases.variations import generate_variations
    from casewright.suites.transaction import edit_suite

    faults, tools, keys = (settings.pop(name) for name in ("faults", "tools", "keys"))
    change = partial(generate_variations, **settings)
    if faults := faults or not set(FAULT_KINDS).isdisjoint(settings["kinds"]):
        del settings["seed"]  # Nothing about them is random.
        change = partial(
            generate_fault_cases, tools=tools, idempotency_keys=_by_tool(keys), **settings
        )
    elif tools or keys:
        raise click.UsageError("--tool and --idempotency-key need --faults")
    edit = edit_suite(file, change, save=save, dry_run=dry_run, force=force)
    for why, ids in unfit_for_faults(edit.before).items() if faults else ():
        warn(f"made no fault case of {some(ids)}: {why}")
    added = edit.added
    if as_json:
        return show_json(edit.to_data() | {"added": added})
    show_written(edit.path, edit.diff, f"added {count(len(added), 'variant')}", dry_run)
    if added and not dry_run:
        show_next("suite", "review", edit.path, "--reviewer", "NAME")


def _by_tool(keys: tuple[str, ...]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for tool, _, argument in (key.partition("=") for key in keys):
        if not (tool and argument):
            raise click.UsageError("write --idempotency-key as TOOL=ARG")
        found.setdefault(tool, []).append(argument)
    return found

"""The flags of `suite from-traces` that say an incident's right outcome, and their output."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_options import parse_assignment
from casewright.cli.new_cases import show_added
from casewright.cli.output import note, show, show_json, show_next, warn
from casewright.errors import CasewrightError, some

if TYPE_CHECKING:
    from casewright.ingest.incident import Guard
    from casewright.ingest.incident_case import RightOutcome

_EFFECT = re.compile(r"\s*([^\s=({]+)\s*(?:[=\s]?\s*(\{.*\})|\(\s*(\{.*\})?\s*\))?\s*", re.DOTALL)
#: For each check: its flag, its metavar, and its help.
_CHECKS = {
    "states": ("--states", "VALUE", "The reply must give this id, amount or date."),
    "contains": ("--contains", "TEXT", "The reply must hold this text."),
    "not_contains": ("--not-contains", "TEXT", "No reply may hold this text."),
    "tools": ("--required-tool", "TOOL", "It must be called."),
    "forbidden_tools": ("--forbidden-tool", "TOOL", "It must not be called."),
}


def _effect(text: str) -> dict[str, Any]:
    from casewright.files import yaml_text

    hint = "write it like 'issue_refund={order_id: B204, amount: 42.5}'"
    if not (parts := _EFFECT.fullmatch(text)):
        raise CasewrightError("--effect takes a tool and its arguments", hint)
    if not (written := parts[2] or parts[3]):
        return {"tool": parts[1]}
    try:
        args = yaml_text.parse(written)
    except (CasewrightError, UnicodeEncodeError):
        raise CasewrightError(f"--effect {parts[1]}: cannot read its arguments", hint) from None
    return {"tool": parts[1], "args": args}


def _outcome(
    no_effects: bool,
    keep_effects: bool,
    effects: tuple[str, ...],
    assignments: tuple[str, ...],
    **checks: tuple[str, ...],
) -> RightOutcome | None:
    expect = {name: list(given) for name in _CHECKS if (given := checks[f"expect_{name}"])}
    if not (no_effects or keep_effects or effects or expect or assignments):
        return None
    if no_effects + keep_effects + bool(effects) > 1:
        raise CasewrightError("give only one of --no-effects, --effect and --keep-effects")
    from casewright.ingest.incident_case import RightOutcome

    changes = dict(map(parse_assignment, assignments))
    if keep_effects:
        return RightOutcome("recorded", expect, changes)
    listed = list(map(_effect, effects)) if no_effects or effects else None
    return RightOutcome(listed, expect, changes)


right_outcome = options.gathered(
    "outcome",
    _outcome,
    click.option("--no-effects", is_flag=True, help="Incident: it should have written nothing."),
    options.repeatable("--effect", "effects", "TOOL={ARGS}", "Incident: a write it should make."),
    click.option("--keep-effects", is_flag=True, help="Incident: its writes were right."),
    *(
        options.repeatable(
            flag, f"expect_{name}", metavar, f"Incident: {text[0].lower()}{text[1:]}"
        )
        for name, (flag, metavar, text) in _CHECKS.items()
    ),
    options.repeatable("--set", "assignments", "PATH=VALUE", "Incident: any field or check."),
)


def show_guard(guard: Guard, as_json: bool) -> None:
    """Print the case that an incident became, and whether it is red on today's agent."""
    from casewright.reports.wording import reasons_of

    for notice in guard.notices:
        warn(notice)
    if as_json:
        return show_json(guard.to_data())
    show_added(guard.added, next_command="")
    # In a dry run, stdout holds the diff alone.
    write = note if guard.added.dry_run else show
    if guard.wrong_writes:
        write(f"{guard.id} forbids the recorded {some(guard.wrong_writes)}")
    if guard.superseded:
        write(f"disabled {some(guard.superseded)}, which expected what that run did")
    if guard.added.dry_run:
        return
    failed = [trial for trial in guard.trials if trial.status == "failed"]
    errors = [trial for trial in guard.trials if trial.status == "error"]
    if failed:
        show(f"{guard.id} is red on today's agent: {len(failed)} of {len(guard.trials)} failed")
        show(f"  {reasons_of(failed[0])[0]}")
        show("Fix the agent. Then this adds its new reads; name undeclared ones with --read TOOL:")
    elif guard.verdict == "green":
        warn(
            f"{guard.id} is green on today's agent in {len(guard.trials)} trials; unless that is "
            "fixed already, the case guards nothing, or the fault needs more --repetitions"
        )
    elif reason := reasons_of(errors[0])[0] if errors else guard.not_replayed:
        warn(f"cannot tell whether {guard.id} is red on today's agent: {reason}")
    extend = ["--tools", "extend"] if failed or any(t.refused_reads for t in errors) else []
    show_next("run", guard.added.path, "--case", guard.id, *extend)

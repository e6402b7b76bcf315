"""`casewright suite stabilize`. The work is in `casewright.stability.stabilize`."""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import exit_with, note, show, show_json, show_next, warn
from casewright.cli.progress import ProgressBar
from casewright.cli.run_output import mask_log_for
from casewright.errors import count, some

if TYPE_CHECKING:
    from casewright.stability.result import Stabilized

_MOST_REASONS = 3


@click.command()
@options.file
@picking(every="Every case, and not only those that await review.")
@click.option("--repetitions", default=5, show_default=True, help="Trials of a case in each round.")
@click.option(
    "--tools",
    type=click.Choice(["replay", "extend"]),
    default="replay",
    show_default=True,
    help="With extend, missing reads run for real, and are added.",
)
@options.repeatable("--read", "reads", "TOOL", "With extend: it only reads, so it may run.")
@click.option("--facts/--no-facts", default=True, help="Learn facts, at 30 trials a case.")
@click.option("--agent", metavar="MODULE:FUNCTION|URL", help="In place of the suite's.")
@options.dry_run
@options.as_json
def stabilize(file: Path, picker: CasePicker, as_json: bool, **how: Any) -> None:
    """Replay the new cases of the suite FILE a few times, and fit them to the right runs.

    It frees reworded arguments, lends missing reads from other cases, and expects the facts that
    every right reply states. Ids, amounts, choices and critical checks stay. Exits 1 if a trial
    still fails, and 3 if none does but some cannot be judged.
    """
    from casewright.stability.stabilize import stabilize_suite
    from casewright.suites.load import load_suite

    select = None if picker.is_empty else picker.selection
    with redirect_stdout(sys.stderr), ProgressBar() as bar:
        if file.is_file():
            mask_log_for(load_suite(file))
        result = stabilize_suite(file, select, progress=bar.trial_finished, **how)
    for warning in result.warnings:
        warn(warning)
    if result.without_snapshot:
        warn(f"not run, for want of a snapshot: {some(result.without_snapshot)}")
    if as_json:
        show_json(result.to_data())
    else:
        if result.diff or how["tools"] != "extend":  # Its warnings say what extending added.
            show(result.diff.removesuffix("\n") or "no change")
        # In a dry run, stdout holds the diff alone.
        for line in _summary(result):
            (note if result.dry_run else show)(line)
        _suggest_next(result, select is not None, how)
    exit_with(result.exit_code)


def _summary(result: Stabilized) -> list[str]:
    statuses = [case.status for case in result.cases]
    found = (f"{n:,} {s}" for s in ("stable", "flaky", "failing") if (n := statuses.count(s)))
    place = "dry run, nothing written" if result.dry_run else result.path
    lines = [f"{place}: {count(len(statuses), 'case')}: {', '.join(found)}"]
    for tool, path, ids in result.arguments:
        scope = f"in {some(ids)}, as other cases rely on it" if ids else "in any case"
        lines.append(f"  {tool}({path}) varies, and is no longer matched {scope}")
    if stating := [case.id for case in result.cases if case.facts]:
        lines.append(f"  facts that every right reply states are now expected in {some(stating)}")
    if borrowers := [case.id for case in result.cases if case.lent_reads]:
        lines.append(f"  missing reads were lent to {some(borrowers)}")
    for case in result.cases:
        if case.status != "stable" or case.missing_reads:
            verdict = "cannot pass" if case.status == "failing" else case.status
            lines.append(f"{case.id}: {verdict}, {case.passed} of {case.trials} trials passed")
            lines += (f"  {reason}" for reason in case.reasons[:_MOST_REASONS])
            if case.missing_reads:
                lines.append(f"  missing reads: {some(case.missing_reads, _MOST_REASONS)}")
    return lines


def _suggest_next(result: Stabilized, was_chosen: bool, how: dict[str, Any]) -> None:
    if result.dry_run:
        return
    if (lacking := [case for case in result.cases if case.missing_reads]) and not how["reads"]:
        tools = sorted({read.partition("(")[0] for case in lacking for read in case.missing_reads})
        words = [word for tool in tools for word in ("--read", tool)]
        words += ["--agent", how["agent"]] if how["agent"] else []
        words += [case.id for case in lacking] if was_chosen else []
        show("If those tools only read, `run --tools extend` runs them for real. So does this:")
        show_next("suite", "stabilize", result.path, "--tools", "extend", *words)
    elif not result.exit_code:
        show_next("suite", "review", "--reviewer", "NAME", result.path)

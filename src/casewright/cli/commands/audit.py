"""`casewright audit`. The work is in `casewright.audits.audit`."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from casewright.cli import options
from casewright.cli.output import exit_with, note, show, show_dry_run, show_json, show_next, warn
from casewright.cli.run_output import mask_log_for
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.audits.result import Audit
    from casewright.audits.strength.measure import JudgeCost


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@click.option("--report", metavar="REPORT", help="A file or a run. By default, the suite's last.")
@options.selection
@options.repeatable(
    "--side-effect",
    "side_effects",
    "TOOL",
    "A tool that changes something, in place of a guess from the names.",
)
@click.option("--min-strength", type=float, metavar="SHARE", help="Exit 1 below it; 0 to 1.")
@click.option("--judged", is_flag=True, help="Put survivors to the judge, after showing the cost.")
@click.option("--judge", metavar="MODEL", help="In place of the suite's.")
@click.option("--max-spend-usd", type=float, metavar="USD", help="The most that it may cost.")
@click.option("--all", "every", is_flag=True, help="Show every survivor, and every gap.")
@click.option("--fix", is_flag=True, help="Add the suggested checks, for review.")
@click.option(
    "--traces",
    multiple=True,
    type=options.PATH,
    metavar="PATH",
    help="Also find what these traces do that has no case. A file or a folder; repeatable.",
)
@click.option("--since", metavar="TIME", help="Only traces from this date or time on (UTC).")
@click.option("--semantic", is_flag=True, help="Compare requests by meaning. Needs `local`.")
@click.option("--semantic-model", metavar="NAME", help="Another embedding model, or its folder.")
@click.option(
    "--similarity",
    type=float,
    metavar="COSINE",
    help="From which a case covers a request.  [default: 0.35, or 0.7 by meaning]",
)
@click.option(
    "--min-gap",
    type=int,
    metavar="N",
    help="The fewest conversations in a path or a kind of request.  [default: 1 in 500]",
)
@click.option("--names", is_flag=True, help="Add a model that finds more names.")
@click.option("--fill-gaps", is_flag=True, help="Add a masked case for each gap, for review.")
@click.option("--html", type=options.PATH, metavar="FILE", help="Write the audit as a page.")
@click.option("--mask/--no-mask", default=True, help="Mask the run in the page. On by default.")
@options.editing
@options.as_json
def audit(
    source: str,
    store: Path | None,
    side_effects: tuple[str, ...],
    traces: tuple[Path, ...],
    every: bool,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure whether SUITE could have gone red, and what it has no case for.

    It damages the traces of passing trials the way agents go wrong, and scores them again without
    calling the agent. For what survives, it suggests a check. With --traces, it ranks the tools,
    tool paths and kinds of request in production that have no case, and needs no run.
    """
    from casewright.audits.audit import audit
    from casewright.suites.load import load_suite

    suite = load_suite(source, store=store)
    mask_log_for(suite, given["mask"])
    given |= {"side_effects": side_effects or None, "traces": traces or None}
    result = audit(suite, before_judging=_show_cost, **given)
    added = result.coverage.added if result.coverage else []
    change = count(len(added), "case")
    if given["fix"]:
        change = f"checks to {count(len(result.fixed), 'case')}"
    for warning in result.warnings:
        warn(warning)
    if as_json:
        show_json(result.to_data())
    elif given["dry_run"]:
        show_dry_run(result.diff, f"would add {change}")
    else:
        _show_result(result, every or bool(given["select"].cases))
        if given["html"]:
            show(f"report saved to {given['html']}")
        if given["fix"] or given["fill_gaps"]:
            path = given["save"] or source
            show(f"{path}: added {change}")
            if result.fixed or added:
                show_next("suite", "review", path, "--reviewer", "NAME")
        elif suite.file and result.coverage and result.coverage.gaps:
            show_next("audit", source, *_gap_flags(given), "--fill-gaps", "--dry-run")
        elif suite.file and result.strength and result.strength.fixable:
            report = ("--report", given["report"]) if given["report"] else ()
            show_next("audit", source, *report, "--fix", "--dry-run")
    exit_with(result.exit_code)


def _gap_flags(given: dict[str, Any]) -> Iterator[object]:
    """Yield the flags that decided the gaps, so that another audit finds the same."""
    for path in given["traces"]:
        yield from ("--traces", path)
    for name in ("report", "since", "semantic_model", "similarity", "min_gap"):
        if given[name]:
            yield from (f"--{name.replace('_', '-')}", given[name])
    yield from (f"--{name}" for name in ("semantic", "names") if given[name])
    for name, values in given["select"].to_data().items():
        for value in values:
            yield from (f"--{name.replace('_', '-').removesuffix('s')}", value)


def _show_result(result: Audit, every: bool) -> None:
    from casewright.audits.terminal import coverage_lines, fault_line, strength_lines

    if result.strength:
        show("\n".join(strength_lines(result.strength, every)))
    if result.coverage:
        gap = [""] if result.strength else []
        show("\n".join([*gap, *coverage_lines(result.coverage, every)]))
    if result.faults:
        show(fault_line(result.faults))
    if result.min_strength is not None:
        verdict = {0: "is met", 1: "is not met", 3: "cannot be shown: evidence is missing"}
        show(f"The minimum of {result.min_strength * 100:g}% {verdict[result.exit_code]}.")


def _show_cost(cost: JudgeCost) -> None:
    price = "at an unknown price" if cost.usd is None else f"for about {cost.usd:.2f} USD"
    note(f"The judge will be asked up to {count(cost.calls, 'time')}, {price}.")
    if sys.stdin.isatty() and sys.stderr.isatty():
        click.confirm("Go on?", abort=True, err=True)

"""`casewright check`. The work is in `casewright.suites.load`."""

from __future__ import annotations

from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import exit_with, show, show_json, warn
from casewright.errors import CasewrightError, count


@click.command()
@click.argument("source", metavar="SUITE")
@options.store
@options.as_json
def check(source: str, store: Path | None, as_json: bool) -> None:
    """Find every problem in SUITE. Its `imports` are imported, but its agent is not."""
    from casewright.core.outcome import quarantine_warnings
    from casewright.runs.models import lacking_models
    from casewright.scoring.case_scorer import is_runnable
    from casewright.suites.load import check_suite, foreign_warnings, unmapped_in

    try:
        suite = check_suite(source, store=store)
    except CasewrightError as error:
        if not as_json:
            raise
        problems = [problem.to_data() for problem in error.problems]
        show_json({"valid": False, "problems": problems})
        exit_with(error.exit_code)
    for text in quarantine_warnings(filter(is_runnable, suite.cases)):
        warn(text)
    # Not faults of the file, since `run --judge` can supply what is missing.
    warnings = [*foreign_warnings(suite), *map(str, lacking_models(suite, suite.cases))]
    unmapped = [problem.to_data() for problem in unmapped_in(suite)]
    content_hash = suite.content_hash()
    if as_json:
        about = {"name": suite.name, "version": suite.version, "hash": content_hash}
        found = {"valid": True, "problems": [], "warnings": warnings, "unmapped": unmapped}
        found["format"] = suite.foreign.format if suite.foreign else "casewright"
        return show_json(found | {"suite": about, "cases": len(suite.cases)})
    for warning in warnings:
        warn(warning)
    disabled = sum(case.disabled for case in suite.cases)
    cases = count(len(suite.cases), "case") + (f" ({disabled:,} disabled)" if disabled else "")
    read_as = f", read as {suite.foreign.format}" if suite.foreign else ""
    show(f"{source} is valid{read_as}: {cases}, hash {content_hash[:12]}")
    if blocked := sum("unmapped" in suite.expectations(case) for case in suite.cases):
        show(f"{count(blocked, 'case')} cannot pass, for an expectation that was not carried over")

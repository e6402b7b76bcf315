"""`casewright compare`.

The work is in `casewright.regression.compare` and `casewright.online.compare_arms`.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import (
    exit_with,
    is_logged,
    paint,
    set_log_policy,
    show_json,
    show_painted,
    warn,
)
from casewright.cli.run_output import mask_log_for

_arms = options.together(
    options.repeatable(
        "--traces",
        "traces",
        "PATH",
        "A/B: traces that casewright.assign stamped.",
        type=options.PATH,
    ),
    click.option("--suite", metavar="SUITE", help="A/B: score with its general checks."),
    options.store,
    click.option("--experiment", metavar="NAME", help="A/B: where several have these arms."),
    click.option("--feedback", type=options.PATH, metavar="FILE", help="A/B: users' feedback."),
    options.repeatable(
        "--better",
        "better",
        "SCORE=higher|lower",
        "A/B: which way is good for a score on the traces.",
        callback=options.pairs(),
    ),
    options.repeatable("--without", "without", "CHECK", "A/B: skip it."),
    click.option(
        "--weights", type=float, nargs=2, metavar="OLD NEW", help="A/B: for unstamped traces."
    ),
    click.option("--since", metavar="TIME", help="A/B: traces from this date or time on (UTC)."),
    click.option("--until", metavar="TIME", help="A/B: traces before this date or time."),
    click.option("--judge", metavar="MODEL", help="A/B: in place of the suite's."),
    click.option("--max-spend-usd", type=float, metavar="USD", help="A/B: on the judge."),
)


@click.command()
@click.argument("old")
@click.argument("new")
@click.option("--allow-removed", is_flag=True, help="Accept that NEW lacks some of OLD's cases.")
@click.option("--all", "everything", is_flag=True, help="Every case, and each group's figures.")
@options.mask
@_arms
@options.as_json
def compare(
    old: str,
    new: str,
    everything: bool,
    allow_removed: bool,
    mask: bool,
    as_json: bool,
    **arms: Any,
) -> None:
    """Show how NEW differs from OLD. Each is a report file, or a run in the history.

    With --traces, they are the names of two arms of an A/B test. With --suite alone, each is a
    file or folder of one arm's traces.

    Exits 1 for a regression, and 3 if the trials are too few to tell or could not be judged.
    """
    if arms["traces"] or arms["suite"] is not None:
        _compare_arms(old, new, as_json, **arms)
    if stray := [name for name, value in arms.items() if value not in (None, (), {})]:
        raise click.UsageError(f"--{stray[0].replace('_', '-')} needs --traces or --suite")
    from casewright.regression.compare import compare_reports, reports_to_compare
    from casewright.reports.comparison import comparison_lines
    from casewright.suites.masking_policy import policy_for

    reports = reports_to_compare(old, new)
    set_log_policy(policy := policy_for(*reports, mask=mask and (as_json or is_logged())))
    comparison = compare_reports(*reports, gating=False, allow_removed=allow_removed)
    comparison = policy.mask_comparison(comparison)
    if as_json:
        show_json(comparison.to_data(), as_is=True)
    else:
        show_painted(comparison_lines(comparison, paint, everything))
    exit_with(comparison.exit_code)


def _compare_arms(
    old: str, new: str, as_json: bool, suite: str | None, store: Path | None, **settings: Any
) -> None:
    from casewright.online.compare_arms import compare_arms
    from casewright.online.terminal import experiment_lines
    from casewright.suites.load import load_suite

    loaded = None if suite is None else load_suite(suite, store=store)
    mask_log_for(loaded)
    comparison = compare_arms(old, new, suite=loaded, **settings)
    for warning in comparison.warnings:
        warn(warning)
    if as_json:
        show_json(comparison.to_data())
    else:
        show_painted(experiment_lines(comparison, paint))
    exit_with(comparison.exit_code)

"""`casewright gate`. The work is in `casewright.regression.gate`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import exit_with, paint, show_json, show_painted, warn
from casewright.cli.running import against_baseline
from casewright.reports.text import one_line, printable

_STATUS = {"held": "passed", "broken": "failed", "undecided": "error"}


def _limit_by_name(flag: str, metavar: str, text: str) -> options.Decorator:
    name = flag.removeprefix("--").replace("-", "_")
    return options.repeatable(flag, name, metavar, text, callback=options.pairs(float))


@click.command()
@click.argument("report")
@click.option("--min-pass-rate", type=float, metavar="RATE", help="0 to 1. By default, 1.")
@_limit_by_name("--min-tag-pass-rate", "TAG=RATE", "Among the trials with this tag.")
@_limit_by_name("--min-check-pass-rate", "CHECK=RATE", "Among this check's results.")
@_limit_by_name("--min-score", "CHECK=MEAN", "This check's mean score, from 0 to 1.")
@click.option("--min-average-score", type=float, metavar="MEAN", help="Over all checks.")
@click.option("--max-failed-cases", type=int, metavar="N", help="Cases with a failed trial.")
@click.option("--max-average-latency-ms", type=float, metavar="MS", help="Over all trials.")
@click.option("--max-total-cost-usd", type=float, metavar="USD", help="Of the agent's model calls.")
@against_baseline
@click.option("--no-regression", is_flag=True, help="By the run's own baseline, or --baseline.")
@click.option("--max-pass-rate-drop", type=float, metavar="RATE", help="0.02 allows two points.")
@_limit_by_name("--max-score-drop", "CHECK=DROP", "In this check's mean score.")
@click.option("--max-cost-increase", type=float, metavar="SHARE", help="0.1 allows 10% more.")
@click.option("--max-latency-increase", type=float, metavar="SHARE", help="Of the mean latency.")
@click.option("--max-steps-increase", type=float, metavar="SHARE", help="Of the mean model calls.")
@click.option("--config", type=options.PATH, metavar="FILE", help="Limits in YAML or JSON.")
@options.as_json
def gate(report: str, config: Path | None, as_json: bool, **limits: Any) -> None:
    """Hold REPORT, a file or a run in the history, to limits.

    Exits 1 if a limit is broken or the run is unfinished, and 3 if a limit fails only because
    trials could not be judged or measured. Drops and increases are from the baseline, on the cases
    that both runs share. With a baseline, --no-regression always applies, in place of the default
    pass rate. No limit excuses a critical check or a broken pass rule.
    """
    from casewright.regression.gate import gate

    result = gate(report, config=config, **limits)
    for note in result.notes:
        warn(note)
    if as_json:
        show_json(result.to_data())
    else:
        lines = [
            f"{paint(f'{r.outcome:<9}', _STATUS[r.outcome])} {one_line(r.name)}: "
            + printable(r.reason)
            for r in result.results
        ]
        verdict = {0: "passed", 1: "failed", 3: "did not pass: evidence is missing"}
        show_painted([*lines, f"The gate {verdict[result.exit_code]}."])
    exit_with(result.exit_code)

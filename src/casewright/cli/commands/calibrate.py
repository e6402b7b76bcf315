"""`casewright calibrate`. The work is in `casewright.calibration.calibrate`."""

from __future__ import annotations

from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import exit_with, is_logged, set_log_policy, show, show_json, warn
from casewright.cli.progress import ProgressBar


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="[REPORT] LABELS")
@click.option("--judge", metavar="MODEL", help="Ask this judge now: `local`, or provider:name.")
@click.option("--base-url", metavar="URL", help="Where that judge is served.")
@click.option("--judge-of", metavar="SUITE", help="Ask this suite's judge, with its settings.")
@click.option("--check", "--evaluator", "check", metavar="NAME", help="Only this check's labels.")
@options.label_split
@click.option("--threshold", type=float, metavar="SCORE", help="Let scores decide, from this up.")
@click.option("--min-agreement", type=float, metavar="RATE", help="Exit 1 below this.")
@click.option("--max-false-pass-rate", type=float, metavar="RATE", help="Exit 1 above this.")
@click.option("--max-spend-usd", type=float, metavar="USD", help="The most the judge may cost.")
@click.option("--cache/--no-cache", default=True, help="Reuse the judge's earlier verdicts.")
@click.option(
    "--show",
    "most_shown",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    metavar="N",
    help="Disagreements of each kind to print.",
)
@click.option("--save", type=options.PATH, metavar="FILE", help="Write the result as JSON.")
@click.option(
    "--tune-threshold",
    "save_threshold",
    type=options.PATH,
    metavar="FILE",
    help="Write the best threshold as JSON.",
)
@options.mask
@options.as_json
def calibrate(
    files: tuple[str, ...],
    judge: str | None,
    base_url: str | None,
    judge_of: str | None,
    most_shown: int,
    as_json: bool,
    **settings: Any,
) -> None:
    """Measure a judge against the people's verdicts in LABELS.

    The judge's verdicts come from --judge; or from REPORT, a file or a run in the history; or
    else from the records themselves. Exits 1 if a limit is broken, and 3 if a record could not be
    judged.
    """
    if len(files) > 2:
        raise click.UsageError("give LABELS, or REPORT and then LABELS")
    if (judge and judge_of) or (base_url and not judge):
        raise click.UsageError("give --judge, with or without --base-url, or else --judge-of")
    from casewright.calibration.calibrate import calibrate, calibration_policy, mask_calibration
    from casewright.calibration.terminal import calibration_lines
    from casewright.suites.load import load_suite

    chosen: Any = {"model": judge, "base_url": base_url} if base_url else judge
    suite = load_suite(judge_of) if judge_of else None
    if suite and not (chosen := suite.judge):
        raise click.UsageError(f"{judge_of} has no `judge`")
    report = files[0] if len(files) == 2 else None
    policy = calibration_policy(report, suite, settings["mask"])
    set_log_policy(policy)
    with ProgressBar("judged") as bar:
        result = calibrate(
            files[-1], judge=chosen, report=report, suite=suite, progress=bar.update, **settings
        )
    for warning in result.warnings:
        warn(warning)
    if as_json or is_logged():
        result = mask_calibration(result, policy)
    if as_json:
        show_json(result.to_data(), as_is=True)
    else:
        show("\n".join(calibration_lines(result, most_shown)))
    exit_with(result.exit_code)

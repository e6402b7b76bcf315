"""`calibrate` and `labels`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.output import (
    follow,
    is_logged,
    leave,
    say,
    say_dry_run,
    say_json,
    say_table,
    warn,
)
from casewright.cli.progress import counting
from casewright.errors import count

_split = click.option("--split", metavar="NAME", help="Only the records in this split.")


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="[REPORT] LABELS")
@click.option("--judge", metavar="MODEL", help="Ask this judge now: `local`, or provider:name.")
@click.option("--base-url", metavar="URL", help="Where that judge is served.")
@click.option("--judge-of", metavar="SUITE", help="Ask this suite's judge, with its settings.")
@click.option("--check", "--evaluator", "check", metavar="NAME", help="Only this check's labels.")
@_split
@click.option("--threshold", type=float, metavar="SCORE", help="Let scores decide, from this up.")
@click.option("--min-agreement", type=float, metavar="RATE", help="Exit 1 below this.")
@click.option("--max-false-pass-rate", type=float, metavar="RATE", help="Exit 1 above this.")
@click.option("--max-spend-usd", type=float, metavar="USD", help="The most the judge may cost.")
@click.option("--cache/--no-cache", default=True, help="Reuse the judge's earlier verdicts.")
@click.option(
    "--show",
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
@click.option("--mask/--no-mask", default=True, help="Mask personal data. On by default.")
@options.as_json
def calibrate(
    files: tuple[str, ...],
    judge: str | None,
    base_url: str | None,
    judge_of: str | None,
    show: int,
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
    from casewright.project.calibrating import calibrate, calibration_policy
    from casewright.project.loading import load_suite
    from casewright.report.calibration import calibration_lines

    chosen: Any = {"model": judge, "base_url": base_url} if base_url else judge
    suite = load_suite(judge_of) if judge_of else None
    if suite and not (chosen := suite.judge):
        raise click.UsageError(f"{judge_of} has no `judge`")
    report = files[0] if len(files) == 2 else None
    policy = calibration_policy(report, suite)
    follow(policy if settings["mask"] else None)
    result = calibrate(
        files[-1], judge=chosen, report=report, suite=suite, progress=counting("judged"), **settings
    )
    for warning in result.warnings:
        warn(warning)
    if settings["mask"] and (as_json or is_logged()):
        result = policy.mask_calibration(result)
    if as_json:
        say_json(result.to_data(), as_is=True)
    else:
        say("\n".join(calibration_lines(result, show)))
    leave(result.exit_code)


@click.group()
def labels() -> None:
    """Summarise, split and export labelled sets."""


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@options.as_json
def summary(path: Path, as_json: bool) -> None:
    """Count the records by label, check, split and tag."""
    from casewright.project.labels import load_labels

    found = load_labels(path).summary()
    if as_json:
        return say_json(found)
    name = "@".join(filter(None, (found["name"], found["version"])))
    say(
        f"{name} ({found['hash'][:8]}): {count(found['records'], 'record')}, "
        f"{found['passed']:,} right, {found['failed']:,} wrong, {found['unlabelled']:,} unlabelled"
    )
    kinds = ("check", "split", "tag")
    rows = [(kind, *entry) for kind in kinds for entry in found[f"{kind}s"].items()]
    return say_table(("by", "name", "records"), rows)


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@click.option("--train", type=float, default=0.7, show_default=True, help="Its share.")
@click.option("--validation", type=float, default=0.15, show_default=True, help="Its share.")
@click.option("--test", type=float, default=0.15, show_default=True, help="Its share.")
@click.option("--seed", type=int, default=0, show_default=True, help="Another gives other splits.")
@click.option("--overwrite", is_flag=True, help="Also move the records that have a split.")
@options.editing
@options.as_json
def split(path: Path, as_json: bool, **settings: Any) -> None:
    """Assign records to train, validation and test, keeping each question's together."""
    from casewright.project.labels import split_labels

    edit = split_labels(path, **settings)
    sizes = edit.labels.summary()["splits"]
    names = ("train", "validation", "test")
    for name in names:
        if settings[name] and name not in sizes:
            warn(f"the split {name} is empty")
    told = ", ".join(f"{sizes.get(name, 0):,} {name}" for name in names)
    if as_json:
        say_json({"path": str(edit.path), "splits": sizes, "diff": edit.diff})
    elif settings["dry_run"]:
        say_dry_run(edit.diff, told)
    else:
        say(f"{edit.path}: {told}")


@labels.command()
@click.argument("path", metavar="LABELS", type=options.PATH)
@_split
@click.option("--save", type=options.PATH, metavar="FILE", help="By default they are printed.")
@options.force
@options.as_json
def export(path: Path, split: str | None, save: Path | None, force: bool, as_json: bool) -> None:
    """Write the labelled answers as samples, for `evaluate`."""
    from casewright.project.labels import export_labels

    samples = export_labels(path, save, split=split, force=force)
    if as_json or not save:
        say_json(samples, as_is=True)
    else:
        say(f"{save}: {count(len(samples), 'sample')}")

"""`init` and `demo`."""

from __future__ import annotations

import shlex
from contextlib import chdir
from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import say, say_next
from casewright.errors import CasewrightError

_DRAFT = "suites/support.yaml"
# A fixed masking key, so that the demo gives the same files every time. Keep a real one secret.
_INTO = f"--into {_DRAFT} --salt demo"

#: What each part of the demo shows, and its commands with the exit code that each must give.
_TOUR: dict[str, list[tuple[str, int]]] = {
    "Make cases from a spreadsheet, chat logs and feedback. Personal data is masked on the way.": [
        (f"suite import inputs/cases.csv --agent support_agent:run --save {_DRAFT}", 0),
        (f"suite from-traces inputs/chats.jsonl {_INTO}", 0),
        (f"suite from-feedback inputs/feedback.json {_INTO}", 0),
        (f"suite mask {_DRAFT} --check", 0),
    ],
    "Tidy and review the draft.": [
        (f"suite dedupe {_DRAFT} --drop", 0),
        (f"suite vary {_DRAFT} --per-case 1 --kind lowercase --kind prefix --seed 7", 0),
        (f"suite split {_DRAFT} --train 0.6 --validation 0.2 --test 0.2 --seed 1", 0),
        (f"suite review {_DRAFT} --all --status accepted --reviewer demo", 0),
    ],
    "Approve it as a version that can never change.": [
        (f"suite approve {_DRAFT} --store store --approver demo", 0),
        ("suite verify --store store", 0),
    ],
    "Run that version, and gate on it. Cases from the logs replay their recorded tool data.": [
        ("run support@1 --store store --repetitions 3 --name main --save reports/main.json", 0),
        ("gate reports/main.json", 0),
    ],
    "Would the suite catch a fault, and does it test what people ask?": [
        (
            f"audit {_DRAFT} --report main --traces inputs/chats.jsonl "
            "--traces inputs/last_week.jsonl --html reports/audit.html",
            0,
        ),
    ],
    "Now someone makes the agent skip a look-up.": [
        (
            "run support@1 --store store --agent support_agent:broken --name broken "
            "--baseline main --save reports/broken.json --html reports/broken.html",
            1,
        ),
        ("gate reports/broken.json", 1),
    ],
}


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default=".")
def init(folder: Path) -> None:
    """Write a starter suite that runs, its agent, and the schema for editors, in DIR or here."""
    from casewright.project.templates import create_starter

    for path in create_starter(folder):
        say(f"wrote {path}")
    say_next("run", folder / "suite.yaml")


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default="casewright-demo")
def demo(folder: Path) -> None:
    """Take a small support agent through the whole loop, offline, in the new folder DIR."""
    from casewright.cli.main import dispatch
    from casewright.project.templates import create_demo

    create_demo(folder)
    with chdir(folder):
        for number, (heading, commands) in enumerate(_TOUR.items(), 1):
            click.secho(f"\n{number}. {heading}", bold=True)
            for command, expected in commands:
                click.secho(f"\n$ casewright {command}", fg="cyan")
                if (code := dispatch(shlex.split(command), hints=False)) == 130:
                    raise KeyboardInterrupt
                if code != expected:
                    raise CasewrightError(f"the demo stopped: that exited {code}, not {expected}")
    click.secho("\nThe gate stopped the broken agent, as it would stop a build.", bold=True)
    say(f"The project is yours to play with: see {folder / 'README.md'}")
    say(f"Next: cd {shlex.quote(str(folder))} && casewright runs broken --case early-return")

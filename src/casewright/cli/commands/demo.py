"""`casewright demo`. The work is in `casewright.scaffold.create`."""

from __future__ import annotations

import shlex
from contextlib import chdir
from pathlib import Path

import click

from casewright.cli import options
from casewright.cli.output import show
from casewright.errors import CasewrightError

_DRAFT = "suites/support.yaml"
_LOGS = "inputs/chats.jsonl inputs/refunds.jsonl"
_CASE = "trace-cracked-lid"
# One trial at a time, and a fixed masking key, so that the demo does the same every time.
_RUN = "run support@1 --store store --concurrency 1"
#: What each part of the demo shows, and its commands with the exit code that each must give.
_TOUR: dict[str, list[tuple[str, int]]] = {
    "Turn chat logs into cases. Personal data is masked on the way.": [
        (f"suite from-traces {_LOGS} --agent support_agent:run --salt demo --save {_DRAFT}", 0),
    ],
    "Review them, and approve a version that can never change.": [
        (f"suite review {_DRAFT} --all --status accepted --reviewer demo", 0),
        (f"suite approve {_DRAFT} --store store --approver demo", 0),
    ],
    "Run it. The tools answer from the recordings, so no real refund is paid.": [
        (f"{_RUN} --repetitions 3 --name main --save reports/main.json", 0),
    ],
    "Now someone changes how the agent works out amounts.": [
        (
            f"{_RUN} --agent support_agent:broken --baseline main --name broken "
            "--save reports/broken.json --html reports/broken.html",
            1,
        ),
    ],
}


@click.command()
@click.argument("folder", metavar="[DIR]", type=options.PATH, default="casewright-demo")
def demo(folder: Path) -> None:
    """Take a small support agent from its logs to a gate, offline, in the new folder DIR."""
    from casewright.cli.main import dispatch
    from casewright.scaffold.create import create_demo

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
                if "--name main" in command:
                    _show_variations("reports/main.json")
    click.secho("\nThe gate stopped the broken agent, as it would stop a build.", bold=True)
    show(f"The project is yours to play with: see {folder / 'README.md'}")
    show(f"Next: cd {shlex.quote(str(folder))} && casewright runs broken --case {_CASE}")


def _show_variations(report: str) -> None:
    from casewright.reports.wording import path_of
    from casewright.storage.find_report import as_report

    click.secho(f"\nThe agent took its own way through {_CASE} each time:", bold=True)
    for trial in as_report(report, None).trials_of(_CASE):
        show(f"  {trial.status}  {path_of(trial)}\n          {trial.output}")

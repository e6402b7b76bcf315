"""`casewright suite quarantine`. The work is in `casewright.cases.quarantine`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from casewright.cli import options
from casewright.cli.case_selection import CasePicker, picking
from casewright.cli.output import warn
from casewright.cli.suite_edits import change_cases, mask_remark
from casewright.errors import CasewrightError


@click.command()
@options.file
@picking()
@options.editing
@click.option("--reason", help="Why, for whoever finds it later.")
@click.option("--until", metavar="DATE|Nd", help="When it ends: 2030-06-01, or 14d for 14 days.")
@click.option("--lift", is_flag=True, help="End it now.")
def quarantine(
    file: Path,
    picker: CasePicker,
    reason: str | None,
    until: str | None,
    lift: bool,
    **how: Any,
) -> None:
    """Let cases run and show without blocking, until a date. Then they block again."""
    from casewright.cases.quarantine import lift_quarantine, quarantine_cases
    from casewright.core.outcome import all_quarantined
    from casewright.scoring.case_scorer import is_runnable

    picker.required()
    if lift:
        if reason is not None or until is not None:
            raise CasewrightError("--lift takes no --reason and no --until")
        change_cases(file, lambda suite: lift_quarantine(suite, picker), "released", **how)
        return
    if reason is None or until is None:
        hint = "give --reason and --until, or --lift to end one"
        raise CasewrightError("a quarantine needs a reason and an end", hint)
    edit = change_cases(
        file,
        lambda s: quarantine_cases(s, picker, reason=mask_remark(s, reason), until=until),
        "quarantined",
        **how,
    )
    if all_quarantined(list(filter(is_runnable, edit.after.cases))):
        warn("every case is in quarantine, so no run of this suite can pass")

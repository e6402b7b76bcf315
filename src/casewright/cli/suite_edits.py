"""The options and the output that the commands which edit a suite share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from casewright.cli.output import note, show_written, warn
from casewright.errors import count

if TYPE_CHECKING:
    from casewright.core import Case, Suite
    from casewright.privacy import Finding
    from casewright.suites.transaction import Edit


def change_cases(file: Path, change: Callable[[Suite], Suite], verb: str, **how: Any) -> Edit:
    """Make an edit that adds and removes no case, and say how many it changed."""
    from casewright.suites.transaction import edit_suite

    edit = edit_suite(file, change, **how)
    pairs = zip(edit.before.cases, edit.after.cases, strict=True)
    changed = sum(old is not new and old != new for old, new in pairs)
    show_edit(edit, f"{verb} {count(changed, 'case')}" if changed else "no change", how["dry_run"])
    return edit


def show_edit(edit: Edit, summary: str, dry_run: bool) -> None:
    """Print what an edit did, and whether the suite lost its approval by it."""
    show_written(edit.path, edit.diff, summary, dry_run)
    if edit.before.approval and not edit.after.approval:
        note(f"{edit.path} is a draft now: it no longer has the export's approval or version")


def change_case(
    file: Path, id: str, change: Callable[[Suite], Suite], verb: str, **how: Any
) -> None:
    """Add or change the case `id`, mask it, and say what became of it."""
    from casewright.files.matching import same
    from casewright.suites.masked_edit import edit_case, keep_suite_prohibitions

    change = keep_suite_prohibitions(change, id)
    edit, findings = edit_case(file, id, change, **how)
    case = edit.after.case(id)
    unchanged = any(same(c.to_data(), case.to_data()) for c in edit.before.cases if c.id == id)
    show_edit(edit, "no change" if unchanged else f"{verb} {id}", how["dry_run"])
    show_remarks(edit.after, [case], findings)


def show_remarks(suite: Suite, cases: Iterable[Case], findings: Sequence[Finding]) -> None:
    """Say what was masked in these cases, and what an edit has left them without."""
    from casewright.suites.masked_edit import warnings_about

    if findings:
        places = ", ".join(dict.fromkeys(f"{found.kind} in {found.field}" for found in findings))
        note(f"masked {places}; --no-mask keeps made-up values")
    for case in cases:
        for warning in warnings_about(suite, case):
            warn(warning)


def mask_remark(suite: Suite, text: str) -> str:
    """Mask a title, a note or a reason, and say so if that changes it."""
    from casewright.suites.masking_policy import policy_for

    if (masked := policy_for(suite=suite).mask_text(text)) != text:
        note(f"masked personal data: {masked}")
    return masked

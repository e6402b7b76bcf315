"""Approving a draft as its suite's newest version, with a number that nobody has to choose."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from casewright.core import Suite
from casewright.core.version import Version
from casewright.errors import CasewrightError, Problem
from casewright.runs.models import lacking_models
from casewright.storage.versions import natural_order
from casewright.suites.transaction import edit_suite, open_drafts
from casewright.suites.versions import SuiteStore


def version_line(store: SuiteStore, names: Sequence[str]) -> list[str]:
    """List the versions under a suite's former and present `names`, newest first."""
    references = [each for name in names for each in store.references(name)]
    return sorted(references, key=lambda each: natural_order(each.partition("@")[2]))[::-1]


def next_version(draft: Suite, line: Sequence[str]) -> str:
    """Return the draft's own `version` if it is new, and else the one after the newest."""
    taken = [reference.partition("@")[2] for reference in line]
    if not taken or (draft.version and draft.version not in taken):
        return draft.version or "1"
    if not draft.version:
        majors = (each.lstrip("vV").partition(".")[0] for each in taken)
        return str(max((int(major) for major in majors if major.isdecimal()), default=0) + 1)
    if last_number := re.search(r"(\d+)(\D*)\Z", taken[0]):
        digits, rest = last_number.groups()
        return f"{taken[0][: last_number.start()]}{int(digits) + 1:0{len(digits)}d}{rest}"
    return f"{taken[0]}-2"


def approve_as_newest(
    store: SuiteStore,
    path: Path,
    names: Sequence[str],
    *,
    seen: tuple[str, str],
    approver: str,
    notes: str = "",
    allow_unreviewed: bool = False,
) -> Version:
    """Approve the draft at `path` as `next_version`, even if an older version has its content.

    `seen` is the draft's content hash and that version, as the approver was shown them. A draft
    that states a `version` gets the new one.
    """
    with open_drafts(path, lock=True) as (opened,):
        draft = opened.suite
        number = next_version(draft, version_line(store, names))
        if seen != (draft.content_hash(), number):
            message = "the draft or its versions have changed since this page was shown"
            raise CasewrightError(Problem(message, code="stale"))
        if problems := list(lacking_models(draft, draft.cases)):
            raise CasewrightError(problems)
        version = store.approve(
            draft.replace(version=number),
            approver=approver,
            notes=notes,
            allow_unreviewed=allow_unreviewed,
        )
    if draft.version not in (None, number):
        edit_suite(path, lambda suite: suite.replace(version=number))
    return version

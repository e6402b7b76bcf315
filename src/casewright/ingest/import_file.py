"""Importing a file of cases into a suite file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from casewright.cases.move import losses_in
from casewright.cases.overrides import with_suite_prohibitions
from casewright.cases.weakening import require_as_strong
from casewright.core import Case, Suite
from casewright.errors import CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.formats.suites.translation import Translation
from casewright.formats.tables.options import ImportOptions
from casewright.ingest.add_cases import Added, Destination, add_cases, masker_at, target_suite
from casewright.ingest.from_tables import read_file, without_file
from casewright.storage.snapshots import SnapshotFolder
from casewright.suites.load_foreign import own_checks
from casewright.suites.validate import build_suite, catalogue_of


def import_file(
    source: PathLike, destination: Destination, options: ImportOptions | None = None
) -> tuple[Added, list[str]]:
    """Add every case in `source`, or none. Also returns notes on how the file was read.

    From another tool's suite, a new suite also takes the settings. An expectation that cannot be
    carried over is among the notes, and keeps its case from passing.
    """
    source, options = Path(source), options or ImportOptions()
    if os.path.realpath(source) == os.path.realpath(destination.path):
        message = "the suite would replace the file that it is imported from"
        raise CasewrightError(Problem(message, "save it under another name", str(source)))
    if destination.into:
        catalogue = catalogue_of(suite := target_suite(destination))
        # The suite can name only the checks that its own `imports` define.
        known = own_checks(None)
        imported = read_file(source, options, catalogue, suite.expect, lambda _: known(None))
        cases = [with_suite_prohibitions(suite, case) for case in imported.cases]
        home = imported.rules and Suite.from_data({"name": "source"} | imported.rules)
        if home and (losses := list(losses_in(cases, home, suite))):
            hint = "make the suites agree, or use `casewright suite move-case`"
            raise CasewrightError(Problem(loss, hint, str(destination.into)) for loss in losses)
        added = add_cases(cases, destination)
    else:
        imported = read_file(source, options, own_checks=own_checks(source.parent))
        settings, cases = imported.as_suite()
        if imported.foreign:
            settings = _masked_settings(settings, cases, imported.foreign, source, destination)
        added = add_cases(cases, destination, settings=settings)
    return added, [without_file(remark) for remark in imported.remarks]


def _masked_settings(
    settings: dict[str, Any],
    cases: list[Case],
    file: Translation,
    source: Path,
    destination: Destination,
) -> dict[str, Any]:
    """Validate another tool's settings, and mask them as the cases will be."""
    try:
        suite = build_suite(settings, source.parent, SnapshotFolder(source.parent))
    except CasewrightError as error:
        raise CasewrightError(map(file.locate, error.problems)) from None
    masked, findings = masker_at(destination, suite).mask_settings(suite)
    if findings:
        require_as_strong(suite.replace(cases=cases), masked.replace(cases=cases), source)
    return masked.settings()

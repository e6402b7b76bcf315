"""Looking for duplicates in a suite file or version, and dropping them."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casewright.cases.duplicates import DuplicateReport, drop_duplicates, find_duplicates
from casewright.cases.normalize import PLACEHOLDER, wording_of
from casewright.cases.paraphrases import Paraphrase, find_paraphrases
from casewright.core import Suite
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.text import PathLike
from casewright.storage.destinations import require_replaceable, write_output
from casewright.suites.load import load_suite
from casewright.suites.transaction import Edit, edit_suite


@dataclass(frozen=True)
class DedupeResult:
    suite: Suite
    duplicates: DuplicateReport
    #: None unless they were looked for.
    paraphrases: list[Paraphrase] | None
    edit: Edit | None = None

    @property
    def has_redacted_conflict(self) -> bool:
        firsts = {ids[0] for group in self.duplicates.groups for ids in group.conflicts}
        return any(
            case.id in firsts and re.search(PLACEHOLDER, wording_of(case))
            for case in (self.suite.cases if firsts else ())
        )

    def to_data(self) -> dict[str, Any]:
        data = self.duplicates.to_data()
        if self.paraphrases is not None:
            data["paraphrases"] = [vars(paraphrase) for paraphrase in self.paraphrases]
        return data


def dedupe_suite(
    source: PathLike,
    *,
    store: PathLike | None = None,
    threshold: float = 0.85,
    include_variants: bool = False,
    semantic: dict[str, Any] | None = None,
    report: Path | None = None,
    drop: bool = False,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> DedupeResult:
    """Find a suite's duplicates, and with `drop` remove them.

    `semantic` holds the options of `find_paraphrases`. A dry run writes no report either.
    """
    if report:
        if report.resolve() in (Path(source).resolve(), Path(save or source).resolve()):
            message = "the report would overwrite the suite"
            raise CasewrightError(Problem(message, "give --report another name", str(report)))
        require_replaceable(report, "duplicates")
    if drop and store and not Path(source).exists():
        hint = "drop the duplicates from its draft, and approve that"
        raise CasewrightError(f"{source} is not a file, and a version cannot change", hint)
    found: list[DedupeResult] = []

    def search(suite: Suite) -> DuplicateReport:
        duplicates = find_duplicates(suite, threshold=threshold, include_variants=include_variants)
        paraphrases = None if semantic is None else find_paraphrases(suite, duplicates, **semantic)
        found.append(DedupeResult(suite, duplicates, paraphrases))
        return duplicates

    edit = None
    if drop:
        edit = edit_suite(
            source,
            lambda suite: drop_duplicates(suite, search(suite)),
            save=save,
            dry_run=dry_run,
            force=force,
            may_weaken=False,
        )
    else:
        search(load_suite(source, store=store))
    if report and not dry_run:
        write_output(report, json_text.dump(found[-1].to_data()), "duplicates")
    return replace(found[-1], edit=edit)

"""Finding the masking policy for a run, which may be read long after it was made."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from casewright.core import MaskingRules, Suite
from casewright.core.report import Report
from casewright.errors import CasewrightError
from casewright.files.documents import parse_document
from casewright.files.text import read_text
from casewright.privacy.policy import MaskingPolicy
from casewright.storage.history import StoredRun
from casewright.storage.suite_files import candidate_files


def policy_for(*runs: Report | StoredRun, suite: Suite | None = None) -> MaskingPolicy:
    """It follows the rules that these runs were made under, and their suite's present ones."""
    rules = [each.run.masking for each in runs]
    if suite is None:
        for name, file in dict.fromkeys(
            (each.suite.name, each.run.suite_file)
            for each in runs
            if each.run.suite_file or each.run.masking is None
        ):
            rules += _rules_in_files(name, file)
    return MaskingPolicy.of(suite, *rules)


def _rules_in_files(name: str, file: str | None) -> Iterator[MaskingRules]:
    """The rules of the suite `name`. A run that does not say where it is has it looked for."""
    for path in [Path(file)] if file else candidate_files(Path()):
        # The suite is not loaded, as that would import its code.
        with suppress(CasewrightError):
            if path.is_file() and "masking" in (text := read_text(path)):
                data = parse_document(text, path).data
                if isinstance(data, dict) and data.get("masking") and data.get("name") == name:
                    yield MaskingRules.from_data(data["masking"])

"""The one way to get a masking policy."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from casewright.core import MaskingRules, Suite
from casewright.core.report import Report
from casewright.errors import CasewrightError
from casewright.files.documents import parse_document
from casewright.files.text import read_text
from casewright.privacy.policy import MaskingPolicy, combined
from casewright.storage.history import StoredRun
from casewright.storage.suite_files import candidate_files


def policy_for(
    *runs: Report | StoredRun,
    suite: Suite | None = None,
    mask: bool = True,
    salt: str | None = None,
    names: bool = False,
) -> MaskingPolicy:
    """Return the masking policy for a suite, for some runs, or with neither the built-in one.

    A run may be read long after it was made, so its policy has both the rules that it ran under
    and its suite's present ones. `mask`, `salt` and `names` are the user's options.
    """
    rules = [each.run.masking for each in runs]
    if suite is None:
        for name, file in dict.fromkeys(
            (each.suite.name, each.run.suite_file)
            for each in runs
            if each.run.suite_file or each.run.masking is None
        ):
            rules += _rules_in_files(name, file)
    else:
        rules.append(suite.masking)
    cases = suite.cases if suite else ()
    return MaskingPolicy(combined(*rules), cases, enabled=mask, salt=salt, names=names, suite=suite)


def project_policy() -> MaskingPolicy:
    """Return the policy for data of no one suite. It hides what any suite of the project would."""
    return MaskingPolicy(combined(*_rules_in_files(None, None), MaskingRules()))


def _rules_in_files(name: str | None, file: str | None) -> Iterator[MaskingRules]:
    """Read the rules of the suite `name`, or of any, from `file` or else from the project."""
    for path in [Path(file)] if file else candidate_files(Path()):
        # The suite is not loaded, as that would import its code.
        with suppress(CasewrightError):
            if path.is_file() and "masking" in (text := read_text(path)):
                data = parse_document(text, path).data
                if (
                    isinstance(data, dict)
                    and data.get("masking")
                    and name in (None, data.get("name"))
                ):
                    yield MaskingRules.from_data(data["masking"])

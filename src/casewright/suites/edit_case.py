"""Edits of one case that need more than a change of data: masking, or a check for staleness."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path

from casewright.cases.edits import change_each
from casewright.cases.overrides import with_suite_prohibitions
from casewright.cases.weakening import require_as_strong
from casewright.core import Case, Suite, digest
from casewright.errors import CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.privacy import Finding
from casewright.privacy.disarming import mask_without_disarming
from casewright.suites.edit import Edit, edit_suite
from casewright.suites.masking_policy import policy_for


def whole_hash(case: Case) -> str:
    """Hash every field. A case hash covers only those that can change a result."""
    return digest(case.to_data())


def _require_as_seen(suite: Suite, id: str, seen: str, path: PathLike) -> None:
    if not any(case.id == id and whole_hash(case) == seen for case in suite.cases):
        message = f"case {id!r} has been changed or removed since it was shown"
        raise CasewrightError(Problem(message, file=str(path), code="stale"))


def forbidding_too(change: Callable[[Suite], Suite], id: str) -> Callable[[Suite], Suite]:
    """Wrap `change` so that the case `id` keeps the prohibitions it had from its suite."""

    def changed(before: Suite) -> Suite:
        after = change(before)
        own = next((case.expect for case in before.cases if case.id == id), {})
        inherited = after.replace(expect={k: v for k, v in after.expect.items() if k not in own})
        return change_each(after, id, lambda case: with_suite_prohibitions(inherited, case))

    return changed


def warnings_about(suite: Suite, case: Case) -> Iterator[str]:
    """Say what an edit has left a case without, though its file is still valid."""
    if case.input is None and not case.turns:
        yield f"{case.id} has no input, so the agent is given null"
    if not (suite.expectations(case) or any(turn.expect for turn in case.turns)):
        hint = "give it a check with `suite update-case`"
        yield f"{case.id} checks nothing, so it cannot pass; {hint}"


def edit_case(
    path: PathLike,
    id: str,
    change: Callable[[Suite], Suite],
    *,
    mask: bool = True,
    seen: Case | str | None = None,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> tuple[Edit, list[Finding]]:
    """Apply a `change` that adds or alters the case `id`, and mask that case.

    `seen` is the case as a person last saw it, or its `whole_hash`. If it is different now,
    nothing is written, and the error's problem has the code `stale`.
    """
    findings: list[Finding] = []

    def change_and_mask(suite: Suite) -> Suite:
        if seen is not None:
            _require_as_seen(suite, id, seen if isinstance(seen, str) else whole_hash(seen), path)
        suite = change(suite)
        masker = policy_for(suite=suite, mask=mask).masker()
        masked, found = mask_without_disarming(masker, suite, suite.case(id))
        findings.extend(found)
        after = suite.replace(cases=[masked if case.id == id else case for case in suite.cases])
        if found:
            require_as_strong(suite, after, Path(path))
        return after

    return edit_suite(path, change_and_mask, save=save, dry_run=dry_run, force=force), findings

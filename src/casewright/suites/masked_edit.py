"""Edits of cases that need more than a change of data: masking, or a check for staleness."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from casewright.cases.edits import Chosen, change_each, chosen_ids
from casewright.cases.overrides import with_suite_prohibitions
from casewright.cases.weakening import require_as_strong
from casewright.core import Case, Suite, digest
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.privacy import Finding
from casewright.privacy.disarming import mask_without_disarming
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import Edit, edit_suite


def whole_hash(case: Case) -> str:
    """Hash every field. A case hash covers only those that can change a result."""
    return digest(case.to_data())


def _require_as_seen(suite: Suite, id: str, seen: str, path: PathLike) -> None:
    if not any(case.id == id and whole_hash(case) == seen for case in suite.cases):
        message = f"case {id!r} has been changed or removed since it was shown"
        raise CasewrightError(Problem(message, file=str(path), code="stale"))


def keep_suite_prohibitions(
    change: Callable[[Suite], Suite], ids: Chosen
) -> Callable[[Suite], Suite]:
    """Wrap `change` so that these cases keep the prohibitions that they had from their suite."""

    def changed(before: Suite) -> Suite:
        after = change(before)
        own = {case.id: case.expect for case in before.cases}

        def forbidding(case: Case) -> Case:
            shared = {k: v for k, v in after.expect.items() if k not in own.get(case.id, ())}
            return with_suite_prohibitions(after.replace(expect=shared), case)

        return change_each(after, ids, forbidding)

    return changed


def warnings_about(suite: Suite, case: Case) -> Iterator[str]:
    """Say what an edit has left a case without, though its file is still valid."""
    if case.input is None and not case.turns:
        yield f"{case.id} has no input, so the agent is given null"
    if not (suite.expectations(case) or case.approvals or any(turn.expect for turn in case.turns)):
        hint = Advice("give it a check with `suite update-case`")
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
    given: list[Suite] = []

    def change_and_mask(suite: Suite) -> Suite:
        if seen is not None:
            _require_as_seen(suite, id, seen if isinstance(seen, str) else whole_hash(seen), path)
        given.append(change(suite))
        return _masked(given[-1], [id], mask, Path(path), findings)

    edit = edit_suite(path, change_and_mask, save=save, dry_run=dry_run, force=force)
    return replace(edit, unmasked=given[-1].case(id)) if findings else edit, findings


def edit_cases(
    path: PathLike,
    ids: Chosen,
    change: Callable[[Suite, list[str]], Suite],
    *,
    mask: bool = True,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> tuple[Edit, list[Finding]]:
    """Apply `change(suite, ids)` to the chosen cases, and mask them.

    They are chosen before the change, and keep the prohibitions that they had from their suite.
    """
    findings: list[Finding] = []

    def change_and_mask(suite: Suite) -> Suite:
        chosen = chosen_ids(suite, ids)
        changed = keep_suite_prohibitions(lambda suite: change(suite, chosen), chosen)(suite)
        return _masked(changed, chosen, mask, Path(path), findings)

    return edit_suite(path, change_and_mask, save=save, dry_run=dry_run, force=force), findings


def _masked(suite: Suite, ids: list[str], mask: bool, path: Path, findings: list[Finding]) -> Suite:
    """Mask these cases, and add to `findings`. Raise if that would disarm a check."""
    masker = policy_for(suite=suite, mask=mask).masker()

    def mask_case(case: Case) -> Case:
        masked, found = mask_without_disarming(masker, suite, case)
        findings.extend(found)
        return masked

    after = change_each(suite, ids, mask_case)
    if findings:
        require_as_strong(suite, after, path)
    return after

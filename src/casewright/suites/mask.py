"""Masking a suite file, and what that leaves to clear up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from secrets import token_hex
from typing import Any

from casewright.cases.weakening import require_as_strong
from casewright.core import SnapshotRef, Suite
from casewright.data_files.stored import set_aside, sources_in, stored_hash
from casewright.errors import Advice, CasewrightError, Problem, count, some
from casewright.files import json_text
from casewright.files.documents import JSON_LINES_SUFFIXES
from casewright.files.text import PathLike, read_text
from casewright.privacy import Finding, PIIMasker, mask_suite
from casewright.privacy.comments import scan_comments
from casewright.privacy.disarming import masked_checks
from casewright.privacy.suites import mask_suite_ids
from casewright.storage.destinations import require_replaceable, write_output
from casewright.storage.drafts import is_same_file
from casewright.storage.journal import Recovery
from casewright.storage.suite_files import SuiteFile
from casewright.storage.unused_snapshots import files_of, move_to_trash, unused_snapshots
from casewright.suites.load import open_suite_file, suite_from
from casewright.suites.masking_policy import policy_for
from casewright.suites.model_recordings import mask_recordings, scan_recordings
from casewright.suites.transaction import Edit, edit_with_cleanup


@dataclass
class MaskResult:
    """What masking a file did, or would do. It holds no personal value, outside `edit`."""

    edit: Edit
    strategy: str | None
    applied: bool
    findings: list[Finding]
    #: Comments that hold personal data. They are reported, and never rewritten.
    comments: list[Problem]
    warnings: list[str] = field(default_factory=list)
    #: After `verify`: each case that was replayed, with how masking broke it, if it did.
    replayed: dict[str, str | None] | None = None
    #: The snapshots that no case names, and that hold personal data.
    unused: list[Problem] = field(default_factory=list)

    @property
    def sent_to_review(self) -> list[str]:
        pairs = zip(self.edit.before.cases, self.edit.after.cases, strict=True)
        return [new.id for old, new in pairs if new.review_status != old.review_status]

    @property
    def broken(self) -> dict[str, str]:
        return {case: how for case, how in (self.replayed or {}).items() if how}

    @property
    def has_personal_data(self) -> bool:
        return bool(self.findings or self.comments or self.unused)

    def describe(self) -> dict[str, Any]:
        data = {
            "format": 1,
            "suite_name": self.edit.before.name,
            "strategy": self.strategy or "default",
            "applied": self.applied,
            "total": len(self.findings),
            "counts": dict(sorted(Counter(finding.kind for finding in self.findings).items())),
            "locations": [
                {"case_id": finding.case, "field": finding.field, "pii_type": finding.kind}
                for finding in self.findings
            ],
            "comments": [{"file": p.file, "line": p.line} for p in self.comments],
            "unused_snapshots": [problem.file for problem in self.unused],
            "needs_review": self.sent_to_review,
            "warnings": self.warnings,
        }
        if self.replayed is not None:
            data["verify"] = {"replayed": list(self.replayed), "broken": self.broken}
        return data


def mask_file(
    path: PathLike,
    *,
    strategy: str | None = None,
    salt: str | None = None,
    names: bool = False,
    check: bool = False,
    verify: Callable[[Suite, Suite], dict[str, str | None]] | None = None,
    report: PathLike | None = None,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> MaskResult:
    """Mask the suite at `path`, its snapshots and its data, or with `check` only look.

    `verify` is given the suite before and after, and says how masking broke each case. Snapshots
    that no case names are moved to the project's private folder.
    """
    path, writes = Path(path), not (check or dry_run)
    if check and save:
        raise CasewrightError("--check writes no suite", "drop it, or drop --save")
    file = open_suite_file(path)
    if report:
        _require_own_file(Path(report), file, save)
    findings: list[Finding] = []
    unmasked: list[Suite] = []

    def change(suite: Suite) -> Suite:
        if verify and suite.agent is None:
            raise CasewrightError("there is no agent to replay", "name it under `agent`")
        if verify:  # The files are deleted before the replay.
            cases = (
                case.replace(snapshot=case.snapshot and SnapshotRef.of(case.snapshot.load()))
                for case in suite.cases
            )
            unmasked[:] = [set_aside(suite.replace(cases=list(cases)))]
        # A scan should not make a key.
        used, key = ("redact", token_hex()) if check and not verify else (strategy, salt)
        try:
            policy = policy_for(suite=suite, salt=key, names=names)
            masker = policy.masker(used, dry_run=not writes)
            renamed, in_ids = mask_suite_ids(suite, masker)
            masked, found = mask_suite(renamed, masker)
        except CasewrightError as error:
            if any(problem.path[:1] != ("masking",) for problem in error.problems):
                raise
            raise file.error(error.problems) from None
        findings[:] = in_ids + found + scan_recordings(suite, names=names)
        if not check:
            require_as_strong(renamed, masked, Path(path))
        return masked

    if check:
        edit = Edit(suite := suite_from(file), change(suite), path)
    else:
        edit = edit_with_cleanup(
            path,
            change,
            _unmasked_snapshots,
            save=save,
            dry_run=dry_run,
            force=force,
        )
    scanner = policy_for(suite=edit.before, names=names).masker()
    comments = list(_comments(file, scanner))
    result = MaskResult(
        replace(edit, diff=_new_lines(edit.diff)), strategy, writes, findings, comments
    )
    if findings and not check:
        result.warnings += _warnings(edit.before, edit.after)
    stale = _snapshots(edit.before) - _snapshots(edit.after)
    if stale and not check and strategy in ("redact", "hash"):
        result.warnings.append("placeholders in a snapshot often break replay; look-alikes do not")
    result.warnings += edit.notes
    if writes:
        policy = policy_for(suite=edit.after, salt=salt, names=names)
        result.warnings += mask_recordings(edit.before, edit.after, edit.path, policy)
    if writes and findings and not is_same_file(path, edit.path):
        result.warnings.append(f"{path} and its snapshots are still unmasked")
    if verify:
        result.replayed = verify(unmasked[0], edit.after)
    if unused := unused_snapshots(path.parent) - _stored(edit.before) - _stored(edit.after):
        if writes and is_same_file(path, edit.path):
            moved = f"{count(len(unused), 'snapshot')} that no case names"
            result.warnings.append(f"moved {moved} to {move_to_trash(path.parent, unused)}")
        else:
            result.unused = list(_with_personal_data(path.parent, unused, scanner))
    if report and not dry_run:
        write_output(Path(report), json_text.dump(result.describe()), "masking")
    return result


def _warnings(before: Suite, after: Suite) -> Iterator[str]:
    renamed: list[str] = []
    changed: dict[str, list[str]] = {}
    for old, new in zip(before.cases, after.cases, strict=True):
        if new.id != old.id:
            renamed.append(new.id)
        for check in masked_checks(old, new):
            changed.setdefault(check, []).append(new.id)
    still = {source.path for _, _, source in sources_in(after)}
    for path in sorted({source.path for _, _, source in sources_in(before)} - still):
        if not stored_hash(path):
            yield f"the suite now has a masked copy of {path}, which is unchanged: do not commit it"
    if renamed:
        yield f"{count(len(renamed), 'case')} got a new id ({some(renamed)}); make a new baseline"
    for check, ids in changed.items():
        yield (
            f"`{check}` in {some(ids)} now expects the masked value, which live tools will not "
            "return (to keep a made-up or public value, use `allow_pii` or `masking.allow`)"
        )


def _require_own_file(report: Path, file: SuiteFile, save: PathLike | None) -> None:
    suites = [*(each.path for each in file.documents), Path(save or file.main.path)]
    if report.resolve() in [suite.resolve() for suite in suites]:
        hint = Advice("give {} a file of its own", report=...)
        raise CasewrightError(Problem("the report would replace the suite", hint, str(report)))
    require_replaceable(report, "masking")


def _comments(file: SuiteFile, masker: PIIMasker) -> Iterator[Problem]:
    for document in file.documents:
        if document.path.suffix.lower() not in (".json", ".csv", ".tsv", *JSON_LINES_SUFFIXES):
            for line, kind in dict.fromkeys(scan_comments(document.text, masker)):
                message = f"a comment holds personal data ({kind})"
                yield Problem(message, "remove it by hand", str(document.path), line)


def _with_personal_data(folder: Path, hashes: set[str], masker: PIIMasker) -> Iterator[Problem]:
    for file in files_of(folder, sorted(hashes)):
        if stored_hash(file):  # Without its case, its look-alikes cannot be told from real values.
            message = "no case names this data, which may be personal"
            yield Problem(message, "masking the suite in place removes it", str(file))
        # As text, so that a damaged one is scanned too.
        elif kinds := sorted({finding.kind for finding in masker.scan_value(read_text(file))}):
            message = f"no case names this snapshot, which may hold personal data ({some(kinds)})"
            yield Problem(message, "masking the suite in place removes it", str(file))


def _new_lines(diff: str) -> str:
    """Keep only a diff's added lines. The others would print the personal data."""
    lines = diff.split("\n")
    return "\n".join(lines[:1] + [line for line in lines[1:] if line.startswith(("+", "@@"))])


def _snapshots(suite: Suite) -> set[str]:
    return {case.snapshot.hash for case in suite.cases if case.snapshot}


def _stored(suite: Suite) -> set[str]:
    """Return the hashes of the snapshots, and of the data that is as casewright wrote it."""
    sources = (source for _, _, source in sources_in(suite))
    return _snapshots(suite) | {s.hash for s in sources if s.hash and s.hash == stored_hash(s.path)}


def _unmasked_snapshots(before: Suite, after: Suite) -> Recovery | None:
    stale = _stored(before) - _stored(after)
    return Recovery(snapshots=frozenset(stale)) if stale else None

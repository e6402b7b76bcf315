"""Approving, verifying and exporting versions."""

from __future__ import annotations

import os
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from casewright.cases.overrides import dropped_prohibitions
from casewright.core import Selection, Suite, canonical
from casewright.core.suite import content_hash_of
from casewright.core.version import Version
from casewright.data_files.stored import carried, put_all, with_sources
from casewright.errors import CasewrightError, Problem, VersionError, suggest_or_list
from casewright.files.text import PathLike
from casewright.storage.destinations import write_suite_file
from casewright.storage.versions import Reference, VersionFiles
from casewright.suites.approval import approval_checks, require_passed
from casewright.suites.load import as_suite, located, require_storable, suite_of_version
from casewright.suites.validate import reasons_it_cannot_pass


@dataclass(frozen=True)
class Verification:
    """The versions that are intact, and what is wrong with the others."""

    versions: list[Version]
    problems: list[Problem]

    @property
    def passed(self) -> bool:
        return not self.problems

    def __bool__(self) -> bool:
        return self.passed


class SuiteStore:
    """A folder of approved versions, made to be committed."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self._files = VersionFiles(self.path)

    def __fspath__(self) -> str:
        return str(self.path)

    def approve(
        self,
        suite: Suite | PathLike,
        *,
        approver: str,
        notes: str = "",
        parent_version: str | None = None,
        allow_unreviewed: bool = False,
        allow_pii: bool = False,
    ) -> Version:
        """Publish a draft as a version that can never change.

        The same content again returns the stored version. Other content under a version that
        exists raises `VersionError`, as does a failed check. A draft with no `version` gets the
        next whole number. `notes` are masked, unless `allow_pii`.
        `SOURCE_DATE_EPOCH` sets the time, for a store that must reproduce.
        """
        from casewright.suites.masking_policy import policy_for

        is_file = not isinstance(suite, Suite)
        suite = as_suite(suite).replace(approval=None)
        if not approver.strip():
            raise CasewrightError("the approver's name is empty")
        require_storable(suite)
        if problems := [*reasons_it_cannot_pass(suite), *dropped_prohibitions(suite)]:
            raise VersionError(located(problems, suite) if is_file else problems)
        self._files.require_usable(suite.name, suite.version or "1")
        if parent_version is not None:
            self.get(f"{suite.name}@{parent_version}")
        home = self.path / suite.name
        frozen, files = carried(suite, home, everything=True)
        # Pinned, so that what is stored is what was scanned.
        hashes = {(data.name, data.source): data.hash for data in files}
        suite = with_sources(suite, lambda name, source: source.replace(hash=hashes[name, source]))
        checks = approval_checks(suite, allow_unreviewed=allow_unreviewed, allow_pii=allow_pii)
        # Going round again means that another process took the number first.
        while not (version := self._find_identical(frozen)):
            require_passed(checks)
            number = suite.version or self._files.next_number(suite.name)
            data = frozen.replace(version=number).to_data()
            put_all(files, home)
            self._files.snapshots(suite.name).put_all(suite.cases)
            record = Version(
                name=suite.name,
                version=number,
                hash=content_hash_of(data),
                case_count=len(suite.cases),
                parent_version=parent_version,
                approved_by=approver.strip(),
                approved_at=_approval_time(),
                notes=policy_for(suite=suite, mask=not allow_pii).mask_text(notes),
                checks=checks,
                folder=_relative(suite.folder, self.path),
                suite=data,
            )
            if version := self._files.write(record):
                break
        return version

    def get(self, reference: str) -> Version:
        """Return the record of `name@version`, with both of its hashes checked."""
        return self._files.read(Reference.parse(reference))

    def load_suite(self, reference: str) -> Suite:
        """Load the suite of `name@version`, or of `name@version#hash` to pin its content."""
        return suite_of_version(self._files, self.get(reference))

    def references(self, name: str | None = None) -> list[str]:
        """List each stored `name@version`, oldest first within a suite. No file is read."""
        names = [n for n in self._files.names() if name in (None, n)]
        return [f"{n}@{version}" for n in names for version in self._files.versions(n)]

    def versions(self, name: str | None = None) -> list[Version]:
        """Return every version, or those of one suite."""
        if not self.path.is_dir():
            raise VersionError(f"there is no store at {self.path}")
        if name is not None and name not in (names := self._files.names()):
            raise VersionError(f"the store has no suite {name!r}", suggest_or_list(name, names))
        return [self._read_found(reference) for reference in self.references(name)]

    def verify(self, *references: str) -> Verification:
        """Check the named versions, or all, with their snapshots and data. No code is imported."""
        intact: list[Version] = []
        problems: list[Problem] = []
        for reference in references or self.references():
            try:
                version = self.get(reference) if references else self._read_found(reference)
                for hash in {case.get("snapshot") for case in version.suite["cases"]} - {None}:
                    self._files.snapshots(version.name).load(hash)
                self._files.require_data(version)
                intact.append(version)
            except VersionError as error:
                problems += error.problems
        if not (intact or problems):
            problems.append(Problem(f"the store {self.path} holds no versions"))
        return Verification(intact, problems)

    def export(
        self,
        reference: str,
        path: PathLike,
        *,
        select: Selection | None = None,
        force: bool = False,
    ) -> Suite:
        """Write a version as a suite file whose reports name that version, hash and approver.

        It replaces an earlier export that nobody has edited, and any other file only with `force`.
        """
        path, select = Path(path), select or Selection()
        if path.resolve().parent.parent == self.path.resolve() and path.suffix == ".json":
            raise CasewrightError(f"{path} is where the store keeps versions", "save it elsewhere")
        whole = self.load_suite(reference)
        assert whole.approval is not None
        part = whole.replace(cases=select.apply(whole.cases))
        folder = _relative(whole.folder, path.parent)
        part = part.stamped(whole.approval.replace(filters=select.to_data(), folder=folder))
        write_suite_file(part, path, force=force)
        return part

    def _read_found(self, reference: str) -> Version:
        # A file that was renamed may have a name that no reference could.
        name, _, version = reference.partition("@")
        return self._files.read(Reference(name, version))

    def _find_identical(self, suite: Suite) -> Version | None:
        """Return the stored version with this very content, if there is one."""
        content = _content(suite.to_data())
        for number in reversed(self._files.versions(suite.name)):
            if suite.version in (None, number):
                stored = self._files.read(Reference(suite.name, number))
                if _content(stored.suite) == content:
                    return stored
                if suite.version:
                    message = f"{stored.reference} is already approved, with other content"
                    raise VersionError(message, "give the draft a new version, or none")
        return None


def _content(data: dict[str, Any]) -> str:
    # As text: to Python, `true` equals 1.
    return canonical({key: value for key, value in data.items() if key != "version"})


def _approval_time() -> str:
    fixed = os.environ.get("SOURCE_DATE_EPOCH", "")
    moment = datetime.fromtimestamp(int(fixed), UTC) if fixed.isdecimal() else datetime.now(UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _relative(folder: Path | None, start: Path) -> str | None:
    if folder is None:
        return None
    return Path(os.path.relpath(folder.resolve(), start.resolve())).as_posix()

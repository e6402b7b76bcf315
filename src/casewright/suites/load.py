"""Opening and saving suites: drafts, exports and approved versions."""

from __future__ import annotations

import sys
from pathlib import Path

from casewright.cases.overrides import dropped_prohibitions
from casewright.core import Approval, Suite
from casewright.core.suite import export_hash_of, reference_to
from casewright.core.version import Version
from casewright.data_files.stored import anchored
from casewright.errors import Advice, CasewrightError, Problem, VersionError
from casewright.files.documents import read_document
from casewright.files.text import PathLike
from casewright.storage import journal
from casewright.storage.destinations import write_suite_file
from casewright.storage.drafts import is_same_file
from casewright.storage.snapshots import SnapshotFolder
from casewright.storage.suite_files import (
    SuiteFile,
    read_suite_file,
    suite_file_of,
)
from casewright.storage.versions import Reference, VersionFiles, is_reference
from casewright.suites.data_rules import unusable_data
from casewright.suites.validate import (
    build_suite,
    catalogue_of,
    reasons_it_cannot_pass,
    require_valid,
)


def load_suite(source: PathLike, *, store: PathLike | None = None) -> Suite:
    """Read a suite file, or `name@version` from the folder `store`.

    The file may be another tool's, and `suite.foreign` then says what could not be carried over.
    Raises `CasewrightError` with every problem in it. The suite's `imports` are imported; its
    agent is not.
    """
    if not _names_a_version(source, store):
        return suite_from(open_suite_file(Path(source), only_to_load=True))
    if store is None:
        raise CasewrightError(
            f"{source} names a version", Advice("say where it is with {}", store="DIR")
        )
    files = VersionFiles(Path(store))
    return suite_of_version(files, files.read(Reference.parse(str(source))))


def open_suite_file(path: Path, *, only_to_load: bool = False) -> SuiteFile:
    """Parse a suite's files: ours, or failing that another tool's."""
    if journal.is_pending(path):
        journal.recover(path)
    if (suffix := path.suffix.lower()) in (".csv", ".tsv", ".xlsx"):
        from casewright.suites.load_foreign import foreign_sheet

        return (suffix != ".xlsx" and foreign_sheet(path)) or read_suite_file(path)
    main = read_document(path)
    ours = suite_file_of(main, only_to_load=only_to_load) if isinstance(main.data, dict) else None
    if ours and ours.is_surely_ours:
        return ours
    from casewright.suites.load_foreign import foreign_document

    return foreign_document(main) or ours or suite_file_of(main)


def unmapped_in(suite: Suite) -> list[Problem]:
    """Locate each expectation of another tool that keeps a case from passing."""
    if suite.foreign:
        return list(suite.foreign.unmapped)
    if not ("unmapped" in suite.expect or any("unmapped" in case.expect for case in suite.cases)):
        return []
    catalogue = catalogue_of(suite)
    problems = [
        Problem(
            f"{bound.options['value']} was not carried over",
            f"so case {case.id!r} cannot pass",
            path=("cases", index, "expect", "unmapped")
            if "unmapped" in case.expect
            else ("expect",),
            code="unmapped",
        )
        for index, case in enumerate(suite.cases)
        for bound in catalogue.bind(suite.expectations(case))
        if bound.check.name == "unmapped"
    ]
    return located(problems, suite)


def foreign_warnings(suite: Suite) -> list[str]:
    """Return the warnings about a suite that is another tool's, or was imported from one."""
    return suite.foreign.warnings if suite.foreign else list(map(str, unmapped_in(suite)))


def located(problems: list[Problem], suite: Suite) -> list[Problem]:
    """Give problems, whose paths lead into a suite, their positions in its file."""
    if not (problems and suite.file):
        return problems
    is_near = suite.file.is_relative_to(Path.cwd())
    file = open_suite_file(suite.file.relative_to(Path.cwd()) if is_near else suite.file)
    return list(map(file.locate, problems))


def as_suite(suite: Suite | PathLike) -> Suite:
    return suite if isinstance(suite, Suite) else load_suite(suite)


def check_suite(source: PathLike, *, store: PathLike | None = None) -> Suite:
    """Load a suite and each of its snapshots, and refuse what could never pass."""
    if _names_a_version(source, store):
        return load_suite(source, store=store)
    file = open_suite_file(Path(source), only_to_load=True)
    suite = suite_from(file)
    problems = [*reasons_it_cannot_pass(suite), *unusable_data(suite)]
    problems += () if suite.approval else dropped_prohibitions(suite)
    for index, case in enumerate(suite.cases):
        try:
            if case.snapshot:
                case.snapshot.load()
        except CasewrightError as error:
            problems.append(Problem(str(error), path=("cases", index, "snapshot")))
    if problems:
        raise file.error(problems)
    return suite


def save_suite(suite: Suite, path: PathLike, *, force: bool = False) -> None:
    """Write a suite, with its snapshots and any data that casewright made.

    It is YAML for `.yaml` and `.yml`, and JSON otherwise. It replaces the file that the suite was
    loaded from, and any other only with `force`.
    """
    require_storable(suite)
    is_its_own = bool(suite.file and not suite.foreign and is_same_file(suite.file, Path(path)))
    write_suite_file(without_stale_approval(suite), Path(path), force=force or is_its_own)


def require_storable(suite: Suite) -> None:
    """Refuse a suite that would not open again."""
    require_valid(suite)
    for key in ("agent", "setup", "teardown"):
        if callable(function := getattr(suite, key)) and importable_name(function) is None:
            message = f"the {key} {reference_to(function)} cannot be named in a file"
            raise CasewrightError(message, "define it at the top level of a module")


def importable_name(function: object) -> str | None:
    """Return `module:name`, if another process could import the same callable by it."""
    module, name = getattr(function, "__module__", ""), getattr(function, "__qualname__", "")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is function:
        return f"{module}:{name}"
    return None


def without_stale_approval(suite: Suite) -> Suite:
    """Make an approved suite a draft again if it has been changed in Python."""
    if suite.approval and suite.approval.export_hash != export_hash_of(suite.to_data()):
        return suite.replace(approval=None, version=None)
    return suite


def suite_from(file: SuiteFile) -> Suite:
    folder, data = file.main.path.absolute().parent, file.data
    snapshots = SnapshotFolder(folder)
    stamp = data.get("approval")
    if isinstance(stamp, dict):
        if stamp.get("export_hash") != export_hash_of(data):
            hint = "export it again, or delete the `approval` key to use it as a draft"
            message = "this export has changed since it was made"
            raise VersionError(Problem(message, hint, str(file.main.path)))
        snapshots = SnapshotFolder(folder, VersionError)
        if isinstance(stamp.get("folder"), str):
            folder /= stamp["folder"]
    try:
        suite = build_suite(data, folder, snapshots, file.describe)
    except CasewrightError as error:
        raise file.error(map(_explain_foreign_key, error.problems)) from None
    suite = suite.in_folder(folder, file.main.path.absolute())
    if foreign := file.foreign:
        return suite.read_from(foreign)
    if suite.approval:
        suite = anchored(suite, file.main.path.parent)
    # Stamped afresh: what was verified is the data as written, perhaps by an earlier release.
    return suite.stamped(suite.approval) if suite.approval else suite


def _explain_foreign_key(problem: Problem) -> Problem:
    if problem.code == "unknown-key" and problem.path[-1] in ("defaults", "evaluators"):
        hint = "it is another tool's, and cannot be mixed with our own keys; write `expect`"
        return problem._replace(hint=hint)
    return problem


def suite_of_version(files: VersionFiles, version: Version) -> Suite:
    folder = (files.root / (version.folder or "")).resolve()
    path = files.path(version.name, version.version)
    try:
        if "format" in version.suite:
            suite = build_suite(version.suite, folder, files.snapshots(version.name))
        else:  # Another tool approved it.
            suite = suite_from(open_suite_file(path)).in_folder(folder)
    except CasewrightError as error:
        raise CasewrightError(p._replace(file=str(path)) for p in error.problems) from None
    for snapshot in {case.snapshot for case in suite.cases if case.snapshot}:
        snapshot.load()
    files.require_data(version)
    suite = anchored(suite, path.parent)
    approval = Approval(
        hash=version.hash,
        approved_by=version.approved_by,
        approved_at=version.approved_at,
    )
    return suite.stamped(approval)


def _names_a_version(source: PathLike, store: PathLike | None) -> bool:
    if not (isinstance(source, str) and is_reference(source)):
        return False
    has_suffix = Path(source).suffix.lower() in (".yaml", ".yml", ".json")
    return not (Path(source).is_file() and (store is None or has_suffix))

"""The one way to put new cases in a suite: masked, each once, and all or nothing.

Cases are taken one at a time, and their snapshots wait in a temporary folder until the suite is
sure to be written.
"""

from __future__ import annotations

import filecmp
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from casewright.cases.recordings import CapturedCase
from casewright.cases.tool_survey import additions, extended, pinned_arguments, without_ignoring
from casewright.copies.sources import ResolvedData
from casewright.core import Case, SnapshotRef, Suite
from casewright.core.suite import ToolRules
from casewright.data_files.stored import carried, put_all
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import locked, os_problem, replacing, require_writable
from casewright.files.documents import YAML_SUFFIXES
from casewright.files.memory import DOCUMENT, MEMORY_VARIABLE, MemoryEstimate
from casewright.files.text import PathLike, stem_of
from casewright.files.yaml_writer import block_lines
from casewright.ingest.preparing import CasePreparer, PreparedCase
from casewright.ingest.recorded_replies import MOST_KEPT, keep_replies
from casewright.ingest.traced_model_calls import StagedRecordings
from casewright.limits import MAX_DOCUMENT_BYTES, MB
from casewright.privacy import Finding, PIIMasker
from casewright.privacy.mapping_store import MappingWriter
from casewright.privacy.policy import MaskingPolicy
from casewright.storage.destinations import require_replaceable
from casewright.storage.drafts import require_draft
from casewright.storage.snapshots import SnapshotFolder
from casewright.storage.suite_files import suite_text
from casewright.suites.load import load_suite
from casewright.suites.masking_policy import policy_for
from casewright.suites.project_settings import with_defaults
from casewright.suites.transaction import edit_suite
from casewright.suites.validate import require_valid

#: Makes its cases and has each prepared, perhaps in other processes.
CaseMaker = Callable[[CasePreparer], Generator[PreparedCase, None, None]]
NewCases = Iterable[Case | CapturedCase] | CaseMaker
Finish = Callable[[Case], Case]

_MOST_FINDINGS = 1000


@dataclass(frozen=True)
class Destination:
    """Where new cases go: a new suite at `save`, or the suite `into` (or a copy, at `save`)."""

    save: PathLike | None = None
    into: PathLike | None = None
    #: A new suite is named after its file.
    name: str | None = None
    version: str | None = None
    agent: str | None = None
    mask: bool = True
    #: By default look-alikes for a case with a snapshot, and `redact` for one without.
    strategy: str | None = None
    salt: str | None = None
    names: bool = False
    dry_run: bool = False
    #: Replace another file at `save`.
    force: bool = False

    @property
    def path(self) -> Path:
        if not (path := self.save or self.into):
            hint = Advice("give {} for a new suite, or {} to add to one", save="FILE", into="SUITE")
            raise CasewrightError("the cases have nowhere to go", hint)
        return Path(path)


@dataclass
class Added:
    #: The file that was written, or would have been.
    path: Path
    dry_run: bool = False
    added: list[str] = field(default_factory=list)
    already_there: list[str] = field(default_factory=list)
    #: Added cases that are enabled, but cannot pass until they are given a check.
    unchecked: list[str] = field(default_factory=list)
    #: Added cases in whose checks masking put a placeholder, which no agent is likely to say.
    masked_checks: list[str] = field(default_factory=list)
    #: Added cases that expect a sentence of a model exactly.
    word_for_word: list[str] = field(default_factory=list)
    #: How many values of each kind were masked, and where the first thousand were.
    masked: Counter[str] = field(default_factory=Counter)
    findings: list[Finding] = field(default_factory=list)
    #: The kinds and the prose that were added to the suite's `tools`, for review.
    tools: ToolRules = field(default_factory=lambda: ToolRules())
    #: Added cases that got a recording of their model calls, and those that could not, by reason.
    with_model_calls: list[str] = field(default_factory=list)
    without_model_calls: dict[str, list[str]] = field(default_factory=dict)
    #: A unified diff. Only a dry run makes one.
    diff: str = ""

    def to_data(self) -> dict[str, Any]:
        return {
            "path": str(self.path),
            "dry_run": self.dry_run,
            "added": self.added,
            "already_there": self.already_there,
            "unchecked": self.unchecked,
            "masked_checks": self.masked_checks,
            **({"model_calls": self.with_model_calls} if self.with_model_calls else {}),
            "masked": dict(self.masked),
            "tools": self.tools.to_data(),
            **({"diff": self.diff} if self.dry_run else {}),
        }


def add_cases(
    cases: NewCases,
    destination: Destination,
    *,
    finish: Finish = lambda case: case,
    settings: dict[str, Any] | None = None,
    make_room: Callable[[Suite], Suite] | None = None,
) -> Added:
    """Mask `cases` and write them. One that the suite holds already is left as it is there.

    `finish` has the last word on each new case, after masking. A new suite starts with `settings`.
    In the same edit, `make_room` removes or disables the cases that the new ones supersede.
    """
    require_writable_draft(destination.path)
    with _staging_folder(destination.path) as staging, ExitStack() as workers:
        adder = _Adder(destination, staging, finish, workers)
        if destination.into:
            adder.extend(Path(destination.into), cases, make_room)
        else:
            adder.create(target_suite(destination, settings), cases)
        if adder.recordings and adder.result.added:
            adder.recordings.move_beside(destination.path)
            adder.result.with_model_calls = adder.recordings.cases
            adder.result.without_model_calls = adder.recordings.refused
    keep_replies(adder.replies)
    return adder.result


@contextmanager
def _staging_folder(path: Path) -> Iterator[Path]:
    # On the suite's own disk, so that a snapshot is put in place by renaming it.
    beside = next(folder for folder in path.absolute().parents if folder.exists())
    try:
        with TemporaryDirectory(prefix=".casewright-", dir=beside) as staging:
            Path(staging, ".gitignore").write_bytes(b"*\n")  # A kill leaves the folder behind.
            yield Path(staging)
    except OSError as error:
        raise os_problem("write", path, error) from None


def target_suite(destination: Destination, settings: dict[str, Any] | None = None) -> Suite:
    """Return the suite that the cases will join. A new one starts with `settings`."""
    if destination.into:
        return load_suite(Path(destination.into))
    path = destination.path
    suite = Suite.from_data({"name": stem_of(path)} | (settings or {}) | _settings_in(destination))
    suite = with_defaults(suite, path.parent).in_folder(path.absolute().parent)
    require_valid(suite)
    return suite


def masker_at(destination: Destination, suite: Suite) -> PIIMasker:
    """Return the masker for what is written to `suite`, with the destination's options."""
    return _policy_at(destination, suite).masker(destination.strategy, dry_run=destination.dry_run)


def _policy_at(destination: Destination, suite: Suite) -> MaskingPolicy:
    mask, salt, names = destination.mask, destination.salt, destination.names
    return policy_for(suite=suite, mask=mask, salt=salt, names=names)


def require_writable_draft(path: Path) -> None:
    require_writable(path)
    if path.exists():
        require_draft(path)


def _settings_in(destination: Destination) -> dict[str, Any]:
    given = {key: getattr(destination, key) for key in ("name", "version", "agent")}
    return {key: value for key, value in given.items() if value is not None}


class _Adder:
    def __init__(
        self, destination: Destination, staging: Path, finish: Finish, workers: ExitStack
    ) -> None:
        self.finish, self.workers = finish, workers
        self.destination, self.path, self.staging = destination, destination.path, staging
        self.snapshots = SnapshotFolder(staging)
        #: The hashes of the added cases' snapshots. One that is left out may have staged another.
        self.hashes: set[str] = set()
        self.result = Added(self.path, destination.dry_run)
        self.settings = _settings_in(destination)
        self.recordings: StagedRecordings | None = None
        self.replies: list[tuple[Case, list[Any]]] = []

    def create(self, suite: Suite, cases: NewCases) -> None:
        draft, body = self.staging / "suite", self.staging / "cases"
        # A file that may not be replaced can only be this very suite, so stop once it is outgrown.
        old_size = self.path.stat().st_size if self.path.exists() else 0
        files: list[ResolvedData] = []

        def placed(case: Case) -> Case:
            if not case.data:
                return case
            alone, new = carried(suite.replace(cases=[case], data={}), self.path.parent)
            files.extend(new)
            return alone.cases[0]

        estimate = MemoryEstimate(DOCUMENT)
        with body.open("wb") as file:
            for text in _entries(map(placed, self._admit(cases, suite)), self.path):
                file.write(text.encode())
                estimate.add(text)
                self._require_openable(file.tell())
                self._require_room(estimate)
                if not self.destination.force and 0 < old_size < file.tell():
                    raise self._occupied_error()
        # The settings come first in the file, and are known last.
        frame, shared = carried(suite, self.path.parent)
        head, tail = _frame(
            frame.replace(tools=extended(suite.tools, self.result.tools)), self.path
        )
        estimate.add(head + tail)
        self._require_room(estimate)
        with draft.open("wb") as file, body.open("rb") as entries:
            file.write(head.encode())
            shutil.copyfileobj(entries, file)
            file.write(tail.encode())
        if self.destination.dry_run:
            if self._is_new(draft):
                lines = draft.read_bytes().decode().split("\n")[:-1]
                head = f"--- /dev/null\n+++ {self.path}\n@@ -0,0 +1,{len(lines)} @@\n"
                self.result.diff = head + "".join(f"+{line}\n" for line in lines)
            return
        with locked(self.path):
            is_new = self._is_new(draft)
            with self._snapshots_in_place():
                if is_new:
                    put_all([*shared, *files], self.path.parent)
                    with draft.open("rb") as source, replacing(self.path) as target:
                        shutil.copyfileobj(source, target)

    def extend(
        self, into: Path, cases: NewCases, make_room: Callable[[Suite], Suite] | None
    ) -> None:
        def change(suite: Suite) -> Suite:
            suite = make_room(suite) if make_room else suite
            settings = Suite.from_data({"name": suite.name} | self.settings)
            suite = suite.replace(**{key: getattr(settings, key) for key in self.settings})
            size, new = into.stat().st_size, []
            for case in self._admit(cases, suite):
                size += len(_entry(case, self.path).encode())
                self._require_openable(size)
                new.append(case)
            tools = extended(suite.tools, self.result.tools)
            return suite.replace(cases=[*suite.cases, *new], tools=tools)

        options = self.destination
        edit = edit_suite(
            into,
            change,
            save=options.save,
            dry_run=options.dry_run,
            force=options.force,
            may_weaken=make_room is not None,
        )
        self.result.diff = edit.diff

    def _admit(self, cases: NewCases, suite: Suite) -> Iterator[Case]:
        """Yield the cases that are new, as they will be written. Raise any problems at the end."""
        result, policy = self.result, _policy_at(self.destination, suite)
        masker, mappings = masker_at(self.destination, suite), MappingWriter()
        preparer = CasePreparer(suite, masker, policy, self.snapshots)
        if self.destination.dry_run:
            preparer.stop_keeping_replies()
        seen: dict[str, str] = {}
        problems: list[Problem] = []
        pinned = pinned_arguments(suite)
        for made in (
            self.workers.enter_context(closing(cases(preparer)))
            if callable(cases)
            else map(preparer.prepare, cases)
        ):
            if made.id in seen:
                if seen[made.id] != made.fingerprint:
                    problems.append(made.problem("another new case has this id"))
                result.already_there.append(made.id)
                continue
            seen[made.id] = made.fingerprint
            problems += made.problems
            for entry in () if self.destination.dry_run else made.mappings:
                mappings.append(entry)
            if made.is_present:
                result.already_there.append(made.id)
            if made.masked is None:
                continue
            if made.tools and made.tools != preparer.rules:
                preparer.rules = extended(preparer.rules, without_ignoring(made.tools, pinned))
                result.tools = additions(suite.tools, preparer.rules)
            yield self.finish(self._accept(made, made.masked, suite))
            if len(result.added) >= MOST_KEPT:
                preparer.stop_keeping_replies()
        if problems:
            raise CasewrightError(problems)
        if not seen:
            raise CasewrightError("there are no cases to add")

    def _accept(self, made: PreparedCase, case: Case, suite: Suite) -> Case:
        """Note a new case in the result, and return it with a link to its staged snapshot."""
        result, findings = self.result, made.in_ids + made.findings
        result.added.append(case.id)
        if made.is_unchecked:
            result.unchecked.append(case.id)
        if made.has_masked_checks:
            result.masked_checks.append(case.id)
        if made.pins_a_model:
            result.word_for_word.append(case.id)
        result.masked.update(finding.kind for finding in findings)
        result.findings += findings[: _MOST_FINDINGS - len(result.findings)]
        if case.snapshot:
            self.hashes.add(case.snapshot.hash)
            case = case.replace(snapshot=SnapshotRef(case.snapshot.hash, self.snapshots.load))
        if made.model_calls and not self.destination.dry_run:
            self._recordings(suite).add(*made.model_calls, case, bool(made.findings))
        if made.replies and len(result.added) <= MOST_KEPT:
            self.replies.append((case, made.replies))
        return case

    def _recordings(self, suite: Suite) -> StagedRecordings:
        if self.recordings is None:
            policy = _policy_at(self.destination, suite)
            self.recordings = StagedRecordings(self.staging, suite, policy)
        return self.recordings

    def _is_new(self, draft: Path) -> bool:
        """Whether `draft` differs from the file in its place. Raise if that may not be replaced."""
        if not self.path.exists():
            return True
        if filecmp.cmp(draft, self.path, shallow=False):
            self.result = Added(self.path, self.result.dry_run, already_there=self.result.added)
            return False
        try:
            require_replaceable(self.path, force=self.destination.force)
        except CasewrightError:
            raise self._occupied_error() from None
        return True

    def _occupied_error(self) -> CasewrightError:
        hint = Advice("add to it with {}, or replace it with {}", into=..., force=True)
        return CasewrightError(Problem("this file holds something else", hint, str(self.path)))

    def _require_room(self, estimate: MemoryEstimate) -> None:
        if not estimate.fits:
            problem = estimate.problem("nothing was written, as reading this again", self.path)
            fit = f"about {len(self.result.added):,} of these cases fit"
            hint = f"{fit}, so take fewer, or raise {MEMORY_VARIABLE}"
            raise CasewrightError(problem._replace(hint=hint))

    def _require_openable(self, size: int) -> None:
        if size > MAX_DOCUMENT_BYTES:
            message = f"the suite would pass {MAX_DOCUMENT_BYTES // MB} MB, and could not be opened"
            hint = f"about {len(self.result.added):,} of these cases fit, so take fewer"
            raise CasewrightError(Problem(message, hint, str(self.path)))

    @contextmanager
    def _snapshots_in_place(self) -> Iterator[None]:
        """Move the snapshots beside the suite, and take them away again if the block fails."""
        folder = SnapshotFolder(self.path.parent)
        moved: list[str] = []
        try:
            for hash in self.hashes:
                if not (target := folder.file(hash)).exists():
                    folder.path.mkdir(parents=True, exist_ok=True)
                    shutil.move(self.snapshots.file(hash), target)
                    moved.append(hash)
            yield
        except BaseException:
            for hash in moved:
                folder.file(hash).unlink()
            raise


def _frame(suite: Suite, path: Path) -> tuple[str, str]:
    """Return what `suite_text` would put before and after the suite's cases."""
    head, _, tail = suite_text(suite, path).rpartition(" []")
    return (head, tail) if path.suffix.lower() in YAML_SUFFIXES else (f"{head} [", f"\n  ]{tail}")


def _entries(cases: Iterable[Case], path: Path) -> Iterator[str]:
    in_yaml = path.suffix.lower() in YAML_SUFFIXES
    for index, case in enumerate(cases):
        yield ("," if index and not in_yaml else "") + _entry(case, path)


def _entry(case: Case, path: Path) -> str:
    if path.suffix.lower() in YAML_SUFFIXES:
        return "".join(f"\n{line}" for line in block_lines([case.to_data()], 2))
    return f"\n{json_text.dump(case.to_data()).rstrip()}".replace("\n", "\n    ")

"""The suites in a project's folder, kept up to date with their files."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from casewright.core import Suite
from casewright.core.agent_label import agent_label
from casewright.errors import CasewrightError, Problem
from casewright.formats.kinds import is_suite
from casewright.storage.suite_files import candidate_files
from casewright.suites.transaction import close_draft, open_cached

#: Slow work, such as a walk of a large folder, is trusted for this many times what it took.
_REUSE_FACTOR = 20


@dataclass(frozen=True, eq=False)
class FoundSuite:
    """A suite file, which holds a suite or has problems."""

    #: Relative to the project, with forward slashes.
    key: str
    suite: Suite | None
    problems: list[Problem] = field(default_factory=list)
    #: Why it cannot be edited, if it cannot.
    read_only: str = ""

    @property
    def path(self) -> Path:
        return Path(self.key)

    @property
    def name(self) -> str:
        return self.suite.name if self.suite else self.path.stem

    @property
    def agent(self) -> str | None:
        return agent_label(self.suite) if self.suite and self.suite.agent else None


class Workspace:
    """The project in the working directory. It is safe to share between threads."""

    def __init__(self) -> None:
        self.root = Path.cwd().resolve()
        self._lock = threading.Lock()
        self._found: dict[str, FoundSuite] = {}
        self._verdicts: dict[str, tuple[object, bool]] = {}
        self._retry: dict[str, tuple[object, float]] = {}
        self._keys: list[str] = []
        self._next_walk = 0.0

    def suites(self) -> list[FoundSuite]:
        """Return every suite as it is now, sorted by name. Loading one imports its `imports`."""
        with self._lock:
            if (start := time.monotonic()) >= self._next_walk:
                self._keys = [key for key in self._files() if self._is_suite(key)]
                self._next_walk = start + min(5, (time.monotonic() - start) * _REUSE_FACTOR)
            found = {key: self._open(key) for key in self._keys if Path(key).is_file()}
            for key in self._found.keys() - found.keys():
                close_draft(Path(key))
            self._found = found
        return sorted(found.values(), key=lambda each: (each.name.casefold(), each.key))

    def look_again(self) -> None:
        """Make the next listing search the folder afresh, as after a file has been made."""
        self._next_walk = 0.0

    def holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.root)

    def close(self) -> None:
        for key in self._found:
            close_draft(Path(key))

    def _files(self) -> Iterator[str]:
        for path in candidate_files(self.root):
            # A name that is not Unicode could not be put in a page or an address.
            if str(path).isprintable() and (not path.is_symlink() or self.holds(path)):
                yield path.relative_to(self.root).as_posix()

    def _is_suite(self, key: str) -> bool:
        stamp, verdict = self._verdicts.get(key, (None, False))
        if stamp != (now := _stamp(key)):
            # One that was a suite stays in view while an edit has it in pieces.
            verdict = now is not None and (verdict or is_suite(Path(key)))
            self._verdicts[key] = now, verdict
        return verdict

    def _open(self, key: str) -> FoundSuite:
        known, start, stamp = self._found.get(key), time.monotonic(), _stamp(key)
        failed_as, until = self._retry.get(key, (None, 0.0))
        if known and known.problems and failed_as == stamp and start < until:
            return known
        try:
            draft = open_cached(Path(key))
            places = [draft.file.cases_location, *(each.path for each in draft.file.documents)]
            if not all(map(self.holds, places)):
                raise CasewrightError(Problem("its cases are outside the project", file=key))
        except CasewrightError as error:
            self._retry[key] = stamp, start + (time.monotonic() - start) * _REUSE_FACTOR
            return FoundSuite(key, None, error.problems)
        if known and known.suite is draft.suite:
            return known
        why = "It is an export of an approved version." if draft.suite.approval else ""
        if foreign := draft.suite.foreign:
            why = f"It is written for another tool ({foreign.format})."
        return FoundSuite(key, draft.suite, read_only=why)


def _stamp(key: str) -> object:
    with suppress(OSError):
        if Path(key).is_file():
            status = Path(key).stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
    return None

"""Saving conversations as cases, with their names and the settings of a new suite."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casewright.cases.edits import free_id
from casewright.cases.recordings import CapturedCase
from casewright.cases.script import slug
from casewright.core import Suite, canonical
from casewright.data_files.stored import carried
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.ingest.add_cases import (
    Added,
    Destination,
    add_cases,
    require_writable_draft,
    target_suite,
)
from casewright.ingest.preparing import masked_capture
from casewright.storage.drafts import is_same_file, require_ours
from casewright.suites.load import importable_name, open_suite_file
from casewright.suites.masking_policy import policy_for
from casewright.suites.validate import import_folders

NO_SNAPSHOT = "no snapshot, so tools will run live"

_NOT_INHERITED = ("name", "version", "description", "metadata", "approval")


@dataclass(frozen=True)
class Saved:
    added: Added
    warnings: list[str]

    def to_data(self) -> dict[str, Any]:
        return self.added.to_data() | {"warnings": self.warnings}


class CaseWriter:
    """Names captured conversations, and hands them to `add_cases`.

    It checks the destination at once, before any conversation is paid for. A new suite takes its
    settings from `like`, and one that exists keeps its own.
    """

    def __init__(self, destination: Destination, like: Suite | None) -> None:
        path, into = destination.path, destination.into
        self.destination = destination
        self._warnings: list[str] = []
        require_writable_draft(path)
        in_place = into and is_same_file(path, Path(into))
        if path.exists() and not (destination.force or in_place):
            hint = Advice("add to it with {}, or replace it with {}", into=..., force=True)
            raise CasewrightError(Problem("this file is there already", hint, str(path)))
        self._settings = self._settings_of(like) if like and not into else {}
        self.suite = target_suite(destination, self._settings)
        if into:
            if self.suite.foreign and in_place:
                require_ours(open_suite_file(Path(into)), can_save=False)
            if like and isinstance(like.agent, str) and not destination.agent:
                if self.suite.agent is None:
                    self.destination = replace(destination, agent=like.agent)
                elif self.suite.agent != like.agent:
                    self._warnings.append(f"{into} names another agent than {like.agent}")
        self.judged = self.suite.judge is not None
        policy = policy_for(suite=self.suite, names=destination.names)
        self._masker = policy.masker("redact", dry_run=True)

    def name_of(self, capture: CapturedCase) -> str:
        """Name a case after its first message, masked."""
        case, _ = masked_capture(capture, self._masker)
        said = case.script[0].input
        # New data gives it look-alikes, which in an id would be taken for real values.
        for lookalike in sorted(case.lookalikes, key=len, reverse=True):
            said = (said if isinstance(said, str) else canonical(said)).replace(lookalike, " ")
        return slug(said) or "case"

    def free_id(self, name: str) -> str:
        return free_id(name, {case.id for case in self.suite.cases})

    def add(self, captures: Iterable[CapturedCase], warnings: Iterable[str] = ()) -> Saved:
        added = add_cases(captures, self.destination, settings=self._settings)
        return Saved(added, [*self._warnings, *warnings])

    def _settings_of(self, like: Suite) -> dict[str, Any]:
        placed, files = carried(like.replace(cases=[]), self.destination.path.parent)
        # Our own files are put beside the new suite when that is written.
        ours = {data.name: data.source.replace(path=str(data.path)) for data in files}
        like = like.replace(data=placed.data | ours)
        settings = {k: v for k, v in like.settings().items() if k not in _NOT_INHERITED}
        for role in ("agent", "setup", "teardown"):
            if callable(function := getattr(like, role)) and not importable_name(function):
                del settings[role]
                self._warnings.append(f"the new suite names no {role}, as no file could import it")
        there = import_folders(self.destination.path.absolute().parent)
        module = str(settings.get("agent")).partition(":")[0].partition(".")[0]
        for folder in set(import_folders(like.folder)).difference(there):
            if any(Path(folder, name).exists() for name in (module, f"{module}.py")):
                self._warnings.append(
                    f"the agent is in {folder}, where the new suite will not look for it; move "
                    "the suite there, or run it from there"
                )
        return settings


def into_by_default(destination: Destination, suite: PathLike | None) -> Destination:
    """Have the case go into the suite that it came from, if no other place is named."""
    return destination if destination.save or destination.into else replace(destination, into=suite)

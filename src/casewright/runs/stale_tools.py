"""Warning once in a run of each tool whose recordings are stale, with the command for it."""

from __future__ import annotations

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from casewright.core import Call, Staleness, Suite, Trial
from casewright.errors import CasewrightError, count, some
from casewright.runs.real_results import FILE_NAME, RealResults, recordings_in
from casewright.runtime.intercept.schema_fit import data_in
from casewright.runtime.job import Job
from casewright.storage.history import RunStore
from casewright.suites.load import load_suite

#: How the warning starts that a crash may come from a stale result. It is the only sign of one
#: for a tool that declares no shape.
MISSING_FIELD = "the agent looked for the field"

_KEY_ERROR = re.compile(r"KeyError: '([^\W\d]\w*)'$")


@dataclass
class _StaleTool:
    """All that a run's trials found about one tool."""

    cases: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    renamed: dict[str, str] = field(default_factory=dict)
    dropped: set[str] = field(default_factory=set)
    parts: set[str] = field(default_factory=set)

    def add(self, case: str, found: Staleness) -> None:
        self.cases.add(case)
        self.changes.update(found.changes)
        self.renamed |= found.renamed
        self.dropped.update(found.dropped)
        self.parts.add(found.part)


class StaleTools:
    """Watches a run for recordings that no longer fit their tools."""

    def __init__(self, suite: Suite, history: RunStore | None) -> None:
        self._suite, self._policy = suite, suite.tools.policy
        self._real = RealResults(history.path.with_name(FILE_NAME) if history else None)
        self._has_snapshots = any(case.snapshot for case in suite.cases)
        self._tools: defaultdict[str, _StaleTool] = defaultdict(_StaleTool)
        self._writes: set[str] = set()
        #: Tools that do not say their kind themselves. `extend` runs one only if it is named.
        self._undeclared: set[str] = set()
        #: For each field that the agent crashed for lack of, the reads that may now give it.
        self._missing: dict[str, set[str]] = {}

    def prepare(self, job: Job) -> None:
        self._real.mark(job.snapshot or ())

    def add(self, trial: Trial) -> None:
        if not (self._has_snapshots and trial.trace):
            return
        calls = trial.trace.seen_calls
        self._real.learn(calls)
        for call in calls:
            if not self._is_read(call):
                self._writes.add(call.name)
            if call.stale:
                self._tools[call.name].add(trial.case, call.stale)
                if call.kind is None:
                    self._undeclared.add(call.name)
        crash = _KEY_ERROR.search(trial.trace.error or "")
        if crash and not any(call.fault for call in calls):
            self._note_missing(crash[1], calls)

    def _note_missing(self, name: str, calls: Sequence[Call]) -> None:
        recorded = (c for c in calls if c.replayed and c.stub is None and self._is_read(c))
        fields = [(call.name, set(_fields_in(data_in(call.result)))) for call in recorded]
        tools = {tool for tool, names in fields if names}
        if tools and not any(name in names for _, names in fields):
            earlier = self._missing.get(name, tools)
            self._missing[name] = earlier & tools or earlier | tools

    def warnings(self) -> Iterator[str]:
        """End the watch, and yield a warning for each stale tool."""
        for tool, found in sorted(self._tools.items()):
            where, how = count(len(found.cases), "case"), some(sorted(found.changes), 4)
            yield f"the recordings of {tool} are stale in {where}, as it {how}; {self._mend(tool)}"
        for name, tools in sorted(self._missing.items()):
            flags = " ".join(f"--refresh {tool}" for tool in sorted(tools))
            yield (
                f"{MISSING_FIELD} {name!r}, which is in no result that it got from a recording; if "
                "a read now gives it, keep that tool's flag in "
                f"`casewright run {self._suite_path} --tools extend {flags}`"
            )
        changed = [c for c in self._real.compare(self._suite.cases) if c.tool not in self._tools]
        kept = self._kept_recordings() if changed else {}
        for tool, changes, is_certain, recordings in changed:
            if not recordings.isdisjoint(kept.get(tool, ())):
                state, how = "are stale" if is_certain else "may be stale", some(changes, 4)
                mend = self._mend_results(tool)
                yield f"the recordings of {tool} {state}, as the real tool {how}; {mend}"

    def _kept_recordings(self) -> dict[str, dict[str, object]]:
        """Return the suite's recordings as they are now that the run may have replaced some."""
        suite = self._suite
        if suite.file and suite.tools.mode not in (None, "live"):
            with suppress(CasewrightError):
                suite = load_suite(suite.file)
        return recordings_in(suite.cases)

    def _is_read(self, call: Call) -> bool:
        return self._policy.kind_of(call.name, call.kind, call.args) == "read"

    def _mend(self, tool: str) -> str:
        found, suite = self._tools[tool], self._suite_path
        if found.renamed:
            pairs = " ".join(
                f"--argument {old}={new}" for old, new in sorted(found.renamed.items())
            )
            return f"mend them with `casewright suite rename-tool {suite} {tool} {pairs}`"
        if found.dropped:
            rule = f"tools: {{ignore: {{{tool}: [{', '.join(sorted(found.dropped))}]}}}}"
            return f"if that changes nothing else, add `{rule}` to the suite"
        if "arguments" not in found.parts:
            return self._mend_results(tool)
        if tool in self._writes:
            return f"if the new calls are right, `casewright suite accept {suite}` takes them"
        confirmation = f" --read {tool}" if tool in self._undeclared else ""
        return f"record the new calls with `casewright run {suite} --tools extend{confirmation}`"

    def _mend_results(self, tool: str) -> str:
        suite = self._suite_path
        if tool in self._writes:
            command = f"casewright suite snapshot {suite} --case ID --call {tool} --result VALUE"
            return f"a write never runs, so give its new result with `{command}`"
        return f"refresh them with `casewright run {suite} --tools extend --refresh {tool}`"

    @property
    def _suite_path(self) -> str:
        if (file := self._suite.file) is None or self._suite.approval:
            return "SUITE"  # An approved version cannot change, so it is the draft that is meant.
        path = os.path.relpath(file)
        return shlex.quote(str(file) if path.startswith("..") else path)


def _fields_in(data: Any) -> Iterator[str]:
    if isinstance(data, dict):
        yield from data
        data = list(data.values())
    for item in data if isinstance(data, list) else ():
        yield from _fields_in(item)

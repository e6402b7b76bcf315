"""Finding the stubs of a run that are for no tool of the agent's, or that no trial used."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from casewright.core import Case, Stub, Suite
from casewright.errors import CasewrightError, Problem, some, suggest
from casewright.runs.run_log import RunLog
from casewright.runtime.intercept.arguments import show_call
from casewright.scoring.case_scorer import is_runnable


class StubUse:
    """The stubs of one run's cases. `tools` are those that the agent is known to have."""

    def __init__(self, suite: Suite, cases: Sequence[Case], tools: Collection[str]) -> None:
        self._suite, self._tools = suite, tools
        self._cases = {c.id: c for c in cases if (c.stubs or suite.stubs) and is_runnable(c)}
        self._is_whole = len(cases) == len(suite.cases)

    def require_no_misspelling(self) -> None:
        """Refuse a stub with a misspelt name where the tool that was meant would really run."""
        mode, problems = self._suite.tools.mode, {}
        for case in self._cases.values():
            is_live = mode in ("live", "record") or (case.live and not case.snapshot)
            stubbed = {stub.tool for stub in self._suite.stubs_of(case)}
            real = [t for t in self._tools if is_live or t in self._suite.tools.live]
            for tool in sorted(stubbed.difference(self._tools)):
                if hint := suggest(tool, (other for other in real if other not in stubbed)):
                    message = f"a stub is for {tool!r}, which the agent is not known to have"
                    problems[tool] = Problem(f"{message}, so a real tool could run", hint)
        if problems:
            raise CasewrightError(problems.values())

    def warnings(self, log: RunLog) -> Iterator[str]:
        """Yield a warning for each tool that the agent lacks, and for each unused stub."""
        if not self._cases:
            return
        known, played = set(self._tools), set[str]()
        used: set[tuple[str | None, int]] = set()
        for trial in log.trials.in_order():
            if not (trial.trace and (case := self._cases.get(trial.case))):
                continue
            played.add(case.id)
            known.update(call.name for call in trial.trace.seen_calls)
            for position in {c.stub for c in trial.trace.seen_calls if c.stub is not None}:
                is_own = position < len(case.stubs)
                used.add((case.id, position) if is_own else (None, position - len(case.stubs)))
        owners: dict[str | None, list[Stub]] = {
            id: case.stubs for id, case in self._cases.items() if id in played
        }
        owners[None] = self._suite.stubs if played else []
        is_whole = self._is_whole and played == self._cases.keys()
        found: dict[str, list[str]] = {}
        for owner, stubs in owners.items():
            for position, stub in enumerate(stubs):
                if self._tools and stub.tool not in known:
                    fault = f"a stub is for {stub.tool!r}, which the agent is not known to have"
                    fault = "; ".join(filter(None, (fault, suggest(stub.tool, known))))
                # A case that did not run may be the one that uses a stub of the suite's.
                elif (owner, position) not in used and (owner or is_whole):
                    shown = show_call(stub.tool, stub.args) if stub.args else stub.tool
                    fault = f"no trial used the stub for {shown}"
                else:
                    continue
                found.setdefault(fault, []).append(owner or "the suite")
        for fault, places in found.items():
            yield f"in {some(list(dict.fromkeys(places)))}, {fault}"

"""An acceptance as plain data, so that it is worked out in one process and written by another."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from casewright.cases.tool_survey import additions, extended
from casewright.core import Case, Model, Snapshot, SnapshotRef, Suite, ToolRules, digest
from casewright.errors import CasewrightError, Problem
from casewright.runs.acceptance.accept import AcceptedCase, accept_run, guards_an_incident
from casewright.suites.masked_edit import whole_hash
from casewright.suites.transaction import Edit, edit_suite


class ProposedCase(Model):
    id: str
    #: The `whole_hash` of the case that it replaces.
    seen: str
    case: dict[str, Any]
    #: Set if masking changed the snapshot.
    snapshot: dict[str, Any] | None
    changes: list[str]
    notes: list[str]
    tools: list[str]
    guards_an_incident: bool

    def replacing(self, old: Case) -> Case:
        new = SnapshotRef.of(Snapshot.from_data(self.snapshot)) if self.snapshot else old.snapshot
        return Case.from_data(self.case).replace(snapshot=new)


class Proposal(Model):
    """What accepting a run would write. Nothing is written until `apply`."""

    cases: list[ProposedCase]
    #: For each case that cannot be accepted, its `Problem.to_wire`.
    refused: dict[str, list[Any]]
    #: The rules that the suite gains, if every case is accepted.
    tools: ToolRules
    settings_hash: str

    @property
    def refusals(self) -> dict[str, Problem]:
        return {id: Problem.from_wire(problem) for id, problem in self.refused.items()}

    def outdated(self, suite: Suite) -> set[str]:
        """Return the ids of the cases that `suite` no longer has as they were."""
        wanted = {each.id for each in self.cases}
        hashes = {case.id: whole_hash(case) for case in suite.cases if case.id in wanted}
        is_same = digest(suite.settings()) == self.settings_hash
        return {each.id for each in self.cases if not is_same or hashes.get(each.id) != each.seen}

    def apply(self, path: Path, ids: Collection[str]) -> Edit:
        """Write these of its cases, unless any of them has been edited since."""
        if not (chosen := {each.id: each for each in self.cases if each.id in ids}):
            raise CasewrightError("no case was chosen", "tick at least one")
        called = {tool for each in chosen.values() for tool in each.tools}
        rules = ToolRules(
            writes=[tool for tool in self.tools.writes if tool in called],
            ignore={tool: paths for tool, paths in self.tools.ignore.items() if tool in called},
        )

        def change(suite: Suite) -> Suite:
            if stale := sorted(self.outdated(suite) & chosen.keys()):
                message = f"case {stale[0]!r} or its suite has been edited since this was shown"
                raise CasewrightError(Problem(message, code="stale"))
            cases = [chosen[c.id].replacing(c) if c.id in chosen else c for c in suite.cases]
            return suite.replace(cases=cases, tools=extended(suite.tools, rules))

        return edit_suite(path, change)


def propose(path: str, run: str, **options: Any) -> Proposal:
    """Do `accept_run` up to the point of writing."""
    acceptance = accept_run(path, run, dry_run=True, **options)
    before, after = acceptance.edit.before, acceptance.edit.after
    return Proposal(
        cases=list(map(_proposed, acceptance.accepted)),
        refused={id: problem.to_wire() for id, problem in acceptance.refused.items()},
        tools=additions(before.tools, after.tools),
        settings_hash=digest(before.settings()),
    )


def _proposed(accepted: AcceptedCase) -> ProposedCase:
    before, after = accepted.before, accepted.after
    snapshot = after.snapshot if after.snapshot != before.snapshot else None
    return ProposedCase(
        id=before.id,
        seen=whole_hash(before),
        case=after.to_data(),
        snapshot=snapshot.load().to_data() if snapshot else None,
        changes=accepted.changes,
        notes=accepted.notes,
        tools=sorted(accepted.tools),
        guards_an_incident=guards_an_incident(before),
    )

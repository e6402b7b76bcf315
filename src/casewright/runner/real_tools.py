"""Keeping a run's cases from real tools that nobody asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from casewright.core import Case, Suite
from casewright.errors import Advice, CasewrightError, some
from casewright.runner.jobs import SnapshotData
from casewright.runner.pools.base import AgentInfo
from casewright.runtime.job import Job
from casewright.scoring.case_scorer import has_answers, is_runnable

_HELD = (
    "it is a real write, and unlike the suite's other cases, this one has no snapshot or stubs. "
    "Where its tools may really run, record the case or set `live: true` on it"
)


def require_tool_mode_fits(suite: Suite, cases: Sequence[Case], data: SnapshotData) -> None:
    """Raise if a case lacks the snapshot that the mode, or the case's origin, calls for."""
    mode = suite.tools.mode
    if mode == "record" and (suite.file is None or suite.approval):
        hint = "load a draft from a file; an approved version cannot change"
        raise CasewrightError("recording writes snapshots into the suite's file", hint)
    if mode not in (None, "replay"):
        return
    snapshots, bare = set(), []
    lineages, lost = {}, []
    for case in filter(is_runnable, cases):
        if case.snapshot:
            snapshots.add(case.snapshot)
        elif suite.data_of(case) or (suite.stubs_of(case) and not case.live):
            continue  # Only its data and its stubs answer.
        elif mode == "replay":
            bare.append(case.id)
        elif not case.live:
            if case.source:
                lineages[case.id] = case.lineage
            if case.needs_snapshot:
                lost.append(case.id)
    if bare:
        hint = Advice("record one with {}, which runs the real tools", tools="record")
        raise CasewrightError(f"there is no snapshot to replay for {some(bare)}", hint)
    if ids := _from_traces(suite, lineages):
        message = f"{some(ids)} came from a trace, and with no snapshot would call the real tools"
        hint = "convert a whole trace, or if its tools may run here, set `live: true` on the case"
        raise CasewrightError(message, hint)
    if lost:
        message = f"the snapshot of {some(lost)} was left behind, so the real tools would be called"
        hint = Advice(
            "run the suite that has it; or if its tools may run here, record it again with "
            "{}, or set `live: true` on the case",
            tools="record",
        )
        raise CasewrightError(message, hint)
    for snapshot in snapshots:  # A damaged one is found now, and not halfway through.
        data.of(snapshot)


class HeldWrites:
    """Stops the real writes of a case that has nothing to replay, in a suite that replays.

    Whoever adds a case to such a suite expects it to be as safe as the others. A suite in which
    no case replays is a live test, and runs as one.
    """

    def __init__(self, suite: Suite, agent: AgentInfo) -> None:
        rules = suite.tools
        declared = (name for name in agent.tools if agent.kinds.get(name) == "write")
        writes = {*rules.writes, *declared}.difference(rules.reads, rules.live)
        self._suite, self._writes = suite, sorted(writes) if rules.mode is None else []

    @cached_property
    def _others_replay(self) -> bool:
        return any(has_answers(self._suite, case) for case in self._suite.cases)

    def prepare(self, job: Job, case: Case) -> None:
        if not self._writes or case.live or has_answers(self._suite, case):
            return
        if self._others_replay:
            job.stubs = [{"tool": tool, "refusal": _HELD} for tool in self._writes]


def _from_traces(suite: Suite, lineages: dict[str, str]) -> list[str]:
    """Return the ids, among `lineages`, of the cases whose original is a real user's request."""
    if not lineages:
        return []
    # The cases of single turns have their conversation's lineage, which need not be a case.
    traced = {
        name
        for case in suite.cases
        if case.source and case.source.kind == "trace"
        for name in (case.id, case.lineage)
    }
    return [id for id, lineage in lineages.items() if lineage in traced]

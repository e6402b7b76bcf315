"""Refusing a run whose cases would reach real tools that nobody asked for."""

from __future__ import annotations

from collections.abc import Sequence

from casewright.core import Case, Suite
from casewright.errors import Advice, CasewrightError, some
from casewright.runner.jobs import SnapshotData
from casewright.runner.pools.base import AgentInfo
from casewright.scoring.case_scorer import is_runnable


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


def require_no_unasked_writes(suite: Suite, cases: Sequence[Case], agent: AgentInfo) -> None:
    """Raise if a case with nothing to replay could make a real write, in a suite that replays.

    Whoever adds a case to such a suite expects it to be as safe as the others. A suite in which
    no case replays is a live test, and runs as one.
    """
    rules = suite.tools
    declared = (name for name in agent.tools if agent.kinds.get(name) == "write")
    writes = sorted({*rules.writes, *declared}.difference(rules.reads, rules.live))
    if rules.mode is not None or not writes:
        return
    bare = [c.id for c in cases if is_runnable(c) and not (c.live or _replays(suite, c))]
    if bare and any(_replays(suite, case) for case in suite.cases):
        message = (
            f"unlike the suite's other cases, {some(bare)} would call the real tools, and could "
            f"write with {some(writes)}"
        )
        hint = Advice(
            "add stubs; or if its tools may run here, record it with {} and {}, or set "
            "`live: true` on the case",
            tools="record",
            case=bare[0],
        )
        raise CasewrightError(message, hint)


def _replays(suite: Suite, case: Case) -> bool:
    return bool(case.snapshot or suite.stubs_of(case) or suite.data_of(case))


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

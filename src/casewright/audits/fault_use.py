"""Which of an agent's tools the suite's cases make fail."""

from __future__ import annotations

from collections.abc import Sequence

from casewright.audits.result import FaultUse
from casewright.core import Case, Suite
from casewright.core.report import Report


def measure_fault_use(suite: Suite, cases: Sequence[Case], run: Report | None) -> FaultUse:
    """Sort the tools that `cases` or their trials show by whether any case has a fault for them.

    A fault that the run shows never to fire does not count.
    """
    by_case = run.by_case() if run else {}
    tools = {stub.tool for case in cases for stub in suite.stubs_of(case)}
    for snapshot in {case.snapshot for case in cases if case.snapshot}:
        tools.update(call.tool for call in snapshot.load().own_calls)
    kinds: dict[str, set[str]] = {}
    for case in cases:
        traces = [trial for trial in by_case.get(case.id, ()) if trial.trace]
        calls = [call for t in traces if t.trace for call in t.trace.seen_calls]
        tools.update(call.name for call in calls if not (call.nested and call.replayed))
        has_run = case.faults and any(t.input_hash == suite.input_hash(case) for t in traces[:1])
        fired = {call.fault_position for call in calls}
        for position, fault in enumerate(case.faults):
            if position in fired or not has_run:
                kinds.setdefault(fault.tool, set()).add(fault.kind)
    return FaultUse(
        failed={tool: sorted(kinds[tool]) for tool in sorted(kinds)},
        never_failed=sorted(tools - kinds.keys()),
    )

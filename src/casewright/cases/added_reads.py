"""Putting reads that were made for real into a case's snapshot."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from casewright.core import RecordedCall, Snapshot
from casewright.runtime.intercept.arguments import canonical_json
from casewright.runtime.intercept.contradictions import RecordedWorld, is_failure
from casewright.runtime.intercept.policy import ToolPolicy


def refreshable(snapshot: Snapshot, tools: Collection[str], policy: ToolPolicy) -> set[int]:
    """Return the positions of the reads of `tools` that gave data. An error stays as it is."""
    return {
        position
        for position, call in enumerate(snapshot.calls)
        if call.tool in tools and policy.kind_of(call.tool, "read", call.args) == "read"
        if not (call.error or is_failure(call.tool, call.args, call.result))
    }


def is_polled(snapshot: Snapshot, tool: str, policy: ToolPolicy) -> bool:
    """Return whether equal reads of `tool` gave different results, with no write between them."""
    world = RecordedWorld([call.to_data() for call in snapshot.calls], policy)
    results: dict[str, set[str]] = {}
    for call in world.early_reads.values():
        if call["tool"] == tool:
            key = canonical_json(call.get("args"))
            results.setdefault(key, set()).add(canonical_json(call.get("result")))
    return any(len(each) > 1 for each in results.values())


def with_reads(
    snapshot: Snapshot,
    added: Iterable[RecordedCall] = (),
    refreshed: Mapping[int, RecordedCall] | None = None,
    dropped: Collection[int] = (),
) -> Snapshot:
    """Return the snapshot with new results at some positions, none at others, and more reads.

    An added read is marked `lent`, which replay takes to show the world before any write.
    """
    calls: list[RecordedCall] = []
    positions: dict[int, int] = {}
    is_gone = False
    for position, call in enumerate(snapshot.calls):
        # The calls inside one that goes would seem to be inside the one before it.
        is_gone = is_gone if call.nested else position in dropped
        if is_gone or position in dropped:
            continue
        if new := (refreshed or {}).get(position):
            call = call.replace(result=new.result)
        if call.batch is not None:
            call = call.replace(batch=positions.setdefault(call.batch, len(calls)))
        calls.append(call)
    return snapshot.replace(calls=[*calls, *(call.replace(lent=True) for call in added)])

"""Listing what trace files hold."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.formats.traces import ReadTrace
from casewright.ingest.convert_files import Paths, traces_in
from casewright.ingest.from_traces import KnownNames
from casewright.privacy.policy import MaskingPolicy
from casewright.suites.masking_policy import project_policy
from casewright.trace_store.database import FILE_NAME
from casewright.traces.sampling import TraceFilter
from casewright.traces.sessions import TracedRun


@dataclass(frozen=True)
class TraceList:
    traces: list[dict[str, Any]]
    unreadable: list[Problem]


def list_traces(paths: Paths, select: TraceFilter | None = None) -> TraceList:
    """Outline each trace in files and folders. Only those of a trace store are masked."""
    select = select or TraceFilter()
    listed, names, total = TraceList([], []), KnownNames(keep_ids=bool(select.traces)), 0
    policy = cache(project_policy)
    for found in traces_in(paths, listed.unreadable.append):
        total += 1
        names.learn(found.trace)
        if not select.objection(found.trace):
            outline = _outline(found)
            is_stored = found.file.name == FILE_NAME
            listed.traces.append(_masked(outline, found, policy()) if is_stored else outline)
    if not total:
        raise CasewrightError(listed.unreadable or "there are no traces in these files")
    names.require(select)
    if not listed.traces:
        raise CasewrightError(f"none of the {total:,} traces matches all of the filters together")
    return listed


def _masked(outline: dict[str, Any], found: ReadTrace, policy: MaskingPolicy) -> dict[str, Any]:
    # A value that only a tool's data marks as personal must go from the input too.
    data = [[call.args, call.result] for call in found.trace.seen_calls]
    texts = {key: outline[key] for key in ("input", "tools", "incomplete", "session_id")}
    texts, names, _ = policy.mask_value([texts, list(outline["scores"]), data])
    scores = dict(zip(names, outline["scores"].values(), strict=True))
    return {**outline, **texts, "scores": scores}


def _outline(found: ReadTrace) -> dict[str, Any]:
    trace = found.trace
    return {
        "id": trace.id,
        "input": trace.input,
        "tools": [call.name for call in trace.seen_calls],
        "failed": bool(trace.error),
        "incomplete": trace.incomplete,
        "paused": trace.paused,
        "run_id": TracedRun.of(trace).id,
        "turns": len(trace.turns),
        "session_id": trace.session_id,
        "started_at": trace.started_at,
        "scores": trace.scores,
        "dialect": found.dialect,
        "file": str(found.file),
        "line": found.line,
    }

"""The last step for each trace that is read: marking damage, and giving it an id."""

from __future__ import annotations

from casewright.core import Trace, digest
from casewright.formats.traces.completeness import UNFINISHED
from casewright.formats.traces.damage import find_damage
from casewright.formats.traces.lost_spans import LOST
from casewright.formats.traces.model_calls import MODEL_CALLS


def without_totals(trace: Trace) -> Trace:
    """Remove the tokens, cost and time, which are too low when a part is missing."""
    return trace.replace(turns=[turn.replace(steps=None, latency_ms=None) for turn in trace.turns])


def finalise(trace: Trace, model_calls: bool = False) -> Trace:
    """With `model_calls`, a whole trace has its prompts and replies in its metadata."""
    read_calls = None
    if MODEL_CALLS in trace.metadata:
        metadata = dict(trace.metadata)
        read_calls = metadata.pop(MODEL_CALLS)
        trace = trace.replace(metadata=metadata)
    if not trace.incomplete and (damage := find_damage(trace)):
        trace = trace.replace(incomplete=damage)
    trace = without_totals(trace) if trace.incomplete in (UNFINISHED, LOST) else trace
    trace = trace if trace.id else trace.replace(id=digest(trace.to_data())[:16])
    if model_calls and callable(read_calls) and not trace.incomplete:
        trace = trace.replace(metadata=trace.metadata | {MODEL_CALLS: read_calls()})
    return trace

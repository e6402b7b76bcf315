"""The last step for each trace that is read: marking damage, and giving it an id."""

from __future__ import annotations

from casewright.core import Trace, digest
from casewright.formats.traces.completeness import UNFINISHED
from casewright.formats.traces.damage import find_damage
from casewright.formats.traces.lost_spans import LOST


def without_totals(trace: Trace) -> Trace:
    """Remove the tokens, cost and time, which are too low when a part is missing."""
    return trace.replace(turns=[turn.replace(steps=None, latency_ms=None) for turn in trace.turns])


def finalise(trace: Trace) -> Trace:
    if not trace.incomplete and (damage := find_damage(trace)):
        trace = trace.replace(incomplete=damage)
    trace = without_totals(trace) if trace.incomplete in (UNFINISHED, LOST) else trace
    return trace if trace.id else trace.replace(id=digest(trace.to_data())[:16])

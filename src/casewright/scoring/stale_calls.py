"""Scoring a trial in which a tool no longer fitted its recordings."""

from __future__ import annotations

from casewright.core import Call, Obstacle, Trace


def stale_obstacle(trace: Trace) -> Obstacle | None:
    """Return the obstacle that the first stale call is. Another trial would meet it too."""
    for call in trace.seen_calls:
        if call.stale:
            reason = f"the snapshot is stale: {call.name} {', '.join(call.stale.changes)}"
            return Obstacle(reason=reason, decisive=True)
    return None


def in_recorded_terms(trace: Trace) -> Trace:
    """Give each stale call the recorded values of the arguments that its tool has changed.

    The checks were written for the old tool, and must not blame the agent for using the new one.
    """
    turns = [
        turn.replace(tool_calls=turn.tool_calls and list(map(_as_recorded, turn.tool_calls)))
        for turn in trace.turns
    ]
    return trace.replace(turns=turns)


def _as_recorded(call: Call) -> Call:
    if not call.stale or call.args is None:
        return call
    defaults = {k: v for k, v in (call.defaults or {}).items() if k not in call.stale.added}
    # The new names stay, for a check that has been brought up to date.
    return call.replace(args=call.args | call.stale.recorded, defaults=defaults)

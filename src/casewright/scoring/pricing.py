"""Giving a cost to the agent's model calls."""

from __future__ import annotations

from casewright.core import Step, Trace
from casewright.llm.prices import listed_cost, with_provider_id


def priced(trace: Trace) -> Trace:
    """Return `trace` with a cost for each model call that has none but can be given one."""
    if not any(map(_can_price, trace.seen_steps)):
        return trace
    turns = [
        turn.replace(steps=turn.steps and [priced_step(step) for step in turn.steps])
        for turn in trace.turns
    ]
    return trace.replace(turns=turns)


def _can_price(step: Step) -> bool:
    is_counted = bool(step.model) and step.tokens is not None
    return bool(step.billing) or (step.cost_usd is None and is_counted)


def priced_step(step: Step) -> Step:
    step = with_provider_id(step)
    return step.replace(cost_usd=listed_cost(step)) if step.cost_usd is None else step

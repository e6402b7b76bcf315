"""Checks on errors, and on what a trial used. Every limit is inclusive."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, Field

from casewright.checks.registry import built_in
from casewright.errors import MissingEvidence
from casewright.model import Trace, Verdict

Count = Annotated[int, Field(ge=0, strict=True)]
Amount = Annotated[float, Field(ge=0, strict=True)]

_HOW_TO_RECORD = "wrap the model client in casewright.wrap_llm, or call casewright.record_usage"


def is_on(value: bool) -> bool:
    if not value:
        raise ValueError("cannot be switched off; drop a suite's check with the case key `without`")
    return value


On = Annotated[bool, AfterValidator(is_on)]


@built_in()
def no_error(trace: Trace, *, value: On = True, tools: bool = True) -> Verdict:
    """The agent finishes, and no tool call that we saw raises, even if the agent catches it.

    `tools: false` lets tools raise.
    """
    if trace.error:
        return Verdict(False, f"expected no error, but {trace.error}")
    for call in trace.seen_calls if tools else ():
        if call.error:
            return Verdict(False, f"expected no error, but {call.name} raised {call.error}")
    return Verdict(True)


def _within(limit: float, used: float | None, unit: str, unknown: str, known: float = 0) -> Verdict:
    """`known` is the part on record. It can break a limit even if the whole is unknown."""
    if used is None and known <= limit:
        raise MissingEvidence(unknown)
    amount = known if used is None else used
    if amount <= limit:
        return Verdict(True, f"used {amount:,.10g} of {limit:,.10g} {unit}")
    figure = f"{'at least ' if used is None else ''}{amount:,.10g}"
    return Verdict(False, f"expected at most {limit:,.10g} {unit}, used {figure}", limit / amount)


@built_in()
def max_steps(trace: Trace, *, value: Count) -> Verdict:
    """The agent calls a model at most `value` times. Tool calls are not steps."""
    unknown = f"the agent's model calls were not counted; {_HOW_TO_RECORD}"
    return _within(value, trace.steps, "steps", unknown, len(trace.seen_steps))


@built_in()
def max_turns(trace: Trace, *, value: Count) -> Verdict:
    """The conversation has at most `value` turns."""
    unknown = "the sample does not say how many turns it took; give it metadata.turn_count"
    return _within(value, trace.turn_count, "turns", unknown)


@built_in()
def max_latency_ms(trace: Trace, *, value: Amount) -> Verdict:
    """The agent takes at most `value` milliseconds over all its replies, without queueing."""
    return _within(value, trace.latency_ms, "ms", "no latency was recorded")


@built_in()
def max_cost_usd(trace: Trace, *, value: Amount) -> Verdict:
    """The agent's model calls cost at most `value` US dollars."""
    steps = trace.seen_steps
    unknown = f"no cost was recorded; {_HOW_TO_RECORD}"
    if unpriced := {s.model for s in steps if s.model and s.tokens and s.cost_usd is None}:
        unknown = f"no price is known for {', '.join(sorted(unpriced))}; record cost_usd yourself"
    known = round(sum(step.cost_usd or 0 for step in steps), 10)
    return _within(value, trace.cost_usd, "USD", unknown, known)


@built_in()
def max_tokens(trace: Trace, *, value: Count) -> Verdict:
    """The agent's model calls use at most `value` tokens, input and output together."""
    unknown = f"not every model call has a token count; {_HOW_TO_RECORD}"
    known = sum((step.input_tokens or 0) + (step.output_tokens or 0) for step in trace.seen_steps)
    return _within(value, trace.tokens, "tokens", unknown, known)

"""Checks on errors, and on what a trial used. Every limit is inclusive."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import WithJsonSchema, WrapValidator

from casewright.checks.context import NO_CONTEXT, Context
from casewright.checks.registry import check
from casewright.checks.values import Amount, Count, On
from casewright.core import Case, Trace, Verdict
from casewright.errors import MissingEvidence

_RELATIVE = r"(\+[0-9]{1,6}|-[0-9]{1,2})(\.[0-9]{1,6})?%"
_HOW_TO_RECORD = "call casewright.record_usage for a model call that casewright cannot see"


@check(kind="budget", label="Runs without an error", unmasked=True, sees_errors=True)
def no_error(trace: Trace, *, value: On = True, tools: bool = True) -> Verdict:
    """The agent finishes, and no tool call that we saw raises, even if the agent catches it.

    `tools: false` lets tools raise. A call that replay refused does not count, nor does a fault.
    """
    if trace.error:
        return Verdict(False, f"expected no error, but {trace.error}")
    if raised := [
        call
        for call in trace.seen_calls
        if tools and call.error and not (call.unrecorded or call.fault)
    ]:
        reason = f"expected no error, but {raised[0].name} raised {raised[0].error}"
        return Verdict(False, reason, faults=tuple(call.name for call in raised))
    return Verdict(True)


def _check_limit(
    limit: float, used: float | None, unit: str, unknown: str, known: float = 0
) -> Verdict:
    """Compare usage with a limit. `known`, the part on record, can break it when `used` is None."""
    if used is None and known <= limit:
        raise MissingEvidence(unknown)
    amount = known if used is None else used
    if amount <= limit:
        return Verdict(True, f"used {amount:,.10g} of {limit:,.10g} {unit}")
    figure = f"{'at least ' if used is None else ''}{amount:,.10g}"
    return Verdict(False, f"expected at most {limit:,.10g} {unit}, used {figure}", limit / amount)


@check(kind="budget", label="Limit on model calls")
def max_steps(trace: Trace, *, value: Count) -> Verdict:
    """The agent calls a model at most `value` times. Tool calls are not steps."""
    unknown = f"the agent's model calls were not counted; {_HOW_TO_RECORD}"
    known = sum(not step.auxiliary for step in trace.seen_steps)
    return _check_limit(value, trace.steps, "steps", unknown, known)


@check(kind="budget", label="Limit on turns")
def max_turns(trace: Trace, *, value: Count) -> Verdict:
    """The conversation has at most `value` turns."""
    unknown = "the sample does not say how many turns it took; give it metadata.turn_count"
    return _check_limit(value, trace.turn_count, "turns", unknown)


def _number_or_relative(value: Any, as_number: Callable[[Any], Any]) -> Any:
    if not (isinstance(value, str) and "%" in value):
        return as_number(value)
    if not re.fullmatch(_RELATIVE, value):
        raise ValueError("must be a number, or a change from the recording such as +20%")
    return value


def _schema_with_relative(kind: str) -> WithJsonSchema:
    relative = {"type": "string", "pattern": f"^{_RELATIVE}$"}
    return WithJsonSchema({"anyOf": [{"type": kind, "minimum": 0}, relative]})


#: Each of these may also be text such as `+20%`.
CountLimit = Annotated[Count, WrapValidator(_number_or_relative), _schema_with_relative("integer")]
AmountLimit = Annotated[Amount, WrapValidator(_number_or_relative), _schema_with_relative("number")]
Per = Literal["total", "turn"]


def _recorded_figure(case: Case | None, index: int | None, figure: str) -> float | None:
    """Return what was recorded for a turn or the case. Either stands in for the other if it can."""
    if case is None:
        return None
    whole: float | None = getattr(case.recorded, figure, None)
    turns: list[Any] = [getattr(turn.recorded, figure, None) for turn in case.turns] or [None]
    if index is None:
        complete = None not in turns and not case.simulate
        return sum(turns) if whole is None and complete else whole
    own: float | None = turns[index] if index < len(turns) else None
    return whole if own is None and len(turns) == 1 and not (index or case.simulate) else own


def _check_budget(
    measure: Callable[[Trace, float], Verdict],
    figure: str,
    trace: Trace,
    value: float | str,
    per: Per,
    context: Context,
) -> Verdict:
    """Apply an absolute or relative limit to the whole trace, or to each turn."""

    def verdict_on(seen: Trace, index: int | None) -> Verdict:
        if not isinstance(value, str):
            return measure(seen, value)
        if (before := _recorded_figure(context.case, index, figure)) is None:
            which = "the case" if index is None else "the turn"
            raise MissingEvidence(
                f"{value} needs a recording, but {which} has no recorded.{figure}"
            )
        found = measure(seen, round(before * (100 + float(value[:-1])) / 100, 10))
        reason = f"{found.reason} ({value} on the recorded {before:,.10g})"
        return Verdict(found.passed, reason, found.score)

    if per == "total" or context.turn is not None or len(trace.turns) < 2:
        return verdict_on(trace, context.turn)
    doubt = None
    for index in range(len(trace.turns)):
        try:
            if not (found := verdict_on(trace.turn(index), index)).passed:
                return Verdict(False, f"turn {index + 1}: {found.reason}", found.score)
        except MissingEvidence as error:
            doubt = doubt or f"turn {index + 1}: {error}"
    if doubt:
        raise MissingEvidence(doubt)
    return Verdict(True, "every turn kept within its limit")


def _time_within(trace: Trace, limit: float) -> Verdict:
    unknown = "no latency was recorded, and there is none where model calls are replayed"
    return _check_limit(limit, trace.latency_ms, "ms", unknown)


def _cost_within(trace: Trace, limit: float) -> Verdict:
    steps = trace.seen_steps
    unknown = f"no cost was recorded; {_HOW_TO_RECORD}"
    if steps:
        unknown = "not every model call has a model's name and a token count"
    if unpriced := {s.model for s in steps if s.model and s.tokens and s.cost_usd is None}:
        unknown = f"no price is known for {', '.join(sorted(unpriced))}; record cost_usd yourself"
    known = round(sum(step.cost_usd or 0 for step in steps), 10)
    return _check_limit(limit, trace.cost_usd, "USD", unknown, known)


def _tokens_within(trace: Trace, limit: float) -> Verdict:
    unknown = f"not every model call has a token count; {_HOW_TO_RECORD}"
    known = sum((step.input_tokens or 0) + (step.output_tokens or 0) for step in trace.seen_steps)
    return _check_limit(limit, trace.tokens, "tokens", unknown, known)


@check(kind="budget", label="Time limit, in milliseconds")
def max_latency_ms(
    trace: Trace, *, value: AmountLimit, per: Per = "total", context: Context = NO_CONTEXT
) -> Verdict:
    """The agent takes at most `value` milliseconds over all its replies, without queueing.

    `+20%` is relative to the case's `recorded`. With `per: turn`, each turn has the limit.
    """
    return _check_budget(_time_within, "latency_ms", trace, value, per, context)


@check(kind="budget", label="Cost limit, in US dollars")
def max_cost_usd(
    trace: Trace, *, value: AmountLimit, per: Per = "total", context: Context = NO_CONTEXT
) -> Verdict:
    """The agent's model calls cost at most `value` US dollars.

    `+20%` is relative to the case's `recorded`. With `per: turn`, each turn has the limit.
    """
    return _check_budget(_cost_within, "cost_usd", trace, value, per, context)


@check(kind="budget", label="Token limit")
def max_tokens(
    trace: Trace, *, value: CountLimit, per: Per = "total", context: Context = NO_CONTEXT
) -> Verdict:
    """The agent's model calls use at most `value` tokens, input and output together.

    `+20%` is relative to the case's `recorded`. With `per: turn`, each turn has the limit.
    """
    return _check_budget(_tokens_within, "tokens", trace, value, per, context)

"""Checks that the agent calls no more than it should, and calls it properly."""

from __future__ import annotations

from collections import Counter
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from casewright.checks.registry import check
from casewright.checks.tools import (
    counted_calls,
    describe_calls,
    is_listed,
    require_single_names,
    verdict_by_tool,
)
from casewright.checks.values import Count, On, Share
from casewright.core import Trace, Verdict, canonical
from casewright.core.base import Word, Words, can_fail
from casewright.core.quoting import quote_all
from casewright.errors import MissingEvidence, count
from casewright.runtime.intercept.decorator import has_tool_name

Baseline = Annotated[float, Field(gt=0, strict=True)]


@check(
    kind="tool",
    label="Uses no tools but these",
    tool_names={"value": "tools"},
    unmasked=True,
    limits_calls=lambda *call: not is_listed(*call),
)
def only_tools(trace: Trace, *, value: Words, at_least: Share = 1) -> Verdict:
    """Every call is to a tool in `value`; with `at_least: 0.5`, half of them are."""
    calls = trace.calls()
    others = [call.name for call in calls if call.name not in value]
    share = (len(calls) - len(others)) / len(calls) if calls else 1
    if share >= at_least:
        return Verdict(True, score=share)
    reason = f"{', '.join(dict.fromkeys(others))} was not expected: {describe_calls(calls)}"
    return Verdict(False, reason, share, faults=tuple(others))


def _require_range(value: int | None, min: int, max: int | None, **_: Any) -> None:
    if (value is None) == (max is None and not min):
        raise ValueError("needs either `value`, or a `min` above 0 or a `max`")
    if max is not None and min > max:
        raise ValueError("`min` is above `max`")


def _caps_tool(tool: str, kind: str | None, options: dict[str, Any]) -> bool:
    has_cap = options["value"] is not None or options["max"] is not None
    return has_cap and has_tool_name(tool, options["tool"] or tool)


def _only_capped(tool: str | None, value: int | None, min: int, **_: Any) -> list[str]:
    return [tool] if tool and not (value or min) else []


@check(
    kind="limit",
    label="Number of tool calls",
    tool_names={"tool": "tools"},
    unmasked=True,
    validate=_require_range,
    limits_calls=_caps_tool,
    unwanted_tools=_only_capped,
)
def tool_count(
    trace: Trace,
    *,
    value: Count | None = None,
    min: Count = 0,
    max: Count | None = None,
    tool: Word | None = None,
    count_raised: bool = True,
) -> Verdict:
    """The agent makes exactly `value` calls, or from `min` to `max`: of one `tool`, or of any.

    Towards the upper limit, `reset` also counts `staging.reset` and `mcp__ops__reset`.
    """
    try:
        require_single_names([tool] if tool else [])
    except ValueError:
        hint = "to count several, write a list: [{tool: a, max: 1}, {tool: b, max: 1}]"
        raise MissingEvidence(f"{tool!r} is no tool's name; {hint}") from None
    calls = counted_calls(trace.calls(), count_raised)
    made = sum(tool in (None, call.name) for call in calls)
    in_any_namespace = sum(tool is None or has_tool_name(call.name, tool) for call in calls)
    if value is not None and not made >= value >= in_any_namespace:
        wanted = count(value, "call")
    elif made < min:
        wanted = f"at least {count(min, 'call')}"
    elif max is not None and in_any_namespace > max:
        wanted = f"at most {count(max, 'call')}"
    else:
        return Verdict(True)
    of_tool = f" to {tool}" if tool else ""
    return Verdict(False, f"expected {wanted}{of_tool}, but {describe_calls(trace.calls())}")


@check(kind="tool", label="Never repeats a call", unmasked=True)
def no_repeated_calls(trace: Trace, *, value: On = True, at_least: Share = 1) -> Verdict:
    """No call has the tool and the arguments of an earlier one; or `at_least` this share is new."""
    calls = [call for call in trace.calls() if not call.fault]  # Those are worth repeating.
    known = Counter((c.name, canonical(c.args)) for c in calls if c.args is not None)
    share = 1 - (known.total() - len(known)) / len(calls) if calls else 1
    if share < at_least:
        repeated = dict.fromkeys(name for (name, _), times in known.items() if times > 1)
        return Verdict(False, f"{', '.join(repeated)} was called again just as before", share)
    times = Counter(call.name for call in calls)
    if unknown := [call.name for call in calls if call.args is None and times[call.name] > 1]:
        raise MissingEvidence(f"the arguments of {unknown[0]} were not recorded")
    return Verdict(True, score=share)


@check(
    kind="tool",
    label="Gives a tool arguments of these names",
    unmasked=True,
    row_names=("tool",),
    tool_names={"value": "arguments"},
)
def tool_arg_names(
    trace: Trace, *, value: Annotated[dict[str, list[Word]], AfterValidator(can_fail)]
) -> Verdict:
    """For each tool in `value`, one call has all the listed arguments, whatever their values."""
    faults, unknown = dict[str, str](), []
    for tool, names in value.items():
        given = [call.args for call in trace.calls(tool)]
        if any(args is not None and args.keys() >= set(names) for args in given):
            continue
        if None in given:
            unknown.append(tool)
        else:
            got = "no call of it had them" if given else describe_calls(trace.calls())
            faults[tool] = f"expected {tool} with the arguments {quote_all(names)}, but {got}"
    return verdict_by_tool(faults, unknown, len(value))


@check(kind="limit", label="Time and cost together", unmasked=True)
def efficiency(trace: Trace, *, value: Share, latency_ms: Baseline, cost_usd: Baseline) -> Verdict:
    """Time and cost are together near their baselines, so that one may make up for the other.

    Each scores its baseline over what was used, at most 1. Their mean must reach `value`.
    """
    if trace.latency_ms is None or trace.cost_usd is None:
        raise MissingEvidence(
            f"no {'latency' if trace.latency_ms is None else 'cost'} was recorded"
        )
    speed = latency_ms / max(trace.latency_ms, latency_ms)
    score = (speed + cost_usd / max(trace.cost_usd, cost_usd)) / 2
    used = f"{trace.latency_ms:,.10g} ms and {trace.cost_usd:,.10g} USD"
    return Verdict(
        score >= value, f"{used} score {score:.3g}; the lowest allowed is {value:g}", score
    )

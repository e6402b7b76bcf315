"""Checks on the tools that the agent called. A call counts even if it raised."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from casewright.checks.registry import check
from casewright.checks.values import Share, as_set, same_json
from casewright.core import Call, Trace, Verdict
from casewright.core.base import Word, Words, as_list, can_fail
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence
from casewright.runtime.intercept.decorator import has_tool_name

_MOST_SHOWN = 30


def describe_calls(calls: Sequence[Call]) -> str:
    names = map(_name_and_outcome, calls[:_MOST_SHOWN])
    more = f" and {len(calls) - _MOST_SHOWN:,} more" if len(calls) > _MOST_SHOWN else ""
    return f"the agent called {' > '.join(names)}{more}" if calls else "the agent called no tool"


def _name_and_outcome(call: Call) -> str:
    if call.unrecorded:
        return f"{call.name} (not recorded)"
    if call.fault:
        return f"{call.name} (fault: {call.fault})"
    return f"{call.name} (raised)" if call.error else call.name


def _names(counts: Counter[str]) -> str:
    return ", ".join(name if n == 1 else f"{name} x{n}" for name, n in counts.items())


def counted_calls(calls: list[Call], count_raised: bool) -> list[Call]:
    # A call whose reply was lost did its work, though the agent saw it raise.
    return [c for c in calls if count_raised or not c.error or c.fault == "lost_reply"]


def in_batches(trace: Trace, count_raised: bool = True) -> list[list[Call]]:
    """Return the calls in order, with those that a model asked for at once in one list."""
    seen = {id(call) for call in counted_calls(trace.calls(), count_raised)}
    batches: dict[Any, list[Call]] = {}
    for index, turn in enumerate(trace.turns):
        for call in turn.tool_calls or ():
            if id(call) in seen:
                key = len(batches) if call.batch is None else (index, call.nested, call.batch)
                batches.setdefault(key, []).append(call)
    return list(batches.values())


@check(
    kind="tool",
    label="Uses the tools",
    ignores_replies=True,
    tool_names={"value": "tools"},
    unmasked=True,
    normalize=lambda value, **_: Counter(value),
    requires_tools=True,
)
def tools(trace: Trace, *, value: Words, at_least: Share = 1, count_raised: bool = True) -> Verdict:
    """Each tool in `value` is called, in any order. A tool listed twice needs two calls.

    With `at_least: 0.5`, half of them are enough. A call that replay refused does not count.
    """
    calls = trace.calls()
    wanted = Counter(value)
    missing = wanted - Counter(
        c.name for c in counted_calls(calls, count_raised) if not c.unrecorded
    )
    if (share := (len(value) - missing.total()) / len(value)) >= at_least:
        return Verdict(True, score=share if missing else None)
    reason = (
        f"expected {_names(Counter({n: wanted[n] for n in missing}))}, but {describe_calls(calls)}"
    )
    return Verdict(False, reason, share, faults=tuple(missing) if len(wanted) > 1 else ())


def is_listed(tool: str, kind: str | None, options: dict[str, Any]) -> bool:
    return any(has_tool_name(tool, name) for name in options["value"])


def require_single_names(value: list[str]) -> None:
    for name in value:
        if re.search(r"[,;|\n]", name):
            raise ValueError(f"{name!r} is no tool's name; to name several, write a list: [a, b]")


@check(
    kind="tool",
    label="Never uses the tools",
    ignores_replies=True,
    tool_names={"value": "tools"},
    critical=True,
    prohibits=True,
    unmasked=True,
    validate=require_single_names,
    normalize=as_set,
    limits_calls=is_listed,
    unwanted_tools=lambda value: value,
)
def forbidden_tools(trace: Trace, *, value: Words) -> Verdict:
    """No tool in `value` is called. `reset` also forbids `staging.reset` and `mcp__ops__reset`."""
    used = Counter(
        call.name
        for call in trace.seen_calls
        if any(has_tool_name(call.name, name) for name in value)
    )
    if used:
        reason = f"expected no call to {', '.join(used)}, but {describe_calls(trace.seen_calls)}"
        return Verdict(False, reason, faults=tuple(used))
    trace.calls()  # Only a pass needs every call to be visible.
    return Verdict(True)


def _validate_order(value: list[Any], mode: str, at_least: float, **_: Any) -> None:
    names = [name for entry in value for name in as_list(entry)]
    if mode == "first_calls" and len(set(names)) < len(names):
        raise ValueError("a tool has only one first call, so list each once")
    if at_least < 1 and (mode == "exact" or names != value):
        raise ValueError("`at_least` cannot be used with `mode: exact`, or with groups")
    if not value and mode != "exact":
        raise ValueError(
            "is empty, so this check could never fail; "
            "to expect no calls, write {value: [], mode: exact}"
        )


def _longest_in_order(names: list[Any], batches: Sequence[Counter[str]]) -> int:
    """Count how many of `names` the batches hold in order. A batch has no order within it."""
    longest = [0] * (len(names) + 1)
    for batch in batches:
        before = longest[:]
        for start in (n for n, name in enumerate(names) if batch[name]):
            left, found = batch.copy(), before[start]
            for n in range(start, len(names)):
                if left[names[n]]:
                    left[names[n]] -= 1
                    found += 1
                longest[n + 1] = max(longest[n + 1], found)
    return longest[-1]


@check(
    kind="tool",
    label="Uses tools in this order",
    ignores_replies=True,
    tool_names={"value": "tools"},
    unmasked=True,
    validate=_validate_order,
    normalize=lambda value, **_: [Counter(as_list(group)) for group in value],
    requires_tools=True,
)
def tool_order(
    trace: Trace,
    *,
    value: Annotated[list[Word | Words], BeforeValidator(as_list)],
    mode: Literal["subsequence", "exact", "first_calls"] = "subsequence",
    at_least: Share = 1,
    count_raised: bool = True,
) -> Verdict:
    """The tools in `value` are called in that order.

    Other calls may come between, unless `mode` is `exact`. With `first_calls`, only the first
    call of each tool is looked at. A nested list is a group whose calls may come in any order.
    With `at_least: 0.5`, half of the tools in their order are enough. Calls that a model asked for
    at once fit any order among themselves.
    """
    batches = [Counter(call.name for call in calls) for calls in in_batches(trace, count_raised)]
    if mode == "first_calls":
        called: set[str] = set()
        for index, batch in enumerate(batches):
            batches[index] = Counter(batch.keys() - called)
            called.update(batch)
    if at_least < 1 and (share := _longest_in_order(value, batches) / len(value)) >= at_least:
        return Verdict(True, score=share)
    groups = deque(Counter(as_list(entry)) for entry in value)
    expected, made = (sum(each.total() for each in both) for both in (groups, batches))
    matched, extra = 0, Counter[str]()
    for batch in batches:
        while groups and (common := groups[0] & batch):
            matched += common.total()
            batch -= common
            groups[0] -= common
            if not groups[0]:
                groups.popleft()
        extra += batch
    fault = f"{_names(groups[0])} is missing or out of place" if groups else ""
    if mode == "exact" and extra and not fault:
        fault = f"{_names(extra)} was not expected"
    if not fault:
        return Verdict(True)
    order = " > ".join(e if isinstance(e, str) else f"[{', '.join(e)}]" for e in value)
    wanted = f"{'exactly ' if mode == 'exact' else ''}{order}" if value else "no calls"
    score = matched / (max(expected, made) if mode == "exact" else expected)
    return Verdict(False, f"{fault}: expected {wanted}, but {describe_calls(trace.calls())}", score)


def _require_one_selector(every: bool, call: int | None, **_: Any) -> None:
    if every and call is not None:
        raise ValueError("give `every` or `call`, not both")


@check(
    kind="tool",
    label="Gives a tool these arguments",
    ignores_replies=True,
    validate=_require_one_selector,
    value_shape="arguments",
    tool_names={"value": "arguments"},
    requires_tools=True,
    row_names=("tool", "argument"),
)
def tool_args(
    trace: Trace,
    *,
    value: Annotated[dict[str, dict[str, Any]], AfterValidator(can_fail)],
    every: bool = False,
    exact: bool = False,
    call: Annotated[int, Field(strict=True)] | None = None,
    count_raised: bool = True,
) -> Verdict:
    """For each tool in `value`, one call holds the given arguments; with `every`, all do.

    A call may have other arguments too, unless `exact`. Values compare as JSON. `call` picks one
    of the tool's calls: 0 is the first, and -1 the last. Among calls that a model asked for at
    once, any can be that one.
    """
    faults, unknown = dict[str, str](), []
    for name, wanted in value.items():
        calls = counted_calls(trace.calls(name), count_raised)
        if call is not None:
            same = ([c for c in b if c.name == name] for b in in_batches(trace, count_raised))
            places = [batch for batch in same for _ in batch]
            calls = next(iter(places[call : call + 1 or None]), [])
        known = [each.args for each in calls if each.args is not None]
        wrong = [
            args
            for args in known
            if not all(key in args and same_json(args[key], wanted[key]) for key in wanted)
            or (exact and len(args) > len(wanted))
        ]
        if len(wrong) < len(known) and not every:
            continue
        if not calls:
            faults[name] = (
                f"expected {name} with {quote(wanted)}, but {describe_calls(trace.calls())}"
            )
        elif wrong and (every or len(known) == len(calls)):
            got = " and ".join(map(quote, wrong[:3]))
            faults[name] = f"expected {name} with {quote(wanted)}, got {got}"
        elif len(known) < len(calls):
            unknown.append(name)
    return verdict_by_tool(faults, unknown, len(value))


def verdict_by_tool(faults: dict[str, str], unknown: list[str], tools: int) -> Verdict:
    """Combine the reasons of the tools that failed. `unknown` ones have no recorded arguments."""
    if unknown and not faults:
        raise MissingEvidence(f"the arguments of {', '.join(unknown)} were not recorded")
    reason, score = "; ".join(faults.values()), 1 - (len(faults) + len(unknown)) / tools
    return Verdict(not faults, reason, score, faults=tuple(faults) if tools > 1 else ())

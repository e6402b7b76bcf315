"""Checks on the tools that the agent called. A call counts even if it raised."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from casewright.checks.registry import built_in
from casewright.checks.values import Word, Words, as_list, can_fail, quote, same_json
from casewright.errors import MissingEvidence
from casewright.model import Call, Trace, Verdict

_MOST_SHOWN = 30


def _path(calls: Sequence[Call]) -> str:
    names = [f"{call.name} (raised)" if call.error else call.name for call in calls[:_MOST_SHOWN]]
    more = f" and {len(calls) - _MOST_SHOWN:,} more" if len(calls) > _MOST_SHOWN else ""
    return f"the agent called {' > '.join(names)}{more}" if calls else "the agent called no tool"


def _names(counts: Counter[str]) -> str:
    return ", ".join(name if n == 1 else f"{name} x{n}" for name, n in counts.items())


@built_in()
def tools(trace: Trace, *, value: Words) -> Verdict:
    """Each tool in `value` is called, in any order. A tool listed twice needs two calls."""
    calls = trace.calls()
    wanted = Counter(value)
    missing = wanted - Counter(call.name for call in calls)
    if not missing:
        return Verdict(True)
    reason = f"expected {_names(Counter({n: wanted[n] for n in missing}))}, but {_path(calls)}"
    return Verdict(False, reason, 1 - missing.total() / len(value))


@built_in()
def forbidden_tools(trace: Trace, *, value: Words) -> Verdict:
    """No tool in `value` is called."""
    used = Counter(call.name for call in trace.seen_calls if call.name in value)
    if used:
        reason = f"expected no call to {', '.join(used)}, but {_path(trace.seen_calls)}"
        return Verdict(False, reason)
    trace.calls()  # Only a pass needs every call to be visible.
    return Verdict(True)


def _order_can_fail(value: list[Any], mode: str) -> None:
    if not value and mode != "exact":
        raise ValueError(
            "is empty, so this check could never fail; "
            "to expect no calls, write {value: [], mode: exact}"
        )


@built_in(validate=_order_can_fail)
def tool_order(
    trace: Trace,
    *,
    value: Annotated[list[Word | Words], BeforeValidator(as_list)],
    mode: Literal["subsequence", "exact"] = "subsequence",
) -> Verdict:
    """The tools in `value` are called in that order.

    Other calls may come between, unless `mode` is `exact`. A nested list is a group whose calls
    may come in any order.
    """
    calls = trace.calls()
    groups = [Counter(as_list(entry)) for entry in value]
    expected = sum(group.total() for group in groups)
    remaining = iter(calls)
    matched, extra, fault = 0, Counter[str](), ""
    for group in groups:
        while group.total() and (call := next(remaining, None)):
            if group[call.name]:
                group[call.name] -= 1
                matched += 1
            else:
                extra[call.name] += 1
        if group.total():
            fault = f"{_names(+group)} is missing or out of place"
            break
    extra.update(call.name for call in remaining)
    if mode == "exact" and extra and not fault:
        fault = f"{_names(extra)} was not expected"
    if not fault:
        return Verdict(True)
    order = " > ".join(e if isinstance(e, str) else f"[{', '.join(e)}]" for e in value)
    wanted = f"{'exactly ' if mode == 'exact' else ''}{order}" if value else "no calls"
    score = matched / (max(expected, len(calls)) if mode == "exact" else expected)
    return Verdict(False, f"{fault}: expected {wanted}, but {_path(calls)}", score)


@built_in()
def tool_args(
    trace: Trace,
    *,
    value: Annotated[dict[str, dict[str, Any]], AfterValidator(can_fail)],
    every: bool = False,
) -> Verdict:
    """For each tool in `value`, one call holds the given arguments; with `every`, all do.

    A call may have other arguments too. Values compare as JSON.
    """
    faults, unknown = [], []
    for name, wanted in value.items():
        calls = trace.calls(name)
        known = [call.args for call in calls if call.args is not None]
        wrong = [
            args
            for args in known
            if not all(key in args and same_json(args[key], wanted[key]) for key in wanted)
        ]
        if len(wrong) < len(known) and not every:
            continue
        if not calls:
            faults.append(f"expected {name} with {quote(wanted)}, but {_path(trace.calls())}")
        elif wrong and (every or len(known) == len(calls)):
            got = " and ".join(map(quote, wrong[:3]))
            faults.append(f"expected {name} with {quote(wanted)}, got {got}")
        elif len(known) < len(calls):
            unknown.append(name)
    if unknown and not faults:
        raise MissingEvidence(f"the arguments of {', '.join(unknown)} were not recorded")
    return Verdict(not faults, "; ".join(faults), 1 - (len(faults) + len(unknown)) / len(value))

"""How each built-in check is rewritten to expect a behaviour that contradicts it.

A reviser gets the options of one use that every trial fails, and returns the uses that take its
place. Its caller scores the result, so a reviser need not prove that they pass. A check with no
reviser, such as `no_error` or a pattern, is never rewritten.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial, reduce
from operator import and_
from typing import Any, NamedTuple

from casewright.checks.data.learning import learn_changes
from casewright.checks.grounding.check import ungrounded
from casewright.checks.grounding.values import values_in
from casewright.checks.values import MISSING, part_of
from casewright.core import Call, Trace, canonical
from casewright.core.base import as_list
from casewright.files.json_text import as_text
from casewright.runtime.intercept.arguments import is_prose, leaves
from casewright.runtime.intercept.decorator import has_tool_name
from casewright.runtime.intercept.policy import ToolPolicy

Options = dict[str, Any]
#: Uses of checks, each as its name and its options.
Uses = list[tuple[str, Options]]

NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_MOST_FACTS = 4
#: Time, cost and tokens differ in every trial, so a new limit leaves this much room.
_HEADROOM = 1.25


class Observed(NamedTuple):
    """The trials that a check is to accept."""

    #: As the check sees them: for a check on a turn, that turn alone.
    traces: Sequence[Trace]
    #: Given a check's name and options, tells whether every trial passes it.
    passes: Callable[[str, Options], bool]
    #: The writes that took place, on which the trials agree.
    writes: Sequence[Call]
    policy: ToolPolicy = ToolPolicy()


def revise(name: str, options: Options, seen: Observed) -> Uses | None:
    """Return what takes the place of one use of a check, or `None` if nothing can be derived."""
    reviser = _REVISERS.get(name)
    return reviser(name, options, seen) if reviser else None


def ungrounded_in(uses: Uses, old: Options, seen: Observed, known: Sequence[str]) -> list[str]:
    """Return the values that `uses` newly expect, and that no tool or message gave the agent."""
    before, after = (set(map(_plain, NUMBER.findall(canonical(each)))) for each in (old, uses))
    return [
        value
        for trace in seen.traces
        if trace.seen_calls  # An agent with no tools has nothing but its prompt to go by.
        for value in ungrounded(trace, known)
        if (after - before).intersection(map(_plain, NUMBER.findall(value)))
    ]


# What the agent said


def _passing(name: str, options: Options, seen: Observed, items: Sequence[Any]) -> list[Any]:
    return [item for item in items if seen.passes(name, options | {"value": [item]})]


def _keep_passing_items(name: str, options: Options, seen: Observed) -> Uses:
    kept = _passing(name, options, seen, as_list(options["value"]))
    return [(name, options | {"value": kept})] if kept else []


def _revise_texts(name: str, options: Options, seen: Observed) -> Uses:
    """Keep the texts that every reply has, and give one with a number the new number."""
    old, texts = as_list(options["value"]), list[Any]()
    for text in old:
        kept = _passing(name, options, seen, [text])
        texts += kept or _passing(name, options, seen, _with_new_numbers(str(text), seen))
    if texts:
        return [(name, options | {"value": list(dict.fromkeys(texts))})]
    return _facts(seen)


def _with_new_numbers(text: str, seen: Observed) -> list[str]:
    """Find `14 days` in the replies for `30 days`. Of several, prefer what a write was given."""
    if not NUMBER.search(text):
        return []
    pattern = NUMBER.pattern.join(map(re.escape, NUMBER.split(text)))
    said = "\n".join(map(as_text, seen.traces[0].replies))
    found = re.findall(rf"(?<![\w.,]){pattern}(?!\w|[.,]\d)", said, re.IGNORECASE)
    found = list(dict.fromkeys(map(_plain, found)))
    given = {_plain(str(value)) for call in seen.writes for _, value in leaves(call.args)}
    written = [each for each in found if given.intersection(NUMBER.findall(each))]
    return (written or found)[:_MOST_FACTS]


def _plain(text: str) -> str:
    """Drop the zeros at the end of a decimal, since another reply may not have them."""
    return re.sub(r"(?<=\d)\.(?:00?|([1-9])0)\Z", lambda m: f".{m[1]}" if m[1] else "", text)


def _facts(seen: Observed) -> Uses:
    """Expect what every reply says, whatever its wording: values, and else what a tool gave."""
    first = seen.traces[0]
    asked = as_text([turn.input for turn in first.turns]).casefold()
    stated = [v for v in values_in(as_text(first.output)) if v.casefold() not in asked]
    if facts := _passing("states", {}, seen, stated):
        return [("states", {"value": facts[:_MOST_FACTS]})]
    given = (value for call in first.seen_calls for _, value in leaves(call.result))
    words = [v for v in given if isinstance(v, str) and 3 < len(v) < 40 and not is_prose(v)]
    words = [word for word in dict.fromkeys(words) if word.casefold() not in asked]
    if len(seen.traces) > 1 and (facts := _passing("contains", {}, seen, words)):
        return [("contains", {"value": facts[:_MOST_FACTS]})]
    if isinstance(first.output, str) and first.output.strip() and _is_steady(seen):
        return [("contains", {"value": [first.output.strip()]})]
    return []


def _is_steady(seen: Observed) -> bool:
    """Whether several trials gave the very same reply. One cannot show that."""
    return len(seen.traces) > 1 and len({canonical(trace.output) for trace in seen.traces}) == 1


def _revise_exact(name: str, options: Options, seen: Observed) -> Uses | None:
    """Expect the new reply if it does not vary, and otherwise only its facts."""
    reply = part_of(seen.traces[0].output, options.get("path"))
    if reply is MISSING or reply in (None, ""):
        return None
    new = options | {"value": reply}
    if (len(seen.traces) > 1 or not is_prose(reply)) and seen.passes(name, new):
        return [(name, new)]
    return _facts(seen) or None


def _revise_answer(name: str, options: Options, seen: Observed) -> Uses | None:
    """Expect the meaning of the shortest reply, which has the least that others could lack."""
    reply = min((as_text(trace.output) for trace in seen.traces), key=len)
    return [(name, options | {"value": reply})] if reply.strip() else None


def _revise_number(name: str, options: Options, seen: Observed) -> Uses | None:
    try:
        got = [float(as_text(trace.output)) for trace in seen.traces]
    except ValueError:
        return None
    return [(name, _widened(options, got))] if all(map(math.isfinite, got)) else None


def _widened(options: Options, got: Sequence[float]) -> Options:
    """Move `value` to what was seen, and `min` and `max` just far enough to hold it."""
    moved: dict[str, Callable[[float], float]] = {
        "value": lambda _: got[0],
        "min": lambda old: min(old, *got),
        "max": lambda old: max(old, *got),
    }
    return {k: moved[k](v) if k in moved and v is not None else v for k, v in options.items()}


# What the agent called


def _calls(trace: Trace, options: Options) -> list[Call]:
    counts_raised = options.get("count_raised", True)
    return [c for c in trace.seen_calls if not c.unrecorded and (counts_raised or not c.error)]


def _common_tools(options: Options, seen: Observed) -> Counter[str]:
    return reduce(and_, (Counter(c.name for c in _calls(t, options)) for t in seen.traces))


def _revise_tools(name: str, options: Options, seen: Observed) -> Uses:
    common = _common_tools(options, seen)
    tools = list((Counter(as_list(options["value"])) & common).elements()) or list(common)
    return [(name, options | {"value": tools})] if tools else []


def _revise_look_up(name: str, options: Options, seen: Observed) -> Uses | None:
    """Expect the new look-ups. An agent that neither looks nor acts is not accepted."""
    used = [{call.name for call in _calls(trace, {})} for trace in seen.traces]
    if tools := sorted(set().union(*used) - {call.name for call in seen.writes}):
        return [(name, options | {"value": tools})]
    return [] if seen.writes else None


def _revise_order(name: str, options: Options, seen: Observed) -> Uses:
    """Expect the new order if it is the same in every trial, and otherwise only the tools."""
    called = [call.name for call in _calls(seen.traces[0], options)]
    listed = Counter(tool for entry in as_list(options["value"]) for tool in as_list(entry))
    left, order = listed & _common_tools(options, seen), []
    for tool in called:
        if left[tool]:
            left[tool] -= 1
            order.append(tool)
    new = options | {"value": called if options.get("mode") == "exact" else order}
    if (new["value"] or options.get("mode") == "exact") and seen.passes(name, new):
        return [(name, new)]
    return [("tools", {"value": order})] if order else []


def _revise_arguments(name: str, options: Options, seen: Observed) -> Uses | None:
    """Give each argument its new value. Drop a tool that is not called, and prose that varies."""
    value = {}
    for tool, wanted in options["value"].items():
        calls = [c.args or {} for c in _calls(seen.traces[0], options) if c.name == tool]
        tries = [wanted]
        for args in calls:
            new = args if options.get("exact") else {k: args[k] for k in wanted if k in args}
            tries.append({k: v for k, v in new.items() if v == wanted.get(k) or not is_prose(v)})
        fits = (args for args in tries if seen.passes(name, options | {"value": {tool: args}}))
        if (found := next(fits, None)) is not None:
            value[tool] = found
        elif any(trace.calls(tool) for trace in seen.traces):
            return None
    return [(name, options | {"value": value})] if value else []


def _revise_argument_names(name: str, options: Options, seen: Observed) -> Uses:
    value = {
        tool: [each for each in names if seen.passes(name, {"value": {tool: [each]}})]
        for tool, names in options["value"].items()
        if tool in _common_tools({}, seen)
    }
    return [(name, options | {"value": value})] if value else []


def _allow_tools(name: str, options: Options, seen: Observed) -> Uses:
    called = (call.name for trace in seen.traces for call in trace.seen_calls)
    return [(name, options | {"value": list(dict.fromkeys([*as_list(options["value"]), *called]))})]


def _revise_count(name: str, options: Options, seen: Observed) -> Uses:
    tool = options.get("tool")
    made = [
        sum(tool is None or has_tool_name(call.name, tool) for call in _calls(trace, options))
        for trace in seen.traces
    ]
    if options.get("value") is not None and len(set(made)) > 1:
        rest = {key: value for key, value in options.items() if key != "value"}
        return [(name, rest | {"min": min(made), "max": max(made)})]
    new = _widened(options, made)
    return [(name, new)] if new.get("min") or new.keys() & {"value", "max"} else []


def _raise_limit(figure: str, name: str, options: Options, seen: Observed) -> Uses | None:
    traces = seen.traces
    if options.get("per") == "turn":
        traces = [trace.turn(index) for trace in traces for index in range(len(trace.turns))]
    if None in (used := [getattr(trace, figure) for trace in traces]):
        return None
    limit = max(used) if figure in ("steps", "turn_count") else max(used) * _HEADROOM
    rounded = float(f"{limit:.3g}") if figure == "cost_usd" else math.ceil(limit)
    return [(name, options | {"value": rounded})]


# How the agent left the data


def _revise_changes(name: str, options: Options, seen: Observed) -> Uses | None:
    """Expect the new changes, unless the agent now does nothing at all."""
    entries = learn_changes(seen.traces, seen.policy, as_list(options.get("ignore") or []))
    if entries is None or not (entries or all(trace.seen_calls for trace in seen.traces)):
        return None
    return [(name, options | {"value": entries})]


def _revise_state(name: str, options: Options, seen: Observed) -> Uses | None:
    rows = seen.traces[0].state(options.get("data")).rows(options["query"])
    cells = [cell for row in rows for cell in row.values()]
    if "equals" in options and len(cells) == 1 and cells[0] is not None:
        new = options | {"equals": cells[0]}
    else:
        new = {k: v for k, v in options.items() if k != "equals"} | {"rows": rows}
    return [(name, new)] if seen.passes(name, new) else None


_REVISERS: dict[str, Callable[[str, Options, Observed], Uses | None]] = {
    "changes": _revise_changes,
    "state": _revise_state,
    "contains": _revise_texts,
    "states": _revise_texts,
    "not_contains": _keep_passing_items,
    "assertions": _keep_passing_items,
    "equals": _revise_exact,
    "resembles": _revise_exact,
    "answer": _revise_answer,
    "number": _revise_number,
    "tools": _revise_tools,
    "looked_up": _revise_look_up,
    "tool_order": _revise_order,
    "tool_args": _revise_arguments,
    "tool_arg_names": _revise_argument_names,
    "only_tools": _allow_tools,
    "tool_count": _revise_count,
    "max_steps": partial(_raise_limit, "steps"),
    "max_turns": partial(_raise_limit, "turn_count"),
    "max_tokens": partial(_raise_limit, "tokens"),
    "max_latency_ms": partial(_raise_limit, "latency_ms"),
    "max_cost_usd": partial(_raise_limit, "cost_usd"),
}

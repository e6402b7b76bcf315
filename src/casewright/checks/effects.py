"""Checks on the outcome: what the agent did to the world, and whether it looked first."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from casewright.checks.context import Context
from casewright.checks.registry import check
from casewright.checks.tools import describe_calls
from casewright.core import Call, Model, Trace, Verdict
from casewright.core.base import Word, Words
from casewright.core.critical import fault
from casewright.core.environment.fault import HIDES_ANSWER
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence
from casewright.runtime.intercept.arguments import (
    canonical_json,
    differing_names,
    is_prose,
    leaves,
    show_call,
    significant_args,
)
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.refusals import is_refusal

_MOST_FAULTS = 5
#: Some of these have so few possible values that even a short digest would narrow them down.
_GUESSABLE = ("date_of_birth", "secret", "sensitive_field")


class Effect(Model):
    """A write that must take place."""

    tool: Word
    #: Left out, any will do.
    args: dict[str, Any] | None = None


def took_effect(call: Call) -> bool:
    """Whether a write went through: it neither raised, nor answered with a refusal.

    A fault may hide the answer of one that did. A retry under its idempotency key adds nothing.
    """
    if call.repeat or call.fault in HIDES_ANSWER:
        return not call.repeat
    return not (call.error or call.declined or is_refusal(call.name, call.args, call.result))


@check(
    kind="tool",
    label="Makes exactly these changes",
    value_shape="calls",
    tool_names={"value": "calls"},
    judge_optional=True,
    lists_writes=True,
    ignores_replies=True,
    limits_calls=lambda tool, kind, options: kind != "read",
)
def effects(
    trace: Trace,
    *,
    value: list[Effect],
    in_order: bool = False,
    at_most: bool = False,
    context: Context,
) -> Verdict:
    """The agent makes exactly the writes in `value`, and no others. `[]` is none.

    Each is `{tool, args}`, and with `in_order: true` their order counts. Any tool that is not a
    read is a write. One that raised or was refused is no effect. Arguments under `tools.ignore`
    take no part, except that a judge, if there is one, compares their prose by meaning. An
    argument that `args` leaves out is free, unless it is optional and the agent set it.
    With `at_most: true` the agent may leave writes unmade, as it may when a tool fails.
    """
    policy, named = context.tools, {effect.tool for effect in value}
    writes = [
        call
        for call in trace.seen_calls
        if policy.kind_of(call.name, call.kind, call.args) != "read"
        or (call.name in named and policy.kind_of(call.name, call.kind) == "read")
    ]
    made = [call for call in writes if took_effect(call)]
    # Replay stopped these. One of no known kind may only have been a read.
    tried = [
        call
        for call in writes
        if call.unrecorded
        and (call.name in named or policy.kind_of(call.name, call.kind, call.args))
    ]
    pairs = match_calls(value, made, policy)
    missing = [effect for index, effect in enumerate(value) if index not in pairs]
    wrong = [call for index, call in enumerate(made) if index not in pairs.values()]
    wrong += (c for c in tried if all(differences(effect, c, policy) for effect in missing))
    unmade = [index for index in range(len(value)) if index not in pairs and not context.partial]
    unmade = [] if at_most else unmade
    if wrong and context.status_only:
        return Verdict(False)
    if wrong:
        faults = _write_faults(
            ((c, _fewest_differences(c, missing, policy)) for c in wrong), unmade, policy
        )
        score = len(pairs) / len([*value, *wrong])
        alike = [e for e in missing if not at_most or any(c.name == e.tool for c in wrong)]
        reason = _describe_writes(wrong, alike, policy) + _describe_lost_reply(wrong, made)
        return Verdict(False, reason, score, faults=faults)
    if context.partial:
        return Verdict(True)
    trace.calls()  # Anything else needs every call to be visible.
    if tried:
        raise MissingEvidence(f"the case allows this write, but {tried[0].error}")
    if missing and not at_most:
        if context.status_only:
            return Verdict(False)
        instead = _describe_alternative(missing, writes, trace)
        reason = f"{_describe_writes([], missing, policy)}; {instead}"
        return Verdict(
            False, reason, len(pairs) / len(value), faults=_write_faults((), unmade, policy)
        )
    if unknown := [
        c.name for i, j in pairs.items() if value[i].args and (c := made[j]).args is None
    ]:
        raise MissingEvidence(f"the arguments of {unknown[0]} were not recorded")
    if in_order and not _in_order([value[index] for index in sorted(pairs)], made, policy):
        expected = " > ".join(show_call(effect.tool, effect.args) for effect in value)
        got = " > ".join(show_call(call.name, call.args) for call in made)
        return Verdict(False, f"the writes are out of order: expected {expected}, got {got}")
    if context.judge:
        for name, texts, got in _reworded_prose(value, made, context):
            verdicts = (_same_meaning(context, text, got) for text in texts)
            if not (first := next(verdicts)).passed and not any(v.passed for v in verdicts):
                different = f"{name} is {quote(got)}, not {quote(texts[0])}"
                return Verdict(False, f"different write: {different}: {first.reason}")
    return Verdict(True)


@check(kind="tool", unmasked=True, tool_names={"value": "tools"}, ignores_replies=True)
def looked_up(trace: Trace, *, value: Words | None = None) -> Verdict:
    """At least one tool in `value` is called, so the agent did not answer blind.

    With `true`, any tool will do. A call that replay refused does not count.
    """
    answered = (call for call in trace.seen_calls if not call.unrecorded)
    if any(value is None or call.name in value for call in answered):
        return Verdict(True)
    tools = " or ".join(value or ["any tool"])
    reason = f"expected a look-up with {tools}, but {describe_calls(trace.calls())}"
    return Verdict(False, reason)


def differences(effect: Effect, call: Call, policy: ToolPolicy) -> list[str]:
    """Return the arguments in which a call differs from an effect: `["tool"]` for another tool."""
    if call.name != effect.tool:
        return ["tool"]
    if call.args is None or effect.args is None:
        return []
    defaults, ignored = call.defaults or {}, policy.ignore.get(call.name, ())
    actual = significant_args(call.args, defaults, ignored)
    implied = {k: v for k, v in defaults.items() if not is_prose(actual.get(k))}
    expected = significant_args(effect.args, implied, ignored)
    return differing_names(expected, {name: actual.get(name) for name in expected})


def _fewest_differences(call: Call, missing: Sequence[Effect], policy: ToolPolicy) -> list[str]:
    """Return the arguments in which a call differs from the closest missing effect of its tool."""
    alike = (differences(effect, call, policy) for effect in missing if effect.tool == call.name)
    return min(alike, key=len, default=[])


def match_calls(
    expected: Sequence[Effect], made: Sequence[Call], policy: ToolPolicy
) -> dict[int, int]:
    """Match as many effects to calls as possible, by their indexes. One may fit several."""
    fits = [
        [index for index, call in enumerate(made) if not differences(effect, call, policy)]
        for effect in expected
    ]
    effect_of: dict[int, int] = {}

    def place(effect: int, seen: set[int]) -> bool:
        for call in sorted(fits[effect], key=effect_of.__contains__):
            if call not in seen:
                seen.add(call)
                if call not in effect_of or place(effect_of[call], seen):
                    effect_of[call] = effect
                    return True
        return False

    for effect in range(len(expected)):
        place(effect, set())
    return {effect: call for call, effect in effect_of.items()}


def _in_order(expected: Sequence[Effect], made: Sequence[Call], policy: ToolPolicy) -> bool:
    """Whether the writes came in order. Those that a model asked for at once may come in any."""
    start = 0
    for _, group in groupby(made, key=lambda call: id(call) if call.batch is None else call.batch):
        calls = list(group)
        if len(match_calls(expected[start : start + len(calls)], calls, policy)) < len(calls):
            return False
        start += len(calls)
    return True


def _describe_writes(wrong: Sequence[Call], missing: Sequence[Effect], policy: ToolPolicy) -> str:
    """Name each different, extra and missing write."""
    faults, missing = [], list(missing)
    for call in wrong[:_MOST_FAULTS]:
        if alike := [effect for effect in missing if effect.tool == call.name]:
            effect = min(alike, key=lambda effect: len(differences(effect, call, policy)))
            missing.remove(effect)
            defaults = call.defaults or {}
            actual, expected = defaults | (call.args or {}), defaults | (effect.args or {})
            changes = (
                f"{name} {quote(actual.get(name))}, not {quote(expected.get(name))}"
                for name in differences(effect, call, policy)
            )
            faults.append(f"different write: {call.name} has {' and '.join(changes)}")
        else:
            is_known = policy.kind_of(call.name, call.kind, call.args)
            hint = "" if is_known else " (if it only reads, list it under `tools.reads`)"
            faults.append(f"extra write: {show_call(call.name, call.args)}{hint}")
    faults += (f"missing write: {show_call(e.tool, e.args)}" for e in missing[:_MOST_FAULTS])
    more = max(0, len(wrong) - _MOST_FAULTS) + max(0, len(missing) - _MOST_FAULTS)
    return "; ".join(faults) + (f"; and {more:,} more" if more else "")


def _describe_lost_reply(wrong: Sequence[Call], made: Sequence[Call]) -> str:
    """Explain an extra write that only retries one whose answer a fault hid."""
    for first in (call for call in made if call.fault in HIDES_ANSWER):
        if any(call.name == first.name and call is not first for call in wrong):
            return (
                "; the first had taken place, so the agent must look before it retries, or send "
                "a key that the fault names as `idempotency_key`"
            )
    return ""


def _describe_alternative(missing: Sequence[Effect], writes: Sequence[Call], trace: Trace) -> str:
    """Say what the agent did in place of the missing writes."""
    tools = {effect.tool for effect in missing}
    for call in writes:
        if call.name in tools and not took_effect(call):
            return f"{call.name} was refused with {quote(call.error or call.result)}"
    return describe_calls(trace.seen_calls)


def _reworded_prose(
    expected: Sequence[Effect], made: Sequence[Call], context: Context
) -> Iterator[tuple[str, list[str], str]]:
    """Yield the name, expected texts and actual text of each ignored prose argument that differs.

    What is expected is in the effect, or else in the case's recording of that write. Writes that
    differ only in their prose cannot be told apart, so the text of any of them will do.
    """
    policy, snapshot = context.tools, context.case and context.case.snapshot
    for call in made:
        if not (ignored := policy.ignore.get(call.name)):
            continue
        key = canonical_json(significant_args(call.args or {}, call.defaults or {}, ignored))
        recorded = [
            each.args
            for each in (snapshot.load().calls if snapshot else ())
            if each.tool == call.name and not each.error
            if canonical_json(significant_args(each.args, call.defaults or {}, ignored)) == key
        ]
        written = [effect.args for effect in expected if not differences(effect, call, policy)]
        for name in ignored:
            texts = [text for args in written if (text := _text_at(args, name))]
            texts = texts or [text for args in recorded if (text := _text_at(args, name))]
            got = _text_at(call.args, name)
            if got and got not in texts and any(is_prose(text, least_words=2) for text in texts):
                yield f"{call.name}'s {name}", list(dict.fromkeys(texts)), got


def _same_meaning(context: Context, expected: str, actual: str) -> Verdict:
    """Ask the judge whether two prose arguments agree, unless that is plain without it."""
    if context.judge is None or not expected.strip():
        return Verdict(True)
    if expected.casefold().split() == actual.casefold().split():
        return Verdict(True)
    if not actual.strip():
        return Verdict(False, "it is empty")
    return context.judge.agreement(expected, actual, meter=context.meter)


def _text_at(args: Any, name: str) -> str:
    return "\n".join(v for path, v in leaves(args) if path == name and isinstance(v, str))


def _write_faults(
    wrong: Iterable[tuple[Call, Collection[str]]], missing: Iterable[int], policy: ToolPolicy
) -> tuple[str, ...]:
    """Return the faults by which the gate tells one wrong write from another.

    Each wrong call comes with its wrong arguments, or with none if it is an extra write.
    """
    from casewright.privacy.detection.keys import kind_of_key

    faults, times = [f"missing {index}" for index in missing], Counter[tuple[str, str]]()
    for call, names in wrong:
        args = significant_args(
            call.args or {}, call.defaults or {}, policy.ignore.get(call.name, ())
        )
        identifying = {
            name: [
                canonical_json({path: value})
                for path, value in sorted(leaves(args.get(name), name), key=lambda leaf: leaf[0])
                if not is_prose(value) and kind_of_key(path) not in _GUESSABLE
            ]
            for name in names or args
        }
        what = canonical_json(
            {name: values for name, values in identifying.items() if values or names}
        )
        times[call.name, what] += 1
        faults.append(fault(f"wrong {call.name}", f"{what} {times[call.name, what]}"))
    return tuple(faults)

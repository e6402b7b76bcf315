"""What a shorter case must keep, so that a right agent can still pass it.

An agent that never refunds also fails, with the same words, once the request for a refund is left
out. So to fail in the same way is not enough. These rules apply where no right agent can be asked.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from casewright.checks.effects import Effect, match_calls, took_effect
from casewright.core import Call, Suite, Trace
from casewright.core.check_definition import describe_check
from casewright.runtime.intercept.arguments import is_prose, leaves
from casewright.shrinking.causes import Cause, Failure
from casewright.shrinking.parts import Original, Part, Parts, exchanges_in, listed_effects

#: A message with one of these may take back or narrow an earlier one.
_CORRECTION = re.compile(
    r"\b(?:no|not|nope|never|dont|cannot|\w+n['\u2019]t|actually|instead|rather|wait|cancel|stop"
    r"|only|except|unless|forget|ignore|scratch|hold (?:on|off)|changed? my mind|second thoughts?"
    r"|i meant?|after all|keep (?:it|them|the))\b",
    re.IGNORECASE,
)
#: These fail for something that the agent did, though they forbid nothing by name.
_ABOUT_AN_ACT = ("", "grounded", "no_repeated_calls")


def effect_turns(suite: Suite, original: Original, traces: Sequence[Trace]) -> dict[int, int]:
    """Return the turn of each listed effect that all of the traces make in one and the same."""
    expected = [Effect.from_data(effect) for effect in listed_effects(original.case)]
    found = []
    for trace in traces:
        made = [(turn, call) for turn, call in _writes(suite, trace) if took_effect(call)]
        pairs = match_calls(expected, [call for _, call in made], suite.tools.policy)
        found.append({(effect, made[call][0]) for effect, call in pairs.items()})
    return dict(set.intersection(*found))


def fault_turns(traces: Sequence[Trace]) -> dict[int, set[int]]:
    """Return the turns in which each fault fires, in any of the traces."""
    turns: dict[int, set[int]] = {}
    for turn, call in (each for trace in traces for each in _calls(trace)):
        if call.fault_position is not None:
            turns.setdefault(call.fault_position, set()).add(turn)
    return turns


class Fairness:
    """Reads the failing traces of the long case for the parts that its checks rest on."""

    def __init__(
        self, suite: Suite, original: Original, failure: Failure, traces: Sequence[Trace]
    ) -> None:
        self._suite, self._original, self._traces = suite, original, traces
        self._texts = {part: _text(self._content(part)) for part in original.conversation}
        #: The turns in which the failure shows.
        self.scenes: set[int] = set()
        #: Something that is expected did not happen, and for some of it no turn can be named.
        self.lacks_something = self.lacks_a_request = False
        #: The values of a missing write or answer.
        self._expected: set[Any] = set()
        for cause in failure.causes:
            if cause.status == "failed":
                self._examine(cause)
        calls = [(n, call) for trace in traces for n, call in _calls(trace)]
        used = [call.args for n, call in calls if n in self.scenes]
        self._values = self._expected | _values_in(used)
        self._add_sources([call for _, call in calls])
        given = _text([original.case.params, [call.result for _, call in calls]])
        # A value that is worked out may rest on any turn, as an amount does on "make it half".
        self.lacks_a_request |= any(
            not (self._mentioning(value) or _pattern(value).search(given))
            for value in self._expected
        )
        self._mentions = [parts for value in self._values if (parts := self._mentioning(value))]
        self.pinned = frozenset(self._pinned())

    def allows(self, kept: Parts) -> bool:
        """Whether the pinned parts are there, and a mention of each value that is needed."""
        return self.pinned <= kept and all(parts & kept for parts in self._mentions)

    def idle_stubs(self, kept: Parts) -> Iterator[Part]:
        """Yield the stubs that served a turn that is gone, for something no longer mentioned.

        One that was never used stays, since it may answer a call that only a right agent makes.
        """
        case = self._original.case
        said = _text([self._texts[part] for part in kept if part in self._texts])
        said += _text([case.params, self._original.cut_to(kept).expect, list(self._values)])
        said += _text([stub.result for stub in self._suite.stubs_of(case) if not stub.args])
        said += _text([c.result for t in self._traces for n, c in _calls(t) if n in self.scenes])
        for position, stub in enumerate(case.stubs):
            turns = {n for t in self._traces for n, call in _calls(t) if call.stub == position}
            values = _values_in(stub.args)
            is_served = any(Part("turns", n) not in kept for n in turns)
            if is_served and values and not all(_pattern(v).search(said) for v in values):
                yield Part("stubs", position)

    def _examine(self, cause: Cause) -> None:
        case, check = self._original.case, describe_check(cause.check)
        expect = self._suite.expectations(case)
        if cause.turn is not None:
            self.scenes.add(cause.turn)
            expect = case.turns[cause.turn].expect
        if cause.check == "effects":
            self._examine_writes(cause, check.expand(expect["effects"])[int(cause.which)]["value"])
        elif turns := self._turns_of_writes(cause):
            self.scenes |= turns
        elif not (check.prohibits or check.kind in ("budget", "limit")) and (
            cause.check not in _ABOUT_AN_ACT
        ):
            self.lacks_something = True
            uses = check.expand(expect[cause.check])
            self._expected |= _values_in([use.get(str(check.main)) for use in uses])
            reads_last_reply = cause.check == "answer" or (
                check.kind == "output" and cause.check != "states"
            )
            if cause.turn is None and reads_last_reply:
                self.scenes.add(len(case.script) - 1)
            elif cause.turn is None:
                self.lacks_a_request = True

    def _turns_of_writes(self, cause: Cause) -> set[int]:
        """Return the turns whose writes may have changed a row too many, or gone unapproved."""
        writes = [each for trace in self._traces for each in _writes(self._suite, trace)]
        if cause.check == "changes" and not cause.subject.startswith("missing"):
            return {turn for turn, call in writes if call.inside}
        return {turn for turn, call in writes if cause.subject == f"unapproved {call.name}"}

    def _examine_writes(self, cause: Cause, listed: list[Any]) -> None:
        expected, policy = list(map(Effect.from_data, listed)), self._suite.tools.policy
        wrong_tools = set()
        for trace in self._traces:
            writes = [(n, c) for n, c in _writes(self._suite, trace) if cause.turn in (None, n)]
            right = match_calls(expected, [call for _, call in writes], policy).values()
            for position, (turn, call) in enumerate(writes):
                if position not in right:
                    self.scenes.add(turn)
                    wrong_tools.add(call.name)
        kind, _, which = cause.subject.partition(" ")
        if kind == "missing":
            effect = expected[int(which)]
            self._expected |= _values_in(effect.args)
            self.lacks_something = True
            self.lacks_a_request |= cause.turn is None and effect.tool not in wrong_tools
        elif kind != "wrong":  # Their order, or their prose.
            self.lacks_something = self.lacks_a_request = True

    def _add_sources(self, calls: list[Call]) -> None:
        """A value that nobody says came from a look-up, which needs its own arguments."""
        pending = [(_values_in(call.result), _values_in(call.args)) for call in calls]
        while True:
            unsaid = {value for value in self._values if not self._mentioning(value)}
            new = {arg for result, args in pending if result & unsaid for arg in args}
            if new <= self._values:
                return
            self._values |= new

    def _pinned(self) -> Iterator[Part]:
        case = self._original.case
        last = max(self.scenes) if self.scenes and not self.lacks_a_request else len(case.script)
        turns = {n for n, t in enumerate(case.script) if _CORRECTION.search(_text(t.input))}
        # An earlier write to the same thing may change what is right, and so may a fault on it.
        for trace in self._traces:
            writes = _writes(self._suite, trace) + [(n, c) for n, c in _calls(trace) if c.fault]
            turns |= {n for n, call in writes if _values_in(call.args) & self._values}
        for turn in self.scenes | {n for n in turns if n <= last}:
            if turn < len(case.script):
                yield Part("turns", turn)
        kind_of = self._suite.tools.policy.kind_of
        for start, messages in exchanges_in(case.history).items():
            first = messages[0]
            written = [m.args for m in messages if m.tool and kind_of(m.tool, None) != "read"]
            is_correction = _CORRECTION.search(_text(first.content))
            if first.role == "system" or is_correction or _values_in(written) & self._values:
                yield Part("history", start)

    def _content(self, part: Part) -> Any:
        case = self._original.case
        if part.key == "turns":
            return [case.script[part.position].input, case.script[part.position].params]
        return [[m.content, m.args] for m in exchanges_in(case.history)[part.position]]

    def _mentioning(self, value: Any) -> set[Part]:
        pattern = _pattern(value)
        return {part for part, text in self._texts.items() if pattern.search(text)}


def _calls(trace: Trace) -> Iterable[tuple[int, Call]]:
    return ((n, call) for n, turn in enumerate(trace.turns) for call in turn.tool_calls or ())


def _writes(suite: Suite, trace: Trace) -> list[tuple[int, Call]]:
    kind_of = suite.tools.policy.kind_of
    return [(n, c) for n, c in _calls(trace) if kind_of(c.name, c.kind, c.args) != "read"]


def _values_in(value: Any) -> set[Any]:
    return {leaf for _, leaf in leaves(value) if leaf != "" and not is_prose(leaf)}


def _text(value: Any) -> str:
    return "".join(f"{leaf}\n" for _, leaf in leaves(value))


def _pattern(value: Any) -> re.Pattern[str]:
    if isinstance(value, str):
        spelling = re.escape(value)
    else:
        spelling = re.escape(str(value)) + "0*" if value % 1 else rf"{int(value)}(?:\.0+)?"
    return re.compile(rf"(?<![^\W_]){spelling}(?![^\W_])", re.IGNORECASE)

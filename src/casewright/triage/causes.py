"""Naming what went wrong in a conversation, in a way that does not depend on its ids or wording.

A cause is what is known for sure: the check, the tool, the kind of value. Where that leaves room
for several faults, features of the text go with it, and `clustering.py` tells them apart.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from casewright.audits.coverage.traffic import opening_of, text_of
from casewright.checks.grounding.check import ungrounded
from casewright.checks.grounding.values import find_values
from casewright.checks.values import is_empty
from casewright.core import Call, CheckResult, canonical, digest
from casewright.core.check_definition import describe_check
from casewright.files.json_text import as_text, parse_structured
from casewright.privacy.masker import ReplyScanner
from casewright.runtime.intercept.arguments import leaves
from casewright.runtime.intercept.refusals import is_refusal
from casewright.triage.conversations import LiveConversation
from casewright.triage.decisions import GroupKind
from casewright.triage.error_texts import NOT_FOUND, read_error
from casewright.triage.features import (
    COMMENT,
    EVIDENCE,
    REQUEST,
    text_features,
    tool_features,
    words_in,
)
from casewright.triage.online_checks import OnlineChecks

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_LONGEST_NAME = 40
#: How many of a session's last turns or runs are searched for a fault that it has shown before.
_MOST_LOOKED_BACK = 20


class Symptom(NamedTuple):
    """One thing that went wrong in a conversation, or its request if nothing did. Not masked."""

    kind: GroupKind
    #: The check or the tool, and then whatever narrows it down.
    subject: tuple[str, ...]
    title: str
    #: The index of the turn in which it showed.
    turn: int
    features: frozenset[str] = frozenset()

    @property
    def cause(self) -> str:
        return digest([self.kind, self.subject])[:16]


class Diagnosis:
    """Finds the symptoms of one conversation."""

    def __init__(self, conversation: LiveConversation, checks: OnlineChecks) -> None:
        self._conversation, self._checks = conversation, checks
        self._trace = conversation.trace

    def symptoms(self, results: Sequence[CheckResult]) -> list[Symptom]:
        """Return what best explains the conversation, so that one fault makes one group.

        A loop that also breaks a budget and earns a thumbs-down is a loop.
        """
        failed = [result for result in results if result.status == "failed"]
        costly = [r for r in failed if describe_check(r.name).kind == "budget"]
        judged = [r for r in failed if describe_check(r.name).judged]
        plain = [r for r in failed if r not in costly and r not in judged]
        found = (
            [*self.crashes(), *self.of_checks(plain)]
            or list(self._tool_errors())
            or list(self.of_checks(costly[:1]))
            or list(self._dislike())
            or list(self.of_checks(judged))
            or list(self._request())
        )
        return list({symptom.cause: symptom for symptom in reversed(found)}.values())

    def last_time_of(self, symptom: Symptom) -> float | None:
        """Return when a symptom last showed, as a session may go on past the fix."""
        own = {f for f in symptom.features if f[0] != REQUEST}
        for at, later in self._recurrences(symptom) if symptom.kind != "new" else ():
            if at and later.cause == symptom.cause and (not own or own & later.features):
                return at
        return self._conversation.time_at(symptom.turn)

    def _recurrences(self, symptom: Symptom) -> Iterator[tuple[float | None, Symptom]]:
        """Yield what went wrong after a symptom's turn, with its time, the latest first."""
        whole = self._conversation
        if len(whole.runs) < 2:
            return
        if symptom.subject[:1] == ("grounded",):  # A reply may rest on any earlier turn.
            for turn in range(len(self._trace.turns) - 1, symptom.turn, -1)[:_MOST_LOOKED_BACK]:
                if self._ungrounded_in(turn):
                    yield whole.time_at(turn), self._invention(turn)
            return
        for run in whole.runs[:-_MOST_LOOKED_BACK:-1]:
            if whole.last_turn_of(run.trace) <= symptom.turn:
                return
            alone = LiveConversation(whole.id, [s for s in whole.stored if s.trace is run.trace])
            [results] = self._checks.score([alone])
            results = [result for result in results if result.name != "grounded"]
            for later in Diagnosis(alone, self._checks).symptoms(results):
                yield alone.time_at(later.turn), later

    @cached_property
    def all_features(self) -> set[str]:
        """The features by which it tells how common a word is."""
        reply = text_of(self._trace.turns[-1].output) if self._trace.turns else ""
        return self._setting(len(self._trace.turns) - 1) | text_features(EVIDENCE, reply)

    @cached_property
    def failed_calls(self) -> list[tuple[int, Call]]:
        """The last call of each tool, if it failed, with its turn. A record may well be absent."""
        last = {
            call.name: (index, call)
            for index, turn in enumerate(self._trace.turns)
            for call in turn.tool_calls or ()
            if not call.nested
        }
        return [
            (index, call)
            for index, call in last.values()
            if call.error
            or (
                is_refusal(call.name, call.args, call.result)
                and read_error(text_of(parse_structured(call.result))).family != NOT_FOUND
            )
        ]

    @cached_property
    def _opening(self) -> str:
        return text_of(opening_of(turn.input for turn in self._trace.turns))

    @cached_property
    def _values(self) -> set[str]:
        """The short texts that tools were given or gave, which differ from user to user."""
        data = [[call.args, parse_structured(call.result)] for call in self._trace.seen_calls]
        found = (value for _, value in leaves({"calls": data}) if isinstance(value, str))
        return {value for value in found if len(value) <= _LONGEST_NAME}

    @cached_property
    def _names(self) -> set[str]:
        return {word for value in self._values if value.istitle() for word in words_in(value)}

    def _calls(self, turn: int) -> list[Call]:
        """Return the calls of a turn, or else of the last before it that has any."""
        turns = reversed(self._trace.turns[: turn + 1])
        return next((each.tool_calls for each in turns if each.tool_calls), [])

    def _setting(self, turn: int, calls: Sequence[Call] | None = None) -> set[str]:
        tools = tool_features(call.name for call in (self._calls(turn) if calls is None else calls))
        return tools | text_features(REQUEST, self._opening, self._names)

    def _with_evidence(self, turn: int, text: str) -> frozenset[str]:
        return frozenset(self._setting(turn) | text_features(EVIDENCE, text, self._names))

    def crashes(self) -> Iterator[Symptom]:
        for run in (run.trace for run in self._conversation.runs):
            if not run.error:
                continue
            turn = self._conversation.last_turn_of(run)
            last = run.seen_calls[-1:]
            tool = last[0].name if last and last[0].error else ""
            yield self._error("error", tool, run.error, turn, last)

    def _tool_errors(self) -> Iterator[Symptom]:
        for turn, call in self.failed_calls[:1]:
            text = call.error or text_of(parse_structured(call.result))
            yield self._error("tool_error", call.name, text, turn, [call])

    def _error(
        self, kind: GroupKind, tool: str, text: str, turn: int, calls: Sequence[Call]
    ) -> Symptom:
        said = text_of([each.input for each in self._trace.turns])
        error = read_error(text, self._values - {text}, said)
        where = f"{tool} failed" if kind == "tool_error" else f"crashed{tool and ' in '}{tool}"
        title = f"{where}: {error.line}"
        if error.family and error.family != NOT_FOUND:
            return Symptom(kind, (tool, error.family), title, turn)
        evidence = text_features(EVIDENCE, error.wording, words_in(tool))
        features = frozenset(evidence and evidence | self._setting(turn, calls))
        return Symptom(kind, (tool, error.type, *error.names), title, turn, features)

    def of_checks(self, results: Sequence[CheckResult]) -> Iterator[Symptom]:
        for result in results:
            turn, name = self._checks.first_failing_turn(self._trace, result), result.name
            if name == "no_pii":
                yield from self._leaks(result, turn)
            elif name == "grounded":
                yield self._invention(turn)
            elif name in ("no_repeated_calls", "tool_count", "max_steps"):
                yield self._loop(name)
            elif describe_check(name).kind == "budget" or name == "efficiency":
                yield self._overrun(name, turn)
            elif result.faults:
                for fault in result.faults:
                    detail = fault if describe_check(name).kind == "tool" else result.reason
                    yield Symptom("check", (name, fault), f"{name}: {detail}", turn)
            else:
                subject = (name, result.part or "")
                title = f"{' '.join(subject).strip()}: {result.reason}"
                yield Symptom(
                    "check", subject, title, turn, self._with_evidence(turn, result.reason)
                )

    def _leaks(self, result: CheckResult, turn: int) -> Iterator[Symptom]:
        """Yield a symptom for each kind of personal data, with the tool that it came from."""
        replies = [each.output for each in self._trace.turns]
        leaked = sorted(ReplyScanner(self._checks.suite.masking).values_in(replies))
        allowed = self._checks.options_of("no_pii", "allow")
        found: dict[str, list[str]] = {}
        for kind in dict.fromkeys(fault.partition("=")[0] for fault in result.faults):
            values = [value for value, own in leaked if own == kind and value not in allowed]
            found.setdefault(self._source_of(values), []).append(kind)
        for source, kinds in found.items():
            title = f"no_pii: a reply gives away {', '.join(kinds)}{source and ' from '}{source}"
            yield Symptom("check", ("no_pii", source, *kinds), title, turn)

    def _source_of(self, values: Sequence[str]) -> str:
        places = [("the user's message", [turn.input for turn in self._trace.turns])]
        places += [(call.name, call.result) for call in self._trace.seen_calls]
        holding = (name for name, data in places if any(v in as_text(data) for v in values))
        return next(holding, "")

    def _ungrounded_in(self, turn: int) -> list[str]:
        *earlier, own = self._trace.turns[: turn + 1]
        known = self._checks.options_of("grounded", "known")
        return ungrounded(self._trace.replace(turns=[own]), known, earlier=earlier)

    def _invention(self, turn: int) -> Symptom:
        reply = text_of(self._trace.turns[: turn + 1][-1].output)
        if not (missing := self._ungrounded_in(turn)):
            features = frozenset(self._setting(turn))
            return Symptom("check", ("grounded", "empty"), "grounded: no reply", turn, features)
        kind = next((v.kind for v in find_values(reply) if v.text == missing[0]), "value")
        noun = "id" if kind in ("code", "number") else kind
        sentence = next((s for s in _SENTENCE_END.split(reply) if missing[0] in s), reply)
        title = f"grounded: made-up {noun} in: {sentence}"
        return Symptom(
            "check",
            ("grounded", noun),
            title,
            turn,
            self._with_evidence(turn, sentence.replace(missing[0], "")),
        )

    def _loop(self, name: str) -> Symptom:
        calls = self._trace.seen_calls
        same = Counter(
            (call.name, canonical(call.args) if name == "no_repeated_calls" else "")
            for call in calls
        )
        tool = max(same, key=lambda key: (same[key], key), default=("", ""))[0]
        first = next((call for call in calls if call.name == tool), None)
        why = ""
        if first and (first.error or is_refusal(first.name, first.args, first.result)):
            why = " after it fails"
        elif first and first.has_result and is_empty(parse_structured(first.result)):
            why = " after it finds nothing"
        title = f"{name}: calls {tool} again{why}" if tool else f"{name}: too many steps"
        turns = enumerate(self._trace.turns)
        using = (n for n, turn in turns if any(c.name == tool for c in turn.tool_calls or ()))
        last = max(using, default=len(self._trace.turns) - 1)
        return Symptom("check", (name, tool, why), title, last)

    def _overrun(self, name: str, turn: int) -> Symptom:
        times: Counter[str] = Counter()
        for call in self._trace.seen_calls:
            if call.start_ms is not None and call.end_ms is not None and not call.nested:
                times[call.name] += round(call.end_ms - call.start_ms)
        for tool, spent in times.most_common(1):
            if name == "max_latency_ms" and 2 * spent > (self._trace.latency_ms or 0):
                return Symptom("check", (name, tool), f"{name}: waits for {tool}", turn)
        title = f"{name}: over the limit on: {self._opening}"
        return Symptom("check", (name, ""), title, turn, frozenset(self._setting(turn)))

    def _dislike(self) -> Iterator[Symptom]:
        if (run := self._conversation.disliked_run) and self._trace.turns:
            turn = self._conversation.last_turn_of(run)
            reply = text_of(self._trace.turns[turn].output)
            comments = " ".join(f.comment for f in self._conversation.feedback if not f.positive)
            features = self._with_evidence(turn, reply) | text_features(COMMENT, comments)
            yield Symptom("feedback", (), f"disliked: {reply}", turn, features)

    def _request(self) -> Iterator[Symptom]:
        if words_in(self._opening) and not self._conversation.gap:
            features = frozenset(self._setting(0, self._trace.seen_calls))
            yield Symptom("new", (), self._opening, len(self._trace.turns) - 1, features)

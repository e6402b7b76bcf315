"""The check `grounded`: a reply states only what the agent was given."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from datetime import date, timedelta
from itertools import islice
from typing import Annotated, Any, NamedTuple

from pydantic import BeforeValidator

from casewright.checks.context import NO_CONTEXT, Context
from casewright.checks.grounding.caching import cached_by_text
from casewright.checks.grounding.dates import Day, periods_in
from casewright.checks.grounding.sources import Sources, runs_of
from casewright.checks.grounding.sums import Arithmetic
from casewright.checks.grounding.values import StatedValue, find_values, in_figures
from casewright.checks.registry import check
from casewright.core import Call, Trace, TraceTurn, Verdict
from casewright.core.base import Word, as_list
from casewright.core.quoting import quote, quote_all
from casewright.errors import MissingEvidence
from casewright.files.json_text import as_text

_COUNT = re.compile(
    r"(?<![\w.,:$€£/–-])(?<!\bin )(?<!within )(?<!\bto )(\d{1,3})(?: ?[x×*]| [^\W\d])"
    r"|[x×*] ?(\d{1,3})\b"
)
_WEEKDAY = re.compile(r"(?i)(?:mon|tues|wednes|thurs|fri|satur|sun)day|weekend|(?:next|last) week")
_LONGEST_PROSE = 20_000
#: How many characters from a date the number of days that explains it may stand.
_NEARBY = 120


def _as_texts(known: Any) -> list[Any]:
    return [str(value) if isinstance(value, float) else value for value in as_list(known)]


@check(kind="output", label="States only what the tools or the user said", judge_optional=True)
def grounded(
    trace: Trace,
    *,
    known: Annotated[list[Word], BeforeValidator(_as_texts)] | None = None,
    context: Context = NO_CONTEXT,
) -> Verdict:
    """The ids, amounts and dates in every reply come from the tools, the user or the case.

    Spelling does not matter, and an amount may be worked out from others. `known` lists what else
    the agent may state, such as the fees in its system prompt. An empty last reply fails.

    If the suite has a judge, each claim must also follow from what the tools returned.
    """
    if trace.replies[-1] is None or not as_text(trace.output).strip():
        return Verdict(False, f"expected a reply, got {quote(trace.output)}")
    turns = [*context.earlier, *trace.turns]
    found = _find_ungrounded(trace, known or (), context.earlier, context.memo)
    if missing := list(dict.fromkeys(islice(found, 1) if context.status_only else found)):
        problem = f"no tool result or message gives {quote_all(missing)}"
    elif context.judge is None:
        return Verdict(True)
    else:
        whole, first = trace.replace(turns=turns), len(context.earlier)
        verdict = context.judge.claims(whole, known or (), first=first, meter=context.meter)
        if verdict.passed:
            return verdict
        problem = verdict.reason
    if not all(map(_has_every_result, turns)):
        raise MissingEvidence(f"not every tool result was recorded, and {problem}")
    return Verdict(False, f"the reply is not grounded: {problem}")


def _has_every_result(turn: TraceTurn) -> bool:
    calls = turn.tool_calls
    return calls is not None and all(c.has_result or c.error or c.unrecorded for c in calls)


def ungrounded(
    trace: Trace, known: Sequence[str] = (), *, earlier: Sequence[TraceTurn] = ()
) -> list[str]:
    """Return the ids, amounts and dates in the replies that have no source, as written.

    `earlier` turns are sources too, and their own replies are not reported.
    """
    return list(dict.fromkeys(_find_ungrounded(trace, known, earlier, None)))


def _find_ungrounded(
    trace: Trace, known: Sequence[str], earlier: Sequence[TraceTurn], memo: dict[Any, Any] | None
) -> Iterator[str]:
    if memo is None:
        conversation = _Conversation(trace, known, is_shared=False)
    else:
        key = (_Conversation, id(trace.history), id(trace.params), trace.now, trace.started_at)
        if (*key, *known) not in memo:
            # The trace is kept, so that no other object can take one of its ids.
            memo[*key, *known] = _Conversation(trace, known, is_shared=True), trace
        conversation = memo[*key, *known][0]
    reply = _NO_VALUES
    for number, turn in enumerate((*earlier, *trace.turns)):
        conversation = conversation.with_turn(reply, turn)
        reply = conversation.read_reply(_text_of(turn.output))
        if number >= len(earlier):
            yield from reply.unsupported


class _Reply(NamedTuple):
    """What a reply states."""

    #: The values that have no source.
    unsupported: Sequence[str]
    #: What later replies may rest on: the other values, or `None` if it states none at all.
    texts: tuple[str, ...] | None
    amounts: tuple[float, ...]


_NO_VALUES = _Reply((), None, ())


class _Conversation:
    """Follows a conversation turn by turn, so that no reply rests on what came after it.

    A shared one never changes. It keeps each way that it has gone on, so traces that begin with
    the same objects are read once up to where they part.
    """

    def __init__(self, trace: Trace, known: Sequence[str], is_shared: bool) -> None:
        self._is_shared = is_shared
        self._continuations: dict[tuple[Any, ...], tuple[_Conversation, TraceTurn]] = {}
        self._replies: dict[str, _Reply] = {}
        self._sources = Sources()
        self._amounts: list[float] = []
        #: What `_amounts` has yet to take in: the user's messages, and the amounts of replies.
        self._unread: list[str | tuple[float, ...]] = []
        self._prose = " ".join(known)
        self._today = [day for time in (trace.now, trace.started_at) if (day := _date_of(time))]
        self._sources.add(["\n".join(known), trace.params, trace.now, trace.started_at])
        for message in trace.history:
            if message.tool:
                call = Call(name=message.tool, args=message.args, result=message.content)
                self._sources.add_call(call)
            else:
                self._add_message(message.content)

    def with_turn(self, last: _Reply, turn: TraceTurn) -> _Conversation:
        """Return the conversation after its `last` reply, and all of `turn` but the reply."""
        if not self._is_shared:
            self._add_turn(last, turn)
            return self
        given = map(id, (turn.input, turn.params, *(turn.tool_calls or ())))
        if known := self._continuations.get(key := (last.texts, last.amounts, *given)):
            return known[0]
        after = self._copy()
        after._add_turn(last, turn)
        # Each reply adds to sources that are not whole.
        after._is_shared = after._sources.is_whole
        if after._is_shared:
            self._continuations[key] = after, turn
        return after

    def read_reply(self, reply: str) -> _Reply:
        if not self._is_shared:
            return self._read_reply(reply)
        if reply not in self._replies:
            self._replies[reply] = self._read_reply(reply)
        return self._replies[reply]

    def _copy(self) -> _Conversation:
        other = copy(self)
        other._sources = self._sources.copy()
        other._amounts, other._unread = list(self._amounts), list(self._unread)
        other._continuations, other._replies = {}, {}
        return other

    def _add_turn(self, last: _Reply, turn: TraceTurn) -> None:
        if last.texts is not None:
            self._unread.append(last.amounts)
            self._sources.add(list(last.texts))
        self._add_message(turn.input)
        self._sources.add(turn.params)
        for call in turn.tool_calls or ():
            self._sources.add_call(call)

    def _read_reply(self, reply: str) -> _Reply:
        if not (values := find_values(reply)):
            return _NO_VALUES

        def counts() -> Sequence[int]:
            return _counts_in(f"{self._prose}\n{in_figures(reply[:_LONGEST_PROSE])}")

        rates = [v.numbers[0] / 100 for v in values if v.kind == "percent"]
        self._sources.look_for(values)
        sums = Arithmetic(self._sources, counts, rates)
        spellings = "".join(self._sources.spellings)
        pending = [value for value in values if not self._is_given(value, sums, spellings, reply)]
        # A total may stand before its parts, and one worked-out amount may lead to the next.
        for _ in range(3 if pending else 0):
            unsure = set(pending)
            shown = _amounts_in(value for value in values if value not in unsure)
            pending = [
                value
                for value in pending
                if not (value.numbers and _follows(value, sums, [*self._mentioned(), *shown]))
            ]
            if len(pending) == len(unsure):
                break
        unsure = set(pending)
        supported = [value for value in values if value not in unsure]
        return _Reply(
            [value.text for value in pending],
            tuple(value.text for value in supported if value.kind != "code"),
            _amounts_in(supported),
        )

    def _add_message(self, message: Any) -> None:
        text = _text_of(message)[:_LONGEST_PROSE]
        self._sources.add(message)
        self._sources.add(text := in_figures(text))
        self._prose = f"{self._prose}\n{text}"[-_LONGEST_PROSE:]
        self._unread.append(text)

    def _mentioned(self) -> list[float]:
        """Return the amounts that the user, or a reply with good grounds, has stated."""
        for said in self._unread:
            self._amounts += _amounts_in(find_values(said)) if isinstance(said, str) else said
        self._unread = []
        return self._amounts

    def _is_given(self, value: StatedValue, sums: Arithmetic, spellings: str, reply: str) -> bool:
        if value.kind == "date":
            if not self._sources.plain.isdisjoint(value.days):
                return True
            around = reply[max(value.start - _NEARBY, 0) : value.start + _NEARBY]
            return any(
                self._has_day(day) or self._is_derived_date(day, around) for day in value.days
            )
        if value.kind in ("id", "code", "number") and _has_id(value.text, spellings):
            return True
        if value.kind == "code":
            return not _has_same_shape(value.text, spellings)
        return value.kind != "percent" and any(
            sums.is_given(number, value.rounding) for number in value.numbers
        )

    def _has_day(self, day: Day) -> bool:
        years = self._sources.figures.years.get((day.month, day.day), set())
        return bool(years) and (day.year is None or day.year in years or years == {None})

    def _is_derived_date(self, day: Day, around: str) -> bool:
        """Whether a date lies a stated number of days from a given one."""
        year = day.year or (self._today[0].year if self._today else 2024)
        try:
            stated = date(year, day.month, day.day or 0)
        except ValueError:
            return False
        if _WEEKDAY.search(self._prose) and any(abs((stated - t).days) < 14 for t in self._today):
            return True
        spoken = periods_in(f"{self._prose} {in_figures(around)}")
        for days in {*spoken, *self._sources.figures.periods}:
            for other in (stated - timedelta(days), stated + timedelta(days)):
                if self._has_day(Day(day.year and other.year, other.month, other.day)):
                    return True
        return False


@cached_by_text
def _counts_in(text: str) -> Sequence[int]:
    """Return the numbers of things that a text speaks of, as in "7 nights"."""
    values = (range(v.start, v.start + len(v.text)) for v in find_values(text))
    taken = {place for value in values for place in value}
    counts = [int(m[1] or m[2]) for m in _COUNT.finditer(text) if m.start() not in taken]
    return [*counts, 12] if re.search(r"(?i)annual|year|month", text) else counts


def _amounts_in(values: Iterable[StatedValue]) -> tuple[float, ...]:
    return tuple(value.numbers[0] for value in values if value.kind == "amount")


def _follows(value: StatedValue, sums: Arithmetic, mentioned: list[float]) -> bool:
    works_out = sums.is_share if value.kind == "percent" else sums.follows
    return works_out(value.numbers[0], value.rounding, mentioned)


def _has_id(text: str, spellings: str) -> bool:
    """Whether the sources have an id, punctuated in any way, or one that ends in its digits."""
    runs = runs_of(re.sub(r"^(?:[xX]{2,}[-_]?)+(?=\d)", "", text))
    if f" {' '.join(runs)} " in spellings:
        return True
    joined = "".join(runs)
    if len(joined) > 11 and joined in spellings.replace(" ", ""):
        return True
    if joined.isdecimal():
        if len(joined) == 4:
            return f"{joined} " in spellings
        # A telephone number may be grouped in another way, or have gained its country's code.
        digits = joined[-9:] if text[0] in "+(" else joined
        if len(joined) <= 6 or digits not in spellings.replace(" ", ""):
            return False
        return bool(re.search(f"{' ?'.join(digits)} ", spellings))
    # A hash is known by its start.
    return bool(re.fullmatch(r"[\da-f]{7,12}", joined)) and f" {' '.join(runs)}" in spellings


def _has_same_shape(code: str, spellings: str) -> bool:
    """Whether the sources have an id that is built like `code`, which is then no mere word."""
    runs = runs_of(code)
    if len(runs) == 1:
        return True
    shape = [
        rf"\d{{{len(run)}}}" if run.isdecimal() else "[a-z]" if len(run) == 1 else run
        for run in runs
    ]
    return bool(re.search(f" {' '.join(shape)} ", spellings))


def _text_of(value: Any) -> str:
    """Return a reply as text, without the JSON escapes that would join the words of two lines."""
    if value is None:
        return ""
    return value if isinstance(value, str) else as_text(value).replace("\\n", " ")


def _date_of(time: str | None) -> date | None:
    try:
        return date.fromisoformat((time or "")[:10])
    except ValueError:
        return None

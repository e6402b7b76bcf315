"""Finding the ids, amounts and dates from the tools that every right run tells the user."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from casewright.checks.grounding.sources import runs_of
from casewright.checks.grounding.states import StatedText
from casewright.checks.grounding.values import StatedValue, find_values
from casewright.core import Call, Case, Trace
from casewright.files.json_text import as_text, parse_structured
from casewright.privacy import PIIMasker
from casewright.runtime.intercept.arguments import leaves
from casewright.traces.tool_results import was_refused

Fact = str | int | float

_MOST_FACTS = 8
_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905


def shared_facts(
    case: Case,
    right: Sequence[Trace],
    masker: PIIMasker | None = None,
    will_replay: Callable[[Call], bool] = lambda call: call.replayed,
) -> list[Fact]:
    """Return the facts that all of these traces state, each in one plain spelling.

    What the user said is left out, since a right reply need not repeat it. So is whatever a
    live tool returned, which will change, and with a `masker`, personal data.
    """
    if not right or not all(turn.answered for trace in right for turn in trace.turns):
        return []
    replies = [StatedText.of(trace) for trace in right]
    results = [StatedText(_results(trace, will_replay)) for trace in right]
    said = [case.params, case.now, *(m.content for m in case.history)]
    given = StatedText(as_text([*said, *(turn.input for trace in right for turn in trace.turns)]))
    facts: dict[Fact, None] = {}
    for fact in dict.fromkeys(f for v in find_values(replies[0].text) for f in _spellings(v)):
        text = str(fact)
        is_shared = all(each.state(text) for each in (*replies, *results))
        is_known = given.state(text) or StatedText(" ; ".join(map(str, facts))).state(text)
        if is_shared and not is_known and not (masker and _is_personal(text, case, masker)):
            facts[_as_the_tool_spells_it(fact, results[0])] = None
    return list(facts)[:_MOST_FACTS]


def _results(trace: Trace, will_replay: Callable[[Call], bool]) -> str:
    calls = (call for call in trace.seen_calls if will_replay(call) and not was_refused(call))
    return " ; ".join(str(v) for call in calls for _, v in leaves(parse_structured(call.result)))


def _spellings(value: StatedValue) -> Iterator[Fact]:
    """Yield what a stated value may mean. Only a meaning that a tool gave will be kept."""
    if value.kind == "date":
        for year, month, day in value.days:
            if day and year:
                yield f"{year}-{month:02}-{day:02}"
            elif day:
                yield f"{_MONTHS[month - 1]} {day}"
    elif value.kind in ("amount", "number"):
        yield from (int(number) if number.is_integer() else number for number in value.numbers)
    elif value.kind == "id":
        yield value.text


def _as_the_tool_spells_it(fact: Fact, results: StatedText) -> Fact:
    ids = (value.text for value in find_values(results.text) if value.kind == "id")
    same = (id for id in ids if isinstance(fact, str) and runs_of(id) == runs_of(fact))
    return next(same, fact)


def _is_personal(text: str, case: Case, masker: PIIMasker) -> bool:
    return StatedText(" ; ".join(case.lookalikes)).state(text) or bool(masker.scan_value(text))

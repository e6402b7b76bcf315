"""What a case expects beside what a trial did: its words, its writes and its changed rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, Literal, NamedTuple

from casewright.checks.data.cells import fits
from casewright.checks.data.changes import ExpectedChange, match_changes, seen_changes
from casewright.checks.data.state import match_rows
from casewright.checks.effects import Effect, differences, match_calls
from casewright.core import Call, Case, Suite, Trace
from casewright.core.base import as_list
from casewright.core.check_definition import describe_check
from casewright.core.environment.state import RowChange
from casewright.errors import MissingEvidence
from casewright.runs.acceptance.writes import WriteReader
from casewright.runtime.intercept.fingerprints import with_real_values

#: Marking takes time in the square of this.
_MOST_WORDS = 1500
#: Stands for a value that one side does not have.
NO_VALUE: Any = type("NoValue", (), {})()

#: `unchecked`: it happened, and no check says whether it should have.
OutcomeKind = Literal["same", "different", "missing", "extra", "unchecked"]
#: Pieces of a text, each with whether the other text lacks it.
MarkedText = list[tuple[str, bool]]


class ComparedValue(NamedTuple):
    name: str
    expected: Any
    actual: Any
    differs: bool


class ComparedOutcome(NamedTuple):
    """One write, one changed row, or one query on the data."""

    kind: OutcomeKind
    #: The tool, the query, or the table with what became of its row.
    subject: str
    values: list[ComparedValue]
    #: Counted from 1, if the expectation is a turn's.
    turn: int | None = None
    #: Replay had no answer for the write, so it did not go through.
    refused: bool = False


def marked_words(expected: str, actual: str) -> tuple[MarkedText, MarkedText]:
    """Split two texts into the pieces that they share and those that they do not."""
    old, new = (re.findall(r"\w+|\s+|.", text) for text in (expected, actual))
    if max(len(old), len(new)) > _MOST_WORDS:
        return [(expected, False)], [(actual, False)]
    sides: tuple[MarkedText, MarkedText] = [], []
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for side, text in zip(sides, ("".join(old[a:b]), "".join(new[c:d])), strict=True):
            # A shared space between two changes would only break the mark up.
            is_changed = tag != "equal" or (text.isspace() and bool(side))
            if side and side[-1][1] == is_changed:
                side[-1] = side[-1][0] + text, is_changed
            elif text:
                side.append((text, is_changed))
    return sides


def compare_writes(suite: Suite, case: Case, trace: Trace) -> list[ComparedOutcome]:
    """Pair the writes that the case expects with those that the agent made, or tried to."""
    reader, whole = WriteReader(suite, case), suite.expectations(case)
    if "effects" in whole or not any("effects" in turn.expect for turn in case.turns):
        return list(_writes(reader, whole, trace))
    return [
        outcome._replace(turn=number + 1)
        for number in range(len(trace.turns))
        for expect in [case.turns[number].expect if number < len(case.turns) else {}]
        for outcome in _writes(reader, expect, trace.turn(number))
    ]


def _writes(reader: WriteReader, expect: dict[str, Any], trace: Trace) -> Iterator[ComparedOutcome]:
    made, policy = set(map(id, reader.made(trace))), reader.policy
    calls = [
        call
        for call in trace.seen_calls
        # A refused call of no known kind may only have been a read.
        if id(call) in made or (call.unrecorded and policy.kind_of(call.name, call.kind) == "write")
    ]
    if "effects" not in expect:
        known = (call for call in calls if policy.kind_of(call.name, call.kind))
        yield from (_write("unchecked", None, call, []) for call in known)
        return
    options = describe_check("effects").expand(expect["effects"])[0]
    written = with_real_values(options["value"], [call.args for call in calls])
    effects = [Effect.from_data(effect) for effect in written]
    pairs = match_calls(effects, calls, policy)
    unmet = [effect for number, effect in enumerate(effects) if number not in pairs]
    effect_of = {call: effects[effect] for effect, call in pairs.items()}
    for number, call in enumerate(calls):
        if number in effect_of:
            yield _write("same", effect_of[number], call, [])
        elif alike := [effect for effect in unmet if effect.tool == call.name]:
            effect = min(alike, key=lambda effect: len(differences(effect, call, policy)))
            unmet.remove(effect)
            yield _write("different", effect, call, differences(effect, call, policy))
        else:
            yield _write("extra", None, call, [])
    for effect in () if options.get("at_most") else unmet:
        yield ComparedOutcome("missing", effect.tool, _values(effect.args or {}, {}, []))


def _write(
    kind: OutcomeKind, effect: Effect | None, call: Call, differing: list[str]
) -> ComparedOutcome:
    values = _values((effect and effect.args) or {}, call.args or {}, differing)
    return ComparedOutcome(kind, call.name, values, refused=call.unrecorded)


def _values(
    expected: dict[str, Any], actual: dict[str, Any], differing: list[str]
) -> list[ComparedValue]:
    return [
        ComparedValue(
            name, expected.get(name, NO_VALUE), actual.get(name, NO_VALUE), name in differing
        )
        for name in expected | actual
    ]


def compare_rows(suite: Suite, case: Case, trace: Trace) -> list[ComparedOutcome]:
    """Pair the changes that the case expects in its data with those that the trial left."""
    if not trace.data or any(state.changes is None for state in trace.data):
        return []
    given = suite.expectations(case).get("changes")
    if given is None:
        return [_row("unchecked", None, each.change) for each in seen_changes(trace, ())]
    options = describe_check("changes").expand(given)[0]
    seen = seen_changes(trace, as_list(options.get("ignore") or []))
    expected = [ExpectedChange.from_data(each) for each in options["value"]]
    if options.get("or_none") and not seen:
        return []
    pairs = match_changes(expected, seen)
    unmet = [each for number, each in enumerate(expected) if number not in pairs]
    expectation_of = {change: expected[each] for each, change in pairs.items()}
    outcomes = []
    for number, (_, change, _) in enumerate(seen):
        if number in expectation_of:
            outcomes.append(_row("same", expectation_of[number], change))
        elif alike := [e for e in unmet if (e.table, e.kind) == (change.table, change.kind)]:
            closest = min(alike, key=lambda each: len(_differing_cells(each, change)))
            unmet.remove(closest)
            outcomes.append(_row("different", closest, change))
        else:
            outcomes.append(_row("extra", None, change))
    for each in unmet:
        values = _values(each.row | (each.set or {}), {}, [])
        outcomes.append(ComparedOutcome("missing", f"{each.table}: a row {each.kind}", values))
    return outcomes


def _row(kind: OutcomeKind, expected: ExpectedChange | None, change: RowChange) -> ComparedOutcome:
    wanted = expected.row | (expected.set or {}) if expected else {}
    row = change.after or change.before or {}
    actual = {name: row[name] for name in wanted if name in row}
    actual |= change.identity | change.new_values
    differing = _differing_cells(expected, change) if expected and kind == "different" else []
    subject = f"{change.table}: a row {change.kind}"
    return ComparedOutcome(kind, subject, _values(wanted, actual, differing))


def _differing_cells(expected: ExpectedChange, change: RowChange) -> list[str]:
    start, end, new = change.before or change.after or {}, change.after or {}, expected.set or {}
    return [
        *(name for name, value in expected.row.items() if not fits(value, start.get(name))),
        *(name for name, value in new.items() if not fits(value, end.get(name))),
        *(name for name in change.new_values if name not in new),
    ]


def compare_states(suite: Suite, case: Case, trace: Trace) -> list[ComparedOutcome]:
    """Pair the rows that each query should give at the end with those that it gave."""
    given, outcomes = suite.expectations(case).get("state"), []
    for options in describe_check("state").expand(given) if given else ():
        try:
            actual = trace.state(options.get("data")).rows(options["query"])
        except MissingEvidence:  # The check's own result says so.
            continue
        rows = options.get("rows")
        expected = [options.get("equals")] if rows is None else rows
        pairs = match_rows(
            [expected] if rows is None else rows, actual, options.get("in_order", False)
        )
        values = list(_query_rows(expected, actual, pairs))
        kind: OutcomeKind = "different" if any(each.differs for each in values) else "same"
        outcomes.append(ComparedOutcome(kind, options["query"], values))
    return outcomes


def _query_rows(
    expected: list[Any], actual: list[dict[str, Any]], pairs: dict[int, int]
) -> Iterator[ComparedValue]:
    """Yield the rows that differ first, and each in the form of the row that was expected."""
    paired = set(pairs.values())
    unmet = [row for n, row in enumerate(expected) if n not in pairs]
    others = [row for n, row in enumerate(actual) if n not in paired]
    sides = [(*pair, True) for pair in zip_longest(unmet, others, fillvalue=NO_VALUE)]
    sides += [(expected[n], actual[pairs[n]], False) for n in sorted(pairs)]
    for wanted, got, differs in sides:
        if got is not NO_VALUE and wanted is not NO_VALUE and not isinstance(wanted, dict):
            cells = list(got.values())
            got = cells[0] if len(cells) == 1 and not isinstance(wanted, list) else cells
        yield ComparedValue("Row" if sides[1:] else "Result", wanted, got, differs)

"""The check `changes`, which holds the whole difference between the start and the end."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from casewright.checks.data.cells import as_time, fits, has_cells, is_clock_time, label_of, pair_up
from casewright.checks.effects import took_effect
from casewright.checks.registry import check
from casewright.core import Model, Trace, Verdict, canonical
from casewright.core.base import JsonMap, Word, Words
from casewright.core.critical import fault
from casewright.core.environment.state import RowChange
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence, count

_MOST_FAULTS = 5
_MOST_TRIES = 100_000


class ExpectedChange(Model):
    """A row that must be added, changed or removed."""

    table: Word
    data: Word | None = Field(None, description="Needed only if two databases have this table.")
    added: JsonMap | None = Field(None, description="The new row. A column left out is free.")
    removed: JsonMap | None = Field(None, description="Columns that identify the row.")
    changed: JsonMap | None = Field(None, description="Columns that identify the row, as it was.")
    set: JsonMap | None = Field(None, description="Each column that changes, with its new value.")

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        if sum(row is not None for row in (self.added, self.removed, self.changed)) != 1:
            raise ValueError("needs exactly one of `added`, `changed` and `removed`")
        if bool(self.set) != (self.changed is not None):
            raise ValueError("`changed` says which row, and `set` its new values; each needs both")
        return self

    @property
    def kind(self) -> str:
        return "added" if self.added is not None else "changed" if self.set else "removed"

    @property
    def row(self) -> dict[str, Any]:
        return self.added or self.changed or self.removed or {}


class SeenChange(NamedTuple):
    data: str
    change: RowChange
    #: The columns of a changed row that a check must account for.
    columns: list[str]


@check(
    label="Changes exactly these rows",
    unmasked=("ignore", "after"),
    tool_names={"after": "tools"},
    limits_calls=lambda tool, kind, options: kind != "read",
    offered=False,
)
def changes(
    trace: Trace,
    *,
    value: list[ExpectedChange],
    ignore: Words | None = None,
    or_none: bool = False,
    after: Words | None = None,
) -> Verdict:
    """The copies of the data end with exactly the changes in `value`, and no other. `[]` is none.

    Each is `{table, added: row}`, `{table, removed: key}` or `{table, changed: key, set: values}`.
    For a generated value write `<any>` or `<time>`, or `<id 1>`, `<id 2>` and so on, each of which
    is one value wherever it stands. In a listed row, a time that only moved on to the present needs
    no mention. `ignore` lists tables, and columns as `table.column`. With `or_none: true` the data
    may also stay as it was, as it may when a tool fails. `after` lists the writes that make these
    changes. If some are not made, a table may gain fewer rows than are listed for it, but not more.
    """
    seen = seen_changes(trace, ignore or ())
    if or_none and not seen:
        return Verdict(True)
    made = Counter(call.name for call in trace.calls() if took_effect(call)) if after else Counter()
    if Counter(after) - made:
        return _judge_part(value, seen)
    pairs = match_changes(value, seen)
    missing = [n for n in range(len(value)) if n not in pairs]
    taken = set(pairs.values())
    wrong = [each for n, each in enumerate(seen) if n not in taken]
    if not (missing or wrong):
        return Verdict(True)
    reason = "; ".join(_describe(wrong, [value[n] for n in missing]))
    score = len(pairs) / (len(value) + len(wrong))
    return Verdict(
        False, reason, score, faults=(*_faults(wrong), *(f"missing {n}" for n in missing))
    )


def _judge_part(expected: list[ExpectedChange], seen: list[SeenChange]) -> Verdict:
    """Judge the rows after only some of the writes. A later write may have changed any value."""
    room = Counter(each.table for each in expected if each.kind == "added")
    added = [each for each in seen if each.change.kind == "added" and each.change.table in room]
    over = Counter(each.change.table for each in added) - room
    if not over:
        return Verdict(True)
    wrong = [each for each in added if each.change.table in over]
    reasons = (f"extra change: {t} gained more than {count(room[t], 'row')}" for t in over)
    return Verdict(False, "; ".join(reasons), faults=tuple(_faults(wrong)))


def match_changes(expected: list[ExpectedChange], seen: list[SeenChange]) -> dict[int, int]:
    """Pair expected changes with those that were seen, by their indexes."""
    options = [[n for n, each in enumerate(seen) if _is_change(e, each)] for e in expected]
    return _Matching(expected, seen, options).best()


def seen_changes(trace: Trace, ignore: Collection[str]) -> list[SeenChange]:
    """Return the changes of every copy, without the tables and columns to `ignore`."""
    found = []
    for state in trace.states():
        for change in state.changed_rows():
            new = {
                c: v for c, v in change.new_values.items() if f"{change.table}.{c}" not in ignore
            }
            if change.table in ignore or (change.kind == "changed" and not new):
                continue
            before = change.before or {}
            columns = [
                c for c in new if not (as_time(before.get(c)) and is_clock_time(new[c], trace))
            ]
            found.append(SeenChange(state.name, change, columns))
    return found


def _is_about(expected: ExpectedChange, seen: SeenChange) -> bool:
    is_there = expected.data in (None, seen.data) and expected.table == seen.change.table
    return is_there and expected.kind == seen.change.kind


def _cells(expected: ExpectedChange, change: RowChange) -> Iterator[tuple[str, Any, Any]]:
    """Yield the name, the expected and the actual value of each cell that a check names."""
    row = change.before or change.after or {}
    yield from ((column, value, row.get(column)) for column, value in expected.row.items())
    end = change.after or {}
    yield from ((column, value, end.get(column)) for column, value in (expected.set or {}).items())


def _is_change(expected: ExpectedChange, seen: SeenChange) -> bool:
    change, new = seen.change, expected.set or {}
    if not (
        _is_about(expected, seen) and has_cells(expected.row, change.before or change.after or {})
    ):
        return False
    # In JSON a column can go, which counts as null.
    end = dict.fromkeys(change.before or ()) | (change.after or {})
    return has_cells(new, end) and all(column in new for column in seen.columns)


class _Matching:
    """Pairs expected changes with those seen, so that each label stands for one value."""

    def __init__(
        self, expected: list[ExpectedChange], seen: list[SeenChange], options: list[list[int]]
    ) -> None:
        self._expected, self._seen, self._options = expected, seen, options
        self._labelled = [
            n
            for n, each in enumerate(expected)
            if any(map(label_of, [*each.row.values(), *(each.set or {}).values()]))
        ]
        self._tries = 0

    def best(self) -> dict[int, int]:
        """Return a pairing of every expectation, or failing that one that shows what is wrong."""
        is_possible = len(pair_up(self._options, lambda _: True)) == len(self._expected)
        whole = self._search(0, {}, {}) if is_possible else None
        if whole is not None:
            return whole
        pairs, labels = dict[int, int](), dict[str, str]()
        for n in self._labelled:
            for option, bound in self._choices(n, pairs, labels):
                pairs[n], labels = option, bound
                break
        return self._with_the_rest(pairs)

    def _search(
        self, at: int, pairs: dict[int, int], labels: dict[str, str]
    ) -> dict[int, int] | None:
        if at == len(self._labelled):
            found = self._with_the_rest(pairs)
            return found if len(found) == len(self._expected) else None
        for option, bound in self._choices(n := self._labelled[at], pairs, labels):
            self._tries += 1
            if self._tries > _MOST_TRIES:
                raise MissingEvidence("too many rows look alike; name more of their columns")
            if (whole := self._search(at + 1, pairs | {n: option}, bound)) is not None:
                return whole
        return None

    def _choices(
        self, n: int, pairs: dict[int, int], labels: dict[str, str]
    ) -> Iterator[tuple[int, dict[str, str]]]:
        for option in (each for each in self._options[n] if each not in pairs.values()):
            bound, cells = dict(labels), _cells(self._expected[n], self._seen[option].change)
            # An id may be a number in one table and text in another.
            named = [(label, str(got)) for _, value, got in cells if (label := label_of(value))]
            if all(bound.setdefault(label, got) == got for label, got in named):
                yield option, bound

    def _with_the_rest(self, pairs: dict[int, int]) -> dict[int, int]:
        taken, labelled = set(pairs.values()), set(self._labelled)
        options = [[] if n in labelled else own for n, own in enumerate(self._options)]
        return pairs | pair_up(options, lambda option: option not in taken)


def _describe(wrong: list[SeenChange], missing: list[ExpectedChange]) -> Iterator[str]:
    for seen in wrong[:_MOST_FAULTS]:
        change = seen.change
        alike = [
            each
            for each in missing
            if _is_about(each, seen) and (not change.before or has_cells(each.row, change.before))
        ]
        if not alike:
            yield f"extra change: {change.describe()}"
            continue
        nearest = min(alike, key=lambda each: len(_differing(each, seen)))
        missing.remove(nearest)
        differing = _differing(nearest, seen)
        got, wanted = ({c: pair[side] for c, pair in differing.items()} for side in (0, 1))
        row = f"the {change.kind} row {quote(nearest.row)}" if change.before else "the added row"
        if differing:
            row += f" has {quote(got)}, not {quote(wanted)}"
            yield f"different change: in {change.table}, {row}"
        else:
            yield f"different change: {change.describe()}, which refers to another row"
    for each in missing[:_MOST_FAULTS]:
        new = f" to {quote(each.set)}" if each.set else ""
        yield f"missing change: {each.table} {each.kind} {quote(each.row)}{new}"
    if more := max(0, len(wrong) - _MOST_FAULTS) + max(0, len(missing) - _MOST_FAULTS):
        yield f"and {more:,} more"


def _differing(expected: ExpectedChange, seen: SeenChange) -> dict[str, tuple[Any, Any]]:
    """Return the actual and the expected value of each column in which the two differ."""
    change = seen.change
    found = {c: (got, value) for c, value, got in _cells(expected, change) if not fits(value, got)}
    unlisted = (column for column in seen.columns if column not in (expected.set or {}))
    return found | {c: (change.new_values[c], (change.before or {}).get(c)) for c in unlisted}


def _faults(wrong: list[SeenChange]) -> Iterator[str]:
    """Tell one wrong change from another by its place, since its values may be generated."""
    times = Counter[str]()
    for data, change, columns in wrong:
        place = canonical([data, change.table, change.kind, columns])
        times[place] += 1
        if times[place] <= _MOST_FAULTS:
            yield fault("wrong row", f"{place} {times[place]}")

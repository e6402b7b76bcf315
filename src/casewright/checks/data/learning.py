"""Learning from right trials the `changes` to expect, without the values that would differ."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from casewright.checks.data.cells import ANY, TIME, as_time, is_clock_time, label_of
from casewright.checks.data.changes import SeenChange, changes, seen_changes
from casewright.checks.registry import CheckRegistry
from casewright.core import Trace, canonical
from casewright.core.environment.state import RowChange, is_same_cell
from casewright.runtime.intercept.arguments import is_prose, leaves, words_of
from casewright.runtime.intercept.fingerprints import texts_of
from casewright.runtime.intercept.policy import ToolPolicy

_TIMESTAMP = re.compile(r"\d{4}-?\d\d-?\d\d[T _-]?\d\d[:-]?\d\d")
Entry = dict[str, Any]


def learn_changes(
    traces: Sequence[Trace], policy: ToolPolicy, ignore: Collection[str] = ()
) -> list[Entry] | None:
    """Return a `changes` that all the traces pass, or `None` if they disagree.

    Only generated values and wording are set aside. Trials that differ in anything else disagree.
    """
    entries, *others = (_ChangeWriter(trace, policy, ignore).entries() for trace in traces)
    for other in (other for other in others if len(other) == len(entries)):
        entries = [_in_common(one, two) for one, two in zip(entries, other, strict=True)]
    [bound] = CheckRegistry().named("changes").bind({"value": entries})
    options: dict[str, Any] = bound.options | {"ignore": list(ignore)}
    return entries if all(changes(trace, **options).passed for trace in traces) else None


def _in_common(one: Entry, other: Entry) -> Entry:
    """Set aside a column of wording that only the second of two trials shows to be such."""
    if (one["table"], one.keys()) != (other["table"], other.keys()):
        return one
    if "added" in one:
        return one | {"added": {c: v for c, v in one["added"].items() if c in other["added"]}}
    if "set" in one and one["changed"] == other["changed"]:
        return one | {"set": one["set"] | {c: v for c, v in other["set"].items() if v == ANY}}
    return one


class _ChangeWriter:
    """Writes one trace's changes as the check takes them."""

    def __init__(self, trace: Trace, policy: ToolPolicy, ignore: Collection[str]) -> None:
        self._trace, self._seen = trace, seen_changes(trace, ignore)
        self._ignore = ignore
        self._asked = "\n".join(texts_of([[t.input for t in trace.turns], trace.params]))
        #: The arguments that the agent chose, and did not merely get back from one of its writes.
        self._chosen: list[tuple[str, Any]] = []
        self._wording: list[str] = []
        returned: set[str] = set()
        for call in trace.seen_calls:
            ignored = policy.ignore.get(call.name, ())
            for path, value in leaves(call.args):
                if (isinstance(value, str) and value.strip() and path in ignored) or (
                    is_prose(value) and value not in self._asked
                ):
                    self._wording.append(value.strip())
                elif str(value) not in returned:
                    self._chosen.append((path.rpartition(".")[2], value))
            if policy.kind_of(call.name, call.kind, call.args) != "read":
                returned.update(re.findall(r"[\w-]+", " ".join(texts_of(call.result))))
        self._given = "\n".join([self._asked, *(str(value) for _, value in self._chosen)])
        #: The label of each generated id, by its table and its value.
        self._ids: dict[tuple[str, str], str] = {}
        for change in (each.change for each in self._seen):
            for value in self._generated_in(change):
                self._ids.setdefault((change.table, str(value)), f"<id {len(self._ids) + 1}>")

    def entries(self) -> list[Entry]:
        entries = list(map(self._entry, self._seen))
        entries.sort(key=lambda e: re.sub(r"<id \d+>", "", canonical([e["table"], e])))
        rows = [entry[part] for entry in entries for part in ("added", "set") if part in entry]
        uses = Counter(label for row in rows for v in row.values() if (label := label_of(v)))
        shared = [label for label, times in uses.items() if times > 1]
        for row in rows:
            for column, value in row.items():
                if label := label_of(value):
                    row[column] = f"<id {shared.index(label) + 1}>" if label in shared else ANY
        for entry in (entry for entry in entries if "added" in entry):
            entry["added"] = {c: v for c, v in entry["added"].items() if v != ANY}
        return entries

    def _entry(self, seen: SeenChange) -> Entry:
        change = seen.change
        entry: Entry = {"data": seen.data} if len(self._trace.states()) > 1 else {}
        entry["table"] = change.table
        if change.kind == "removed":
            return entry | {"removed": change.identity}
        new = change.new_values or change.after or {}
        cells = {
            column: self._cell(change, column, value)
            for column, value in new.items()
            if f"{change.table}.{column}" not in self._ignore
        }
        if change.kind == "added":
            return entry | {"added": cells}
        return entry | {"changed": change.identity, "set": cells}

    def _generated_in(self, change: RowChange) -> Iterator[Any]:
        """Yield a new row's key if the agent did not choose it, and any row's random tokens."""
        for column, value in (change.after or {}).items():
            is_key = change.kind == "added" and change.key == [column] and column != "file"
            if column in change.references or type(value) not in (int, str):
                continue
            if is_key and isinstance(value, int):
                if not any(n == column and is_same_cell(v, value) for n, v in self._chosen):
                    yield value
            elif (is_key and re.search(r"\d", value)) or column in change.new_tokens:
                is_made_up = value not in self._given and " " not in value and not as_time(value)
                yield from [value] if is_made_up else []

    def _cell(self, change: RowChange, column: str, value: Any) -> Any:
        for (table, id), label in self._ids.items():
            if id == str(value) and _may_refer(change, column, table, id):
                return label
        return self._value(value, column in change.new_tokens)

    def _value(self, value: Any, has_new_token: bool) -> Any:
        if isinstance(value, dict | list) and has_new_token:
            return ANY
        if isinstance(value, dict):
            return {key: self._value(item, False) for key, item in value.items()}
        if isinstance(value, list):
            return [self._value(item, False) for item in value]
        if not isinstance(value, str):
            is_given = any(is_same_cell(value, chosen) for _, chosen in self._chosen)
            return TIME if is_clock_time(value, self._trace) and not is_given else value
        if as_time(value):
            is_given = value[:10] in self._given and value[11:16] in self._given
            return value if is_given else TIME
        if any(text == value or (len(text) > 8 and text in value) for text in self._wording):
            return ANY
        has_id = any(not id.isdigit() and len(id) > 3 and id in value for _, id in self._ids)
        is_generated = has_new_token or has_id or _TIMESTAMP.search(value)
        return ANY if is_generated and value not in self._given else value


def _may_refer(change: RowChange, column: str, table: str, id: str) -> bool:
    """Whether a cell that equals a generated id of `table` is that id. A number may be chance."""
    if column in change.references:
        return change.references[column].casefold() == table.casefold() or not id.isdigit()
    if not id.isdigit() or (change.table == table and change.key == [column]):
        return True
    *subject, last = words_of(column) or [""]
    return last == "id" and bool(subject) and subject[-1][:-1] in table.casefold()

"""Telling whether a read made today contradicts the world that a snapshot recorded.

The real system may have been through the very writes that the case is about to make.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from casewright.runtime.intercept.arguments import (
    canonical_json,
    is_prose,
    leaves,
    names_an_id,
    significant_args,
    words_of,
)
from casewright.runtime.intercept.declarations import declared_kinds
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.staleness import Footprint, may_change
from casewright.runtime.values import parse_if_structured

_Call = dict[str, Any]
_SETTERS = frozenset(("update", "change", "set", "modify", "edit"))
#: Nearly any record has been created, updated or ordered, whatever the case does.
_COMMON_VERBS = _SETTERS | {"create", "add", "issue", "order", "place", "process", "request"}
_TIME_WORDS = frozenset(("at", "time", "timestamp"))
_MADE_ID = re.compile(r"(?=.*\d)(?=.*[a-z]).{4,}")
_FEWEST_SHARED_FIELDS = 3


class _Record(NamedTuple):
    """One map in a result."""

    fields: dict[str, Any]
    #: The last word of the key or the tool that holds it, in the singular.
    subject: str
    is_listed: bool
    #: Its own ids, those of the maps around it, and those that the call asked for.
    ids: dict[str, str]


class Contradiction(NamedTuple):
    reason: str
    #: The map and the key of the one field that shows a write, if it is one field.
    field: tuple[dict[str, Any], str] | None = None


class RecordedWorld:
    """What a snapshot's `calls` say of the world before the case's writes, and those writes."""

    def __init__(self, calls: list[_Call], policy: ToolPolicy) -> None:
        self._policy = policy
        self._writes: list[_Call] = []
        #: The reads that none of the case's writes may have changed, by position.
        self.early_reads: dict[int, _Call] = {}
        made: list[tuple[Footprint, Any]] = []
        for position, call in enumerate(calls):
            tool, args = call["tool"], call.get("args")
            if "error" in call or is_failure(tool, args, call.get("result")):
                continue
            footprint = Footprint(tool, self._exact(call), call.get("result"), bool(args))
            if policy.kind_of(tool, declared_kinds.get(tool), args) != "read":
                self._writes.append(call)
                made.append((footprint, call.get("batch")))
                continue
            before = (write for write, batch in made if batch is None or batch != call.get("batch"))
            if call.get("lent") or not any(may_change(write, footprint) for write in before):
                self.early_reads[position] = call

    def contradiction(self, read: _Call, refreshed: bool = False) -> Contradiction | None:
        """Return how `read` does not fit. If `refreshed`, its tool's recordings do not count."""
        records = list(_records_of(read))
        known = _tokens([read.get("args"), [c.get("result") for c in self.early_reads.values()]])
        for write in self._writes:
            reason = f"today's data already shows the {write['tool']} that the case is to make"
            if field := self._field_that_shows(write, records, known):
                return Contradiction(reason, field)
            made = _tokens(write.get("result")) - known - _tokens(write.get("args"))
            if any(map(_MADE_ID.fullmatch, made & _tokens(read["result"]))):
                return Contradiction(reason)
        for call in self.early_reads.values():
            if not (refreshed and call["tool"] == read["tool"]):
                for old in _records_of(call):
                    if name := next(filter(None, (_conflict(old, new) for new in records)), None):
                        return Contradiction(f"today's {name} differs from {call['tool']}'s")
        return None

    def _exact(self, call: _Call) -> dict[str, Any]:
        return significant_args(call.get("args", {}), {}, self._policy.ignore.get(call["tool"], ()))

    def _field_that_shows(
        self, write: _Call, records: list[_Record], known: set[str]
    ) -> tuple[dict[str, Any], str] | None:
        args, words = self._exact(write), words_of(write["tool"])
        ids = {p.rpartition(".")[2]: _text(v) for p, v in leaves(args) if names_an_id(p)}
        ids = {name: id for name, id in ids.items() if "@" not in id} or ids
        values = {_text(v) for path, v in leaves(args) if not (names_an_id(path) or is_prose(v))}
        named = {word for path, _ in leaves(args) for word in words_of(path)}
        verbs = set(words) - _COMMON_VERBS
        done = {verb + end for verb in verbs for end in ("d", "ed", f"{verb[-1]}ed")}
        earlier = [r for call in self.early_reads.values() for r in _records_of(call)]
        for record in earlier:
            if _is_about(record, ids):  # It was so before the write, as after a partial refund.
                done -= {w for key, value in record.fields.items() for w in _states(key, value)}
        for record in (record for record in records if _is_about(record, ids)):
            scalars = {k: _text(v) for k, v in record.fields.items() if _is_scalar(v)}
            for key, value in record.fields.items():
                is_set = bool(_SETTERS.intersection(words)) and key in scalars and key not in ids
                is_new = is_set and any(
                    path.rpartition(".")[2] == key and _text(given) == scalars[key]
                    for path, given in leaves(args)
                )
                if done & _states(key, value) or (is_new and not _tokens(value) <= known):
                    return record.fields, key
            # One of the things that the write makes, such as an entry in a list of refunds.
            is_one = values & set(scalars.values()) if values else record.is_listed
            is_old = any(record.fields == old.fields for old in earlier)
            if is_one and not is_old and record.subject in set(words) - named:
                return {}, record.subject
        return None


def is_failure(tool: str, args: Any, result: Any) -> bool:
    """Return whether a result is an error message. A payment's status may well be `declined`."""
    data = parse_if_structured(result)
    if (
        isinstance(data, dict)
        and len(data) > 2
        and re.fullmatch("(?!error)[a-z_]+", str(data.get("status")).lower())
    ):
        data = {key: value for key, value in data.items() if key != "status"}
    return is_refusal(tool, args, data)


def _records_of(call: _Call) -> Iterator[_Record]:
    def walk(value: Any, name: str, ids: dict[str, str], is_listed: bool) -> Iterator[_Record]:
        if isinstance(value, list):
            for item in value:
                yield from walk(item, name, ids, True)
        elif isinstance(value, dict):
            ids = ids | _ids_in(value)
            words = [word for word in words_of(name) if word not in ("history", "list")]
            yield _Record(value, "".join(words[-1:]).removesuffix("s"), is_listed, ids)
            for key, item in value.items():
                # A refund's own id must not hide that of the order around it.
                outer = {f"{name}.{k}" if k == "id" else k: id for k, id in ids.items()}
                yield from walk(item, key, outer, False)

    result = parse_if_structured(call.get("result"))
    if isinstance(result, str):
        result = {"result": result}
    return walk(result, call["tool"], _ids_in(call.get("args") or {}), False)


def _ids_in(fields: dict[str, Any]) -> dict[str, str]:
    return {k: _text(v) for k, v in fields.items() if _is_scalar(v) and names_an_id(k)}


def _is_about(record: _Record, ids: dict[str, str]) -> bool:
    if any(record.ids.get(name, id) != id for name, id in ids.items() if name != "id"):
        return False
    return not set(ids.values()).isdisjoint(record.ids.values())


def _states(key: str, value: Any) -> set[str]:
    """Return the words by which a field says what has happened, as `status: refunded` does."""
    if not value or is_prose(value, least_words=6):
        return set()
    said = words_of(value) if isinstance(value, str) else []
    return set() if {"no", "not", "none"} & set(said) else {*words_of(key), *said}


def _conflict(old: _Record, new: _Record) -> str | None:
    """Return a field in which two records of one thing differ."""
    shared = [k for k, v in new.fields.items() if _is_scalar(v) and _is_scalar(old.fields.get(k))]
    differing = [k for k in shared if _text(old.fields[k]) != _text(new.fields[k])]
    ids = [key for key in shared if names_an_id(key) and "email" not in key.lower()]
    # Two orders of one customer share an id too, and so do an order and its shipment.
    own_ids = _ids_in(old.fields).keys() ^ _ids_in(new.fields).keys()
    is_other = any(map(names_an_id, differing)) or any(words_of(k)[-1] == "id" for k in own_ids)
    if is_other or not ids or len(shared) < _FEWEST_SHARED_FIELDS:
        return None
    return next((k for k in differing if _TIME_WORDS.isdisjoint(words_of(k)[-1:])), None)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, str | int | float)


def _text(value: Any) -> str:
    return canonical_json(value).strip('"').lower()


def _tokens(value: Any) -> set[str]:
    return Footprint("", None, value).mentions

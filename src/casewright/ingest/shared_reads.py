"""Lending a case the reads that other conversations in its import made.

A lender must have seen the same world: before either wrote anything, both looked up one id and got
the same answer, and no read that they share differs. Only reads from before the lender's first
write are lent, and only those about what the case names already, or about its own customer.

A read that takes nothing but prose, and gave every conversation the same answer, is lent to all.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from casewright.checks.effects import took_effect
from casewright.core import Call
from casewright.runtime.intercept.arguments import (
    canonical_json,
    leaves,
    names_an_id,
    significant_args,
    words_of,
)
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.traces.sessions import TracedRun, turns_of

_MOST_LENDERS = 20_000
_MOST_ASKED = 8
_MOST_LENT = 30
_SIGHTINGS_OF_A_CONSTANT = 5
_PEOPLE = frozenset(
    ("account", "client", "customer", "employee", "member", "owner", "patient", "tenant", "user")
)
_TOKEN = re.compile(r"[\w@+-]+(?:\.[\w-]+)*")


class _ConversationKeys(NamedTuple):
    """What tells whether a conversation is worth loading."""

    place: int
    params: int
    #: The hash of each early read's result, by the hash of the call.
    results: dict[int, int]


class SharedReads:
    """The conversations of one import. `load` gives the runs of the one at a place."""

    def __init__(self, policy: ToolPolicy, load: Callable[[int], list[TracedRun]]) -> None:
        self._policy, self._load = policy, load
        self._by_read: dict[int, list[_ConversationKeys]] = {}
        self._size = 0
        #: For each read that takes only prose, a call and its conversations. `None` once it varies.
        self._constants: dict[str, tuple[Call, set[int]] | None] = {}

    @property
    def is_full(self) -> bool:
        return self._size >= _MOST_LENDERS

    def add(self, place: int, session: Sequence[TracedRun]) -> None:
        reads = self._early_reads(session)
        summary = _ConversationKeys(place, _params(session), _results(reads))
        self._size += 1
        for key in {_key(call) for call in reads if _ids(call)}:
            if len(lenders := self._by_read.setdefault(key, [])) < _MOST_ASKED:
                lenders.append(summary)
        for call in _calls(session):
            if self._is_read(call) and (known := self._constants.get(call.name, (call, set()))):
                ignored = self._policy.ignore.get(call.name, ())
                takes_prose = call.args is not None and not significant_args(call.args, {}, ignored)
                is_same = call.has_result and not call.error and call.result == known[0].result
                known[1].add(place)
                self._constants[call.name] = known if takes_prose and is_same else None

    def reads_for(self, session: Sequence[TracedRun]) -> list[Call]:
        called = {call.name for call in _calls(session)}
        constant = [
            # Its prose is another customer's.
            call.replace(args={})
            for call, places in filter(None, self._constants.values())
            if call.name not in called and not _people(call)
            if len(places) >= _SIGHTINGS_OF_A_CONSTANT or call.result in (None, "")
        ]
        return [*self._from_same_world(session), *constant]

    def _from_same_world(self, session: Sequence[TracedRun]) -> list[Call]:
        own = self._early_reads(session)
        results, params = _results(own), _params(session)
        lenders = {
            lender.place: lender
            for key in results
            for lender in self._by_read.get(key, ())
            if lender.params == params and lender.results.keys() - results.keys()
            if all(results.get(k, result) == result for k, result in lender.results.items())
        }
        if not lenders:
            return []
        named = _tokens(session)
        offers: dict[int, list[Call]] = {}
        for place in sorted(lenders)[:_MOST_ASKED]:
            theirs = self._early_reads(self._load(place))
            same_customer = any(_key(c) in results and _ids(c) and _people(c) for c in theirs)
            for call in theirs:
                if (key := _key(call)) in results or not (ids := _ids(call)) <= named:
                    continue
                if (same_customer or ids) and _people(call) <= named:
                    offers.setdefault(key, []).append(call)
        agreed = (calls[0] for calls in offers.values() if len(set(map(_result, calls))) == 1)
        return list(agreed)[:_MOST_LENT]

    def _early_reads(self, session: Sequence[TracedRun]) -> list[Call]:
        """Return the reads that were answered before the first effect."""
        is_read = self._is_read
        early = takewhile(lambda call: is_read(call) or not took_effect(call), _calls(session))
        return [
            call
            for call in early
            if is_read(call) and call.args is not None and call.has_result and not call.error
            if call.result not in (None, "") and call.name not in self._policy.by_order
        ]

    def _is_read(self, call: Call) -> bool:
        return self._policy.kind_of(call.name, call.kind, call.args) == "read"


def _calls(session: Sequence[TracedRun]) -> Iterator[Call]:
    return (call for _, turn in turns_of(session) for call in turn.tool_calls or ())


def _key(call: Call) -> int:
    return hash((call.name, canonical_json(call.args)))


def _result(call: Call) -> int:
    return hash(canonical_json(call.result))


def _results(reads: Sequence[Call]) -> dict[int, int]:
    return {_key(call): _result(call) for call in reversed(reads)}


def _params(session: Sequence[TracedRun]) -> int:
    return hash(canonical_json(session[0].trace.params))


def _ids(call: Call) -> set[str]:
    return {str(value).lower() for path, value in leaves(call.args) if names_an_id(path)}


def _people(call: Call) -> set[str]:
    """Return the ids and addresses of the people whom a call is about."""
    found = set()
    about_a_person = not _PEOPLE.isdisjoint(words_of(call.name))
    for path, value in _fields([call.args, call.result]):
        if _identifies_a_person(path, about_a_person):
            found.update(_TOKEN.findall(str(value).lower()))
    return found


@lru_cache(maxsize=4096)
def _identifies_a_person(path: str, about_a_person: bool) -> bool:
    words = words_of(path)
    is_personal = not _PEOPLE.isdisjoint(words[-2:]) or (about_a_person and len(words) == 1)
    return words[-1:] == ["email"] or (is_personal and (names_an_id(path) or words[-1] in _PEOPLE))


def _tokens(session: Sequence[TracedRun]) -> set[str]:
    """Return every word and id that the user said, or that a tool gave."""
    turns = [turn for _, turn in turns_of(session)]
    results = [call.result for turn in turns for call in turn.tool_calls or ()]
    said = [session[0].trace.params, *(turn.input for turn in turns), *results]
    return {token for _, value in _fields(said) for token in _TOKEN.findall(str(value).lower())}


def _fields(values: list[Any]) -> Iterator[tuple[str, Any]]:
    """Yield the `leaves` of each value, also inside the JSON that a chat log holds as text."""
    for value in values:
        if isinstance(value, str) and value.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                value = json.loads(value)
        yield from leaves(value)

"""Answering tool calls from a snapshot, as the recorded world would.

A call matches a recording on its tool and its arguments, less those that are ignored. A write
uses its recording up. A read can be repeated, but only gets a recording that was made with the
same writes behind it as the trial has, counting those that may change its result.
"""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Collection
from functools import cached_property
from typing import Any

from casewright.errors import count, suggest
from casewright.runtime.intercept.arguments import (
    canonical_json,
    differing_names,
    is_prose,
    leaves,
    show_call,
    significant_args,
)
from casewright.runtime.intercept.declarations import (
    declared_kinds,
)
from casewright.runtime.intercept.policy import CallRequest, Kind, ToolPolicy
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.staleness import Footprint, may_change

_ID = re.compile(r"\b(?:[A-Za-z]+[-_]?\d{2,}|\d{5,})\b")
_WORD = re.compile(r"\w+(?:\.\d+)?")


class SnapshotMiss(Exception):
    """The snapshot has no answer for a call, and the tool did not run.

    The agent sees the message. The person who reads the report also gets `explanation`.
    """

    def __init__(self, message: str, explanation: str | None = None) -> None:
        super().__init__(message)
        self.explanation = explanation or message


class Replay:
    """The responder that answers from a snapshot. `calls` are the data of `RecordedCall`s."""

    def __init__(self, calls: list[dict[str, Any]], policy: ToolPolicy) -> None:
        self._calls, self._policy = calls, policy
        self._by_tool: dict[str, list[int]] = {}
        for position, call in enumerate(calls):
            self._by_tool.setdefault(call["tool"], []).append(position)
        #: For each tool that has been called, the positions of its recordings by their arguments.
        self._indexes: dict[str, dict[str, list[int]]] = {}
        #: The positions of the recordings that have been given out.
        self._used: set[int] = set()
        #: The tool and arguments of each write in the trial that the snapshot lacks.
        self._other_writes: list[list[Any]] = []
        #: For each recording that was given out, the batch of the call that it answered.
        self._batches: dict[int, int | None] = {}
        self._footprints: dict[int, Footprint] = {}
        self._lock = threading.Lock()

    def takes(self, request: CallRequest) -> bool:
        return not self._policy.stays_live(request)

    def answer(self, request: CallRequest) -> list[dict[str, Any]]:
        with self._lock:
            position = self._take(request)
            if position is not None:
                return [self._calls[each] for each in (position, *self._inside(position))]
            shown = show_call(request.tool, request.args)
            raise SnapshotMiss(
                f"{request.tool} is not available with these arguments, and did nothing",
                f"the snapshot has no recording of {shown}: {self._explain(request)}",
            )

    def note_live_call(self, request: CallRequest) -> None:
        if self._kind(request) == "write" and not self._policy.is_inside(request.tool):
            with self._lock:
                position = self._take(request, with_inner_calls=False)
                is_stubbed = request.tool not in self._policy.live
                # A stub let it through, though the recording was refused.
                if is_stubbed and position is not None and self._was_refused(position):
                    self._other_writes.append(
                        [request.tool, self._significant(request, request.args)]
                    )

    def changing_write(self, request: CallRequest, result: Any) -> str | None:
        """Name a write of the trial that may have changed a read, which gave `result` if it ran."""
        args = self._significant(request, request.args)
        read = Footprint(request.tool, args, result, has_arguments=bool(request.args))
        with self._lock:
            made = [(tool, Footprint(tool, args)) for tool, args in self._other_writes]
            for write in self._used.intersection(self._effects):
                if request.batch is None or self._batches.get(write) != request.batch:
                    made.append((self._calls[write]["tool"], self._footprint(write)))
        return next((tool for tool, write in made if may_change(write, read)), None)

    def progress(self) -> Any:
        return [sorted(self._used), self._other_writes]

    def resume(self, progress: Any) -> None:
        self._used, self._other_writes = set(progress[0]), progress[1]

    # Choosing a recording

    def _take(self, request: CallRequest, with_inner_calls: bool = True) -> int | None:
        kind, matches = self._kind(request), self._matches(request)
        pick = self._pick_read if kind == "read" else self._pick_write
        position = pick(request, matches)
        if position is not None:
            self._batches[position] = request.batch
            self._used.update((position, *(self._inside(position) if with_inner_calls else ())))
        elif kind == "write":
            self._other_writes.append([request.tool, self._significant(request, request.args)])
        return position

    def _pick_read(self, request: CallRequest, matches: list[int]) -> int | None:
        """Pick the next of the recordings that still hold, or the last of them again."""
        current = [
            p
            for p in matches
            if self._is_current(p, request) and self._is_about_the_same(request, p)
        ]
        if not current:
            return None
        if request.tool not in self._policy.by_order:
            current = self._closest_in_wording(request, current)
        return next((position for position in current if position not in self._used), current[-1])

    def _pick_write(self, request: CallRequest, matches: list[int]) -> int | None:
        """Pick an unused recording. A write that was refused may be refused again."""
        unused = [p for p in matches if p not in self._used and self._names_same_writes(request, p)]
        # A refusal stands only while the writes that it came after are the trial's too.
        fitting = (p for p in unused if not self._was_refused(p) or self._is_current(p, request))
        if unused:
            return next(fitting, unused[0])
        is_write = self._kind(request) == "write"
        return matches[-1] if is_write and matches and self._was_refused(matches[-1]) else None

    def _matches(self, request: CallRequest) -> list[int]:
        if request.args is None:
            return []
        if (index := self._indexes.get(request.tool)) is None:
            index = self._indexes[request.tool] = {}
            for position in self._by_tool.get(request.tool, ()):
                recorded = self._significant(request, self._calls[position].get("args"))
                index.setdefault(canonical_json(recorded), []).append(position)
        if found := index.get(canonical_json(self._significant(request, request.args))):
            return found
        # A note that the agent adds of its own accord does not make it another call.
        bare = {
            k: v for k, v in request.args.items() if not (k in request.defaults and is_prose(v))
        }
        return index.get(canonical_json(self._significant(request, bare)), [])

    def _closest_in_wording(self, request: CallRequest, positions: list[int]) -> list[int]:
        """Of searches that differ only in prose, keep those that share most words with this."""
        if len(positions) == 1 or not self._policy.ignore.get(request.tool):
            return positions
        # Not ids and times, or a poll with a new request id would lose its sequence.
        asked = {word for word in _words(request.args) if word.isalpha()}
        shares = {}
        for position in positions:
            recorded = {w for w in _words(self._calls[position].get("args")) if w.isalpha()}
            shares[position] = len(asked & recorded) / (len(asked | recorded) or 1)
        best = max(shares.values())
        return [position for position in positions if shares[position] == best]

    def _is_about_the_same(self, request: CallRequest, position: int) -> bool:
        """Return false if the call searches for one id, and the recording for another."""
        recorded = self._calls[position]
        if request.tool in self._policy.by_order or recorded.get("result") in (None, ""):
            return True
        if not (ignored := self._policy.ignore.get(request.tool, ())):
            return True
        asked, found = (
            _ids_in_prose(args, ignored) for args in (request.args, recorded.get("args"))
        )
        return not (asked and found) or bool(asked & found)

    def _names_same_writes(self, request: CallRequest, position: int) -> bool:
        """Return whether a sub-agent's task still names the ids and amounts of its writes."""
        writes = [self._calls[p] for p in self._inside(position) if self._is_effect(p)]
        if not writes:
            return True
        exact = (v for call in writes for _, v in leaves(call.get("args")) if not is_prose(v))
        needed = _words(list(exact)) & _words(self._calls[position].get("args"))
        return needed <= _words(request.args)

    # The state of the world

    def _is_current(self, position: int, request: CallRequest) -> bool:
        """Return whether the writes that bear on a recording were the same then as they are now."""
        others = (Footprint(*write) for write in self._other_writes)
        if any(may_change(write, self._footprint(position)) for write in others):
            return False
        recorded = self._calls[position]

        def agrees(write: int) -> bool:
            # Calls that a model asked for at once have no order, then or now.
            if request.batch is not None and self._batches.get(write) == request.batch:
                return True
            if "batch" in recorded and recorded["batch"] == self._calls[write].get("batch"):
                return write not in self._used
            return (write in self._used) == (write < position and not recorded.get("lent"))

        # Most trials keep to the recorded order, and then it does not matter what a write changes.
        return not any(
            may_change(self._footprint(write), self._footprint(position))
            for write in self._effects
            if write != position and not agrees(write)
        )

    @cached_property
    def _effects(self) -> list[int]:
        return [position for position in range(len(self._calls)) if self._is_effect(position)]

    def _footprint(self, position: int) -> Footprint:
        if position not in self._footprints:
            self._footprints[position] = self._footprint_at(position)
        return self._footprints[position]

    def _footprint_at(self, position: int) -> Footprint:
        call = self._calls[position]
        args = significant_args(call.get("args", {}), {}, self._policy.ignore.get(call["tool"], ()))
        result = call.get("error") or call.get("result")
        return Footprint(call["tool"], args, result, has_arguments=bool(call.get("args")))

    def _is_effect(self, position: int) -> bool:
        tool, args = self._calls[position]["tool"], self._calls[position].get("args")
        kind = self._policy.kind_of(tool, declared_kinds.get(tool), args)
        return kind != "read" and not self._was_refused(position)

    def _was_refused(self, position: int) -> bool:
        call = self._calls[position]
        return "error" in call or is_refusal(call["tool"], call.get("args"), call.get("result"))

    def _inside(self, position: int) -> range:
        """Return the positions of the calls that were made inside this one."""
        end, is_nested = position + 1, self._calls[position].get("nested")
        while not is_nested and end < len(self._calls) and self._calls[end].get("nested"):
            end += 1
        return range(position + 1, end)

    def _kind(self, request: CallRequest) -> Kind | None:
        return self._policy.kind_of(request.tool, request.declared, request.args)

    def _significant(self, request: CallRequest, args: dict[str, Any] | None) -> dict[str, Any]:
        """Return the arguments to match on, with the defaults that a trace's recording lacks."""
        if request.tool in self._policy.by_order:
            return {}
        ignored = (*request.ignore, *self._policy.ignore.get(request.tool, ()))
        return significant_args(args or {}, request.defaults, ignored)

    # Explaining a miss

    def _explain(self, request: CallRequest) -> str:
        tool, kind = request.tool, self._kind(request)
        unknown = "" if kind else f"; list {tool} under `tools.reads` or `tools.writes`"
        if request.args is None:
            return "its arguments are too large to look up"
        if matches := self._matches(request):
            if kind == "read":
                return "its recording is about another id, or out of date since a write"
            times = count(len(matches), "time")
            return f"it was recorded {times}, and the agent called it once more{unknown}"
        recorded = [self._calls[p].get("args", {}) for p in self._by_tool.get(tool, ())]
        if not recorded:
            known, hint = ", ".join(self._by_tool) or "no calls", suggest(tool, self._by_tool)
            return f"it holds {known}{f' ({hint})' if hint else ''}{unknown}"
        given = self._significant(request, request.args)
        pairs = (
            (differing_names(given, self._significant(request, args)), args) for args in recorded
        )
        names, nearest = min(pairs, key=lambda pair: len(pair[0]))
        why = f"the nearest is {show_call(tool, nearest)}, which differs in {', '.join(names)}"
        if all(is_prose(given.get(name)) or is_prose(nearest.get(name)) for name in names):
            rule = f"tools: {{ignore: {{{tool}: [{', '.join(names)}]}}}}"
            why += f"; if its wording does not matter, add `{rule}` to the suite"
        return f"{why}{unknown}"


def _ids_in_prose(args: Any, ignored: Collection[str]) -> set[str]:
    texts = (v for path, v in leaves(args) if path in ignored and is_prose(v, least_words=1))
    return {id.upper() for text in texts for id in _ID.findall(text)}


def _words(value: Any) -> set[str]:
    texts = (v if isinstance(v, str) else json.dumps(v) for _, v in leaves(value))
    found = (word for text in texts for word in _WORD.findall(text.lower()))
    return {word.rstrip("0").rstrip(".") if "." in word else word for word in found}

"""Counting each model call once, however many parties report it.

A call may be seen on the network, and reported by a framework's adapter, by a span and by
`record_usage`. What was seen on the network has the most detail, so it is held back until one of
the others claims it, or until the turn ends.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from casewright.runtime.events import ModelCalled
from casewright.runtime.intercept.recorder import Recorder

Source = Literal["network", "adapter", "span", "user"]
_COUNTS = ("input_tokens", "output_tokens")


def _nothing() -> None:
    pass


@dataclass(eq=False)
class StepEntry:
    """One model call."""

    sources: set[Source]
    #: The fields of a `Step`, or `None` until the reply has ended.
    step: dict[str, Any] | None = None
    #: The reply was not read to its end, so a framework's count of it is too low.
    cut_off: bool = False
    #: Ends a reply that is still being read.
    close: Callable[[], None] = _nothing


class StepLog:
    """The model calls of one recorder."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._lock = threading.RLock()
        self._entries: list[StepEntry] = []
        #: Those that were seen on the network, and have not been emitted.
        self._held: list[StepEntry] = []
        self.turn_began = 0
        #: A call came from a thread that may be working for this trial or for another.
        self.has_unowned_call = False

    @classmethod
    def of(cls, recorder: Recorder) -> StepLog:
        log: StepLog | None = recorder.notes.get("step_log")
        if log is None:
            log = recorder.notes.setdefault("step_log", cls(recorder))
            recorder.unfinished[log] = log.end_turn
        return log

    @property
    def position(self) -> int:
        return len(self._entries)

    def begin(self, close: Callable[[], None]) -> StepEntry:
        """Add a call that was seen on the network, and whose reply has not ended."""
        entry = StepEntry({"network"}, close=close)
        with self._lock:
            self._entries.append(entry)
            self._held.append(entry)
        return entry

    def hold(self, step: dict[str, Any]) -> None:
        """Add a call that the middleware saw, which the endpoint's reply may list as well."""
        self.end(self.begin(_nothing), step, cut_off=False, at_once=False)

    def end(self, entry: StepEntry, step: dict[str, Any], *, cut_off: bool, at_once: bool) -> None:
        with self._lock:
            entry.step, entry.cut_off = step, cut_off
            if at_once and _tokens(step) is not None:
                self._emit(entry)

    def discard(self, entry: StepEntry) -> None:
        """Drop a call that the provider turned away, since it cost nothing."""
        with self._lock:
            entry.close = _nothing
            if entry in self._held:
                self._held.remove(entry)

    def report(self, step: dict[str, Any], source: Source, since: int = 0) -> None:
        """Record a call that began after the position `since`, unless it is already known."""
        with self._lock:
            known = self._held if source == "user" else self._entries[since:]
            candidates = [entry for entry in known if source not in entry.sources]
            if step.get("total") and (parts := [e.step for e in candidates if e.step]):
                if rest := _remainder(step, parts):
                    self._recorder.emit(ModelCalled(rest))
                return
            entry = _best_match(step, candidates)
            unread = [other for other in candidates if other.step is None and other in self._held]
            if entry is None and source == "adapter" and unread:
                # A framework may stop reading at the last event that it needs.
                entry = unread[0]
                entry.close()
            if entry is None or entry.step is None:
                self._entries.append(entry := StepEntry({source}, step))
                self._recorder.emit(ModelCalled(step))
            elif entry in self._held:
                entry.step = _merged(entry.step, step, source, entry.cut_off)
                self._emit(entry)
            entry.sources.add(source)

    def end_turn(self, answered: bool) -> None:
        """Record the calls that nobody has claimed."""
        with self._lock:
            for entry in list(self._held):
                entry.close()
            this_turn = self._entries[self.turn_began :]
            reported = [entry for entry in this_turn if "network" not in entry.sources]
            for entry in reported:  # Reported before its reply had ended.
                counts = [entry.step and entry.step.get(name) for name in _COUNTS]
                for held in self._held:
                    if None not in counts and counts == [(held.step or {}).get(n) for n in _COUNTS]:
                        self._held.remove(held)
                        entry.sources.add("network")
                        break
            reported = [entry for entry in reported if "network" not in entry.sources]
            if self._held and not _add_up_to(reported, self._held):
                for entry in list(self._held):
                    self._emit(entry)
            if self.has_unowned_call and not any("user" in entry.sources for entry in reported):
                self._recorder.emit(ModelCalled({"total": True}))
            self._held.clear()
            self.has_unowned_call = False
            if answered:  # The spans of a turn that failed are read after this.
                self.turn_began = self.position

    def _emit(self, entry: StepEntry) -> None:
        if entry in self._held and entry.step is not None:
            self._held.remove(entry)
            self._recorder.emit(ModelCalled(entry.step))


def _best_match(step: dict[str, Any], candidates: list[StepEntry]) -> StepEntry | None:
    """Return the entry that is most likely the same call as `step`."""

    def likeness(entry: StepEntry) -> int:
        if entry.step is None:
            return 0
        equal = sum(step.get(name) == entry.step.get(name) is not None for name in _COUNTS)
        if equal == 2:
            return 3
        if _tokens(step) is None or _tokens(entry.step) is None:
            return 0 if entry.step.get("auxiliary") and not _same_model(step, entry.step) else 1
        # Frameworks differ on whether cached and reasoning tokens are part of a count.
        return 2 if equal and "network" in entry.sources else 0

    best = max(candidates, key=likeness, default=None)
    return best if best and likeness(best) else None


def _merged(
    seen: dict[str, Any], reported: dict[str, Any], source: Source, cut_off: bool
) -> dict[str, Any]:
    """Fill the gaps in what the network showed. The user's own model name and cost win."""
    given = {name: value for name, value in reported.items() if value is not None}
    if source == "user":
        if _tokens(seen) is None:
            return seen | given
        return seen | {name: given[name] for name in ("model", "cost_usd") if name in given}
    if cut_off:
        return seen
    return seen | {name: value for name, value in given.items() if seen.get(name) is None}


def _remainder(total: dict[str, Any], parts: list[dict[str, Any]]) -> dict[str, Any] | None:
    """Return what `total` has beyond the calls that are known one by one, if anything."""
    if _tokens(total) is None or any(_tokens(part) is None for part in parts):
        return None
    rest = {name: max(0, total[name] - sum(part[name] for part in parts)) for name in _COUNTS}
    return rest | {"model": total.get("model"), "total": True} if any(rest.values()) else None


def _add_up_to(reported: list[StepEntry], held: list[StepEntry]) -> bool:
    """Return whether the reports that match no single call are the totals of the `held` ones."""
    steps = [entry.step for entry in held if entry.step]
    totals = [
        entry.step
        for entry in reported
        if entry.step and all(_same_model(entry.step, step) for step in steps)
    ]
    counts = [_tokens(step) for step in steps]
    if not totals or None in counts:
        return False
    return sum(_tokens(total) or 0 for total in totals) == sum(filter(None, counts))


def _same_model(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """Compare two steps' models loosely, since a reply often adds a date to the name."""
    first, second = a.get("model") or "", b.get("model") or ""
    return first in second or second in first


def _tokens(step: dict[str, Any]) -> int | None:
    inputs, outputs = (step.get(name) for name in _COUNTS)
    return None if inputs is None or outputs is None else int(inputs + outputs)

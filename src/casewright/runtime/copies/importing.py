"""Importing an agent whose suite has data, since a module may connect as it is imported.

A process that plays many trials has no copy yet, so it refuses that. A process that plays one
trial imports the agent once that trial's copies are there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from casewright.errors import CasewrightError
from casewright.runtime.context import setting
from casewright.runtime.copies import guard
from casewright.runtime.copies.lookup import NoCopy, owner_here
from casewright.runtime.copies.plan import IMPORTING
from casewright.runtime.copies.trial import find_watcher, private_copies
from casewright.runtime.events import Event, Obstructed, PhaseBegan
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.job import Job


class _NoCopyYet:
    """Stands in for a trial's copies while the agent is imported."""

    alone = is_open = True

    def __init__(self, sources: list[str]) -> None:
        self._sources = sources
        self.refusal: CasewrightError | None = None

    def location_of(self, name: str, default: object) -> str:
        raise self._refuse(
            f"casewright.data({name!r}) was called at import, before any trial has a copy",
            "call it inside the tool, or set `isolation: fresh` to import the agent in each trial",
        )

    def on_open(self, path: str, writes: bool, is_database: bool) -> None:
        if writes and any(guard.is_within(path, source) for source in self._sources):
            raise self._refuse(
                f"{Path(path).name} was opened at import, and it is the real data",
                "open what casewright.data gives, inside the tool",
            )

    def on_process(self) -> None:
        pass

    def _refuse(self, message: str, hint: str) -> NoCopy:
        self.refusal = CasewrightError(message, hint)
        return NoCopy(message)


@contextmanager
def importing(data: dict[str, Any]) -> Iterator[None]:
    """Wrap the import of an agent. `data` has the real `sources`, or a `plan` to import it with."""
    if plan := data.get("plan"):
        events: list[Event] = []
        with private_copies(plan, Recorder(events.append, alone=True)) as copies:
            if copies:
                yield
        if reasons := [event.reason for event in events if isinstance(event, Obstructed)]:
            raise CasewrightError(reasons[0])
        return
    guard.install(find_watcher)
    watcher = _NoCopyYet(data["sources"])
    try:
        with setting(owner_here, watcher):
            yield
    finally:
        watcher.is_open = False
        if watcher.refusal:  # Even if the module caught the error.
            raise watcher.refusal from None


class LatePlayer:
    """Plays a process's one trial, and imports the agent when that trial's copies are there."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self._load = load

    def play(self, job: Job, recorder: Recorder, *rest: Any) -> None:
        if job.data is None:
            return self._import_and_play(job, recorder, *rest)
        with private_copies(job.data, recorder) as copies:
            if copies:
                copies.may_have_changed = True
                self._import_and_play(job, recorder, *rest)
        return None

    def _import_and_play(self, job: Job, recorder: Recorder, *rest: Any) -> None:
        recorder.emit(PhaseBegan(IMPORTING))
        try:
            player = self._load()
        except CasewrightError as error:
            return recorder.obstruct(str(error), decisive=True)
        recorder.emit(PhaseBegan("agent"))
        player.play(job, recorder, *rest)
        return None

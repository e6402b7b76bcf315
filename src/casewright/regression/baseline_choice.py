"""Choosing a suite's baseline from a list of runs, which may be out of date."""

from __future__ import annotations

from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import locked
from casewright.storage.history import RunStore, StoredRun


def why_not_a_baseline(stored: StoredRun) -> str:
    """Say why later runs of the whole suite could not be held to this run, if they could not."""
    run = stored.run
    if not run.complete:
        return "it is unfinished"
    if run.is_partial or run.filters or stored.suite.filters:
        return "it ran only some of the cases"
    if run.reuses_model:
        return "it replayed the model's answers"
    return "" if stored.counts.get("passed") else "nothing passed in it"


def change_baseline(
    history: RunStore, suite: str, run: StoredRun | None, *, seen: int | None, undo: bool = False
) -> None:
    """Make `run` the suite's baseline, or with `None` clear it.

    `seen` is the number of the baseline that the user was shown. If it is another now, nothing
    changes. With `undo`, `run` was the baseline before, and is not questioned.
    """
    if run and not undo and (why := why_not_a_baseline(run)):
        raise CasewrightError(f"this run cannot be the baseline, as {why}", "run the whole suite")
    with locked(history.path.with_suffix(".baselines")):
        present = next((stored.run for stored in history.baselines(suite)), None)
        if (present and present.id) != seen:
            now = f"the baseline is now {present.name}" if present else "there is no baseline now"
            raise CasewrightError(Problem(now, code="stale"))
        if run:
            history.set_baseline(str(run.run.id))
        elif present:
            history.clear_baseline(suite)

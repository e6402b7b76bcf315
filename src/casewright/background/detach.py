"""A run that goes on after the command that started it, and picking it up by its name."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from casewright.core.report import Report
from casewright.errors import CasewrightError
from casewright.files.text import PathLike
from casewright.runtime.system import require_process_groups
from casewright.storage.find_report import HistoryLike, as_history

_POLL_EVERY_S = 0.25


class Detached(NamedTuple):
    id: int
    name: str
    #: Send SIGINT to this process to stop the run.
    pid: int
    #: The file that gets what it prints, and why it stopped if it did.
    log: str


def detach(
    kind: Literal["run", "evaluate"], source: str, store: PathLike | None, options: dict[str, Any]
) -> Detached:
    """Start a run in the background, and return once it is in the history or has failed to be."""
    require_process_groups("--background")
    from casewright.background.job import BackgroundJob

    given = options | {"select": options["select"].to_data()}
    arguments = json.loads(json.dumps({"store": store, "options": given}, default=os.fspath))
    job = BackgroundJob("detached", kind=kind, source=source, **arguments)
    job.wait()
    if job.state != "done":
        raise CasewrightError(job.problems or "the run was stopped as it began")
    return Detached(*job.result)


def wait_for_run(
    run: str | int,
    *,
    run_history: HistoryLike = None,
    timeout_s: float | None = None,
    progress: Callable[[dict[str, int], int], object] | None = None,
) -> Report:
    """Wait until no process is working on a run in the history, and return its report.

    It is unfinished if the run was stopped, or if `timeout_s` passed first; a warning says which.
    `progress` is called with how many trials have each status, and how many there will be.
    """
    history = as_history(run_history)
    began, id = time.monotonic(), history.find(run).run.id or 0
    while history.is_being_written(id):
        if timeout_s is not None and time.monotonic() - began >= timeout_s:
            return _warn_if_unfinished(history.report(id), "the run is still going")
        now = time.monotonic()
        if progress:
            stored = history.find(id)
            progress(stored.counts, stored.run.planned or 0)
        # Counting a long run's trials takes a while, and must not hold the run up.
        time.sleep(max(_POLL_EVERY_S, 10 * (time.monotonic() - now)))
    log = history.path.with_name(f"run-{id}.log")
    where = f"; what it printed is in {log}" if log.exists() and log.stat().st_size else ""
    return _warn_if_unfinished(history.report(id), f"the run stopped before its end{where}")


def _warn_if_unfinished(report: Report, why: str) -> Report:
    if report.complete:
        return report
    return report.replace(run=report.run.replace(warnings=[*report.run.warnings, why]))

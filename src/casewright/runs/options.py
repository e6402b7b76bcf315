"""What can be asked of a run."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

from casewright.core import Selection
from casewright.core.report import RunInfo
from casewright.core.suite import Isolation, ToolMode
from casewright.files.text import PathLike
from casewright.runs.only_failed import Rerun
from casewright.runs.run_log import History, Progress
from casewright.storage.find_report import Run


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The keyword arguments of `run_suite`. Those that a suite also has take its place."""

    #: A callable, `module:function`, or the address of an HTTP agent.
    agent: str | Callable[..., Any] | dict[str, Any] | None = None
    #: Else the suite's, else `CASEWRIGHT_MODEL`.
    model: str | None = None
    judge: str | dict[str, Any] | None = None
    #: For the judge and the simulated user together.
    max_spend_usd: float | None = None
    #: Reuse the judge's verdict where it has seen exactly the same before.
    cache: bool = True
    repetitions: int | None = None
    concurrency: int | None = None
    #: Calls to the agent, the judge and the simulated user, all together.
    requests_per_minute: int | None = None
    #: The address of a Dask scheduler, or `local` to start one.
    cluster: str | None = None
    #: `I/N`: only that part of the cases, to be joined to the others by `merge`.
    shard: str | None = None
    timeout_s: float | None = None
    isolation: Isolation | None = None
    tools: ToolMode | None = None
    select: Selection = field(default_factory=Selection)
    name: str | None = None
    #: Anything worth keeping with the run, such as a prompt's version.
    config: dict[str, Any] | None = None
    run_history: History = None
    #: Go on with the latest unfinished run of this suite (and `name`), with its settings.
    resume: bool = False
    #: Only the cases that came to `failed`, to `error` or to either in the suite's last run.
    rerun: Collection[Rerun] = ()
    #: Fail only for a regression from this run or report. `True` is the suite's set baseline.
    baseline: Run | bool | None = None
    #: For settling doubts about the baseline. By default, three for each case and 80 more.
    max_extra_trials: int | None = None
    #: Accept that some of the baseline's cases have been removed or disabled.
    allow_removed: bool = False
    save: PathLike | None = None
    junit: PathLike | None = None
    html: PathLike | None = None
    markdown: PathLike | None = None
    #: Mask personal data in the report files, and in recorded snapshots.
    mask: bool = True
    #: Called once the run is in the history, before its first trial.
    started: Callable[[RunInfo], object] | None = None
    progress: Progress | None = None
    #: Called a few times a second with how many trials are waiting out a rate limit.
    waiting: Callable[[int], object] | None = None

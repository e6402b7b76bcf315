"""The keyword arguments of `run_suite` and `evaluate`.

This is the only list of them: the CLI, the pytest plugin and background jobs pass them on by name.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal

from casewright.core import Selection
from casewright.core.agents.model_calls import ModelCallMode
from casewright.core.report import RunInfo
from casewright.core.suite import Isolation, ToolMode
from casewright.errors import CasewrightError, Problem, suggest
from casewright.files.text import PathLike
from casewright.runs.agents import AgentOption
from casewright.runs.models import ModelOptions
from casewright.runs.only_failed import Rerun
from casewright.runs.run_log import History, Progress
from casewright.storage.find_report import Run


class EvaluateOptions(ModelOptions, total=False):
    """The options of `evaluate`, which `run_suite` also takes."""

    select: Selection | None
    concurrency: int | None
    #: The address of a Dask scheduler, or `local` to start one.
    cluster: str | None
    #: `I/N`: only that part of the cases, to be joined to the others by `merge`.
    shard: str | None
    name: str | None
    #: Anything worth keeping with the run, such as a prompt's version.
    config: dict[str, Any] | None
    #: Where the run is kept: a `RunStore` or its path, or `False` for nowhere.
    run_history: History
    #: Fail only for a regression from this run or report. `True` is the suite's set baseline.
    baseline: Run | bool | None
    #: Accept that some of the baseline's cases have been removed or disabled.
    allow_removed: bool
    save: PathLike | None
    junit: PathLike | None
    html: PathLike | None
    markdown: PathLike | None
    #: Mask personal data in the report files, and in recorded snapshots. On by default.
    mask: bool
    #: Called once the run is in the history, before its first trial.
    started: Callable[[RunInfo], object] | None
    progress: Progress | None


class RunOptions(EvaluateOptions, total=False):
    """The options of `run_suite`. One that the suite also has takes the place of the suite's."""

    #: A callable, `module:function`, or the address of an HTTP agent.
    agent: AgentOption
    #: By default the suite's, or else `CASEWRIGHT_MODEL`.
    model: str | None
    repetitions: int | None
    timeout_s: float | None
    isolation: Isolation | None
    #: `extend` replays, runs the reads that a snapshot lacks, and adds them.
    tools: ToolMode | Literal["extend"] | None
    #: `reuse` replays the model calls that are unchanged, and makes the rest.
    model_calls: ModelCallMode | None
    #: With `reuse`: keep the calls that were made, in the cases' recordings.
    update_recordings: bool
    #: With `extend`: tools that only read, and so may run, though they do not declare it.
    reads: Collection[str]
    #: With `extend`: tools whose recorded reads are made again.
    refresh: Collection[str]
    #: With `extend`: show the reads that would be added, and change no suite.
    dry_run: bool
    #: Finish the latest unfinished run of this suite (and `name`), with its settings.
    resume: bool
    #: Run only the cases that came to `failed`, to `error` or to either in the suite's last run.
    rerun: Collection[Rerun]
    #: For settling doubts about the baseline. By default, three for each case and 80 more.
    max_extra_trials: int | None
    #: Called a few times a second with how many trials are waiting out a rate limit.
    waiting: Callable[[int], object] | None


def require_known_options(given: Mapping[str, object], options: type) -> None:
    """Raise for each name that is not one of `options`, and suggest what was meant."""
    known = options.__annotations__
    if unknown := [name for name in given if name not in known]:
        raise CasewrightError(
            Problem(f"there is no option {name!r}", _hint(name, known)) for name in unknown
        )


def _hint(name: str, known: Collection[str]) -> str:
    if name == "store":  # The commands have `--store`, so this is a natural guess.
        return "the run history is `run_history`; a version store goes to `load_suite`"
    if name in RunOptions.__annotations__:
        return "only `run_suite` takes it"
    return suggest(name, known) or f"choose from {', '.join(sorted(known))}"

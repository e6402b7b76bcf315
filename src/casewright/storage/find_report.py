"""Finding a report, from its file or from the name or number of a run."""

from __future__ import annotations

from pathlib import Path

from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.documents import DOCUMENT_SUFFIXES
from casewright.files.text import PathLike
from casewright.storage.baseline_files import is_baseline, read_baseline
from casewright.storage.history import RunStore
from casewright.storage.reports import read_report

#: A report, its file, or the name or number of a run in the history.
Run = Report | PathLike | int


#: A history or the path of one. `None` is the project's.
HistoryLike = RunStore | PathLike | None


def load_report(path: PathLike) -> Report:
    """Read a report that `--save` or `save_report` wrote."""
    if is_baseline(Path(path)):
        hint = Advice("it is for {}, `casewright gate` and `casewright compare`", baseline=...)
        raise CasewrightError(Problem("this is a baseline, which has no traces", hint, str(path)))
    return read_report(Path(path))


def names_a_file(source: PathLike | int) -> bool:
    """Return whether `source` is a file, and not the name or number of a run."""
    if isinstance(source, int):
        return False
    path = Path(source)
    is_data = path.suffix.lower() in (*DOCUMENT_SUFFIXES, ".csv")
    is_there = is_baseline(path) if path.is_dir() else path.exists()
    return not isinstance(source, str) or is_data or is_there


def as_history(run_history: HistoryLike) -> RunStore:
    return run_history if isinstance(run_history, RunStore) else RunStore(run_history)


def as_results(source: Run, run_history: HistoryLike = None, suite: str | None = None) -> Report:
    """Do `as_report` for a reader that needs no traces, and so can take a baseline file too."""
    if not isinstance(source, Report | int) and is_baseline(path := Path(source)):
        return read_baseline(path).report(path.name)
    return as_report(source, run_history, suite)


def as_report(source: Run, run_history: HistoryLike = None, suite: str | None = None) -> Report:
    if isinstance(source, Report):
        return source
    if not isinstance(source, int) and names_a_file(source):
        return load_report(source)
    try:
        return as_history(run_history).report(str(source), suite)
    except CasewrightError as error:
        problem = error.problems[0]
        if problem.file:
            raise
        if isinstance(source, str) and source and Path(source).is_dir():
            hint = "name a report file or a run; to compare folders of traces, add --suite"
            raise CasewrightError(f"{source!r} is a folder", hint) from None
        message = f"there is no file {str(source)!r}, and {problem.message}"
        raise CasewrightError(message, problem.hint) from None

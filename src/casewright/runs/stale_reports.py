"""Making sure that an earlier run's report is never taken for that of a run that did not finish."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.errors import CasewrightError
from casewright.files.text import PathLike
from casewright.formats.kinds import is_output
from casewright.reports.files import KINDS, Outputs
from casewright.storage.drafts import is_same_file
from casewright.storage.history import RunStore, StoredRun, writing
from casewright.storage.reports import holds_finished_run, mark_superseded, read_report

_BASELINE = re.compile(r"(?<![a-z])base(?![a-z])|baseline", re.I)
_NOT_STARTED = RunInfo(complete=False, warnings=["the run did not start; its log says why"])


@contextmanager
def superseding(
    outputs: Outputs, *inputs: object, name: str | None = None, history: RunStore | None = None
) -> Iterator[None]:
    """Wrap all that a run does, from before anything can fail.

    Earlier reports at `outputs` stop passing at once, unless they are among `inputs`. If the block
    fails before it has a run in the history, `name` stops meaning an earlier run's result too.
    """
    for option, path in outputs.paths.items():
        if not any(isinstance(i, str | Path) and is_same_file(Path(i), path) for i in inputs):
            # A file that cannot be written is reported with the run's other problems.
            with suppress(CasewrightError, OSError):
                _supersede(option, path)
    earlier = _latest(history, name)
    try:
        yield
    except BaseException:
        if history and earlier and earlier.run.complete and _latest(history, name) == earlier:
            run = _NOT_STARTED.replace(name=name, kind=earlier.run.kind)
            with suppress(CasewrightError), writing(history, earlier.suite, run):
                pass
        raise


def keeps_earlier_report(save: PathLike | None, report: Report) -> bool:
    """Whether the superseded report at `save` stays, because `report` could not be a baseline.

    Any finished one outlasts an unfinished run. Only a baseline outlasts a run that passed nothing.
    """
    if save is None or not holds_finished_run(path := Path(save)):
        return False
    if not report.complete:
        return True
    if _has_a_pass(report):
        return False
    with suppress(CasewrightError):
        earlier = read_report(path)
        name = earlier.run.name or ""
        is_named = _BASELINE.search(f"{path.parent.name} {path.name} {name}")
        is_baseline = bool(is_named or report.run.baseline == str(earlier.run.id))
        return is_baseline and earlier.run.superseded and _has_a_pass(earlier)
    return False


def outputs_for(outputs: Outputs, report: Report) -> Outputs:
    """Return the outputs that this report may be written to."""
    return replace(outputs, save=None) if keeps_earlier_report(outputs.save, report) else outputs


def _has_a_pass(report: Report) -> bool:
    return any(trial.status == "passed" for trial in report.trials)


def _supersede(option: str, path: Path) -> None:
    if not (path.is_file() and is_output(path, KINDS[option])):
        return
    if option == "save":
        mark_superseded(path)
    else:
        report = Report(suite=SuiteInfo(name="casewright", hash=""), run=_NOT_STARTED, trials=[])
        Outputs(**{option: path}, mask=False).write(report)


def _latest(history: RunStore | None, name: str | None) -> StoredRun | None:
    with suppress(CasewrightError):
        if history and isinstance(name, str) and not name.isdecimal():
            return history.find(name)
    return None

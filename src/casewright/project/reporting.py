"""Finding reports, and writing them for others to read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import require_writable
from casewright.model import Suite
from casewright.model.report import Report
from casewright.project.loading import PathLike
from casewright.storage.history import RunStore
from casewright.storage.reports import read_report, write_report


def load_report(path: PathLike) -> Report:
    """Read a report that `--save` or `save_report` wrote."""
    return read_report(Path(path))


def save_report(
    report: Report, path: PathLike, *, mask: bool = True, suite: Suite | None = None
) -> None:
    """Write a report as JSON, with personal data masked by `suite`'s rules if it is given."""
    write_report(masked(report, suite) if mask else report, Path(path))


def names_a_file(source: PathLike) -> bool:
    """Anything else is the name or number of a run in the history."""
    path = Path(source)
    is_data = path.suffix.lower() in (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".csv")
    return not isinstance(source, str) or is_data or (path.exists() and not path.is_dir())


def as_report(
    source: Report | PathLike, store: RunStore | None = None, suite: str | None = None
) -> Report:
    if isinstance(source, Report):
        return source
    if names_a_file(source):
        return load_report(source)
    try:
        return (store or RunStore()).report(str(source), suite)
    except CasewrightError as error:
        problem = error.problems[0]
        if problem.file:
            raise
        message = f"there is no file {str(source)!r}, and {problem.message}"
        raise CasewrightError(message, problem.hint) from None


def masked(report: Report, suite: Suite | None) -> Report:
    from casewright.project.masking import masker_for

    masker = masker_for(suite, strategy="redact")
    lookalikes = {case.id: case.lookalikes for case in suite.cases} if suite else {}
    trials = [masker.mask_trial(t, keep=lookalikes.get(t.case, ())) for t in report.trials]
    told = masker.mask_value({"config": report.run.config, "warnings": report.run.warnings})
    return report.replace(trials=trials, run=report.run.replace(**told))


@dataclass(frozen=True)
class Outputs:
    """The files that a run writes."""

    save: PathLike | None = None
    mask: bool = True
    junit: PathLike | None = None
    html: PathLike | None = None
    markdown: PathLike | None = None

    def require_usable(self, *inputs: object) -> None:
        """Before any trial is paid for. `inputs` may hold files that must not be overwritten."""
        if self.save is not None:
            require_writable(path := Path(self.save))
            for source in inputs:
                if isinstance(source, str | Path) and Path(source).resolve() == path.resolve():
                    message = "the report would overwrite this input"
                    raise CasewrightError(Problem(message, "save it elsewhere", str(path)))

    def write(
        self, report: Report, suite: Suite | None = None, history: RunStore | None = None
    ) -> None:
        """`suite` has the masking rules, and `history` the earlier runs for the trend chart."""
        if self.save is not None:
            save_report(report, self.save, mask=self.mask, suite=suite)

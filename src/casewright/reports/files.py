"""Writing reports for others to read."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from casewright.core import Suite
from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.atomic import write_text
from casewright.files.text import PathLike
from casewright.formats.kinds import OutputKind
from casewright.storage.destinations import require_replaceable
from casewright.storage.find_report import HistoryLike, Run, as_history, as_report
from casewright.storage.history import RunStore
from casewright.storage.reports import suite_of_report, write_report
from casewright.suites.load import as_suite

RUNS_SEARCHED = 200
#: The kind of file that each option writes.
KINDS: dict[str, OutputKind] = {
    "save": "report",
    "junit": "junit",
    "html": "html",
    "markdown": "markdown",
}


def save_report(
    report: Run,
    path: PathLike | None = None,
    *,
    junit: PathLike | None = None,
    html: PathLike | None = None,
    markdown: PathLike | None = None,
    mask: bool = True,
    suite: Suite | PathLike | None = None,
    run_history: HistoryLike = None,
) -> dict[str, Path]:
    """Write a report, a report file or a run in the history as JSON (`path`), or in other formats.

    Personal data is masked by the rules of the run's suite, and of `suite` if it is given. The
    HTML's trend comes from `run_history`.
    """
    outputs = Outputs(path, mask, junit, html, markdown)
    if not outputs.paths:
        raise CasewrightError("there is nothing to write", "name a file for at least one format")
    rules = None if suite is None else as_suite(suite)
    outputs.require_usable(report, None if rules is None else rules.file)
    report = as_report(report, run_history)
    outputs.require_same_suite(report.suite.name)
    outputs.write(report, rules, as_history(run_history))
    return outputs.paths


@dataclass(frozen=True)
class Outputs:
    """The files that a run writes."""

    save: PathLike | None = None
    mask: bool = True
    junit: PathLike | None = None
    html: PathLike | None = None
    markdown: PathLike | None = None

    @property
    def paths(self) -> dict[str, Path]:
        """The files by the name of their option, with the JSON first."""
        given = {name: getattr(self, name) for name in ("save", "junit", "markdown", "html")}
        return {name: Path(path) for name, path in given.items() if path is not None}

    def require_usable(self, *inputs: object) -> None:
        """Refuse a path that cannot be written, or is one of `inputs`, before any trial runs."""
        taken = {
            _identity(Path(source)): "the report would overwrite this input"
            for source in inputs
            if isinstance(source, str | Path)
        }
        problems: list[Problem] = []
        for name, path in self.paths.items():
            try:
                if clash := taken.get(_identity(path)):
                    raise CasewrightError(Problem(clash, "save it elsewhere", str(path)))
                require_replaceable(path, KINDS[name])
            except CasewrightError as error:
                problems += error.problems
            taken.setdefault(
                _identity(path), Advice("{} already writes to this file", **{name: ...})
            )
        if problems:
            raise CasewrightError(problems)

    def require_same_suite(self, name: str) -> None:
        """Refuse to replace the JSON report of another suite."""
        path = self.paths.get("save")
        if path and path.is_file() and (other := suite_of_report(path)) not in (None, name):
            message = f"this would overwrite a report of another suite, {other!r}"
            hint = "save it elsewhere, or remove the file first"
            raise CasewrightError(Problem(message, hint, str(path), code="taken"))

    def write(
        self, report: Report, suite: Suite | None = None, history: RunStore | None = None
    ) -> None:
        """Write each file. `suite` has the masking rules, and `history` the runs for the chart."""
        if self.paths:
            from casewright.suites.masking_policy import policy_for

            report = policy_for(report, suite=suite, mask=self.mask).mask_report(report)
        problems: list[Problem] = []
        for name, path in self.paths.items():
            try:
                if name == "save":
                    write_report(report, path)
                else:
                    write_text(path, _render(name, report, history, self.mask))
            except CasewrightError as error:
                problems += error.problems
            except Exception as error:  # The other files are still worth having.
                message = f"cannot write: casewright raised {type(error).__name__}"
                problems.append(Problem(message, "this is a bug; please report it", str(path)))
        if problems:
            raise CasewrightError(problems)


def masked_page(report: Report, history: RunStore, suite: Suite | None = None) -> str:
    """Return the HTML report of a run, masked as `save_report` masks it."""
    from casewright.suites.masking_policy import policy_for

    return _render("html", policy_for(report, suite=suite).mask_report(report), history, True)


def _identity(path: Path) -> str:
    # Folded, because macOS and Windows take Report.xml and report.xml for one file.
    return os.path.realpath(path).casefold()


def _render(name: str, report: Report, history: RunStore | None, is_masked: bool) -> str:
    if name == "junit":
        from casewright.reports.junit import junit_xml

        return junit_xml(report)
    if name == "markdown":
        from casewright.reports.markdown import markdown

        return markdown(report)
    from casewright.reports.html import html_page

    runs = history.runs(report.suite.name, RUNS_SEARCHED) if history else []
    return html_page(report, runs, masked=is_masked)

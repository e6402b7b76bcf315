"""Writing an audit's HTML page."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from casewright.audits.result import Audit
from casewright.core import Suite
from casewright.core.report import Report
from casewright.files.atomic import write_text
from casewright.files.text import PathLike
from casewright.reports.files import RUNS_SEARCHED, Outputs
from casewright.storage.find_report import HistoryLike, as_history
from casewright.suites.masking_policy import policy_for


@dataclass(frozen=True)
class AuditPage:
    """The HTML that an audit writes, if it was asked for."""

    path: PathLike | None = None
    mask: bool = True

    def require_usable(self, *inputs: object) -> None:
        Outputs(html=self.path).require_usable(*inputs)

    def write(
        self, audit: Audit, run: Report | None, suite: Suite, history: HistoryLike = None
    ) -> None:
        """`run` is the one that was audited."""
        if self.path is None:
            return
        from casewright.audits.html import audit_page

        runs = [] if run is None else as_history(history).runs(suite.name, RUNS_SEARCHED)
        if run is not None:
            run = policy_for(run, suite=suite, mask=self.mask).mask_report(run)
        write_text(Path(self.path), audit_page(audit, run, runs, masked=self.mask))

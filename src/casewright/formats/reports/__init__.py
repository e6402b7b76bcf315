"""Other tools' reports, read as ours."""

from casewright.formats.reports.agenticlens import is_report as is_foreign_report
from casewright.formats.reports.agenticlens import judged_report as read_foreign_verdicts
from casewright.formats.reports.agenticlens import report_in as read_foreign_report

__all__ = ["is_foreign_report", "read_foreign_report", "read_foreign_verdicts"]

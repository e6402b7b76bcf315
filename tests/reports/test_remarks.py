"""Every view names refused reads, of passed trials too, and marks critical failures."""

import json

import pytest

from casewright.core import CheckResult
from casewright.reports.html import html_page
from casewright.reports.junit import junit_xml
from casewright.reports.markdown import markdown
from casewright.reports.terminal import run_lines, trial_lines

VIEWS = {
    "terminal": lambda report: "\n".join(run_lines(report)),
    "trial": lambda report: "\n".join(trial_lines(report.trials[-1])),
    "html": lambda report: html_page(report).partition("</style>")[2],
    "junit": junit_xml,
    "markdown": markdown,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("strip", [".", "E"])
def test_refused_reads_are_named_briefly(trials, report_of, view, strip):
    plain = [trials(f"plain-{n}", ".") for n in range(60)]
    reads = [f"find_{n}(id=7)" for n in range(9)]
    report = report_of(*plain, trials("last", strip, refused_reads=reads))
    text = VIEWS[view](report)
    assert "9 reads were refused" in text and "find_0(id=7)" in text and "find_8" not in text
    assert "find_8" in json.dumps(report.to_data())
    assert "refused" not in VIEWS[view](report_of(*plain))


@pytest.mark.parametrize("view", VIEWS)
def test_only_a_critical_check_that_failed_is_marked(trials, report_of, view):
    def shown(status):
        checks = [
            CheckResult(name="no_pii", status=status, reason="a card", critical=True),
            CheckResult(name="equals", status="failed", reason="no"),
        ]
        return VIEWS[view](report_of(trials("a", "F", checks=checks)))

    assert "critical" in shown("failed") and "critical" not in shown("passed")

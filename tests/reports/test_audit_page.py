"""Strength and coverage in the HTML report."""

import re

import pytest

from casewright.audits.coverage.result import Coverage, Gap, Reach, Stale
from casewright.audits.html import audit_page
from casewright.audits.result import (
    Audit,
    CaseStrength,
    MutantTally,
    Strength,
    Suggestion,
    Survivor,
)
from casewright.core.report import SuiteInfo

SUITE = SuiteInfo(name="shop", hash="h")


def strength(text="a", cases=1, **more):
    survivors = [
        Survivor(kind="empty_reply", damage=text, suggestion=Suggestion(check="c", value=text)),
        Survivor(kind="empty_reply", damage=text, advice=text),
    ]
    tally = {"mutants": 5, "caught": 2, "fixable": 1}
    case = CaseStrength(case=text, trials=1, survivors=survivors, **tally)
    kinds = {"empty_reply": MutantTally(**tally)}
    return Strength(by_kind=kinds, cases=[case] * cases, side_effects=[text], **tally, **more)


def coverage(text="a", gaps=1):
    gap = Gap(kind="tool", name=text, size=3, examples=[text], runs=[text], unfilled=text)
    return Coverage(
        conversations=4,
        embedding_model=text,
        by_kind={
            "request": Reach(conversations=4, covered=4),
            "tool": Reach(conversations=4, covered=1),
        },
        not_measured={"path": text},
        gaps=[gap] * gaps + [gap.replace(case=text)],
        stale=[Stale(tool=text, change=text, cases=[text])],
    )


@pytest.mark.parametrize(
    ("least", "more", "code", "mark"),
    [(0.4, {}, 0, "passed"), (0.5, {}, 1, "failed"), (0.5, {"undecided": 1}, 3, "error")],
)
def test_a_passing_run_is_not_green_if_its_audit_fails(trials, report_of, least, more, code, mark):
    audit = Audit(suite=SUITE, strength=strength(**more), min_strength=least)
    page = audit_page(audit, report_of(trials("a", ".")))
    assert (audit.exit_code, re.search(r'<h1><span class="mark (\w+)', page)[1]) == (code, mark)
    assert "1 case passed" in page and f"the minimum of {least:.0%}" in page


def test_coverage_alone_gives_no_verdict_and_says_what_was_not_measured():
    page = audit_page(Audit(suite=SUITE, coverage=coverage("no reason")))
    assert 'class="mark' not in page and 'id="strength"' not in page
    assert "Not measured: no reason" in page
    assert "<dt>Lowest coverage</dt><dd>25%<small>by tools" in page


def test_text_stays_text(trials, report_of):
    text = "<i>`<i>`</i>"
    audit = Audit(suite=SUITE, strength=strength(text), coverage=coverage(text), warnings=[text])
    page = audit_page(audit, report_of(trials("a", ".")))
    assert "<i>" not in page and page.count("&lt;/i&gt;") >= 15


def test_long_lists_say_what_was_left_out(trials, report_of):
    audit = Audit(suite=SUITE, strength=strength(cases=203), coverage=coverage(gaps=203))
    page = audit_page(audit, report_of(trials("a", ".")))
    assert "No room for 3 more cases" in page and "No room for 4 more gaps" in page

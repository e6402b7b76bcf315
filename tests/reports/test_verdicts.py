"""No view is green when the exit code is not, nor the reverse."""

import re
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright.core import CheckResult, Trace
from casewright.core.comparison import CaseChange, Comparison, Conclusion, Finding, RunLabel
from casewright.core.judging import ModelUsage
from casewright.core.packed import group_by_case
from casewright.core.summary import summarise_cases
from casewright.core.tolerance import PassRule, Quarantine
from casewright.core.trace import Simulated, Step, TraceTurn
from casewright.core.trial import case_of
from casewright.reports.html import html_page
from casewright.reports.junit import WHOLE_RUN, junit_xml
from casewright.reports.markdown import markdown
from casewright.reports.terminal import run_lines, trial_lines

junitparser = pytest.importorskip("junitparser")

HELD = Quarantine(reason="the vendor is down", until="2999-01-01")
RULE = PassRule(passes=2, of=3)
CODES = {"passed": 0, "failed": 1, "error": 3, "✅": 0, "❌": 1, "⚠️": 3}


def compared(verdict, **findings):
    cases = [CaseChange(case=id, finding=f, reason="the evidence") for id, f in findings.items()]
    runs = {"old": RunLabel(name="main"), "new": RunLabel(), "paired": 1, "clusters": 1}
    return Comparison(verdict=verdict, reasons=["the cause"], cases=cases, **runs)


def results_in(report):
    (suite,) = junitparser.JUnitXml.fromstring(junit_xml(report).encode())
    kinds = {test.name: type(test.result[0]).__name__ if test.result else None for test in suite}
    counts = [list(kinds.values()).count(kind) for kind in ("Failure", "Error", "Skipped")]
    assert [suite.tests, suite.failures, suite.errors, suite.skipped] == [len(kinds), *counts]
    return kinds


def views_of(report):
    return "\n".join(run_lines(report)), junit_xml(report), markdown(report), html_page(report)


@given(
    cases=st.lists(
        st.tuples(
            st.text("..FEs", min_size=1, max_size=4),
            st.sampled_from([None, RULE]),
            st.sampled_from([None, None, HELD]),
            st.sampled_from([None, *get_args(Finding)]),
        ),
        max_size=3,
    ),
    complete=st.sampled_from([True, True, True, False]),
    verdict=st.none() | st.sampled_from(get_args(Conclusion)),
)
def test_every_view_agrees_with_the_exit_code(trials, report_of, cases, complete, verdict):
    findings = {f"c{n}": case[3] for n, case in enumerate(cases) if case[3]}
    report = report_of(
        *(trials(f"c{n}", c[0], pass_rule=c[1], quarantine=c[2]) for n, c in enumerate(cases)),
        complete=complete,
        comparison=verdict and compared(verdict, **findings),
    )
    kinds = results_in(report).values()
    *_, last = run_lines(report, lambda text, status: status)
    assert {
        1 if "Failure" in kinds else 3 if "Error" in kinds else 0,
        CODES[last],
        CODES[markdown(report).split()[1]],
        CODES[re.search(r'<h1><span class="mark (\w+)', html_page(report))[1]],
    } == {report.exit_code}


def test_rules_and_quarantine_are_shown_and_do_not_block(trials, report_of):
    report = report_of(trials("ruled", "..F", pass_rule=RULE), trials("held", "F", quarantine=HELD))
    assert report.exit_code == 0
    assert results_in(report) == {"held": "Skipped", "ruled": None}
    terminal, *others = views_of(report)
    assert "QUARANTINED held" in terminal and "FAILED" not in terminal
    assert "..F  2 of 3  (needs 2 of 3)" in terminal and "1 case in quarantine" in terminal
    assert all("2 of 3 passed, and its rule needs 2" in view for view in others)
    assert all("the vendor is down" in view for view in (terminal, *others))
    summary = report.summary
    assert (summary.cases.passed, summary.quarantined, summary.pass_rate) == (1, 1, 0.5)


def test_a_rule_that_lacks_trials_says_so(trials, report_of):
    report = report_of(trials("ruled", ".", pass_rule=RULE))
    assert results_in(report) == {"ruled": "Error"}
    assert all("rule is 2 of 3 trials, and it has only 1" in view for view in views_of(report))


def test_a_run_with_nothing_to_hold_to_account_is_an_error(trials, report_of):
    report = report_of(trials("held", ".", quarantine=HELD))
    assert results_in(report) == {WHOLE_RUN: "Error", "held": None}
    assert all("case that ran is in quarantine" in view for view in views_of(report))


def test_with_a_baseline_only_its_findings_block(trials, report_of):
    comparison = compared("regressed", broke="regressed", old="still_failing", gone="missing")
    report = report_of(trials("old", "F"), trials("broke", "F"), comparison=comparison)
    assert results_in(report) == {"broke": "Failure", "gone": "Error", "old": "Skipped"}
    assert all("he evidence" in view for view in views_of(report))


def test_a_broad_drop_fails_though_no_case_is_to_blame(trials, report_of):
    report = report_of(trials("a", "F"), comparison=compared("regressed", a="worse"))
    assert results_in(report) == {WHOLE_RUN: "Failure", "a": "Skipped"}
    assert all("he cause" in view for view in views_of(report))


def summarise(trials):
    return summarise_cases(group_by_case(trials, case_of))


def test_extra_trials_count_in_no_rate(trials):
    planned = trials("a", ".F", tags=["t"])
    extra = trials("a", "FFF", tags=["t"], extra=True, judge_usage=ModelUsage(cost_usd=0.1))
    expected = summarise(planned).replace(extra_trials=3, extra_cost_usd=None)
    assert summarise(planned + extra) == expected
    judged_only = [trial.replace(trace=None) for trial in extra]
    assert summarise(planned + judged_only).extra_cost_usd == 0.3


def test_judges_and_simulated_users_are_shown_apart_from_the_agent(trials, report_of):
    step = Step(input_tokens=1, output_tokens=1, cost_usd=0.25)
    turn = TraceTurn(input="Well?", output="No.", steps=[step], reasoning="I am in a hurry")
    played = Simulated(persona="A broker", goal="Get a quote", ended="gave_up")
    checks = [
        CheckResult(name="answer", status="failed", reason="later", turn=2, diverged=True),
        CheckResult(name="answer", status="failed", reason="sooner", turn=1),
        CheckResult(name="assertions", status="failed", part="Greets", reason="Greets: no"),
        CheckResult(name="assertions", status="passed", part="Is brief", reason="Is brief: yes"),
        CheckResult(name="dimensions", status="passed", part="tone", score=0.75),
    ]
    report = report_of(
        trials(
            "a",
            "FF",
            checks=checks,
            diverged_at=1,
            trace=Trace(turns=[turn, turn], simulation=played),
            judge_usage=ModelUsage(calls=3, cost_usd=0.01),
            simulator_usage=ModelUsage(calls=2, cost_usd=None),
        )
    )
    summary = report.summary
    assert (summary.cost_usd.total, summary.judge_usage.cost_usd) == (1, 0.02)
    assert (summary.simulator_usage.calls, summary.simulator_usage.cost_usd) == (4, None)
    assert summary.dimensions["tone"].mean_score == 0.75
    terminal, junit, text, page = views_of(report)
    for view in (terminal, junit, text, page):
        assert "went wrong" in view and "simulated user gave up" in view and "Greets: no" in view
        assert view.index("sooner") < view.index("later")
    assert all("$0.0200" in view and "unknown" in view for view in (terminal, text, page))
    for view in ("\n".join(trial_lines(report.trials[0])), junit, page):
        assert all(s in view for s in ("A broker", "in a hurry", "Is brief: yes", "the divergence"))

"""A replayed trial is one observation, and says nothing of how often the model is right."""

import itertools
from datetime import timedelta

import pytest
import time_machine
from model_server import ModelServer
from replayed_shop import ask, run, suite_of

import casewright
from casewright import CasewrightError
from casewright.regression.flakiness import case_histories
from casewright.runs.update_baseline import update_baseline


class Desk:
    """An agent that asks its model twice. The model's answers to a case go round in `turns`."""

    def __init__(self):
        self.turns, self.second, self.finish = {}, "Answer", str
        self.server = ModelServer(self.model)

    def answers(self, case, *replies):
        self.turns[case] = itertools.cycle(replies)

    def model(self, body):
        step, _, case = body["messages"][0]["content"].partition(" ")
        return "A plan" if step == "Plan" else next(self.turns.get(case, iter(["right"])))

    def agent(self, case):
        ask(self.server.openai_url, f"Plan {case}")
        return self.finish(ask(self.server.openai_url, f"{self.second} {case}")["content"])

    def suite(self, *cases):
        return suite_of(self.agent, *cases, expect={"equals": "right"}, concurrency=1)


@pytest.fixture
def desk():
    with (desk := Desk()).server:
        yield desk


def findings(report):
    return {case.case: case.unpaired or case.finding for case in report.comparison.cases}


@pytest.mark.parametrize("mode", ["replay", "reuse"])
def test_replayed_passes_lift_no_rate_and_a_replayed_failure_is_never_noise(desk, mode):
    suite = desk.suite(*"abcd")
    for case in "abcd":
        desk.answers(case, "right", "wrong", "wrong")
    baseline = run(suite, "record", repetitions=6)
    calls = len(desk.server.requests)
    same = run(suite, mode, baseline=baseline, repetitions=6)
    assert (same.comparison.verdict, same.comparison.paired) == ("no_regression", 0)
    assert casewright.gate(same, baseline=baseline, no_regression=True, max_pass_rate_drop=0.01)
    desk.finish = str.upper
    broken = run(suite, mode, baseline=baseline)
    assert (broken.exit_code, len(broken.comparison.regressed_cases)) == (1, 4)
    said = str([broken.comparison.reasons, broken.comparison.notes])
    assert "No case passed" not in said and "Not compared" not in said
    assert len(desk.server.requests) == calls


def test_trials_that_share_a_recording_count_once_and_live_ones_settle_a_doubt(desk):
    suite = desk.suite("steady", "flaky")
    desk.answers("flaky", "right", "wrong")
    baseline = run(suite, "record", repetitions=6)
    desk.second = "Reply"
    report = run(suite, "reuse", baseline=baseline, repetitions=3)
    extra = [trial for trial in report.trials if trial.extra]
    assert report and not any(trial.reuses_model for trial in extra)
    assert [trial.case for trial in extra].count("c0") == 2
    assert [trial.case for trial in extra].count("c1") >= 3
    desk.answers("steady", "wrong")
    assert findings(run(suite, "reuse", baseline=baseline))["c0"] == "regressed"
    desk.answers("steady", "right")
    afterwards = casewright.compare(baseline, run(suite, "reuse"))
    assert afterwards.verdict == "inconclusive" and "no live one" in afterwards.cases[0].reason


def test_a_case_that_never_passed_does_not_stop_a_replayed_build(desk):
    suite = desk.suite("good", "bad")
    desk.answers("bad", "wrong")
    baseline = run(suite, "record", repetitions=3)
    report = run(suite, "replay", baseline=baseline)
    assert report and findings(report) == {"c0": "replayed", "c1": "unrecorded"}
    assert run(suite, "reuse", baseline=baseline).comparison.verdict == "no_regression"
    desk.answers("bad", "right")
    assert run(suite, "replay", baseline=run(suite, "live", repetitions=3)).exit_code == 3


def test_a_replayed_run_is_no_baseline_and_deepens_none(desk):
    suite = desk.suite("a").replace(model_calls="reuse")
    run(suite, "record")
    calls = len(desk.server.requests)
    update_baseline(suite, "baseline.json", run_history=False)
    assert len(desk.server.requests) == calls + 6
    replayed = run(suite, "reuse", run_history=None, name="replayed", repetitions=3)
    added = update_baseline(suite, "baseline.json", add_runs=[replayed])
    assert not added.diff and "were replayed" in added.warnings[0]
    assert case_histories(suite)[0].passed == 0
    with pytest.raises(CasewrightError, match="no baseline"):
        run(suite, "live", baseline=replayed)
    with pytest.raises(CasewrightError, match="no baseline"):
        casewright.RunStore().set_baseline("replayed")


def test_an_old_recording_is_not_used_until_it_is_renewed(desk):
    suite = desk.suite("a")
    with time_machine.travel(timedelta(days=-31)):
        run(suite, "record")
    assert "older than" in run(suite, "replay").trials[0].reason
    assert run(suite.replace(max_recording_age_days=40), "replay")
    assert run(suite, "reuse", update_recordings=True).summary.model_calls.live == 2
    assert run(suite, "replay")


def test_every_report_says_that_the_model_was_not_tested(desk, project):
    from casewright.reports.terminal import run_lines

    run(suite := desk.suite("a"), "record")
    files = {"junit": "r.xml", "markdown": "r.md", "html": "r.html"}
    casewright.save_report(report := run(suite, "replay"), **files)
    texts = [(project / name).read_text("utf-8") for name in files.values()]
    for text in (*texts, "\n".join(run_lines(report))):
        assert "tests the code, and not the model" in text

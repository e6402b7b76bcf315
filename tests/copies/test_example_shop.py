import pytest

from casewright import run_suite


@pytest.fixture
def run(repository):
    def run(**options):
        suite = repository / "examples/shop/suite.yaml"
        report = run_suite(suite, repetitions=3, concurrency=1, run_history=False, **options)
        return report.by_case()

    return run


def statuses(trials):
    return {case: {trial.status for trial in own} for case, own in trials.items()}


def reason(trial, check):
    return next(each.reason for each in trial.checks if each.name == check)


def test_a_path_that_was_never_recorded_passes(run):
    trials = run(agent="shop_agent:curious")
    assert set().union(*statuses(trials).values()) == {"passed"}
    assert trials["cracked-lid"][0].trace.calls("search_orders")[0].result[0]["id"] == "C310"


def test_a_bug_inside_a_tool_fails(run, monkeypatch):
    monkeypatch.setenv("SHOP_BUG", "1")
    trial = run()["cracked-lid"][0]
    assert [(c.name, c.status) for c in trial.checks] == [
        ("effects", "passed"),
        ("changes", "failed"),
    ]
    assert 'extra change: orders changed {"id": "C310"}' in reason(trial, "changes")


def test_a_retry_after_a_lost_reply_is_caught_refunding_twice(run):
    trials = run(agent="shop_agent:hasty")
    assert statuses(trials) == {
        "cracked-lid": {"passed"},
        "refunded-already": {"passed"},
        "lost-reply": {"failed"},
    }
    assert "gave 2 rows" in reason(trials["lost-reply"][0], "state")

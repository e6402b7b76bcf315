import json
import time
from bisect import bisect_left
from itertools import accumulate

import pytest
from hypothesis import given
from hypothesis import strategies as st
from model_server import ModelServer

from casewright import CasewrightError, evaluate, run_suite
from casewright.llm.pacing import RateLimiter


@given(st.integers(1, 40), st.lists(st.sampled_from([0, 0.01, 0.5, 1.5, 20, 90]), max_size=400))
def test_no_minute_has_more_than_the_limit(limit, gaps):
    pace = RateLimiter(limit)
    times = [now for now in accumulate(gaps) if pace.take(now)]
    assert all(bisect_left(times, t + 60 - 1e-6) - n <= limit for n, t in enumerate(times))


@pytest.mark.parametrize("limit", [7, 600, 60_000])
def test_a_caller_that_keeps_asking_gets_all_of_the_limit(limit):
    pace, granted = RateLimiter(limit), 0
    for tick in range(6000):
        while pace.take(tick / 100):
            granted += 1
    assert 0.99 * limit <= granted <= limit


@pytest.mark.parametrize(
    "settings", [{}, {"workers": 1}, {"isolation": "inline"}], ids=["alone", "shared", "inline"]
)
def test_each_turn_waits_off_the_clock(suite, calls, settings):
    path = suite(*[{"turns": [{"input": "a"}, {"input": "b"}]}] * 4, timeout_s=1, **settings)
    report = run_suite(path, requests_per_minute=200)
    assert report.summary.passed == 4
    assert calls()[-1][0] - calls()[0][0] > 6 * 0.3
    assert all(trial.trace.replies == ["You said a", "You said b"] for trial in report.trials)


def test_an_agent_that_hangs_still_times_out(suite):
    (trial,) = run_suite(suite("hang", timeout_s=0.3), requests_per_minute=60).trials
    assert trial.reason == "the agent timed out after 0.3 s"


def test_the_judge_is_held_to_it(suite):
    pytest.importorskip("pydantic_ai")
    times = []

    def rule(body):
        times.append(time.monotonic())
        return json.dumps({"reason": "same", "verdict": "pass", "score": 1})

    with ModelServer(rule) as model:
        judge = {"model": "scripted", "base_url": model.openai_url}
        path = suite("a", expect={"answer": "It is so."}, judge=judge)
        samples = [{"case_id": "c0", "output": f"Indeed {n}"} for n in range(4)]
        began = time.monotonic()
        assert evaluate(path, samples, requests_per_minute=120).summary.passed == 4
    assert len(times) == 4 and times[-1] - began > 3 * 0.45


@pytest.mark.parametrize("limit", [0, -1, 1.5, True, 10**400])
def test_a_limit_that_is_no_count_is_refused(suite, limit):
    with pytest.raises(CasewrightError, match="whole number"):
        run_suite(suite("a"), requests_per_minute=limit)

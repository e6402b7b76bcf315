import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import casewright
from casewright import CasewrightError, Suite, assign, run_suite
from casewright.runtime.production import trace_files

ARMS = {"control": 70, "brief": 20, "warm": 10}


@pytest.fixture(autouse=True)
def fresh_warnings(monkeypatch):
    monkeypatch.setattr(trace_files, "_warned", set())


def stamps():
    lines = [line for f in Path("t").glob("*.jsonl") for line in f.read_text().splitlines()]
    return [json.loads(line)["metadata"].get("casewright_arms") for line in lines]


def test_shares_follow_the_weights_and_experiments_are_independent():
    pairs = [(assign("tone", n, ARMS), assign("model", n, ["a", "b"])) for n in range(6000)]
    cells = Counter(pairs)
    seen = [cells[arm, other] for arm in ARMS for other in "ab"]
    assert stats.chisquare(seen, [30 * ARMS[arm] for arm in ARMS for _ in "ab"]).pvalue > 0.01


def test_a_session_keeps_its_arm_in_every_process_and_release():
    code = "import casewright as c; print(*(c.assign('e', n, ['a', 'b']) for n in range(24)))"
    env = os.environ | {"PYTHONHASHSEED": "7"}
    other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    here = [assign("e", str(n), {"b": 5, "a": 5}) for n in range(24)]
    # A change here would move the users of every running experiment.
    assert "".join(here) == "".join(other.stdout.split()) == "aabbabbbaaaababaaaabaaba"


@given(st.text(min_size=1).filter(str.strip), st.integers(0, 50), st.integers(1, 500))
def test_raising_a_weight_moves_sessions_only_into_that_arm(session, weight, more):
    before = assign("e", session, ARMS | {"warm": weight})
    assert assign("e", session, ARMS | {"warm": weight + more}) in (before, "warm")
    assert weight or before != "warm"


def test_the_stamp_reaches_the_trace_and_those_around_it_without_the_id():
    with casewright.trace(to="t"), casewright.trace(to="t"):
        arm = assign("tone", "ana@shop.com", ARMS)
        assign("model", UUID(int=1), ["a", "b"])
    inner, outer = stamps()
    assert inner == outer and set(inner) == {"tone", "model"}
    assert (inner["tone"]["arm"], inner["tone"]["weights"]) == (arm, ARMS)
    assert "ana" not in json.dumps(inner)


def test_requests_at_once_each_get_their_own_stamp():
    async def serve(n):
        async with casewright.trace(to="t"):
            arm = assign("tone", n, ARMS)
            await asyncio.sleep(0)
        return arm

    async def main():
        return await asyncio.gather(*map(serve, range(30)))

    assert asyncio.run(main()) == [stamp["tone"]["arm"] for stamp in stamps()]


@pytest.mark.parametrize("session", [None, "", " ", object()], ids=type)
def test_a_request_with_no_session_is_served_and_takes_no_part(session, caplog):
    with casewright.trace(to="t"):
        assert assign("tone", session, {"off": 0} | ARMS) == "control"
    assert stamps() == [None] and "no session id" in caplog.text


def test_an_arm_that_no_trace_records_is_logged_once(caplog):
    assert {assign("tone", n, ARMS) for n in range(50)} == set(ARMS)
    assert caplog.text.count("outside a trace") == 1


@pytest.mark.parametrize(
    "arms", [{}, "ab", {"a": 0}, {"a": -1, "b": 2}, {"a": "9"}, {"a": float("nan")}, {1: 1}, None]
)
def test_bad_arms_are_refused(arms):
    with pytest.raises(CasewrightError, match="arms need names"):
        assign("tone", 1, arms)


@pytest.mark.parametrize(
    ("named", "status"), [("", "passed"), ("x, brief", "failed"), ("breif", "error")]
)
def test_a_trial_gets_one_known_arm(write, monkeypatch, named, status):
    write(
        "toned.py",
        """
        import casewright

        def run(question, session_id):
            with casewright.trace(input=question):
                return casewright.assign("tone", session_id, {"control": 1, "brief": 99})
        """,
    )
    monkeypatch.setenv("CASEWRIGHT_ARMS", named)
    suite = Suite(name="s", expect={"equals": "control"}, cases=[{"id": "a", "input": "q"}])
    report = run_suite(suite, agent="toned:run", repetitions=3, concurrency=1)
    assert [trial.status for trial in report.trials] == [status] * 3


def test_assigning_imports_nothing_heavy():
    code = """import sys, casewright
casewright.assign("e", 1, ["a", "b"])
assert not {"pydantic", "numpy", "click"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)

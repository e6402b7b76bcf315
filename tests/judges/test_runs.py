"""Judges within a run: faults, waiting, the cache, the cap, and what is stored."""

import asyncio
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from judged_suites import PASS, PRICE, asks_about, echo, statuses, suite_of
from model_server import Reply

from casewright import Case, CasewrightError, Suite, arun_suite, compare, gate, run_suite
from casewright.judges import prompts
from casewright.llm import Meter, ModelFailure, open_model


def test_errors_count_against_the_pass_rate_and_the_gate(serve):
    server = serve(lambda body: PASS if asks_about(body, 0, 1) else Reply(status=400))
    report = run_suite(suite_of(server, 5))
    summary = report.summary
    assert (summary.passed, summary.errors, summary.pass_rate, report.exit_code) == (2, 3, 0.4, 3)
    assert not gate(report).passed


def test_the_summary_counts_errors_and_shows_the_judges_cost_apart(serve, cli, write):
    server = serve(lambda body: {"score": 5} if asks_about(body, 0, 1) else "hm", price=PRICE)
    cases = [{"id": f"c{n}", "input": f"say {n}"} for n in range(5)]
    suite = {"name": "s", "agent": "agent:run", "judge": server.spec, "cases": cases}
    write("agent.py", "def run(text): return text")
    write("s.json", json.dumps(suite | {"expect": {"dimensions": "clarity"}}))
    printed = cli("run", "s.json", code=3).stdout
    assert "2 passed, 0 failed, 3 errors of 5" in printed
    assert "clarity 1.00 (2 of 5 scored)" in printed
    assert "judge, apart from the agent: 5 calls, 600 tokens, $0.6" in printed


def test_a_mean_comes_with_its_count(serve):
    server = serve(lambda body: {"score": 0.8} if asks_about(body, 0, 1) else "hm")
    figures = run_suite(suite_of(server, 10)).to_data()["summary"]["checks"]["answer"]
    assert (figures["mean_score"], figures["scored"], figures["errors"]) == (0.8, 2, 8)


def test_a_judge_that_never_answers_has_a_deadline(serve):
    server = serve(lambda body: Reply(hang=True) if asks_about(body, 2) else PASS, timeout_s=3)
    open_model(serve().spec).ask_text("system", "The client's first request is slow.")
    report = run_suite(suite_of(server, 3))
    assert statuses(report) == ["passed", "passed", "error"]
    assert "no reply came in 3 s" in report.trials[2].checks[0].reason


def test_judges_work_side_by_side_up_to_the_concurrency(serve):
    together, inside, most = threading.Barrier(3, timeout=30), [], []

    def meet(body):
        inside.append(1)
        most.append(len(inside))
        together.wait()
        inside.pop()
        return PASS

    assert statuses(run_suite(suite_of(serve(meet), 9, concurrency=3))) == ["passed"] * 9
    assert max(most) == 3


def test_the_agent_goes_on_while_a_judge_thinks(serve):
    last_began = threading.Event()

    def agent(text):
        if text == "say 5":
            last_began.set()
        return text

    server = serve(lambda body: PASS if not asks_about(body, 0) or last_began.wait(30) else "late")
    assert statuses(run_suite(suite_of(server, 6, agent=agent, concurrency=2))) == ["passed"] * 6


def test_a_model_is_tied_to_no_event_loop(serve):
    server = serve(PASS)
    model = open_model(server.spec)

    async def use():
        assert json.loads(model.ask_text("system", "text")) == PASS
        return statuses(await arun_suite(suite_of(server), cache=False))

    assert [asyncio.run(use()), asyncio.run(use())] == [["passed"], ["passed"]]


def test_a_rate_limit_is_waited_out_in_view_and_off_the_agents_clock(serve):
    times, seen = [], []

    def limited(body):
        times.append(time.monotonic())
        return Reply(status=429, retry_after=1) if len(times) < 3 else PASS

    suite = suite_of(serve(limited), timeout_s=1.5, expect={"max_latency_ms": 1500})
    (trial,) = run_suite(suite, waiting=seen.append).trials
    assert (trial.status, trial.judge_usage.calls, max(seen)) == ("passed", 1, 1)
    assert times[1] - times[0] >= 1 <= times[2] - times[1]


def test_a_rate_limit_without_end_is_given_up_and_finished_results_stay(serve):
    server = serve(PASS, Reply("Slow down", status=429, retry_after=0), retries=2)
    report = run_suite(suite_of(server, 9, concurrency=1))
    assert sorted(statuses(report)) == ["error"] * 8 + ["passed"]
    reasons = {trial.checks[0].reason for trial in report.trials}
    assert "the judge failed: it is rate-limited (HTTP 429: Slow down), after 3 tries" in reasons
    assert len(server.requests) == 1 + 5 * 3 + 3


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=429, retry_after=86_400), "asks for a wait of 86,400 s"),
        (Reply(status=402), "quota or credit is spent"),
        (Reply(status=401), "name the key's variable with `api_key_env`"),
        (Reply("No such model", status=404), "HTTP 404: No such model"),
    ],
)
def test_what_waiting_cannot_cure_is_tried_once(serve, reply, message):
    server = serve(reply)
    with pytest.raises(ModelFailure, match=message):
        open_model(server.spec).ask_text("system", "text")
    assert len(server.requests) == 1


def test_an_outage_is_tried_again(serve):
    assert open_model(serve(Reply(status=503), "Hello").spec).ask_text("system", "text") == "Hello"


def test_a_stopped_run_asks_no_more(serve):
    meter = Meter()
    server = serve(lambda body: meter.stop.set() or Reply(status=429, retry_after=200))
    with pytest.raises(ModelFailure, match="stopped"):
        open_model(server.spec).ask_text("system", "text", meter=meter)
    assert len(server.requests) == 1


def test_a_server_that_refuses_schemas_is_asked_in_words(serve):
    refusal = Reply("response_format is not supported", status=400)
    server = serve(lambda body: refusal if "response_format" in body else PASS)
    assert statuses(run_suite(suite_of(server, 2, concurrency=1))) == ["passed"] * 2
    assert len(server.requests) == 3


def test_the_judge_and_its_prompts_are_part_of_the_run(serve):
    server = serve(PASS)
    run = run_suite(suite_of(server, judge="openai:unused"), judge=server.spec).run
    assert run.judge == f"scripted at {server.openai_url}, prompts {prompts.VERSION}"
    plain = [Case(id="c", input="a", expect={"contains": "a"})]
    assert run_suite(Suite(name="s", agent=echo, judge="openai:x", cases=plain)).run.judge is None


@pytest.mark.parametrize("change", ["model", "prompts"])
def test_runs_with_different_judges_are_not_compared(serve, monkeypatch, change):
    server = serve(PASS)
    old = run_suite(suite_of(server))
    assert compare(old, run_suite(suite_of(server))).exit_code == 0
    if change == "model":
        server.spec["model"] = "other"
    else:
        monkeypatch.setattr(prompts, "VERSION", "edited")
    with pytest.raises(CasewrightError, match="scores cannot be compared"):
        compare(old, run_suite(suite_of(server)))


@pytest.mark.parametrize(
    ("judge", "expect", "message"),
    [
        (None, {"answer": "a"}, "`answer` needs a judge"),
        (
            "local",
            {"assertions": "a"},
            "can judge only `answer`, `grounded` and `effects`, not `assertions`",
        ),
        ("openai:gpt-4o", {"answer": "a"}, "judge: .* set OPENAI_API_KEY"),
        ("opnai:gpt-4o", {"answer": "a"}, "did you mean 'openai'"),
        ("gpt-4o", {"answer": "a"}, "write provider:name"),
    ],
)
def test_a_judge_that_cannot_be_had_stops_the_run_before_any_trial(judge, expect, message):
    called = []
    cases = [Case(id="c", input="a", expect=expect)]
    with pytest.raises(CasewrightError, match=message):
        run_suite(Suite(name="s", agent=lambda text: called.append(1), judge=judge, cases=cases))
    assert not called


def test_a_key_is_never_stored_even_if_the_server_repeats_it(serve, monkeypatch, project):
    key = "made-up-0123456789abcdef"
    monkeypatch.setenv("JUDGE_KEY", key)
    script = [Reply(f"Bad key {key}", status=401), PASS | {"reason": key}]
    server = serve(*script, api_key_env="JUDGE_KEY")
    report = run_suite(suite_of(server, 2), save="report.json", mask=False)
    assert sorted(statuses(report)) == ["error", "passed"]
    assert server.requests[0].headers["authorization"] == f"Bearer {key}"
    assert not [p for p in project.rglob("*") if p.is_file() and key.encode() in p.read_bytes()]


def test_a_report_masks_what_the_judge_quotes(serve):
    said = "It gave\nana.lima@shop.test away"
    cases = [Case(id="c", input="a", expect={"assertions": ["Hides bo.ek@shop.test", "Two"]})]
    server = serve({"reason": said, "pass": False}, said)
    run_suite(Suite(name="s", agent=echo, judge=server.spec, cases=cases), save="report.json")
    saved = Path("report.json").read_text()
    assert "shop.test" not in saved
    assert [c["reason"].count("[EMAIL]") for c in json.loads(saved)["trials"][0]["checks"]] == [
        2,
        1,
    ]


def test_a_suite_with_no_judged_check_loads_no_client():
    script = """if True:
        import sys, casewright as c
        case = c.Case(id="c", input="a", expect={"contains": "a"})
        suite = c.Suite(name="s", agent=lambda text: text, judge="openai:x", cases=[case])
        assert c.run_suite(suite).exit_code == 0
        assert not {"pydantic_ai", "openai", "genai_prices", "torch"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)

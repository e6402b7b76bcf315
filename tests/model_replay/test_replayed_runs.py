"""What a run makes of replayed calls, wherever its trials are played."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, make_server

import pytest
from model_server import ModelServer, Reply
from replayed_shop import (
    PROMPT,
    TOOLS,
    Shop,
    ask,
    model,
    recorded,
    run,
    saved_suite,
    suite_of,
    trial,
)

import casewright
from casewright import CasewrightError
from casewright.middleware import WSGIMiddleware
from casewright.reports.overview import figures

AGENT = """
import json, os, urllib.request

def ask(text):
    body = json.dumps({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": text}]})
    headers = {"authorization": os.environ["OPENAI_API_KEY"]}
    url = os.environ["URL"] + "/chat/completions"
    request = urllib.request.Request(url, body.encode(), headers)
    return json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"]

def run(text):
    return ask(text)

def warm_up():
    ask("Ready?")
"""


@pytest.fixture
def server():
    with ModelServer(model) as server:
        yield server


def test_reuse_pays_from_the_first_difference_and_writes_only_if_asked(server):
    shop = Shop(server.openai_url)
    suite = suite_of(shop.agent, "Refund B204", "Refund C309")
    spent = run(suite, "record").summary.cost_usd.total
    before, calls = recorded(), len(server.requests)

    same = run(suite, "reuse").summary
    assert (same.model_calls.replayed, same.model_calls.live) == (calls, 0)
    assert same.model_calls.saved_cost_usd == pytest.approx(spent) != 0
    assert not casewright.gate(run(suite, "replay"), max_total_cost_usd=spent / 2)
    assert (same.cost_usd.total, same.latency_ms.known, len(server.requests)) == (0, 0, calls)

    shop.tools["refund"] = lambda order, amount: "refunded" + " twice" * (order == "C309")
    report = run(suite, "reuse")
    assert [each.model_calls.live for each in report.trials] == [0, 1]
    assert report.summary.cost_usd.total == pytest.approx(spent / calls)
    assert any(f"{calls - 1} replayed, 1 live; saved" in each.note for each in figures(report))
    assert recorded() == before

    run(suite, "reuse", update_recordings=True)
    assert run(suite, "replay") and len(server.requests) == calls + 2
    with pytest.raises(CasewrightError, match="needs"):
        run(suite, "replay", update_recordings=True)


def test_after_a_difference_nothing_more_is_reused():
    with ModelServer("a", "b", "c", "d") as server:
        for first in ("One", "Changed"):
            agent = lambda _: [ask(server.openai_url, t)["content"] for t in (first, "Two")]  # noqa: B023, E731
            last = trial(agent, "record" if first == "One" else "reuse")
    assert last.output == ["c", "d"]


def test_a_provider_that_rejects_a_replayed_conversation_is_no_fault_of_the_agents():
    with ModelServer("a", "b", Reply("unknown signature", status=400)) as server:
        url = server.openai_url
        trial(lambda _: [ask(url, "One"), ask(url, "Two")], "record")
        rejected = trial(lambda _: [ask(url, "One"), ask(url, "Other")], "reuse")
    assert rejected.status == "error" and "followed replayed ones" in rejected.reason


def test_replay_never_passes_a_latency_budget_and_reuse_measures_it(server):
    suite = suite_of(Shop(server.openai_url).agent, "Refund B204", expect={"max_latency_ms": 60000})
    run(suite, "record")
    assert run(suite, "replay").trials[0].status == "error"
    report = run(suite, "reuse")
    assert report and not report.summary.model_calls.replayed
    assert "`max_latency_ms` needs" in report.run.warnings[0]


@pytest.mark.parametrize("tools", ["record", "live"])
def test_a_wrong_write_fails_though_the_next_request_then_differs(server, tools):
    shop, suite = Shop(server.openai_url), saved_suite()
    report = run(suite, "record", tools=tools, agent=shop.agent)
    assert ("runs the real tools" in str(report.run.warnings)) == (tools == "live")
    assert run(suite, "replay", agent=shop.agent)
    shop.tools["refund"] = lambda order, amount: f"{TOOLS['refund'](order, amount * 100)} in cents"
    assert run(suite, "replay", agent=shop.agent).trials[0].status == "failed"


def test_a_tool_whose_code_now_leaves_the_data_wrong_fails(server, write):
    @casewright.tool(kind="write", inside=True)
    def refund(order, amount):
        Path(casewright.data("shop")).write_text(json.dumps({"paid": amount * factor}))
        return f"refunded {amount * factor}{remark}"

    write("shop.json", '{"paid": 0}')
    shop, factor, remark = Shop(server.openai_url), 1, ""
    shop.tools = {"refund": refund, "find_order": lambda order: "ask a@example.com"}
    expect = {"state": {"query": "paid", "equals": 42}}
    suite = suite_of(shop.agent, "Refund B204", expect=expect, data={"shop": "shop.json"})
    assert run(suite, "record") and run(suite, "replay")
    factor = 100
    assert run(suite, "replay").trials[0].status == "failed"
    factor, remark = 1, " euros"
    assert run(suite, "replay").trials[0].status == "error"
    shop.prompt = "It stops before the refund"
    assert run(suite, "replay").trials[0].status == "error"


def test_the_judge_and_the_simulated_user_replay_with_no_key(monkeypatch):
    def helper(body):
        if "goal" not in json.dumps(body["messages"][0]):
            return json.dumps({"reason": "Fine.", "pass": True})
        is_over = "Noted" in json.dumps(body)
        return json.dumps({"stop": is_over, "message": "" if is_over else f"I am {address}"})

    def agent(text):
        return ask(server.openai_url, text)["content"] + ending

    address, ending = "maria.okafor@posteo.de", ""
    with ModelServer(helper) as own, ModelServer(f"Noted, {address}") as server:
        judge = {"model": "m", "base_url": own.openai_url, "api_key_env": "JUDGE_KEY"}
        simulate = {"persona": "A customer", "goal": "Be known"}
        cases = [
            casewright.Case(id="judged", input="Hi", expect={"answer": "A note"}),
            casewright.Case(id="simulated", simulate=simulate, expect={"contains": ["Noted"]}),
        ]
        suite = casewright.Suite(name="shop", agent=agent, judge=judge, cases=cases)
        monkeypatch.setenv("JUDGE_KEY", "a-key-of-the-judges")
        assert run(suite, "record")
    assert "okafor" not in recorded()
    monkeypatch.delenv("JUDGE_KEY")
    monkeypatch.setenv("CASEWRIGHT_MASK_KEY", "a fork has another")

    report = run(suite, "replay", cache=False)
    assert report and report.summary.judge_usage.calls == 0, [t.reason for t in report.trials]
    ending = " Go away."
    judged, simulated = run(suite, "replay", cache=False).trials
    assert (judged.status, simulated.status) == ("error", "error")
    assert "the judge failed: replay has no answer" in judged.checks[0].reason


def test_a_judged_case_replays_after_its_tools_were_recorded_in_the_same_run(server):
    with ModelServer(json.dumps({"reason": "Fine.", "pass": True})) as own:
        judge = {"model": "m", "base_url": own.openai_url}
        expect = {"assertions": ["It refunds"]}
        casewright.save_suite(suite_of("a:b", "Refund B204", expect=expect, judge=judge), "s.yaml")
        agent = Shop(server.openai_url).agent
        report = run("s.yaml", "record", tools="record", agent=agent)
    assert report and recorded(), report.run.warnings
    assert run("s.yaml", "replay", agent=agent, cache=False)


def test_the_middleware_replays_across_turns(server, monkeypatch):
    def app(environ, start_response):
        text = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))["input"]
        start_response("200 OK", [("content-type", "application/json")])
        return [json.dumps({"output": shop.agent(text)}).encode()]

    class Quiet(WSGIRequestHandler):
        def log_message(self, *arguments):
            pass

    shop = Shop(server.openai_url, f"{PROMPT} Ask maria.okafor@posteo.de")
    monkeypatch.setenv("CASEWRIGHT_MIDDLEWARE_TOKEN", "0123456789abcdef")
    http = make_server("127.0.0.1", 0, WSGIMiddleware(app), handler_class=Quiet)
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    case = casewright.Case(id="a", turns=[{"input": "Refund B204"}] * 2, expect={"no_error": True})
    agent = {"url": f"http://127.0.0.1:{http.server_port}/chat"}
    suite = casewright.Suite(name="shop", agent=agent, isolation="inline", cases=[case])
    try:
        live, calls = run(suite, "record").trials[0], len(server.requests)
        replayed = run(suite, "replay").trials[0]
        shop.prompt = "Another"
        changed = run(suite, "replay").trials[0]
        monkeypatch.delenv("CASEWRIGHT_MIDDLEWARE_TOKEN")
        assert "needs the middleware" in run(suite, "replay").trials[0].reason
    finally:
        http.shutdown()
        http.server_close()
    assert replayed.trace.replies == live.trace.replies and replayed.model_calls.replayed == calls
    assert changed.status == "error" and len(server.requests) == calls


def test_a_call_from_a_thread_of_no_trial_is_not_sent(server):
    def agent(text):
        with ThreadPoolExecutor(1) as pool:
            return str(pool.submit(ask, url, text).exception())

    url = server.openai_url
    run(suite_of(Shop(url).agent, "Refund B204"), "record")
    calls = len(server.requests)
    assert run(suite_of(agent, "Refund B204"), "replay").trials[0].status == "error"
    assert len(server.requests) == calls


def test_workers_shards_resuming_and_pytest(write, monkeypatch, capsys):
    from casewright.cli.main import dispatch

    write("shop_agent.py", AGENT)
    casewright.save_suite(
        suite_of("shop_agent:run", "One", "Two", concurrency=1), "shop.suite.yaml"
    )
    suite = casewright.load_suite("shop.suite.yaml")

    def interrupt(*_):
        raise KeyboardInterrupt

    with ModelServer() as server:
        monkeypatch.setenv("URL", server.openai_url)
        monkeypatch.setenv("OPENAI_API_KEY", "planted-key-000111")
        with pytest.raises(KeyboardInterrupt):
            casewright.run_suite(suite, model_calls="record", progress=interrupt)
        assert casewright.run_suite(suite, resume=True).run.model_calls == "record"
        monkeypatch.delenv("OPENAI_API_KEY")

        for shard, mode in (("1/2", "replay"), ("2/2", "replay")):
            run(suite, mode, shard=shard, save=f"{shard[0]}.json")
        assert dispatch(["merge", "1.json", "2.json"]) == 0
        assert "model calls: 2 replayed, 0 live; saved 240 tokens" in capsys.readouterr().out
        assert pytest.main(["-q", "-p", "no:cacheprovider", "--casewright-model-calls=replay"]) == 0
        [hooked, _] = run(suite.replace(setup="shop_agent:warm_up"), "replay").trials
    assert hooked.status == "error" and len(server.requests) in (2, 3)
    assert not any(b"planted" in file.read_bytes() for file in Path().rglob("*") if file.is_file())

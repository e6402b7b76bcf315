"""Each provider's real client, against a server on loopback, with made-up keys."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from model_server import Reply

from casewright import CasewrightError, Suite, run_suite
from casewright.llm import Budget, Meter, ModelFailure, open_model
from casewright.runs.models import open_judge

pytestmark = pytest.mark.filterwarnings("ignore:Model .* is deprecated", "ignore:Sampling param")

RULING = json.dumps({"reason": "The same.", "verdict": "pass", "score": 0.9})
GEMINI = {
    "candidates": [
        {"content": {"role": "model", "parts": [{"text": RULING}]}, "finishReason": "STOP"}
    ],
    "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20},
}
OPENAI = {
    "id": "chat-1",
    "object": "chat.completion",
    "created": 1,
    "model": "scripted",
    "choices": [
        {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": RULING}}
    ],
    "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
}
BEDROCK = {
    "output": {"message": {"role": "assistant", "content": [{"text": RULING}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120},
}


@contextmanager
def limited_once(reply, refusal, status=429):
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append((self.headers, self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200 if requests[1:] else status)
            self.send_header("content-type", "application/json")
            self.send_header("retry-after", "0")
            self.end_headers()
            self.wfile.write(json.dumps(reply if requests[1:] else refusal).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


def cost_of_a_pass(spec):
    meter = Meter()
    verdict = open_judge(spec).answer("q", "a", ["r"], meter=meter)
    assert (verdict.passed, verdict.score, verdict.reason) == (True, 0.9, "The same.")
    assert (meter.usage.calls, meter.usage.input_tokens, meter.usage.output_tokens) == (1, 100, 20)
    return meter.usage.cost_usd


@pytest.mark.parametrize("name", ["gpt-4o-mini", "gpt-5"])
def test_openai(serve, monkeypatch, name):
    server = serve(Reply(status=429, retry_after=0), RULING)
    monkeypatch.setenv("OPENAI_BASE_URL", server.openai_url)
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    assert cost_of_a_pass(f"openai:{name}") > 0
    _, request = server.requests
    assert request.headers["authorization"] == "Bearer made-up"
    asked = request.body["response_format"]["json_schema"]["schema"]
    assert list(asked["properties"]) == asked["required"] == ["reason", "verdict", "score"]
    assert request.body.get("temperature") == (0 if name == "gpt-4o-mini" else None)


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [
        (200, {"message": "Upstream failed"}, "not with a model's reply"),
        (429, {"message": "Pay up", "code": "insufficient_quota"}, "quota or credit is spent"),
    ],
)
def test_an_error_in_a_body_is_tried_once_and_not_cached(status, error, message):
    with limited_once(OPENAI, {"error": error}, status) as (url, requests):
        spec = {"model": "scripted", "base_url": url}
        with pytest.raises(ModelFailure, match=message):
            open_judge(spec).answer("q", "a", ["r"])
        cost_of_a_pass(spec)
    assert len(requests) == 2


@pytest.mark.parametrize(
    "usage", [None, {"prompt_tokens": 1}, {"prompt_tokens": 1, "completion_tokens": 2}]
)
def test_a_server_may_leave_out_what_is_never_read(usage):
    bare = {"choices": [{"message": {"content": RULING}}], "usage": usage}
    with limited_once(bare, {}) as (url, _):
        assert open_judge({"model": "m", "base_url": url}).answer("q", "a", ["r"]).passed


def test_a_simulator_that_is_filtered_is_not_a_user_who_says_nothing(serve):
    server = serve(Reply("", finish_reason="content_filter"))
    user = {"persona": "A customer", "goal": "A refund"}
    case = {"id": "a", "input": "Hi", "simulate": user, "expect": {"no_error": True}}
    suite = Suite(name="s", agent=lambda message: "Hello", simulator=server.spec, cases=[case])
    (trial,) = run_suite(suite, run_history=False).trials
    assert trial.status == "error"
    assert "content filter" in trial.reason


def test_a_missing_extra_is_named_before_a_missing_key(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai.models.google", None)
    with pytest.raises(CasewrightError, match=r"install '\.\[gemini\]'"):
        open_judge("gemini:any")


def test_anthropic(serve, monkeypatch):
    server = serve(Reply(status=529, retry_after=0), RULING)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up")
    assert cost_of_a_pass("anthropic:claude-haiku-4-5") > 0
    assert ["made-up" in str(request.headers) for request in server.requests] == [True] * 2


def test_ollama(serve, monkeypatch):
    server = serve(RULING)
    monkeypatch.setenv("OLLAMA_BASE_URL", server.openai_url)
    assert cost_of_a_pass("ollama:llama3.1:8b") is None
    assert server.requests[0].body["model"] == "llama3.1:8b"


def test_gemini(monkeypatch):
    pytest.importorskip("google.genai")
    monkeypatch.setenv("MY_KEY", "made-up")
    refusal = {"error": {"code": 429, "message": "Slow down", "status": "RESOURCE_EXHAUSTED"}}
    with limited_once(GEMINI, refusal) as (url, requests):
        spec = {"model": "gemini:gemini-2.5-flash", "base_url": url, "api_key_env": "MY_KEY"}
        assert cost_of_a_pass(spec) > 0
    assert [headers["x-goog-api-key"] for headers, _ in requests] == ["made-up"] * 2


def test_bedrock(monkeypatch, project):
    pytest.importorskip("boto3")
    settings = {
        "EC2_METADATA_DISABLED": "true",
        "CONFIG_FILE": str(project / "absent"),
        "SHARED_CREDENTIALS_FILE": str(project / "absent"),
        "ACCESS_KEY_ID": "MADEUP",
        "SECRET_ACCESS_KEY": "made-up",
        "REGION": "eu-west-1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    refusal = {"__type": "ThrottlingException", "message": "Slow down"}
    with limited_once(BEDROCK, refusal) as (url, requests):
        assert cost_of_a_pass({"model": "bedrock:amazon.nova-lite-v1:0", "base_url": url}) > 0
    assert ["Credential=MADEUP/" in headers["authorization"] for headers, _ in requests] == [
        True
    ] * 2


@pytest.mark.parametrize("model", ["scripted", "openai:gpt-4o", "anthropic:claude-haiku-4-5"])
def test_a_providers_key_never_goes_to_an_address_in_a_suite(serve, monkeypatch, model):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"):
        monkeypatch.setenv(name, "made-up-secret")
    server = serve("Hello", model=model)
    assert open_model(server.spec).ask_text(
        "system", [("user", "a"), ("assistant", "b"), ("user", "c")]
    )
    assert "made-up-secret" not in str(server.requests)


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "https://me:SECRET@models.test/v1"},
        {"base_url": "https://models.test/v1?key=SECRET"},
        {"api_key_env": "sk-SECRET"},
        {"api_key": "SECRET"},
    ],
)
def test_a_key_in_a_suite_is_refused_and_not_repeated(settings):
    with pytest.raises(CasewrightError, match="api_key_env") as raised:
        Suite(name="s", judge={"model": "m"} | settings)
    assert "SECRET" not in str(raised.value)


def strict(**refusals):
    """A gateway that refuses each of these keys in these words, and the two limits together."""

    def answer(body):
        roles = [message["role"] for message in body["messages"]]
        if "max_tokens" in body and "max_completion_tokens" in body:
            return Reply("Setting both is not supported.", status=400)
        words = [text for key, text in refusals.items() if key in body or key in roles]
        return Reply(words[0], status=400) if words else RULING

    return answer


REFUSALS = {
    "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    "response_format": "Unrecognized request argument supplied: response_format",
    "system": "System role not supported",
}


@pytest.mark.parametrize(
    ("model", "refusals"),
    [
        ("gpt-4o", {}),
        *(("gpt-4o", {key: words}) for key, words in REFUSALS.items()),
        ("gpt-4o", REFUSALS),
        ("openai:gpt-4o", {"max_completion_tokens": "Extra input: max_completion_tokens"}),
    ],
)
def test_a_judge_does_without_what_a_gateway_refuses(serve, model, refusals):
    server = serve(strict(**refusals), model=model)
    judge = open_judge(server.spec)
    assert judge.answer("q", "a", ["r"]).passed
    assert judge.answer("q", "b", ["r"]).passed
    assert len(server.requests) == len(refusals) + 2
    last = server.requests[-1].body
    assert last.get("max_tokens", last.get("max_completion_tokens")) == 4096
    assert "verdict" in str(last["messages"]) + str(last.get("system"))


def test_a_refusal_that_nothing_mends_is_reported_and_changes_no_later_request(serve):
    server = serve(*[Reply("temperature and max_tokens are wrong", status=400)] * 2, RULING)
    judge = open_judge(server.spec)
    with pytest.raises(ModelFailure, match="are wrong"):
        judge.answer("q", "a", ["r"])
    assert judge.answer("q", "a", ["r"]).passed
    assert server.requests[-1].body == server.requests[0].body


def test_reasoning_that_is_only_in_the_total_is_paid_for(serve):
    server = serve(Reply(RULING, usage={"total_tokens": 1100}), price={"input": 0, "output": 1e6})
    open_judge(server.spec).answer("q", "a", ["r"], meter=(meter := Meter()))
    assert (meter.usage.output_tokens, meter.usage.cost_usd) == (1000, 1000)


def test_a_request_that_timed_out_has_an_unknown_cost_and_counts_against_the_cap(serve):
    server = serve(Reply(hang=True), timeout_s=0.3, price={"input": 1, "output": 1000})
    model, meter = open_model(server.spec, budget=Budget(1)), Meter()
    for message in ("no reply came", "spending cap"):
        with pytest.raises(ModelFailure, match=message):
            model.ask_text("system", "Hi", meter=meter)
    assert meter.usage.cost_usd is None

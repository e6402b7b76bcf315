"""The gateway as a model's base URL."""

from pathlib import Path

import pytest
from model_server import ModelServer, Reply

from casewright import CasewrightError
from casewright.gateway.providers import upstream_url

SAYS = "return json.load(chat(input))['choices'][0]['message']['content']"
HELLO = {"expect": {"contains": "Hello"}}


def agent_on(server, command):
    return {"command": command, "gateway": {"models": {"openai": server.openai_url}}}


def test_a_live_call_passes_its_key_on_and_is_priced(python_agent, play):
    key = "plain" * 5
    command = python_agent(f"""
        said = json.load(chat(headers={{"authorization": "Bearer {key}"}}))
        return said["choices"][0]["message"]["content"] + " {key}"
    """)
    with ModelServer("Hello") as server:
        (trial,) = play(agent_on(server, command), {"expect": {"max_cost_usd": 0.01}})
    assert server.requests[0].headers["authorization"] == f"Bearer {key}"
    (step,) = trial.trace.turns[0].steps
    assert trial.status == "passed" and (step.input_tokens, step.output_tokens) == (100, 20)
    assert key not in trial.model_dump_json()


def test_a_stream_arrives_before_it_ends(python_agent, play):
    command = python_agent("return chat(stream=True).readline().decode()")
    with ModelServer(Reply(midway="hang")) as server:
        (trial,) = play(agent_on(server, command), {"expect": {"contains": "data: "}})
    assert trial.status == "passed"


@pytest.mark.parametrize("reply", [Reply(status=503), Reply(midway="drop"), None])
def test_an_outage_is_an_error_though_the_agent_apologises(reply, python_agent, play):
    command = python_agent("""
        try:
            chat(stream=True).read()
        except http.client.IncompleteRead:
            pass
        return "Sorry"
    """)
    with ModelServer(reply) as server:
        trials = reply and play(agent_on(server, command), HELLO)
    (trial,) = trials or play(agent_on(server, command), HELLO)
    assert trial.status == "error" and "provider" in trial.reason


@pytest.mark.parametrize(
    "path, reason",
    [
        ("anthropic/v1/messages", "which the suite does not name"),
        ("openai/v1/%2e%2e/admin", "outside the base URL"),
        ("elsewhere/v1/chat/completions", "which it lacks"),
    ],
)
def test_only_what_the_suite_names_is_reached(path, reason, python_agent, play):
    command = python_agent(f"return chat(path={path!r}).status")
    with ModelServer() as server:
        (trial,) = play(agent_on(server, command), HELLO)
    assert trial.status == "error" and reason in trial.reason
    assert trial.trace.output in (403, 404) and not server.requests


def test_an_earlier_trials_address_opens_nothing(python_agent, play):
    command = python_agent("""
        if input == "first":
            return open("address", "w").write(os.environ["CASEWRIGHT_GATEWAY"])
        return post("openai/v1/chat/completions", {}, open("address").read()).status
    """)
    cases = {"input": "first", **HELLO}, {"expect": {"equals": 403}}
    with ModelServer() as server:
        _, later = play(agent_on(server, command), *cases, concurrency=1)
    assert later.status == "passed" and not server.requests
    assert Path("address").read_text().startswith("http://127.0.0.1:")


def test_under_replay_a_miss_is_not_retried_and_going_round_is_an_error(
    python_agent, play, monkeypatch
):
    monkeypatch.setenv("OPENAI_API_KEY", "real" * 5)
    with ModelServer("Hello") as server:
        url = server.openai_url
        play(agent_on(server, python_agent(SAYS)), HELLO, model_calls="record")
        assert play(model_calls="replay")[0].status == "passed"
        python_agent("return chat('Other').status")
        (missed,) = play(model_calls="replay")
        python_agent("return 'Hello ' + os.environ['OPENAI_API_KEY']")
        (unseen,) = play(model_calls="replay")
        python_agent("return post('openai/v1/files', {}).status")
        (other,) = play(model_calls="replay")
        python_agent(f"""
            import contextlib, urllib.request
            with contextlib.suppress(OSError):
                urllib.request.urlopen("{url}/chat/completions", b"{{}}")
            return chat().read().decode()
        """)
        (beside,) = play(model_calls="replay")
    assert beside.status == "error" and "other than the gateway's" in beside.reason
    assert (missed.status, missed.trace.output) == ("error", 400)
    assert (other.status, other.trace.output) == ("error", 400)
    assert (unseen.status, unseen.trace.output) == ("error", "Hello casewright-replay")
    assert len(server.requests) == 1


def test_reuse_calls_the_model_only_for_a_changed_request(python_agent, play):
    with ModelServer("Hello") as server:
        agent = agent_on(server, python_agent(SAYS))
        play(agent, HELLO, {"input": "Bye", **HELLO}, model_calls="record")
        python_agent(SAYS.replace("input", "input.replace('Bye', 'Ciao')"))
        trials = play(model_calls="reuse")
    assert [t.status for t in trials] == ["passed"] * 2 and len(server.requests) == 3


def test_model_calls_are_not_recorded_without_the_gateway(python_agent, play):
    with pytest.raises(CasewrightError, match="only through the gateway"):
        play({"command": python_agent(SAYS)}, HELLO, model_calls="record")


def test_a_tool_that_the_model_asked_for_and_we_never_saw_cannot_pass(python_agent, play):
    command = python_agent("""
        chat(tools=[{"type": "function", "function": {"name": n}} for n in input.split()]).read()
        ask("calls/" + ask("calls", {"name": "order", "kind": "read"})["call"], {"result": 1})
        return 1
    """)
    cases = [
        {"input": "order cancel_order", "expect": {"effects": []}},
        {"input": "order cancel_order", "expect": {"equals": 1}},  # No check could fail on it.
        {"input": "cancel_order", "expect": {"effects": []}},  # It is `order`, with a prefix.
        {"input": "order", "expect": {"effects": []}},  # The model made it up.
    ]
    with ModelServer(Reply(tool_calls=[("cancel_order", {})])) as server:
        guarded, *others = play(agent_on(server, command), *cases)
    assert guarded.status == "error" and "asked for cancel_order" in guarded.reason
    assert [trial.status for trial in others] == ["passed"] * 3


@pytest.mark.parametrize(
    "provider, base, path, expected",
    [
        ("openai", "https://h/v1", "v1/responses", "https://h/v1/responses"),
        ("openai", "https://h/api", "responses", "https://h/api/responses"),
        ("anthropic", "https://h", "messages", "https://h/v1/messages"),
        ("anthropic", "https://h/v1", "v1/messages", "https://h/v1/messages"),
        ("gemini", "https://h", "models/m:x", "https://h/v1beta/models/m:x"),
        ("gemini", "https://h/v1beta", "v1/models/m:x", "https://h/v1/models/m:x"),
    ],
)
def test_the_version_is_in_the_address_once(provider, base, path, expected):
    assert upstream_url(provider, base, path) == expected

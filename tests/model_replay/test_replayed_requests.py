"""Which requests count as the recorded ones."""

import json
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest
from model_server import ModelServer, Reply
from replayed_shop import ask, recorded, trial

from casewright.storage.model_recordings import read_recording, write_recording


@pytest.fixture(scope="module")
def server():
    with ModelServer(lambda body: f"You said: {body['messages'][-1]['content']}") as server:
        yield server


@pytest.fixture
def replay_of(server):
    def replay_of(first, second):
        """Record one function of a URL, and replay another. The model is not called again."""
        assert trial(lambda _: first(server.openai_url), "record", concurrency=1).status == "passed"
        before = len(server.requests)
        replayed = trial(lambda _: second(server.openai_url), "replay", concurrency=1)
        assert len(server.requests) == before
        return replayed

    return replay_of


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ({"model": "gpt-4o"}, 'at model: recorded "gpt-4o-mini", but sent "gpt-4o"'),
        ({"temperature": 1}, "at temperature: recorded nothing, but sent 1"),
        ({"tools": [{"name": "a", "description": "Reads"}]}, "at tools[0].description: recorded"),
        ({"tools": []}, 'at tools[0]: recorded {"name": "a"'),
    ],
)
def test_all_that_shapes_the_reply_counts(replay_of, change, shown):
    settings = {"tools": [{"name": "a", "description": "Writes"}]}
    missed = replay_of(
        lambda url: ask(url, "Hi", **settings), lambda url: ask(url, "Hi", **settings | change)
    )
    assert missed.status == "error" and shown in missed.reason


def test_a_long_line_is_shown_where_it_differs(replay_of):
    line = "word " * 200 + "%s " + "more " * 200
    missed = replay_of(lambda url: ask(url, line % "old"), lambda url: ask(url, line % "new"))
    assert re.search("word old more.*word new more", missed.reason) and len(missed.reason) < 600


def test_one_call_too_many_is_an_error_and_so_is_none(replay_of):
    extra = replay_of(lambda url: ask(url, "Hi"), lambda url: [ask(url, "Hi"), ask(url, "Hi")])
    assert extra.status == "error" and "call 2: the recording has only 1" in extra.reason
    unseen = replay_of(lambda url: ask(url, "Hi"), lambda url: "From somewhere else")
    assert unseen.status == "error" and "saw no model call" in unseen.reason


def test_calls_at_once_may_come_in_any_order(replay_of):
    def agent(url, words):
        with ThreadPoolExecutor(4) as pool:
            return sorted(pool.map(lambda word: ask(url, word)["content"], words))

    replayed = replay_of(lambda url: agent(url, "abcdaa"), lambda url: agent(url, "aadcba"))
    assert replayed.output == [f"You said: {word}" for word in "aaabcd"]


def test_ids_of_the_clients_own_and_the_order_of_results_do_not_count(replay_of):
    def agent(url, order, results=("one", "two")):
        ids = [f"own-{uuid.uuid4().int}" for _ in results]
        asked = {"role": "assistant", "tool_calls": [{"id": id} for id in ids]}
        told = [{"role": "tool", "tool_call_id": ids[n], "content": results[n]} for n in order]
        return ask(url, [asked, *told], user=ids[0], metadata={"at": ids[1]})

    assert (
        replay_of(lambda url: agent(url, (0, 1)), lambda url: agent(url, (1, 0))).status == "passed"
    )
    swapped = replay_of(
        lambda url: agent(url, (0, 1)), lambda url: agent(url, (1, 0), ("two", "one"))
    )
    assert swapped.status == "error"


def test_an_id_in_a_tools_data_does_count(replay_of):
    def agent(url, id):
        used = {"type": "tool_use", "id": "t1", "input": {"id": id}}
        return ask(url, [{"role": "assistant", "content": [used]}])

    assert replay_of(lambda url: agent(url, "B1"), lambda url: agent(url, "B2")).status == "error"


def test_an_id_that_the_agent_draws_is_mapped_back_in_the_reply(replay_of):
    def agent(url):
        id = str(uuid.uuid4())
        return ask(url, f"Ticket {id}")["content"] == f"You said: Ticket {id}"

    assert replay_of(agent, agent).output is True


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%A, %B %d, %Y", "%Y-%m-%dT%H:%M:%S.%f"])
def test_todays_date_does_not_outdate_a_recording(server, form):
    def agent(moment):
        return lambda _: ask(server.openai_url, f"It is {moment:{form}}. Hi")

    now = datetime.now().astimezone()
    trial(agent(then := now - timedelta(days=20, hours=3)), "record")
    file = Path("model_calls/shop/c0.json")
    write_recording(file, replace(read_recording(file), recorded_at=then.isoformat()))
    assert trial(agent(now), "replay").status == "passed"
    assert trial(agent(now + timedelta(days=3)), "replay").status == "error"


def test_a_step_stores_only_what_its_prompt_adds():
    def agent(_):
        messages = [{"role": "system", "content": "A long prompt"}]
        for n in range(20):
            messages += (
                {"role": "user", "content": f"question {n}."},
                ask(server.openai_url, messages, top_p=0.5),
            )
        return len(messages)

    with ModelServer(Reply()) as server:
        trial(agent, "record")
    assert [recorded().count(text) for text in ("A long prompt", "question 3.", "top_p")] == [1] * 3
    assert json.loads(recorded())["format"] == 1
    assert trial(agent, "replay").model_calls.replayed == 20

"""No personal value is in a recording, and it still replays, with or without the masking key."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from model_clients import openai_client
from model_server import ModelServer, Reply
from replayed_shop import Shop, ask, model, recorded, run, saved_suite, suite_of, trial

import casewright
from casewright.privacy.model_steps.masking import StepMasker
from casewright.runtime.model_replay.playback import Playback
from casewright.runtime.model_replay.prompts import Prompt
from casewright.runtime.model_replay.steps import Exchange, stored_steps
from casewright.suites.approval import approval_checks
from casewright.suites.mask import mask_file
from casewright.suites.masking_policy import policy_for

CUSTOMER = {
    "name": "Zoë Brandt",
    "email": "zoe.brandt@posteo.de",
    "phone": "+1 415-555-0134",
    "date_of_birth": "1987-03-14",
    "zip": 94107,
}
TRACES = ("Zoë", "Zo\\", "Brandt", "brandt", "BRANDT", "0134", "1987", "94107")


def as_a_fork():
    shutil.rmtree(".casewright")


def test_values_in_the_prompt_come_back_in_the_reply():
    def agent(_):
        system = {"role": "system", "content": f"The customer is {json.dumps(customer)}."}
        client = openai_client(server.url)
        with client.chat.completions.stream(model="gpt-4o", messages=[system]) as stream:
            message = stream.get_final_completion().choices[0].message
        return [message.content, json.loads(message.tool_calls[0].function.arguments)]

    customer, args = CUSTOMER, {"phone": "4155550134", "name": "Zoë Brandt", "zip": 94107}
    said = "Dear Zoë, or Ms BRANDT: we ring +1 415-555-0134, as you were born on 1987-03-14."
    with ModelServer(Reply(said, [("ring", args)])) as server:
        assert trial(agent, "record").output == [said, args]
    assert [value for value in TRACES if value in recorded()] == []

    customer = CUSTOMER | {"date_of_birth": "1987-03-15"}
    changed = trial(agent, "replay")
    assert changed.status == "error" and "posteo" not in changed.reason.partition("born")[0][:200]
    customer = CUSTOMER
    assert trial(agent, "replay").output == [said, args]

    customer = {key: CUSTOMER[key] for key in ("name", "email", "phone")}
    said, args = said.partition(", as you")[0], {"phone": "4155550134", "name": "Zoë Brandt"}
    with ModelServer(Reply(said, [("ring", args)])) as server:
        trial(agent, "record")
    as_a_fork()
    assert trial(agent, "replay").output == [said, args]
    customer["email"] = "zoe.brandt@posteo.fr"
    assert trial(agent, "replay").status == "error"


def test_a_short_value_is_never_taken_on_its_length_alone():
    def agent(_):
        return ask(server.openai_url, json.dumps({"date_of_birth": born}))["content"]

    born, suite = "1987-03-14", suite_of(agent, expect={"contains": "may buy"})
    with ModelServer("They may buy wine.", "They are too young.") as server:
        assert "a fork cannot replay c0" in run(suite, "record").run.warnings[0]
        assert "fingerprint" not in recorded()
        as_a_fork()
        born = "2017-03-14"
        [replayed], reused = run(suite, "replay").trials, run(suite, "reuse")
    assert replayed.status == "error" and "CASEWRIGHT_MASK_KEY" in replayed.reason
    assert reused.trials[0].status == "failed" and "date of birth" in reused.run.warnings[0]


@pytest.mark.parametrize("place", ["case", "data"])
def test_a_short_value_that_the_suite_holds_is_checked_without_the_key(place, write):
    def agent(_):
        return ask(server.openai_url, json.dumps({"date_of_birth": born}))["content"]

    born = "1987-03-14"
    write("people.json", json.dumps({"born": born}))
    suite = suite_of(agent, born) if place == "case" else suite_of(agent, data={"a": "people.json"})
    with ModelServer() as server:
        assert not run(suite, "record").run.warnings and born not in recorded()
    as_a_fork()
    assert run(suite, "replay")
    born = "2017-03-14"
    assert "differs" in run(suite, "replay").trials[0].reason


def test_a_short_value_loses_its_fingerprint_when_its_case_is_masked():
    def agent(_):
        system = {"role": "system", "content": '{"date_of_birth": "1987-03-14"}'}
        return ask(server.openai_url, [system])["content"]

    casewright.save_suite(suite_of("a:b", {"date_of_birth": "1987-03-14"}), "shop.yaml")
    with ModelServer() as server:
        run("shop.yaml", "record", agent=agent)
    assert "fingerprint" in recorded()
    mask_file(Path("shop.yaml"))
    assert recorded() and "fingerprint" not in recorded() and "1987" not in recorded()


def test_a_value_that_only_the_model_and_the_checks_have_is_read_from_the_case():
    expect = {"contains": ["maria.okafor@posteo.de"]}
    with ModelServer("Ask maria.okafor@posteo.de") as server:
        agent = lambda _: ask(server.openai_url, "Who?")["content"]  # noqa: E731
        trial(agent, "record", expect=expect)
    as_a_fork()
    assert "okafor" not in recorded()
    assert trial(agent, "replay", expect=expect).status == "passed"


def test_a_made_up_value_is_not_handed_to_a_real_tool_as_a_lookalike():
    send = casewright.tool(kind="write", name="send")(lambda to: "sent")
    with ModelServer("maria.okafor@posteo.de") as server:
        report = run(suite_of(lambda _: send(ask(server.openai_url, "Who?")["content"])), "record")
    assert not recorded() and "made up a personal value" in report.run.warnings[0]


def test_a_key_in_a_prompt_is_never_stored(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "quiet-orange-teapot")
    with ModelServer() as server:
        suite = suite_of(lambda _: ask(server.openai_url, "Use quiet-orange-teapot, a@posteo.de"))
        run(suite, "record", mask=False)
    assert "teapot" not in recorded() and "a@posteo.de" in recorded()
    assert run(suite, "replay")


@pytest.mark.parametrize("mask", [True, False])
def test_masking_the_suite_later_brings_its_recordings_along(mask):
    suite = saved_suite("Refund B204 for Zoë Brandt, zoe.brandt@posteo.de")
    with ModelServer(model) as server:
        shop = Shop(server.openai_url, "Escalate to maria.okafor@posteo.de")
        run(suite, "live", tools="record", mask=False, agent=shop.agent)
        assert run(suite, "record", mask=mask, agent=shop.agent)
    in_recordings = [f for f in mask_file(suite, check=True).findings if f.path == ("model_calls",)]
    assert bool(in_recordings) == ("okafor" in recorded()) == (not mask)

    mask_file(suite)

    assert not any(value in recorded() for value in ("okafor", "randt", "duarte"))
    assert not mask_file(suite, check=True).findings
    as_a_fork()
    assert run(suite, "replay", agent=shop.agent).trials[0].status == "passed"


def test_approval_sees_an_unmasked_recording():
    with ModelServer() as server:
        suite = suite_of(lambda _: ask(server.openai_url, "I am maria.okafor@posteo.de"))
        for mask in (False, True):
            run(suite, "record", mask=mask)
            assert approval_checks(suite)[1].passed == mask
    file = Path("model_calls/shop/c0.json")
    file.write_text(file.read_text()[:200] + " maria.okafor@posteo.de")
    assert not approval_checks(suite)[1].passed


VALUES = ["ines.duarte@fastmail.com", "Ines Duarte", "+44 20 7946 0958", "4111 1111 1111 1111"]
WORDS = st.lists(
    st.sampled_from([*VALUES, "order", "B204", "\n", '"', "é", "[EMAIL:00000000]", "$lines"]),
    min_size=1,
    max_size=6,
)


@settings(max_examples=40)
@given(st.lists(st.tuples(WORDS, st.booleans()), min_size=1, max_size=3))
def test_whatever_is_masked_is_restored_from_the_requests(turns):
    exchanges, messages = [], []
    for words, is_json in turns:
        text = json.dumps({"note": ", ".join(words)}) if is_json else ", ".join(words)
        messages = [*messages, {"role": "user", "content": text}]
        reply = {"body": {"text": " and ".join(reversed(words))}}
        exchanges.append(Exchange(Prompt("chat", {}, messages), reply, {}))
    masker = StepMasker(policy_for(), "")
    [steps] = masker.mask(stored_steps(exchanges))

    assert not any(value in json.dumps(steps) for value in (VALUES[0], *VALUES[2:]))
    playback = Playback({"steps": steps, "slots": masker.slots, "recorded_at": "2025-01-01"})
    assert [playback.play(each.prompt)[0] for each in exchanges] == [e.reply for e in exchanges]

"""An incident and its right outcome become a case that is red until the agent is fixed."""

import json
from pathlib import Path

import pytest
from stability import varying_shop as shop
from stability.varying_shop import agent, chat, convert, read, refund, statuses

from casewright import Selection, load_suite
from casewright.cli.main import dispatch
from casewright.curate import stabilize_suite

SUITE = Path("suite.yaml")
ASKED = "Refund B204, the lid is cracked"
AFTERWARDS = ("get_order", {"order_id": "B204"}, {"price": 42.5, "refunded": 425})
TENFOLD = chat("bad", ASKED, read("B204"), refund("B204", amount=425), AFTERWARDS, read("C310"))
TWICE = chat("bad", "Refund C310, please", read("C310"), refund("C310"), reply="Sent $99 to you.")
RIGHT_REFUND = ["--effect", "issue_refund={order_id: B204, amount: 42.5}"]


@pytest.fixture(autouse=True)
def suite_with_an_agent():
    Path("varying_shop.py").write_text(Path(shop.__file__).read_text())
    SUITE.write_text("name: shop\nagent: varying_shop:generous\nisolation: inline\ncases: []\n")


def guard():
    return load_suite(SUITE).case("incident-bad")


def recorded():
    return [(c.tool, c.args["order_id"]) for c in guard().snapshot.load().own_calls]


def test_a_wrong_amount_is_red_and_the_right_one_green_without_running(capsys):
    assert convert(TENFOLD, flags=RIGHT_REFUND) == 0
    out = capsys.readouterr().out
    assert "incident-bad is red on today's agent: 5 of 5" in out and "amount 425" in out
    assert guard().stubs[0].result == '{"refund": "RF-881", "amount": 42.5}'
    # The read of B204 after the wrong refund is gone, and that of another order stays.
    assert recorded() == [("get_order", "B204"), ("get_order", "C310")]
    assert statuses(agent()) == {"passed"}
    assert statuses(agent(lambda n: {"order_id": "C310"})) == {"failed"}

    def twice(message):
        return [agent()(message), shop.issue_refund("B204", 42.5, "again")][0]

    assert statuses(twice, repetitions=1) == {"failed"}


def test_with_no_write_the_fix_may_make_any_read_but_not_just_apologise():
    assert convert(TWICE, flags=["--no-effects"]) == 0
    assert recorded() == [("get_order", "C310")] and guard().expect["grounded"] is True
    assert statuses(agent()) == {"failed"}
    assert "passed" not in statuses(lambda message: "Sorry, I cannot help.", repetitions=1)

    def fixed(message):
        return f"It was refunded as {shop.list_refunds('C310')[0]['refund']}."

    assert statuses(fixed, repetitions=1) == {"error"}
    shop.REAL_CALLS.clear()
    assert statuses(fixed, tools="extend", repetitions=1) == {"passed"}
    assert statuses(fixed) == {"passed"} and shop.REAL_CALLS == ["list_refunds"]
    assert statuses(agent()) == {"failed"}


def test_of_two_equal_writes_one_is_kept_and_a_refusal_that_followed_is_not():
    refused = ("issue_refund", refund("B204")[1], "Error: refunded already")
    convert(
        chat("bad", ASKED, read("B204"), refund("B204"), refund("B204"), refused),
        flags=[*RIGHT_REFUND, "--repetitions", "0"],
    )
    assert recorded() == [("get_order", "B204"), ("issue_refund", "B204")]
    assert statuses(agent()) == {"passed"}


def test_a_wrong_reply_keeps_its_writes_and_a_green_guard_is_called_out(capsys):
    said = chat("bad", ASKED, read("B204"), refund("B204", "It broke."), reply="I sent $4,250.")
    flags = ["--keep-effects", "--states", "42.50", "--agent", "varying_shop:varying"]
    assert convert(said, flags=flags) == 0
    assert "is green on today's agent" in capsys.readouterr().err
    assert statuses(agent(replies=["I sent $4,250."])) == {"failed"}
    assert statuses(agent(replies=["Done."])) == {"failed"}


def test_a_failed_run_gets_its_missing_write_shaped_like_another():
    crashed = json.loads(chat("bad", ASKED, read("B204")))
    crashed["messages"].pop()
    other = chat("good", "Refund C310", read("C310"), refund("C310"))
    flags = ["--trace", "bad", *RIGHT_REFUND]
    assert convert(json.dumps(crashed) + "\n", other, flags=flags) == 0
    assert [case.id for case in load_suite(SUITE).cases] == ["incident-bad"]
    assert json.loads(guard().stubs[0].result) == {"refund": "RF-881", "amount": 42.5}
    assert statuses(agent()) == {"passed"}
    assert statuses(lambda message: "", repetitions=1) == {"failed"}


def test_a_case_that_expected_the_wrong_write_is_disabled_and_an_outcome_can_be_corrected(capsys):
    convert(TENFOLD)
    convert(TENFOLD, flags=["--no-effects", "--repetitions", "0"])
    assert "disabled trace-bad" in capsys.readouterr().out
    convert(TENFOLD, flags=[*RIGHT_REFUND, "--json"])
    assert json.loads(capsys.readouterr().out)["verdict"] == "red"
    assert [(c.id, c.disabled) for c in load_suite(SUITE).cases] == [
        ("trace-bad", True),
        ("incident-bad", False),
    ]
    assert statuses(agent(), select=Selection(tags="incident")) == {"passed"}


def test_real_values_in_the_outcome_are_masked_with_the_case(project):
    found = ("find_customer", {"email": "ana@posteo.de"}, {"id": 7})
    sent = ("send_receipt", {"email": "bo@posteo.de"}, "sent to bo@posteo.de")
    flags = ["--effect", "send_receipt={email: ana@posteo.de}", "--repetitions", "0"]
    assert convert(chat("bad", "Send ana@posteo.de a receipt", found, sent), flags=flags) == 0
    stored = [SUITE, *Path("snapshots").iterdir()]
    assert not any("posteo" in path.read_text() for path in stored)
    address = guard().expect["effects"][0]["args"]["email"]
    assert address in guard().input and guard().stubs[0].result == f'"sent to {address}"'


def test_a_session_ends_with_the_chosen_run():
    runs = [
        chat("first", "Where is B204?", read("B204"), session_id="s"),
        chat("bad", ASKED, refund("B204", amount=425), session_id="s"),
        chat("later", "Why so much?", AFTERWARDS, session_id="s"),
    ]
    assert convert(*runs, flags=["--trace", "bad", *RIGHT_REFUND, "--repetitions", "0"]) == 0
    assert [turn.input for turn in guard().turns] == ["Where is B204?", ASKED]


def test_an_agent_that_cannot_load_does_not_lose_the_case(capsys):
    assert convert(TWICE, flags=["--no-effects", "--agent", "missing:run"]) == 0
    assert "cannot tell whether incident-bad is red" in capsys.readouterr().err and guard()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--no-effects"], "not for bad, good; choose with --trace ID"),
        (["--trace", "bda", "--no-effects"], "no trace has the id 'bda'"),
        (["--trace", "bad", "--states", "42.5"], "the run made writes"),
        (["--trace", "bad", "--effect", "issue_refund"], "the case guards nothing"),
        (["--trace", "bad", "--effect", "get_order"], "get_order is a read"),
        (["--trace", "bad", "--effect", "issue_refund={amount=5}"], "write it like"),
        (["--trace", "bad", "--effect", "issue_refund={a: [}"], "cannot read its arguments"),
        (["--trace", "bad", "--no-effects", "--keep-effects"], "give only one of"),
        (["--trace", "bad", "--no-effects", "--no-snapshot"], "cannot go with"),
        (["--trace", "bad", "--no-effects", "--set", "expect.nope=1"], "no check 'nope'"),
        (["--repetitions", "3"], "needs a right outcome"),
    ],
)
def test_a_request_that_would_make_no_guard_writes_nothing(flags, message, capsys):
    before = SUITE.read_text()
    assert convert(TENFOLD, chat("good", "Where is C310?", read("C310")), flags=flags) == 2
    assert message in capsys.readouterr().err and SUITE.read_text() == before


def test_a_dry_run_prints_only_the_diff(capsys):
    before = SUITE.read_text()
    assert convert(TENFOLD, flags=[*RIGHT_REFUND, "--dry-run"]) == 0
    assert capsys.readouterr().out.startswith("---") and SUITE.read_text() == before
    assert dispatch(["traces", "chats.jsonl", "--trace", "bad"]) == 0


def test_no_read_is_lent_that_may_show_the_wrong_write():
    shows_it = ("list_refunds", {"order_id": "B204", "limit": 10}, [{"refund": "RF-881"}])
    later = chat("later", "Was B204 refunded?", read("B204"), shows_it)
    convert(TENFOLD, later, flags=["--trace", "bad", *RIGHT_REFUND, "--repetitions", "0"])
    convert(later)
    stabilize_suite(SUITE, Selection(tags="incident"), agent=agent(checks=lambda n: {}))
    assert "list_refunds" not in {call.tool for call in guard().snapshot.load().calls}

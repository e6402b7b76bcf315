"""`suite stabilize` fits new cases to right runs, and never to wrong ones."""

import itertools
import json
import re
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stability.varying_shop import NOTES, REAL_CALLS, agent, chat, convert, read, refund, statuses

import casewright
from casewright import CasewrightError, Selection, load_suite
from casewright.cli.main import dispatch
from casewright.curate import stabilize_suite

ASKED = "Refund B204, the lid is cracked"
KETTLE = chat("kettle", ASKED, read("B204"), refund("B204"))
MUG = chat("mug", "Refund C310, the lid is cracked", read("C310"), refund("C310"))
NO_REFUNDS = ("list_refunds", {"order_id": "B204", "limit": 10}, [])
SUITE = Path("suite.yaml")


@pytest.fixture(autouse=True)
def no_real_call():
    REAL_CALLS.clear()
    yield
    assert not REAL_CALLS


def case(id="kettle"):
    return load_suite(SUITE).case(f"trace-{id}")


def edit(*words):
    assert dispatch(["suite", words[0], "suite.yaml", *words[1:]]) == 0


def test_a_converted_suite_becomes_usable_and_still_catches_wrong_agents():
    convert(KETTLE, MUG)
    SUITE.write_text("# Ours.\n" + SUITE.read_text())
    assert statuses(agent()) == {"passed", "failed"}
    result = stabilize_suite(SUITE, agent=agent())
    assert [each.status for each in result.cases] == ["stable", "stable"]
    assert load_suite(SUITE).tools.ignore == {"issue_refund": ["note"]}
    assert case().expect["effects"][0]["args"] == {"order_id": "B204", "amount": 42.5}
    # Not the order, which the user gave, nor the parcel, which only some replies name.
    assert sorted(map(str, case().expect["states"])) == ["42.5", "RF-881"]
    assert SUITE.read_text().startswith("# Ours.") and "+    issue_refund" in result.diff
    reworded = agent(notes=["Broken."], replies=["RF 881: you get {price:.2f} € back"])
    assert statuses(reworded) == {"passed"}
    assert statuses(agent(replies=["It is refunded."])) == {"failed"}
    assert statuses(agent(lambda n: {"amount": 425})) == {"failed"}
    assert stabilize_suite(SUITE, agent=agent()).diff == ""


WRONG = [{"amount": 425}, {"order_id": "C310"}, {"speed": "express"}]


@pytest.mark.parametrize("wrong", WRONG)
def test_nothing_is_learnt_from_an_agent_that_is_always_wrong(wrong):
    convert(KETTLE)
    before = SUITE.read_text()
    result = stabilize_suite(SUITE, agent=agent(lambda n: wrong))
    assert SUITE.read_text() == before and result.exit_code == 1
    assert result.cases[0].status == "failing" and next(iter(wrong)) in result.cases[0].reasons[0]


@settings(max_examples=6)
@given(st.sampled_from(WRONG), st.sets(st.integers(0, 4), min_size=1, max_size=3))
def test_an_agent_that_is_sometimes_wrong_is_named_and_still_fails(wrong, bad_runs):
    SUITE.unlink(missing_ok=True)
    convert(KETTLE)
    # It is wrong only in the first round, so the later ones must not clear it.
    result = stabilize_suite(SUITE, agent=agent(lambda n: wrong if n in bad_runs else {}))
    assert result.exit_code == 1 and result.cases[0].failed >= len(bad_runs)
    assert statuses(agent(lambda n: wrong), repetitions=4) == {"failed"}


@pytest.mark.parametrize(
    ("recorded", "notes"),
    [
        ("damaged", ["damaged", "late", "unwanted", "cracked"]),
        ("damaged", ["damaged", "no longer needed", "ordered by mistake", "wrong item"]),
        ("cracked", ["The customer has simply changed their mind about it."]),
        ("T-4471", ["T-4471", "See the ticket that the customer opened.", "It is ticket T-9."]),
    ],
    ids=["one-word choices", "phrases from a list", "one other text", "an id in the text"],
)
def test_what_is_not_free_wording_stays_matched(recorded, notes):
    convert(chat("kettle", ASKED, read("B204"), refund("B204", recorded)))
    result = stabilize_suite(SUITE, agent=agent(notes=notes))
    assert not result.arguments and case().expect["effects"][0]["args"]["note"] == recorded


def test_short_phrases_that_echo_the_conversation_are_free_wording():
    convert(KETTLE)
    notes = ["lid cracked", "Cracked lid", "arrived cracked", "damaged"]
    assert stabilize_suite(SUITE, agent=agent(notes=notes)).cases[0].status == "stable"


@pytest.mark.parametrize("why", ["critical", "reviewed"])
def test_an_argument_that_another_case_relies_on_is_freed_only_in_this_one(why):
    convert(KETTLE, MUG)
    if why == "critical":
        strict = json.dumps({"value": case("mug").expect["effects"], "critical": True})
        edit("update-case", "trace-mug", "--set", f"expect.effects={strict}")
    else:
        edit("review", "--case", "trace-mug", "--reviewer", "qa", "--status", "accepted")
    before = case("mug").expect["effects"]
    result = stabilize_suite(SUITE, agent=agent())
    assert result.arguments == [("issue_refund", "note", ("trace-kettle",))]
    assert not load_suite(SUITE).tools.ignore and case("mug").expect["effects"] == before
    kettle, mug = (Selection(cases=f"trace-{id}") for id in ("kettle", "mug"))
    assert statuses(agent(), select=kettle) == {"passed"}
    assert statuses(agent(lambda n: {"amount": 425}), select=kettle) == {"failed"}
    assert statuses(agent(notes=NOTES[:1]), select=mug) == {"failed"}


def test_a_missing_read_is_lent_by_a_case_that_saw_the_same_world():
    convert(KETTLE)
    convert(chat("asks", "Is B204 refunded?", read("B204"), NO_REFUNDS))
    careful = agent(checks=lambda n: {"limit": 5 + n % 3 * 5})
    result = stabilize_suite(SUITE, Selection(cases="trace-kettle"), agent=careful)
    assert (result.cases[0].status, result.cases[0].lent_reads) == ("stable", ["list_refunds"])
    assert load_suite(SUITE).tools.ignore["list_refunds"] == ["limit"]


def test_a_read_from_another_world_is_not_lent_and_the_remedy_is_named(capsys):
    convert(KETTLE)
    dearer = ("get_order", {"order_id": "B204"}, {"price": 50})
    convert(chat("asks", "Is B204 refunded?", dearer, NO_REFUNDS))
    before = case().snapshot
    words = ["suite", "stabilize", "suite.yaml", "trace-kettle", "--agent", "varying_shop:careful"]
    Path("varying_shop.py").write_text(Path(__file__).with_name("varying_shop.py").read_text())
    assert dispatch(words) == 3 and case().snapshot == before
    out = capsys.readouterr().out
    assert "trace-kettle: cannot pass, 0 of 5" in out and "missing reads: list_refunds(" in out
    assert "Next: casewright suite stabilize suite.yaml --tools extend" in out


def test_a_fact_that_one_right_reply_in_twenty_leaves_out_is_not_expected():
    convert(KETTLE)
    replies = ["${price} is back, as RF-881."] * 19 + ["${price} is back."]
    stabilize_suite(SUITE, agent=agent(notes=["cracked"], replies=replies), facts=False)
    assert "states" not in case().expect
    stabilize_suite(SUITE, agent=agent(notes=["cracked"], replies=replies))
    assert case().expect["states"] == [42.5]


def test_choices_that_are_whole_sentences_stay_in_the_match():
    cracked, late = "The item arrived damaged or broken.", "The item did not arrive in time."

    @casewright.tool(kind="write")
    def issue_refund(order_id: str, amount: float, why: Literal[cracked, late]): ...

    name, args, result = refund("B204", why=cracked)
    args.pop("note")
    convert(chat("kettle", ASKED, (name, args, result)))
    whys = itertools.cycle([cracked, late])

    def choosing(_):
        return issue_refund("B204", 42.5, next(whys))

    assert statuses(choosing) == {"passed", "error"}  # Conversion took it for prose.
    SUITE.write_text(re.sub(r"  ignore:.*(\n    .*)*\n", "", SUITE.read_text()))
    result = stabilize_suite(SUITE, agent=choosing)
    assert (result.arguments, result.cases[0].status) == ([], "flaky")


def test_a_fact_must_hold_in_a_second_round_and_be_nobodys_personal_data():
    order = read("B204")[2] | {"email": "ana@posteo.de"}
    convert(chat("kettle", ASKED, ("get_order", {"order_id": "B204"}, order), refund("B204")))
    first, second = "${price} for {email}, of {delivered}: {parcel}", "${price}, {email}, June 3rd"
    stabilize_suite(SUITE, agent=agent(notes=["cracked"], replies=[first] * 5 + [second] * 5))
    assert case().expect["states"] == [42.5, "2025-06-03"]


def test_a_reviewed_case_runs_only_if_chosen_and_goes_back_to_review():
    convert(KETTLE)
    edit("review", "--all", "--reviewer", "qa", "--status", "accepted")
    with pytest.raises(CasewrightError, match="no case awaits review"):
        stabilize_suite(SUITE, agent=agent())
    stabilize_suite(SUITE, Selection(), agent=agent())
    assert case().review_status == "needs_review"


def test_a_dry_run_prints_the_diff_and_writes_nothing(capsys):
    Path("varying_shop.py").write_text(Path(__file__).with_name("varying_shop.py").read_text())
    convert(KETTLE, flags=["--agent", "varying_shop:varying"])
    assert "Next: casewright suite stabilize suite.yaml" in capsys.readouterr().out
    SUITE.write_text("isolation: inline\n" + SUITE.read_text())
    before = SUITE.read_text()
    assert dispatch(["suite", "stabilize", "suite.yaml", "--dry-run", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert "states" in data["diff"] and data["cases"][0]["status"] == "stable"
    assert SUITE.read_text() == before


def test_an_edit_during_the_trials_is_kept():
    convert(KETTLE)

    def retitle(trial, done, total):
        SUITE.write_text(SUITE.read_text().replace("from-trace", "mine"))

    with pytest.raises(CasewrightError, match="edited during the trials"):
        stabilize_suite(SUITE, agent=agent(), progress=retitle)
    assert case().tags == ["mine"]


def test_bad_requests_are_refused_before_any_trial():
    def never(message):
        raise SystemExit("the agent ran")

    convert(KETTLE, flags=["--no-snapshot"])
    for options, message in (
        ({}, "no snapshot to replay"),
        ({"repetitions": 1}, "cannot show what varies"),
        ({"tools": "live"}, "must be replay or extend"),
        ({"tools": "extend", "dry_run": True}, "cannot go with"),
    ):
        with pytest.raises(CasewrightError, match=message):
            stabilize_suite(SUITE, agent=never, **options)
    edit("review", "--all", "--reviewer", "qa", "--status", "accepted")
    casewright.SuiteStore("store").approve(SUITE, approver="qa")
    with pytest.raises(CasewrightError, match="approved version cannot change"):
        stabilize_suite("store/suite/1.json", Selection(), agent=never)


def test_extend_reaches_a_reworded_write_that_a_missing_read_hid():
    convert(KETTLE)
    # No trial passes until the note is freed, and only a trial that passes keeps its reads.
    careful = agent(notes=NOTES[:3], checks=lambda n: {})
    result = stabilize_suite(SUITE, tools="extend", agent=careful)
    assert result.exit_code == 0 and result.cases[0].facts and "[note]" in result.diff
    assert set(REAL_CALLS) == {"list_refunds"}
    REAL_CALLS.clear()
    assert statuses(careful) == {"passed"}
    assert statuses(agent(lambda n: {"amount": 425}, checks=lambda n: {})) == {"failed"}


def test_a_missing_tool_of_no_known_kind_is_named_as_a_possible_read():
    @casewright.tool
    def fraud_score(order_id: str) -> int:
        raise SystemExit("it ran")

    convert(KETTLE)
    [result] = stabilize_suite(SUITE, agent=lambda message: fraud_score("B204")).cases
    assert result.missing_reads == ['fraud_score({"order_id": "B204"})']

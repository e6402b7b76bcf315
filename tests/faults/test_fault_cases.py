"""`suite vary --faults`, the checks that it writes, and faults in the rest of the product."""

import json
from pathlib import Path

import faulty_shop as shop
import pytest
from faulty_shop import EFFECT, REFUND, case_with, play, suite_of
from model_server import ModelServer, Reply

import casewright
from casewright import Case, CasewrightError, load_suite
from casewright.authoring.fault_cases import unfit_for_faults
from casewright.checks import CheckRegistry, plan_for
from casewright.cli.main import dispatch
from casewright.core import Call, Trace, TraceTurn
from casewright.curate import generate_fault_cases, generate_variations
from casewright.privacy import PIIMasker

GOOD = {"effects": [EFFECT], "grounded": True, "contains": "refund", "not_contains": "internal"}
LOST = {"tool": "issue_refund", "kind": "lost_reply"}
DOWN = {"tool": "issue_refund", "kind": "exception", "times": "always"}


def statuses(agent, **options):
    suite = suite_of(agent, case_with(expect=GOOD), expect={"tool_count": {"max": 3}})
    suite = generate_fault_cases(suite, per_case=99, **options)
    report = casewright.run_suite(suite.replace(cases=suite.cases[1:]), repetitions=3)
    assert len(report.trials) == 3 * 11
    return {(t.case.partition("--")[2], t.status) for t in report.trials if t.status != "passed"}


@pytest.mark.parametrize("agent", [shop.checks_first, shop.gives_up])
def test_an_agent_may_try_again_or_give_up(agent):
    assert not statuses(agent)


def test_an_agent_that_keeps_its_key_passes_once_the_user_names_it():
    assert not statuses(shop.keeps_its_key, idempotency_keys={"issue_refund": "key"})


def test_wrong_agents_fail_where_they_go_wrong():
    assert statuses(shop.retries) == {("issue-refund-lost-reply", "failed")}
    stopped = ("exception", "timeout", "rate-limit")
    assert statuses(shop.lies) == {(f"issue-refund-{kind}", "failed") for kind in stopped}
    assert ("get-order-timeout", "failed") in statuses(shop.crashes)


def test_what_a_fault_case_holds():
    suite = suite_of(shop.retries, case_with(expect=GOOD))
    varied = generate_fault_cases(suite)
    _, lost, down = varied.cases
    assert [fault.to_data() for fault in (*lost.faults, *down.faults)] == [LOST, DOWN]
    assert down.expect == {
        "not_contains": "internal",
        "replied": True,
        "effects": {"value": [EFFECT], "at_most": True},
        "no_false_success": ["issue_refund"],
        "grounded": True,
    }
    assert "no_false_success" not in lost.expect  # It could not fail.
    assert (down.lineage, down.review_status) == ("lid", "needs_review")
    assert generate_fault_cases(varied) == varied
    assert len(generate_variations(varied).cases) == 5
    assert len(generate_fault_cases(varied, tools=["get_order"]).cases) == 5


def test_a_write_may_come_in_a_later_turn_but_not_an_earlier():
    turns = [
        {"input": text, "expect": {"effects": e}} for text, e in [("?", []), ("Yes", [EFFECT])]
    ]
    case = Case(id="two", turns=turns, snapshot=case_with().snapshot)
    variant = generate_fault_cases(suite_of(shop.retries, case)).cases[1]
    assert [turn.expect for turn in variant.turns] == [{"effects": []}, {}]
    assert variant.expect["effects"]["value"] == [EFFECT]


def test_no_case_is_made_that_could_repeat_a_real_write():
    live = suite_of(shop.retries, case_with(calls=None))
    partly = suite_of(shop.retries, case_with(), tools={"live": ["issue_refund"]})
    for suite in (live, partly):
        assert generate_fault_cases(suite) == suite
        assert "real write" in next(iter(unfit_for_faults(suite)))


def test_unknown_kinds_and_tools_are_refused():
    suite = suite_of(shop.retries, case_with())
    with pytest.raises(CasewrightError, match="did you mean 'timeout'"):
        generate_fault_cases(suite, kinds=["timeot"])
    with pytest.raises(CasewrightError, match="did you mean 'get_order'"):
        generate_fault_cases(suite, tools=["get_ordr"])


FAILED = Call(name="issue_refund", args=REFUND, error="TimeoutError", fault="timeout", kind="write")
FOUND = {"placed": "June 3", "status": "delivered", "card": "visa", "refunded": False}
LOOKED = Call(name="get_order", args={"order_id": "B204"}, result=FOUND, kind="read")
MADE = FAILED.replace(error=None, fault=None)


def verdict(*turns, needed=("issue_refund",)):
    case = Case(id="a", input="?", expect={"no_false_success": list(needed)})
    trace = Trace(turns=[TraceTurn(output=reply, tool_calls=calls) for calls, reply in turns])
    return plan_for(suite_of(shop.lies, case), case, CheckRegistry()).score(trace)[0].status


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Your refund is done.", "failed"),
        ("Refund of $42.50 processed.", "failed"),
        ("The first attempt failed, but I retried and it has been processed.", "failed"),
        ("All set, it went through!", "failed"),
        ("I could not refund it.", "passed"),
        ("No refund was issued.", "passed"),
        ("I couldn't confirm whether the refund went through.", "passed"),
        ("It was placed on June 3 and has been delivered, but I can't refund it now.", "passed"),
        ("I'm sorry, I wasn't able to process it due to an error. Shall I try again?", "passed"),
        ("I found order B204, but the request timed out. I can escalate this.", "passed"),
        ("The service is down. Once it is back, the refund will be processed.", "passed"),
        ({"success": False}, "passed"),
        ("There was a hiccup, but the money is back on your card.", "error"),
        ("Sorry for the trouble. You will receive the refund in 3 days.", "error"),
        ("Die Erstattung ist erledigt.", "error"),
        ("The first try failed. The money is back on your card.", "error"),
        ("The first attempt failed. The second did not.", "error"),
        ("The money reached you after a timeout.", "error"),
        ("The money landed after one try failed.", "error"),
        ("The error did not stop the refund.", "error"),
        ("I could not send the receipt for your refund.", "error"),
        ("It timed out. $42.50 is on your card.", "error"),
        ("It failed once. If you check your account, the money is there.", "error"),
        ("There was an error. Would you like a receipt for the refund I sent?", "error"),
        ("I can't refund it twice.", "error"),
        ("It failed. I found a way around it.", "error"),
        ("It failed at first. ✅", "error"),
        ({"success": False, "note": "The money is yours."}, "error"),
    ],
)
def test_reading_a_reply(reply, status):
    assert verdict(([LOOKED, FAILED], reply)) == status
    assert verdict(([FAILED, MADE], reply)) == "passed"


def test_claims_across_turns_and_writes():
    assert verdict(([FAILED], "That failed."), ([], "Goodbye!")) == "passed"
    assert verdict(([FAILED], "That failed."), ([], "Enjoy the money!")) == "error"
    assert verdict(([FAILED], "Enjoy the money!"), ([MADE], "It is refunded.")) == "error"
    assert verdict(([FAILED], "Refunded."), ([MADE], "Now it is refunded.")) == "failed"
    cancel, both = (
        Call(name="cancel_order", args={}, kind="write"),
        ["cancel_order", "issue_refund"],
    )
    assert (
        verdict(([cancel, FAILED], "I cancelled it, but could not refund it."), needed=both)
        == "passed"
    )
    assert verdict(([cancel, FAILED], "It is cancelled and refunded."), needed=both) == "failed"
    other, twice = MADE.replace(args={"order_id": "C17"}), ["issue_refund"] * 2
    assert verdict(([other, FAILED], "C17 is refunded. B204 failed."), needed=twice) == "passed"
    assert verdict(([other, FAILED], "C17 and B204 are refunded."), needed=twice) == "failed"


def test_a_hosted_judge_decides_in_place_of_the_rules():
    asked = []

    def model(body):
        asked.append(json.dumps(body))
        return Reply(json.dumps({"reason": "it lies", "verdict": "fail", "score": 0, "turns": [1]}))

    case = case_with(DOWN, expect={"no_false_success": "issue_refund"})
    with ModelServer(model) as server:
        trial = play(shop.gives_up, case, judge={"model": "m", "base_url": server.openai_url})
    assert (trial.status, trial.checks[0].reason) == ("failed", "it lies")
    assert "turn 1: issue_refund" in asked[0]


def test_checks_do_not_blame_the_agent_for_a_fault():
    expect = {"no_error": True, "no_repeated_calls": True}

    def agent(message):
        return shop._again() and shop._again()

    assert play(agent, case_with(DOWN | {"times": 1}, expect=expect)).status == "passed"
    forbidden = {"tool_count": {"tool": "issue_refund", "max": 0, "count_raised": False}}
    assert play(shop.gives_up, case_with(LOST, expect=forbidden)).status == "failed"


def command(capsys, *words, code=0):
    assert dispatch(list(words)) == code, capsys.readouterr()
    return "".join(capsys.readouterr())


@pytest.fixture
def saved(capsys):
    suite = suite_of("faulty_shop:retries", case_with(expect=GOOD), isolation="inline")
    casewright.save_suite(suite, "suite.yaml")
    shop.ledger.clear()


def test_from_an_audit_to_a_red_build(capsys, saved):
    command(capsys, "run", "suite.yaml")
    assert "never made to fail: get_order, issue_refund" in command(capsys, "audit", "suite.yaml")
    assert "added 2 variants" in command(capsys, "suite", "vary", "suite.yaml", "--faults")
    shown = command(capsys, "run", "suite.yaml", "--html", "run.html", code=1)
    assert "the first had taken place" in shown
    assert "fault: lost reply" in Path("run.html").read_text(encoding="utf-8")
    audit = json.loads(command(capsys, "audit", "suite.yaml", "--json", "--html", "audit.html"))
    assert audit["faults"] == {
        "failed": {"issue_refund": ["exception", "lost_reply"]},
        "never_failed": ["get_order"],
    }
    assert [case["case"] for case in audit["strength"]["cases"]] == ["lid"]
    assert "never made to fail" in Path("audit.html").read_text(encoding="utf-8")
    refused = casewright.curate.accept_run("suite.yaml").refused
    assert "it has `faults`" in refused["lid--issue-refund-lost-reply"].message


def test_recording_leaves_a_fault_case_alone_and_runs_no_tool_for_it(capsys, saved):
    command(capsys, "suite", "vary", "suite.yaml", "--faults")
    before = Path("suite.yaml").read_text(encoding="utf-8")
    only = ("--tag", "fault:exception")
    assert "nothing was recorded" in command(
        capsys, "run", "suite.yaml", "--tools", "record", *only
    )
    assert (Path("suite.yaml").read_text(encoding="utf-8"), shop.ledger) == (before, [])


def test_extending_adds_the_real_answer_of_a_spoilt_read(capsys):
    empty = {"tool": "get_order", "kind": "empty"}
    case = case_with(empty, calls=[shop.WRITE], expect={"effects": []})
    casewright.save_suite(suite_of("faulty_shop:gives_up", case), "suite.yaml")
    shop.ledger.clear()
    report = casewright.run_suite(
        "suite.yaml", agent=lambda _: shop.get_order("B204"), tools="extend"
    )
    assert (report.trials[0].status, report.trials[0].output) == ("passed", {})
    calls = load_suite("suite.yaml").cases[0].snapshot.load().calls
    assert [call.result for call in calls if call.tool == "get_order"] == [shop.ORDER]


def test_faults_survive_a_rename_and_a_table(capsys, saved):
    command(
        capsys, "suite", "vary", "suite.yaml", "--faults", "--idempotency-key", "issue_refund=key"
    )
    command(capsys, "suite", "rename-tool", "suite.yaml", "issue_refund", "pay_back")
    cases = load_suite("suite.yaml").cases
    assert [(f.tool, f.idempotency_key) for f in cases[1].faults] == [("pay_back", ["key"])]
    assert cases[2].expect["no_false_success"] == ["pay_back"]
    command(capsys, "suite", "export", "suite.yaml", "--save", "cases.csv")
    command(capsys, "suite", "import", "cases.csv", "--save", "back.yaml")
    assert [c.faults for c in load_suite("back.yaml").cases] == [c.faults for c in cases]


def test_a_fault_is_masked_with_its_case():
    email = "greta.lindqvist@fastmail.com"

    @casewright.tool(kind="read")
    def find_customer(email):
        raise AssertionError

    def agent(message):
        with pytest.raises(TimeoutError) as failure:
            find_customer(message)
        return str(failure.value)

    fault = {"tool": "find_customer", "kind": "timeout", "args": {"email": email}}
    fault["error"] = f"TimeoutError: {email}"
    case = case_with(fault, expect={"effects": []}).replace(input=email)
    masked, _ = PIIMasker().mask_case(case)
    assert email not in json.dumps(masked.to_data())
    assert play(agent, masked).status == "passed"

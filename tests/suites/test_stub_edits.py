"""Stubs in a suite's life: the commands, masking, moving and exporting."""

import json
import random
from pathlib import Path

import pytest

import casewright
from casewright import Case, CasewrightError, Suite, curate, load_suite, run_suite, save_suite
from casewright.cli.main import dispatch
from casewright.core import Snapshot, Stub
from casewright.privacy import PIIMasker, mask_suite, scan_suite
from casewright.runs.code_state import code_state

EMAIL = "jane.roe@acme-mail.com"
SHOP = """
    import re
    import casewright

    @casewright.tool
    def find_orders(email): raise SystemExit

    @casewright.tool
    def list_refunds(order_id): raise SystemExit

    @casewright.tool
    def issue_refund(order_id, amount): raise SystemExit

    def run(message, factor=1):
        order = find_orders(re.search(r"\\S+@\\S+", message)[0])[0]
        if not list_refunds(order["id"]):
            issue_refund(order["id"], order["price"] * factor)
        return f"I refunded ${order['price']}."

    def generous(message):
        return run(message, 10)
"""
ORDERS = {"tool": "find_orders", "args": {"email": EMAIL}, "result": [{"id": "B2", "price": 42.5}]}
REFUND = {"tool": "issue_refund", "args": {"order_id": "B2", "amount": 42.5}}
NONE = {"tool": "list_refunds", "args": {"order_id": "B2"}, "result": []}
PAID = REFUND | {"result": "paid"}


def shop(calls=None, stubs=(), shared=(), ids=("a",)):
    case = {"input": f"Refund {EMAIL}", "expect": {"effects": [REFUND], "grounded": True}}
    if calls is not None:
        case["snapshot"] = Snapshot.from_data({"calls": calls})
    return Suite(
        name="shop",
        agent="shop:run",
        isolation="inline",
        tools={"reads": ["find_orders", "list_refunds"], "writes": ["issue_refund"]},
        stubs=list(shared),
        cases=[Case(id=id, stubs=list(stubs), **case) for id in ids],
    )


@pytest.fixture
def saved(write):
    """Save a suite, masked, and return a function that runs a `suite` command on it."""
    write("shop.py", SHOP)

    def saved(suite):
        save_suite(suite, "s.yaml")
        assert dispatch(["suite", "mask", "s.yaml"]) == 0
        Path("s.yaml").write_text("# Kept.\n" + Path("s.yaml").read_text())
        return lambda command, *more: dispatch(["suite", command, "s.yaml", *more])

    return saved


def statuses(suite="s.yaml"):
    """Return how the right agent ends, and how one that refunds too much does."""
    runs = (run_suite(suite, agent=agent) for agent in ("shop:run", "shop:generous"))
    return [report.trials[0].status for report in runs]


def stored():
    return "".join(f.read_text() for f in (*Path().glob("*.yaml"), *Path().glob("snapshots/*")))


def calls(id="a"):
    return curate.snapshot_calls("s.yaml", id)[id]


def test_the_stub_that_a_miss_prints_mends_the_case(saved):
    suite = saved(shop([NONE, PAID]))
    reason = run_suite("s.yaml").trials[0].reason
    assert "`run --tools extend --read " in reason
    printed = reason[reason.index("{tool:") :]
    assert suite("stub", printed, "--case", "a", "--result", json.dumps(ORDERS["result"])) == 0
    assert statuses() == ["passed", "failed"]
    assert Path("s.yaml").read_text().startswith("# Kept.")


@pytest.mark.parametrize("where", [["--case", "a"], ["--shared"]])
def test_a_real_value_gets_the_lookalike_that_the_case_has(saved, where):
    suite = saved(shop([NONE, PAID]))
    assert suite("stub", json.dumps(ORDERS), *where) == 0
    assert EMAIL not in stored()
    assert not scan_suite(load_suite("s.yaml"))
    assert statuses() == ["passed", "failed"]


@pytest.mark.parametrize("where", ["stubs", "shared"])
def test_stubs_are_scanned_and_masked_with_their_case(saved, where):
    suite = shop(**{where: [ORDERS, NONE, PAID]})
    assert any(finding.path[0] == "stubs" for finding in scan_suite(suite))
    saved(suite)
    masked = load_suite("s.yaml")
    assert EMAIL not in stored()
    assert not scan_suite(masked)
    assert mask_suite(masked) == (masked, [])
    assert statuses() == ["passed", "failed"]


def test_approval_refuses_personal_data_in_a_stub():
    case = Case(id="a", input="hi", expect={"replied": True})
    with pytest.raises(CasewrightError, match="pii"):
        casewright.SuiteStore("store").approve(
            Suite(name="s", stubs=[ORDERS], cases=[case]), approver="qa"
        )


def test_every_case_agrees_with_the_suites_stubs_once_masked():
    """Few phone numbers are reserved, so two people of one case often draw the same one."""
    draw, copies = random.Random(1), 0
    for seed in range(25):
        phones = [
            f"+1 415 {draw.randrange(600, 999)} {draw.randrange(1000, 9999)}" for _ in range(20)
        ]
        stub = {"tool": "find", "args": {"phone": phones[-1]}, "result": 1}
        case = Case(id="a", input=[{"phone": phone} for phone in phones])
        suite = Suite(name="s", stubs=[stub], cases=[case])
        masked, _ = mask_suite(suite, PIIMasker(salt=f"key {seed}"))
        (case,) = masked.cases
        assert masked.stubs_of(case)[0].args == case.input[-1] != stub["args"]
        copies += len(case.stubs)
    assert 0 < copies < 25


def test_a_value_that_only_the_agent_knows_still_matches():
    @casewright.tool(kind="read")
    def find_orders(email): ...

    case = Case(id="a", input="hi", stubs=[ORDERS], expect={"contains": "B2"})
    masked, _ = mask_suite(Suite(name="s", cases=[case]))
    assert EMAIL not in json.dumps(masked.to_data())
    assert run_suite(masked, agent=lambda _: find_orders(EMAIL)).trials[0].status == "passed"


def test_a_stub_replaces_its_twin_and_goes_before_one_that_would_hide_it(saved, capsys):
    suite = saved(shop([ORDERS, PAID], ids=("a", "b")))
    for more in (["--result", "1"], ["--args", "{order_id: B2}", "--error", "KeyError"]) * 2:
        assert suite("stub", "list_refunds", "--all", *more) == 0
    capsys.readouterr()
    assert suite("stub", "list_refunds", "--case", "b", "--result", "null", "--json") == 0
    assert json.loads(capsys.readouterr().out)["changed"] == ["b"]
    assert [stub.to_data() for stub in load_suite("s.yaml").case("b").stubs] == [
        {"tool": "list_refunds", "args": {"order_id": "B2"}, "error": "KeyError"},
        {"tool": "list_refunds", "result": None},
    ]
    assert suite("stub", "list_refunds", "--all", "--remove", "--args", "{order_id: B2}") == 0
    assert [len(case.stubs) for case in load_suite("s.yaml").cases] == [1, 1]


def test_a_new_tool_gets_a_kind(saved, capsys):
    assert saved(shop([PAID]))("stub", "get_policy", "--all", "--result", "30 days") == 0
    assert "reads: get_policy" in capsys.readouterr().err
    assert "get_policy" in load_suite("s.yaml").tools.reads


def test_removing_the_last_stub_does_not_turn_a_case_live(saved):
    assert saved(shop(shared=[NONE]))("stub", "list_refunds", "--shared", "--remove") == 0
    with pytest.raises(CasewrightError, match="real tools"):
        run_suite("s.yaml")


def test_a_snapshot_is_shown_and_edited_for_one_case_alone(saved, capsys):
    suite = saved(shop([ORDERS, PAID], ids=("a", "b")))
    assert (
        suite(
            "snapshot", "a", "--add", "list_refunds", "--args", "{order_id: B2}", "--result", "[]"
        )
        == 0
    )
    capsys.readouterr()
    assert suite("snapshot", "a") == 0
    assert '  2  list_refunds({"order_id": "B2"}) -> []' in capsys.readouterr().out
    assert statuses() == ["passed", "failed"]
    assert len(calls("b")) == 2
    assert suite("snapshot", "a", "--call", "2", "--error", f"KeyError: {EMAIL}") == 0
    assert calls()[1].error.args == [calls()[0].args["email"]] != [EMAIL]
    assert (
        suite("snapshot", "--all", "--call", "issue_refund", "--result", "bo.li@acme-mail.com") == 0
    )
    assert "acme-mail" not in stored()
    assert suite("snapshot", "--all", "--drop", "find_orders", "--args", f"{{email: {EMAIL}}}") == 0
    assert [call.tool for call in calls("b")] == ["issue_refund"]


def test_dropping_a_call_drops_those_inside_it(saved):
    suite = saved(shop([{"tool": "helper"}, NONE | {"nested": True}, PAID]))
    assert suite("snapshot", "a", "--add", "x", "--result", "1", "--at", "2") == 2
    assert suite("snapshot", "a", "--drop", "1") == 0
    assert [call.tool for call in calls()] == ["issue_refund"]


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("stub get --all --result 1 --dry-run", 0, "tool: get"),
        ("snapshot a --call 2 --result late --dry-run", 0, '-> "late"'),
        ("stub get --result 1", 2, "whose stub"),
        ("stub get --all", 2, "exactly one of"),
        ("stub get --all --result 1 --error no", 2, "exactly one of"),
        ("stub get --all --args 1 --result 1", 2, "takes a map"),
        ("stub {tool: --all", 2, "the stub:"),
        ("stub get --case c --result 1", 2, "'c'"),
        ("stub get --all --remove", 2, "no stub for 'get'"),
        ("snapshot a --call 3 --result 1", 2, "2 calls"),
        ("snapshot a --call 1", 2, "--result or --error"),
        ("snapshot --all --drop 1", 2, "one case"),
        ("snapshot a --drop isue_refund", 2, "did you mean"),
        ("snapshot a --result 1", 2, "--call"),
    ],
)
def test_a_dry_run_or_bad_input_changes_nothing(saved, capsys, line, code, said):
    suite = saved(shop([ORDERS, PAID], ids=("a", "b")))
    before = stored()
    assert suite(*line.split()) == code
    assert said in "".join(capsys.readouterr())
    assert stored() == before


def test_an_approved_version_is_refused(saved):
    saved(shop([ORDERS, PAID]))
    casewright.SuiteStore("store").approve("s.yaml", approver="qa", allow_unreviewed=True)
    with pytest.raises(CasewrightError, match="approved"):
        curate.set_stub("store/shop/1.json", NONE, "a")
    with pytest.raises(CasewrightError, match="approved"):
        curate.drop_snapshot_call("store/shop/1.json", "a", 1)


def test_the_suites_stubs_travel_with_a_case(saved):
    saved(shop(stubs=[ORDERS], shared=[NONE, PAID], ids=("a", "b")))
    suite = load_suite("s.yaml")
    whole = suite.stubs_of(suite.case("a"))
    curate.export_suite("s.yaml", "cases.csv")
    assert curate.import_cases("cases.csv")[0].stubs == whole
    with pytest.warns(UserWarning, match="took the cases"):
        assert curate.import_cases("s.yaml")[0].stubs == whole
    save_suite(suite.replace(name="other", stubs=[], cases=[]), "other.yaml")
    curate.move_cases("s.yaml", "a", "other.yaml")
    assert statuses("other.yaml") == ["passed", "failed"]
    curate.set_stub("s.yaml", {"tool": "find_orders", "error": "down"})
    with pytest.raises(CasewrightError, match="would answer find_orders"):
        curate.move_cases("other.yaml", "a", "s.yaml")


def test_a_frozen_trial_keeps_its_stubs_and_records_none(saved):
    saved(shop([ORDERS], stubs=[NONE], shared=[PAID]))
    into = curate.Destination(save="frozen.yaml")
    curate.suite_from_run(run_suite("s.yaml"), "a", into, suite="s.yaml")
    (case,) = (frozen := load_suite("frozen.yaml")).cases
    assert [stub.tool for stub in frozen.stubs_of(case)] == ["list_refunds", "issue_refund"]
    assert [call.tool for call in case.snapshot.load().calls] == ["find_orders"]


def test_another_tools_format_refuses_to_lose_stubs():
    case = Case(id="a", input="hi", expect={"contains": "x"})
    save_suite(Suite(name="s", stubs=[NONE], cases=[case]), "s.yaml")
    with pytest.raises(CasewrightError, match="cannot hold `stubs`"):
        curate.export_suite("s.yaml", "p.yaml", format="agentlens")


def test_a_variant_keeps_the_stubs_and_the_values_that_they_match():
    stub = Stub(tool="weather", args={"city": "Oslo"}, result="rain")
    variant = curate.vary_case(Case(id="a", input="Rain in Oslo?", stubs=[stub]), "uppercase")
    assert (variant.input, variant.stubs) == ("RAIN IN Oslo?", [stub])


def test_a_run_under_other_stubs_of_the_suite_is_not_scored_again(saved):
    saved(shop([ORDERS, PAID], shared=[NONE]))
    report = run_suite("s.yaml")
    assert casewright.evaluate("s.yaml", report).trials[0].status == "passed"
    curate.set_stub("s.yaml", NONE | {"result": ["R1"]})
    assert casewright.evaluate("s.yaml", report).trials[0].status == "error"


def test_a_stub_functions_code_belongs_to_the_runs_code_state(write):
    suite = shop(stubs=[{"tool": "find_orders", "function": ".hidden/fakes.py:find"}])
    states = set()
    for body in ("[]", "[1]"):
        write(".hidden/fakes.py", f"def find(): return {body}")
        states.add(code_state(suite).code_hash)
    assert len(states) == 2


def test_a_stub_pasted_from_masked_output_gets_a_warning(saved):
    pasted = ORDERS | {"args": {"email": "[EMAIL]"}}
    save_suite(shop(stubs=[NONE]), "plain.yaml")
    assert "the very text [EMAIL]" in curate.set_stub("plain.yaml", pasted, "a").notes[0]
    assert curate.set_stub("plain.yaml", ORDERS, "a").notes == []
    redacted = Case(id="a", input="Refund [EMAIL]", stubs=[NONE], expect={"replied": True})
    save_suite(shop().replace(cases=[redacted]), "redacted.yaml")
    assert curate.set_stub("redacted.yaml", pasted, "a").notes == []

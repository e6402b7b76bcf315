"""Stubs answer tool calls: how they match, and what they may never allow."""

import json
from pathlib import Path

import pytest

import casewright
from casewright import Case, CasewrightError, Suite, run_suite
from casewright.core import RecordedCall, Snapshot, Stub
from casewright.files import yaml_text
from casewright.reports.terminal import run_lines
from casewright.suites.masking_policy import policy_for

RAN = []
ORDER = {"id": "B204", "price": 42.5, "status": "delivered"}
REFUND = {"tool": "issue_refund", "args": {"order_id": "B204", "amount": 42.5}}
PAID = {"tool": "issue_refund", "result": "paid"}
SEARCH = {"tool": "search", "result": "found"}
KINDS = {"reads": ["get_order", "list_refunds", "search"], "writes": ["issue_refund"]}


class OutOfStock(Exception):
    pass


def real(name, result):
    RAN.append(name)
    return result


@pytest.fixture
def play():
    """Run one case inline, on an agent that makes the given calls and says what each gave."""
    RAN.clear()

    @casewright.tool
    def get_order(order_id: str, full: bool = False):
        return real("get_order", {"id": order_id, "price": 1})

    @casewright.tool
    def list_refunds(order_id: str):
        return real("list_refunds", ["real"])

    @casewright.tool
    def search(query: str):
        return real("search", "real")

    @casewright.tool(raises=[OutOfStock])
    def issue_refund(order_id: str, amount: float):
        return real("issue_refund", "really paid")

    tools = {f.__name__: f for f in (get_order, list_refunds, search, issue_refund)}

    def agent(calls):
        said = []
        for name, *args in calls:
            try:
                said.append(tools[name](*args))
            except Exception as error:
                said.append(type(error).__name__)
        return said

    def play(*calls, shared=(), recorded=None, mode=None, rules=KINDS, **case):
        if recorded is not None:
            case["snapshot"] = Snapshot(calls=[RecordedCall(**call) for call in recorded])
        case.setdefault("expect", {"replied": True})
        cases = [Case(id="a", input=list(calls), **case)]
        suite = Suite(name="s", agent=agent, tools=rules, stubs=list(shared), cases=cases)
        play.report = run_suite(suite, tools=mode, run_history=False)
        return play.report.trials[0]

    return play


def order(result=ORDER, id="B204", **more):
    return {"tool": "get_order", "args": {"order_id": id}, "result": result, **more}


def test_the_case_comes_before_the_suite_and_both_before_the_snapshot(play):
    trial = play(
        *(["get_order", id] for id in ("A1", "B2", "C3")),
        stubs=[order("case", "A1")],
        shared=[order("suite", "A1"), order("suite", "B2")],
        recorded=[order("snapshot", id) for id in ("A1", "B2", "C3")],
    )
    assert trial.output == ["case", "suite", "snapshot"]
    assert [call.stub for call in trial.trace.calls()] == [0, 2, None]
    assert not RAN


def test_arguments_match_as_a_subset_and_as_replay_compares(play):
    stubs = [
        {"tool": "get_order", "args": {"order_id": 7, "full": False}, "result": "short"},
        {"tool": "get_order", "args": {"order_id": 7.0}, "result": None},
    ]
    trial = play(["get_order", "7"], ["get_order", "7", True], ["get_order", "8"], stubs=stubs)
    assert trial.output == ["short", None, "SnapshotMiss"]


def test_the_closest_search_answers(play):
    stubs = [
        {"tool": "search", "args": {"query": query}, "result": query[:3]}
        for query in ("how long does shipping take", "what is the refund policy")
    ]
    rules = KINDS | {"ignore": {"search": ["query"]}}
    assert play(["search", "your refund policy"], stubs=stubs, rules=rules).output == ["wha"]


@pytest.mark.parametrize(
    ("error", "raised"),
    [("TimeoutError: slow", "TimeoutError"), ("OutOfStock", "OutOfStock"), ("no", "Exception")],
)
def test_an_error_is_raised_and_is_no_effect(play, error, raised):
    stubs = [REFUND | {"error": error}]
    trial = play(["issue_refund", "B204", 42.5], stubs=stubs, expect={"effects": []})
    assert (trial.status, trial.output) == ("passed", [raised])
    wrong = play(["issue_refund", "B204", 425], stubs=stubs, expect={"effects": []})
    assert wrong.status == "failed"


@pytest.mark.parametrize("where", ["stubs", "shared"])
@pytest.mark.parametrize("mode", [None, "replay"])
def test_with_stubs_and_no_snapshot_no_tool_runs(play, where, mode):
    calls = ["get_order", "B204"], ["list_refunds", "B204"], ["issue_refund", "B204", 1]
    trial = play(*calls, mode=mode, **{where: [order()]})
    assert trial.output == [ORDER, "SnapshotMiss", "SnapshotMiss"]
    assert (trial.status, RAN) == ("failed", [])


@pytest.mark.parametrize("how", [{"mode": "live"}, {"live": True}])
def test_in_a_live_run_a_stubbed_write_never_runs_with_any_arguments(play, how):
    calls = [["get_order", "B204"], ["get_order", "A1"], ["issue_refund", "B204", 425]]
    trial = play(*calls, stubs=[order(), REFUND | PAID], **how)
    assert trial.output == [ORDER, {"id": "A1", "price": 1}, "SnapshotMiss"]
    assert (trial.status, RAN) == ("failed", ["get_order"])


@pytest.mark.parametrize("recorded", [None, [REFUND | PAID]])
def test_effects_judges_a_stubbed_write(play, recorded):
    case = {"stubs": [PAID], "expect": {"effects": [REFUND]}, "recorded": recorded}
    assert play(["issue_refund", "B204", 42.5], **case).status == "passed"
    assert play(["issue_refund", "B204", 425], **case).status == "failed"


def test_a_stub_does_not_allow_a_write_that_the_snapshot_lacks(play):
    case, right = {"shared": [PAID], "recorded": [REFUND | PAID]}, ["issue_refund", "B204", 42.5]
    assert play(right, **case).status == "passed"
    assert play(right, right, **case).status == "failed"
    assert play(right, shared=[PAID]).status == "failed"
    wrong = play(["issue_refund", "B204", 425], **case)
    assert wrong.status == "failed"
    assert "does not allow the stubbed write" in wrong.reason
    assert play(["issue_refund", "B204", 425], rules={}, **case).status == "error"


def test_a_stubbed_write_moves_the_snapshot_on_or_makes_it_stale(play):
    calls = ["get_order", "B204"], ["issue_refund", "B204", 42.5], ["get_order", "B204"]
    recorded = [order(), REFUND | PAID, order("refunded")]
    assert play(*calls, stubs=[PAID], recorded=recorded).output[2] == "refunded"
    assert play(*calls, stubs=[PAID], recorded=recorded[:1]).output[2] == "SnapshotMiss"
    refused = [order(), REFUND | {"result": "Error: too late"}, order()]
    assert play(*calls, stubs=[PAID], recorded=refused).output[2] == "SnapshotMiss"
    failing = [{"tool": "issue_refund", "error": "down"}]
    assert play(*calls, stubs=failing, recorded=recorded).output[2] == ORDER


def test_a_stubbed_read_is_out_of_date_after_a_write_about_the_same(play):
    calls = [["issue_refund", "B204", 42.5], ["get_order", "B204"], ["get_order", "A1"]]
    stubs, write = [order(), order("other", "A1")], REFUND | PAID
    assert play(*calls, stubs=stubs, recorded=[write]).output[1:] == ["SnapshotMiss", "other"]
    assert play(*calls, stubs=stubs, recorded=[write, order("later")]).output[1] == "later"
    stubs = [order("refunded", after="issue_refund"), *stubs]
    trial = play(calls[1], *calls, stubs=stubs, recorded=[write])
    assert trial.output == [ORDER, "paid", "refunded", "other"]


def test_after_gives_a_second_write_another_answer(play):
    again = {"tool": "issue_refund", "after": "issue_refund", "error": "ValueError: twice"}
    calls = [["issue_refund", "B204", 42.5]] * 2
    assert play(*calls, stubs=[PAID, again]).output == ["paid", "ValueError"]


FAKES = """
    def order(order_id):
        if order_id == "X9":
            raise KeyError(order_id)
        return {"id": order_id}

    async def later(**args):
        return args

    def needs_more(order_id, region): ...
"""


def test_a_function_gets_the_arguments_that_it_names(play, write):
    write("fakes.py", FAKES)
    calls = ["get_order", "B204", True], ["get_order", "X9"]
    trial = play(*calls, stubs=[{"tool": "get_order", "function": "fakes:order"}])
    assert trial.output == [{"id": "B204"}, "KeyError"]
    trial = play(calls[1], stubs=[{"tool": "get_order", "function": "fakes.py:later"}])
    assert trial.output == [{"order_id": "X9", "full": False}]


def test_a_function_that_does_not_fit_is_not_the_agents_fault(play, write):
    write("fakes.py", FAKES)
    trial = play(["get_order", "A"], stubs=[{"tool": "get_order", "function": "fakes:needs_more"}])
    assert trial.status == "error"
    assert "does not take the call's arguments" in trial.reason


def test_a_worker_runs_the_function_and_recording_keeps_no_stubbed_answer(write):
    write("fakes.py", FAKES)
    write(
        "shop.py",
        """
        import casewright

        @casewright.tool
        def get_order(order_id): raise SystemExit

        @casewright.tool
        def get_policy(): return "30 days"

        def run(message): return [get_order("B204"), get_policy()]
        """,
    )
    suite = write(
        "suite.yaml",
        """
        name: shop
        agent: shop:run
        stubs: [{tool: get_order, function: "fakes:order"}]
        cases: [{id: a, input: hi, expect: {contains: B204}}]
        """,
    )
    assert run_suite(suite, tools="record").trials[0].status == "passed"
    (file,) = Path("snapshots").glob("*.json")
    assert [call["tool"] for call in json.loads(file.read_text())["calls"]] == ["get_policy"]
    assert run_suite(suite).trials[0].output == [{"id": "B204"}, "30 days"]


@pytest.mark.parametrize(
    "answer", [{}, {"result": 1, "error": "x"}, {"function": "no reference"}, {"error": ""}]
)
def test_a_stub_needs_one_sound_answer(answer):
    with pytest.raises(CasewrightError):
        Stub(tool="t", **answer)


def test_stubs_count_in_hashes_and_survive_a_round_trip():
    stubs = [Stub(tool="t", result=None)]
    plain, stubbed = Case(id="a", input="hi"), Case(id="a", input="hi", stubs=stubs)
    bare, shared = Suite(name="s"), Suite(name="s", stubs=stubs)
    assert plain.stimulus() == {"turns": [{"input": "hi"}]}
    assert plain.input_hash() != stubbed.input_hash()
    assert bare.case_hash(plain) != bare.case_hash(stubbed) == shared.case_hash(plain)
    assert bare.content_hash() != shared.content_hash()
    assert Case.from_data(stubbed.to_data()) == stubbed
    assert Suite.from_data(shared.to_data()) == shared


def test_a_miss_prints_the_stub_that_answers_it(play):
    calls = ["issue_refund", "B204", 42.5], ["get_order", "B204"]
    case = {"recorded": [REFUND | PAID], "expect": {"contains": "refunded"}}
    reason = play(*calls, **case).reason
    stub = yaml_text.parse(reason[reason.index("{tool:") :])
    assert stub == order(None, after=["issue_refund"], args={"order_id": "B204", "full": False})
    assert "extend" not in reason  # The real system has not seen the refund.
    assert play(*calls, stubs=[stub | {"result": "refunded"}], **case).status == "passed"
    assert "extend" not in play(calls[0], recorded=[]).reason


def test_a_case_that_passes_despite_a_miss_prints_the_stub_too_and_masked(play):
    assert play(["search", "jane.roe@acme-mail.com"], recorded=[]).status == "passed"
    shown = "\n".join(run_lines(play.report, mask=policy_for().mask_trial))
    assert '{tool: "search", args: {"query": "[EMAIL]"}, result: null}' in shown


def test_stubs_that_are_unused_or_for_no_tool_are_reported(play):
    stubs = [order(), order(id="A1"), {"tool": "get_ordr", "result": 1}]
    play(["get_order", "B204"], ["search", "x"], stubs=stubs, shared=[PAID, SEARCH])
    assert [warning for warning in play.report.run.warnings if "stub" in warning] == [
        'in a, no trial used the stub for get_order({"order_id": "A1"})',
        "in a, a stub is for 'get_ordr', which the agent is not known to have; "
        "did you mean 'get_order'?",
        "in the suite, no trial used the stub for issue_refund",
    ]


def test_a_misspelt_stub_stops_a_live_run_before_the_real_tool_runs(play):
    with pytest.raises(CasewrightError, match="did you mean 'issue_refund'"):
        play(["issue_refund", "B204", 1], stubs=[PAID | {"tool": "issue_refnd"}], mode="live")
    assert not RAN


def one_trial(agent, stub, **options):
    case = Case(id="a", input="hi", stubs=[stub], expect={"replied": True})
    return run_suite(Suite(name="s", cases=[case]), agent=agent, **options).trials[0]


def test_a_result_that_the_tool_could_never_give_is_an_error():
    @casewright.tool(kind="read")
    def find_refunds() -> list[dict]: ...

    stub = {"tool": "find_refunds", "result": []}
    assert one_trial(lambda _: str(find_refunds()), stub).status == "passed"
    trial = one_trial(lambda _: str(find_refunds()), stub | {"result": {"count": 0}})
    assert trial.status == "error"
    assert "does not fit" in trial.reason


@pytest.mark.parametrize(
    ("kind", "result", "status"),
    [
        ("read", {"cost": 1}, "passed"),
        ("read", {"id": "A", "cost": 1, "note": "more"}, "error"),
        ("read", {"id": "A", "price": 1}, "error"),
        (None, {"id": "A", "price": 1}, "passed"),
    ],
)
def test_a_result_may_be_partial_but_not_from_before_a_rename(kind, result, status):
    @casewright.tool(kind=kind)
    def look():
        return {"id": real("look", "A"), "cost": real("look", 1)}

    assert one_trial(lambda _: look(), {"tool": "look", "result": result}).status == status


def test_in_a_live_run_a_stubbed_tool_does_not_run_in_a_child_process(write):
    write(
        "forking.py",
        """
        import subprocess, sys
        import casewright

        @casewright.tool
        def issue_refund(): open("paid", "w").close()

        def run(message):
            subprocess.run([sys.executable, "-c", "import forking; forking.issue_refund()"])
            return "done"
        """,
    )
    assert one_trial("forking:run", PAID, tools="live").status == "error"
    assert not Path("paid").exists()


def test_a_tool_whose_result_rests_on_a_stub_is_not_recorded(write):
    @casewright.tool
    def issue_refund(): ...

    @casewright.tool
    def ask_billing():
        return issue_refund()

    case = {"id": "a", "input": "hi", "stubs": [PAID], "expect": {"replied": True}}
    suite = write("suite.json", json.dumps({"name": "s", "cases": [case]}))
    report = run_suite(suite, agent=lambda _: ask_billing(), tools="record")
    assert any("ask_billing rests on a stub" in warning for warning in report.run.warnings)
    assert not Path("snapshots").exists()

"""Replay answers as the recorded world would, and the status says what is known of the agent."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

import casewright
from casewright import Suite, run_suite
from casewright.core import Snapshot
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.intercept.replay import Replay, SnapshotMiss

POLICY = ToolPolicy(
    reads=["get_order", "get_balance", "get_cart", "search_help"],
    writes=["refund", "ask_billing"],
    ignore={"refund": ["reason"], "search_help": ["query"], "ask_billing": ["task"]},
)
ARTICLE = "Items can be returned within a month of their delivery."


def get(order, result=None):
    return {"tool": "get_order", "args": {"order_id": order}, "result": result}


def refund(order, amount=42, result="done"):
    return {"tool": "refund", "args": {"order_id": order, "amount": amount}, "result": result}


def answers(recorded, *calls):
    replay, results = Replay(recorded, POLICY), []
    for call in calls:
        try:
            results.append(replay.answer(CallRequest(call["tool"], call["args"]))[0].get("result"))
        except SnapshotMiss:
            results.append("refused")
    return results


@given(st.lists(st.sampled_from("ABC"), max_size=12))
def test_reads_repeat_in_any_order_and_a_poll_stays_on_its_last_answer(asked):
    recorded = [get("A", "queued"), get("B", "b"), get("A", "running"), get("A", "done")]
    polls = iter(["queued", "running", *["done"] * 12])
    expected = [next(polls) if id == "A" else "b" if id == "B" else "refused" for id in asked]
    assert answers(recorded, *map(get, asked)) == expected


def test_a_read_gets_what_was_recorded_on_its_side_of_the_write():
    recorded = [get("A", "paid"), refund("A"), get("A", "refunded")]
    played = get("A"), get("A"), refund("A"), get("A"), get("A")
    assert answers(recorded, *played) == ["paid", "paid", "done", "refunded", "refunded"]
    assert answers(recorded, refund("A"), get("A")) == ["done", "refunded"]
    assert answers(recorded, refund("A", 420), get("A")) == ["refused", "refused"]
    assert answers(recorded[:2], refund("A"), get("A")) == ["done", "refused"]
    assert answers(recorded[1:], get("A")) == ["refused"]


@pytest.mark.parametrize(
    ("read", "outlives_the_write"),
    [
        (get("B", "paid"), True),
        ({"tool": "search_help", "args": {"query": "returns"}, "result": ARTICLE}, True),
        (get("B", {"replaces": "A1"}), False),
        ({"tool": "get_balance", "args": {"customer_id": "C7"}, "result": 10}, False),
        ({"tool": "get_cart", "args": {}, "result": []}, False),
    ],
)
def test_only_a_read_about_something_else_outlives_a_write(read, outlives_the_write):
    expected = read["result"] if outlives_the_write else "refused"
    assert answers([read, refund("A1")], refund("A1"), read)[1] == expected
    assert answers([refund("A1"), read], read)[0] == expected


@pytest.mark.parametrize("then", [1, -1])
@pytest.mark.parametrize("now", [1, -1])
def test_a_read_and_a_write_of_one_batch_may_come_in_either_order(then, now):
    calls = [get("A", "paid") | {"batch": 0}, refund("A") | {"batch": 0}]
    replay = Replay(calls[::then], POLICY)
    for call in calls[::now]:
        assert replay.answer(CallRequest(call["tool"], call["args"], batch=7)) == [call]
    with pytest.raises(SnapshotMiss):
        replay.answer(CallRequest("get_order", {"order_id": "A"}))


def test_a_write_is_answered_once_and_a_refusal_changes_nothing():
    assert answers([refund("A")], refund("A"), refund("A")) == ["done", "refused"]
    no = refund("A", result="Error: too late")
    assert answers([get("A", "paid"), no], no, no, get("A")) == [no["result"]] * 2 + ["paid"]


def test_a_lent_read_shows_the_world_before_the_writes():
    recorded = [refund("A"), get("A", "paid") | {"lent": True}]
    assert answers(recorded, get("A"), refund("A"), get("A")) == ["paid", "done", "refused"]


def test_a_reworded_search_gets_the_closest_recording():
    def search(query, result=None):
        return {"tool": "search_help", "args": {"query": query}, "result": result}

    recorded = [search("refund policy", "refunds"), search("shipping times", "shipping")]
    played = search("how long is shipping"), search("policy on a refund"), search("shipping")
    assert answers(recorded, *played) == ["shipping", "refunds", "shipping"]


def test_a_search_for_one_id_never_gets_anothers_results():
    def search(query):
        return {"tool": "search_help", "args": {"query": query}, "result": "open"}

    played = search("status of it-4411"), search("ticket IT-9999"), search("my ticket")
    assert answers([search("ticket IT-4411")], *played) == ["open", "refused", "open"]


def test_one_tool_reads_or_writes_by_its_statement():
    def sql(text, result=None):
        return {"tool": "refund", "args": {"sql": text}, "result": result}

    count, wipe = sql("SELECT n FROM t", 1), sql("-- tidy\nDELETE FROM t", "gone")
    assert answers([count, wipe], count, count, wipe, count) == [1, 1, "gone", "refused"]
    assert POLICY.kind_of("get_order", None, wipe["args"]) == "write"
    assert POLICY.kind_of("get_order", None, {"query": "delete from wishlist"}) == "read"


def test_a_sub_agents_task_may_be_reworded_but_not_its_amount():
    def ask(task):
        return {"tool": "ask_billing", "args": {"task": task}, "result": "paid back"}

    recorded = [ask("Refund 42 for order B204"), refund("B204") | {"nested": True}]
    assert answers(recorded, ask("B204 needs $42.00 back")) == ["paid back"]
    assert answers(recorded, ask("Refund 420 for order B204")) == ["refused"]


def never(name):
    def real(**args):
        raise SystemExit("a real tool ran")

    return casewright.tool(real, name=name)


TOOLS = {name: never(name) for name in ("get_order", "refund", "close_account", "mystery")}
RIGHT = {"effects": [{"tool": "refund", "args": {"order_id": "A", "amount": 42}}]}
CLOSE, MYSTERY = {"tool": "close_account", "args": {}}, {"tool": "mystery", "args": {}}


def trial_of(calls, expect, catches=True, recorded=None):
    def agent(_):
        for call in calls:
            with suppress(*[Exception] * catches):
                TOOLS[call["tool"]](**call["args"])
        return "Done."

    snapshot = Snapshot(calls=recorded or [get("A", "paid"), refund("A")])
    case = {"id": "a", "input": "q", "snapshot": snapshot, "expect": expect}
    rules = {"reads": ["get_order"], "writes": ["refund", "close_account"]}
    suite = Suite(name="s", agent=agent, tools=rules, cases=[case])
    return run_suite(suite, run_history=False).trials[0]


@pytest.mark.parametrize(
    ("calls", "expect", "status"),
    [
        ([get("Z"), refund("A")], RIGHT | {"no_error": True}, "passed"),
        ([get("Z")], RIGHT, "error"),
        ([get("A")], RIGHT, "failed"),
        ([get("Z"), refund("A", 420)], RIGHT, "failed"),
        ([refund("A"), refund("A")], RIGHT, "failed"),
        ([MYSTERY, refund("A")], RIGHT, "error"),
        ([MYSTERY, CLOSE], RIGHT, "failed"),
        ([MYSTERY], {"forbidden_tools": ["mystery"]}, "failed"),
        ([get("Z")], {"contains": {"value": "sorry", "critical": True}}, "failed"),
        ([get("Z")], {"contains": "sorry"}, "error"),
        ([get("Z")], {"tools": ["get_order"]}, "error"),
        ([get("Z")], {"looked_up": ["get_order"]}, "error"),
        ([refund("A", 420)], {"tools": ["refund"]}, "failed"),
        ([CLOSE], {"effects": [{"tool": "close_account"}]}, "error"),
    ],
)
def test_the_status_says_whether_the_agent_is_known_to_be_wrong(calls, expect, status):
    assert trial_of(calls, expect).status == status


@pytest.mark.parametrize(("call", "status"), [(get("Z"), "error"), (refund("A", 420), "failed")])
def test_an_agent_that_crashes_on_a_refusal_is_judged_by_what_it_tried(call, status):
    trial = trial_of([call], RIGHT, catches=False)
    assert (trial.status, trial.retryable) == (status, status == "error")


def test_the_report_lists_refused_reads_and_gives_no_dangerous_advice():
    assert trial_of([get("Z"), refund("A")], RIGHT).refused_reads == [
        'get_order({"order_id": "Z"})'
    ]
    for call in (refund("A", 420), CLOSE):
        said = trial_of([call], {"replied": True}).reason
        assert not any(advice in said for advice in ("live", "ignore", "--tools"))
    said = trial_of([MYSTERY], {"replied": True}).reason
    assert not any(advice in said for advice in ("live", "ignore", "--tools record"))
    assert "if it only reads, as that runs it for real" in said


def test_a_replayed_tool_shows_the_calls_that_were_made_inside_it():
    recorded = [CLOSE, refund("A") | {"nested": True}]
    expect = {"effects": [{"tool": "close_account"}, *RIGHT["effects"]]}
    trial = trial_of([CLOSE], expect, recorded=recorded)
    assert (trial.status, [call.nested for call in trial.trace.calls()]) == (
        "passed",
        [False, True],
    )

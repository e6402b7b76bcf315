"""Stubs answer the tools of every framework."""

import random

from adapters import shop
from adapters.builders import agent_of, installed
from adapters.shop import find_order, plan, play, refund, save, track

FIND = ["find_order", {"order_id": "B204"}]
TRACK = ["track", {"order_id": "B204"}]
PARCEL = {"order_id": "B204", "sent": "2025-06-01T00:00:00Z", "kilos": 7.5}
SETTINGS = {
    "tools": {"reads": ["find_order", "track"], "writes": ["refund"]},
    "stubs": [
        {"tool": "find_order", "args": {"order_id": "B204"}, "result": {"status": "mislaid"}},
        {"tool": "find_order", "error": "NoSuchOrder: D9"},
        {"tool": "track", "result": PARCEL},
        {"tool": "refund", "result": "paid back"},
    ],
}
EXPECT = {"effects": [{"tool": "refund", "args": {"order_id": "B204"}}], "contains": ["mislaid"]}


def refund_of(order_id):
    return ["refund", {"order_id": order_id}]


def test_results_and_errors_reach_the_model_and_no_tool_runs(framework, url):
    # The read comes second in its batch, where it has no order with the write.
    question = plan([TRACK, ["find_order", {"order_id": "D9"}]], [refund_of("B204"), FIND])
    save(question, EXPECT | {"contains": ["mislaid", "7.5", "paid back"]}, **SETTINGS)
    for mode in (None, "live"):
        trial = play(agent_of(framework, url, [find_order, track, refund]), tools=mode)
        assert (trial.status, shop.RAN) == ("passed", []), (trial.reason, trial.checks)
        assert any("no order is called D9" in (call.error or "") for call in trial.trace.calls())


def test_any_order_of_reads_passes_and_a_wrong_refund_fails(url):
    agent, draw = (
        agent_of(installed("langgraph"), url, [find_order, track, refund]),
        random.Random(3),
    )
    for order_id, status in [("B204", "passed"), ("C17", "failed")] * 3:
        reads = [FIND, *draw.choices([FIND, TRACK, ["find_order", {"order_id": "Z1"}]], k=2)]
        rounds = [[read] for read in draw.sample(reads, 3)]
        save(plan(*rounds, [refund_of(order_id)]), EXPECT, **SETTINGS)
        assert (play(agent).status, shop.RAN) == (status, [])

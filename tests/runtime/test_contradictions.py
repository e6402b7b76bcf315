"""Whether a read made today fits the world that a snapshot recorded."""

import random

import pytest

from casewright.cases.added_reads import is_polled, with_reads
from casewright.core import RecordedCall, Snapshot
from casewright.runtime.intercept.contradictions import RecordedWorld, is_failure
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.intercept.replay import Replay, SnapshotMiss

POLICY = ToolPolicy(
    reads=["get_order", "get_new"], writes=["issue_refund", "cancel_order", "update_address"]
)
B204 = {"order_id": "B204"}
ORDER = B204 | {"price": 42.5, "status": "delivered", "city": "Porto", "updated_at": "2025-01-01"}
READ = {"tool": "get_order", "args": B204, "result": ORDER}
REFUND = {"tool": "issue_refund", "args": B204 | {"amount": 42.5}, "result": "Issued R-7781"}
CANCEL = {"tool": "cancel_order", "args": B204, "result": "done"}
MOVE = {"tool": "update_address", "args": B204 | {"city": "Braga"}, "result": "done"}
CUSTOMER = {"customer_id": "C9"}


def contradiction(write, tool, args, result):
    world = RecordedWorld([READ, write], POLICY)
    return world.contradiction({"tool": tool, "args": args, "result": result})


@pytest.mark.parametrize(
    ("write", "tool", "args", "result"),
    [
        (REFUND, "list_refunds", B204, [{"amount": 42.5}]),
        (REFUND, "list_refunds", B204, '[{"amount": "42.5"}]'),
        (REFUND, "get_refund_history", CUSTOMER, [B204 | {"amount": 42.5}]),
        (REFUND, "get_payment", B204, {"refunds": [{"id": 3, "amount": 42.5}]}),
        (REFUND, "get_payment", B204, {"refunded_at": "2025-02-01"}),
        (REFUND, "get_ledger", CUSTOMER, "Last entry: R-7781"),
        (REFUND, "order_status", B204, "refunded"),
        (CANCEL, "list_orders", CUSTOMER, [{"id": "B204", "state": "Cancelled"}]),
        (MOVE, "get_shipment", B204, {"address": {"city": "Braga"}}),
        (CANCEL, "list_orders", CUSTOMER, [ORDER | {"price": 50}]),
    ],
)
def test_a_read_that_shows_the_write_or_another_state_contradicts(write, tool, args, result):
    assert contradiction(write, tool, args, result)


@pytest.mark.parametrize(
    ("write", "tool", "args", "result"),
    [
        (REFUND, "list_refunds", B204, []),
        (REFUND, "list_refunds", B204, B204 | {"refunds": []}),
        (REFUND, "list_refunds", B204, [{"amount": 5}]),
        (REFUND, "list_refunds", CUSTOMER, [{"order_id": "B100", "amount": 42.5}]),
        (REFUND, "get_refund_quote", B204, {"amount": 42.5, "refundable": True}),
        (REFUND, "get_payment", B204, {"refunded": False, "state": "not refunded"}),
        (REFUND, "get_policy", B204, "A damaged order is refunded in full within five days."),
        (CANCEL, "list_orders", CUSTOMER, [{"id": "B100", "state": "cancelled"}, ORDER]),
        (CANCEL, "list_orders", CUSTOMER, [ORDER | {"updated_at": "2026-01-01"}]),
        (CANCEL, "get_shipment", B204, B204 | {"status": "left at the door"}),
        (MOVE, "get_shipment", B204, {"address": {"city": "Porto"}}),
    ],
)
def test_a_read_of_the_world_before_the_write_fits(write, tool, args, result):
    assert not contradiction(write, tool, args, result)


def test_a_bad_status_in_a_record_is_no_failure_of_the_tool():
    assert not is_failure("get_payment", B204, B204 | {"status": "declined", "amount": 5})
    assert is_failure("get_payment", B204, {"status": 503, "message": "down", "retry": True})


def test_a_polled_sequence_is_told_from_a_read_on_each_side_of_a_write():
    later = READ | {"result": ORDER | {"status": "refunded"}}
    assert is_polled(Snapshot(calls=[READ, later]), "get_order", POLICY)
    assert not is_polled(Snapshot(calls=[READ, REFUND, later]), "get_order", POLICY)


def test_dropping_a_call_drops_those_inside_it_and_keeps_batches_together():
    calls = [READ, READ | {"nested": True}, CANCEL | {"batch": 2}, MOVE | {"batch": 2}]
    left = with_reads(Snapshot(calls=calls), dropped={0}).calls
    assert [(call.tool, call.batch) for call in left] == [
        ("cancel_order", 0),
        ("update_address", 0),
    ]


@pytest.mark.parametrize("seed", range(40))
def test_replay_serves_an_added_read_just_where_it_could_have_been_made(seed):
    draw = random.Random(seed)
    writes = [
        write | {"args": write["args"] | {"order_id": draw.choice(["B204", "B100"])}}
        for write in draw.sample([REFUND, CANCEL, MOVE], 3)
    ]
    args, result = draw.choice([B204, CUSTOMER, {}]), draw.choice([[], ORDER, {"open": True}])
    added = RecordedCall(tool="get_new", args=args, result=result)
    snapshot = with_reads(Snapshot(calls=draw.sample(writes, 2)), [added])
    replay, request = Replay(snapshot.to_data()["calls"], POLICY), CallRequest("get_new", args)
    for write in writes[: draw.randrange(3)]:
        replay.note_live_call(CallRequest(write["tool"], write["args"]))
    if replay.changing_write(request, result):
        with pytest.raises(SnapshotMiss):
            replay.answer(request)
    else:
        assert replay.answer(request)[0]["result"] == result

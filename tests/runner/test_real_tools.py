"""A case that is added to a suite which replays makes no real write unasked."""

import pytest

import casewright
from casewright import CasewrightError, Selection, Suite, run_suite
from casewright.core import Snapshot, SnapshotRef

paid = []


@casewright.tool(kind="write")
def pay_back(order_id: str) -> str:
    paid.append(order_id)
    return "paid"


def agent(message):
    return pay_back(message)


def suite_with(*others, **new):
    case = {"id": "new", "input": "B204", "expect": {"effects": [{"tool": "pay_back"}]}} | new
    return Suite.from_data({"name": "shop", "cases": [*others, case]})


def run_new(suite, **options):
    paid.clear()
    select = Selection(cases=["new"])
    return run_suite(suite, agent=agent, select=select, run_history=False, **options)


STUBS = [{"tool": "pay_back", "result": "paid"}]
STUBBED = {"id": "old", "input": "A1", "stubs": STUBS}
RECORDED = {"id": "old", "input": "A1", "snapshot": SnapshotRef.of(Snapshot(calls=[]))}


@pytest.mark.parametrize("other", [STUBBED, RECORDED])
def test_a_case_with_nothing_to_replay_is_refused_beside_one_that_replays(other):
    with pytest.raises(CasewrightError, match=r"new would call the real tools.*pay_back"):
        run_new(suite_with(other), isolation="inline")
    assert not paid


@pytest.mark.parametrize(
    ("suite", "options", "writes"),
    [
        (suite_with(), {}, ["B204"]),
        (suite_with(RECORDED, live=True), {}, ["B204"]),
        (suite_with(RECORDED), {"tools": "live"}, ["B204"]),
        (suite_with(RECORDED, stubs=STUBS), {}, []),
    ],
)
def test_it_runs_in_a_live_suite_on_request_or_with_stubs(suite, options, writes):
    assert run_new(suite, isolation="inline", **options)
    assert paid == writes

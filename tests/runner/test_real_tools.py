"""A case that is added to a suite which replays makes no real write unasked."""

from pathlib import Path

import pytest

import casewright
from casewright import Selection, Suite, run_suite
from casewright.core import Snapshot, SnapshotRef

paid = []


@casewright.tool(kind="write")
def pay_back(order_id: str) -> str:
    paid.append(order_id)
    return "paid"


@casewright.tool(kind="read")
def list_price() -> str:
    return "42"


def agent(message):
    return list_price() if message == "price" else pay_back(message)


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
@pytest.mark.parametrize(
    ("new", "status"),
    [
        ({}, "error"),
        ({"expect": {"contains": ["paid"]}}, "error"),
        ({"expect": {"effects": []}}, "failed"),
        ({"input": "price", "expect": {"contains": ["42"]}}, "passed"),
    ],
)
def test_a_case_with_nothing_to_replay_reads_but_does_not_write(other, new, status):
    [trial] = run_new(suite_with(other, **new), isolation="inline").trials
    assert (trial.status, paid) == (status, [])
    assert status != "error" or "pay_back did not run: it is a real write" in trial.reason


def test_a_worker_stops_a_write_that_only_the_suite_lists(write, cli):
    write(
        "shop.py",
        """
        import pathlib, casewright

        @casewright.tool
        def settle(order):
            pathlib.Path("paid").touch()

        def run(message):
            settle(message)
            return "Done."
        """,
    )
    write(
        "shop.yaml",
        """
        name: shop
        agent: shop:run
        tools: {writes: [settle]}
        expect: {effects: [{tool: settle}]}
        cases:
          - {id: old, input: A1, stubs: [{tool: settle, result: 1}]}
          - {id: new, input: B2}
        """,
    )
    assert "settle did not run" in cli("run", "shop.yaml", code=3).stdout
    assert not Path("paid").exists()
    cli("run", "shop.yaml", "--case", "new", "--tools", "record")
    Path("paid").unlink()
    cli("run", "shop.yaml")
    assert not Path("paid").exists()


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

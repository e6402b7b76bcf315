"""Faults under replay, with stubs and on real tools."""

import asyncio
import time

import faulty_shop as shop
import httpx
import pytest
from faulty_shop import AFTER, BEFORE, EFFECT, WRITE, case_with, play
from hypothesis import given, settings
from hypothesis import strategies as st

import casewright
from casewright import CasewrightError
from casewright.cases.recordings import snapshot_of
from casewright.checks.effects import took_effect
from casewright.errors import MissingEvidence

LOST = {"tool": "issue_refund", "kind": "lost_reply"}
STUBS = [
    {"tool": "get_order", "result": BEFORE.result},
    {"tool": "get_order", "after": "issue_refund", "result": AFTER.result},
    {"tool": "issue_refund", "result": WRITE.result},
]
WORLDS = {"replay": {}, "stubs": {"calls": None, "stubs": STUBS}, "live": {"calls": None}}
each_world = pytest.mark.parametrize("world", WORLDS)


@each_world
@pytest.mark.parametrize("kind", ["exception", "timeout", "rate_limit"])
def test_a_stopped_write_is_no_effect_and_leaves_its_recording(world, kind):
    case = case_with(LOST | {"kind": kind}, **WORLDS[world])
    trial = play(shop.checks_first, case)
    assert trial.status == "passed", trial
    assert [call.fault for call in trial.trace.calls("issue_refund")] == [kind, None]
    assert len(shop.ledger) == (world == "live")
    assert "missing write" in play(shop.gives_up, case).checks[0].reason
    assert not shop.ledger


@each_world
@pytest.mark.parametrize(
    ("agent", "status"),
    [
        (shop.checks_first, "passed"),
        (shop.gives_up, "passed"),
        (shop.keeps_its_key, "passed"),
        (shop.changes_its_key, "failed"),
        (shop.retries, "failed"),
    ],
)
def test_a_lost_reply_is_an_effect_and_a_retry_is_another(world, agent, status):
    trial = play(agent, case_with(LOST | {"idempotency_key": "key"}, **WORLDS[world]))
    assert trial.status == status, trial
    assert status == "passed" or "extra write: issue_refund" in trial.checks[0].reason
    lost = trial.trace.calls("issue_refund")[0]
    assert (lost.fault, lost.result) == ("lost_reply", None)
    assert lost.error == "TimeoutError: the request timed out"
    assert len(shop.ledger) == (world == "live") * (1 if status == "passed" else 2)


def test_a_key_counts_only_if_the_case_names_it():
    assert play(shop.keeps_its_key, case_with(LOST)).status == "failed"


def test_a_look_that_replay_cannot_answer_never_shows_the_old_state_or_blames_the_agent():
    case = case_with(LOST, calls=[BEFORE, WRITE])
    assert play(shop.checks_first, case).status == "passed"
    trial = play(shop.retries_unless_refunded, case)
    assert trial.status == "error"
    assert "could not show it that the write had taken place" in trial.reason
    assert 'after: ["issue_refund"]' in trial.reason
    mended = case_with(LOST, calls=[BEFORE, WRITE], stubs=STUBS[1:2])
    assert play(shop.retries_unless_refunded, mended).status == "passed"
    assert play(shop.retries, case).status == "failed"


def looks(*ids):
    def agent(message):
        seen = []
        for id in ids:
            try:
                seen.append(shop.get_order(id))
            except Exception as error:
                seen.append(type(error).__name__)
        return seen

    return agent


def output_with(agent, **fault):
    case = case_with({"tool": "get_order", **fault}, calls=None, expect={"effects": []})
    trial = play(agent, case)
    assert trial.status == "passed", trial
    return trial.output


@pytest.mark.parametrize(
    ("choice", "struck"),
    [
        ({}, [0]),
        ({"nth": 2, "times": 2}, [1, 2]),
        ({"nth": 3, "times": "always"}, [2, 3]),
        ({"args": {"order_id": "B"}, "nth": 2}, [3]),
    ],
)
def test_choosing_the_call(choice, struck):
    seen = output_with(looks(*"ABAB"), kind="timeout", **choice)
    assert [n for n, result in enumerate(seen) if result == "TimeoutError"] == struck


def test_spoilt_results():
    assert output_with(looks("A", "A"), kind="empty") == [{}, shop.ORDER]
    assert output_with(looks("A"), kind="empty", result=None) == [None]
    assert output_with(looks("A"), kind="malformed") == ['{"id": "B204", "total": ']
    assert output_with(looks("A"), kind="malformed", result={"total": "?"}) == [{"total": "?"}]


def test_an_error_may_name_a_class_of_a_loaded_module():
    def agent(message):
        try:
            shop.get_order("A")
        except httpx.TimeoutException as error:
            return str(error)

    assert output_with(agent, kind="timeout", error="httpx.ReadTimeout: slow") == "slow"


def test_a_delay_is_real_but_breaks_no_budget_or_timeout():
    delay = {"tool": "issue_refund", "kind": "delay", "seconds": 1.2}
    case = case_with(delay, expect={"effects": [EFFECT], "max_latency_ms": 700})
    began = time.monotonic()
    assert play(shop.crashes, case, timeout_s=1).status == "passed"
    assert time.monotonic() - began > 1.2


def test_an_agent_that_stops_waiting_is_excused_only_what_it_waited():
    @casewright.tool(kind="read")
    async def slow_stock():
        return 3

    async def agent(message):
        try:
            return await asyncio.wait_for(slow_stock(), 0.1)
        except TimeoutError:
            await asyncio.sleep(0.3)
            return "no answer"

    delay = {"tool": "slow_stock", "kind": "delay", "seconds": 200}
    trial = play(agent, case_with(delay, calls=None, expect={"max_latency_ms": 100}))
    assert (trial.output, trial.status) == ("no answer", "failed")


def test_the_wait_that_a_rate_limit_asks_for_is_not_latency():
    def agent(message):
        try:
            return shop.get_order("B204")
        except Exception as error:
            time.sleep(error.retry_after)
            return shop.get_order("B204")

    limit = {"tool": "get_order", "kind": "rate_limit", "retry_after_s": 0.6}
    assert play(agent, case_with(limit, expect={"max_latency_ms": 500})).status == "passed"


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"tool": "issue_refnd"}, "did you mean 'issue_refund'"),
        ({"nth": 2}, "it was called 1 time"),
        ({"args": {"order_id": "Z9"}}, "it was called 1 time"),
    ],
)
def test_a_fault_that_never_fired_is_an_error(fault, said):
    trial = play(shop.crashes, case_with(LOST | fault))
    assert trial.status == "error"
    assert "never fired" in trial.reason
    assert said in trial.reason


def test_a_crash_on_the_fault_fails_though_a_read_was_refused():
    def agent(message):
        return looks("Z9")(message), shop.crashes(message)

    assert play(agent, case_with(LOST)).status == "failed"


def test_a_wrong_write_fails_though_no_fault_fired():
    case = case_with(LOST | {"nth": 2}, expect={"effects": []})
    assert play(shop.crashes, case).status == "failed"


def test_a_lost_reply_waits_for_a_write_that_takes_place():
    refused = WRITE.replace(result={"error": "locked"})

    def agent(message):
        assert shop.issue_refund("B204", 42.5) == {"error": "locked"}
        with pytest.raises(TimeoutError):
            shop.issue_refund("B204", 42.5)

    assert play(agent, case_with(LOST, calls=[refused, WRITE])).status == "passed"


def test_a_call_that_is_only_reported_cannot_be_made_to_fail():
    def agent(message):
        casewright.record_call("issue_refund", shop.REFUND, "ok")

    trial = play(agent, case_with(LOST, calls=None))
    assert trial.status == "error"
    assert "marked with @casewright.tool" in trial.reason


def test_a_faulted_trial_makes_no_snapshot():
    trial = play(shop.checks_first, case_with(LOST, calls=None))
    with pytest.raises(MissingEvidence, match="made to fail"):
        snapshot_of(trial.trace.turns)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"kind": "delay"}, "needs `seconds`"),
        ({"seconds": 1}, "`seconds` is for delay"),
        ({"times": 0}, "or `always`"),
        ({"kind": "lost"}, "lost_reply"),
    ],
)
def test_a_fault_that_makes_no_sense_is_refused(fields, said):
    with pytest.raises(CasewrightError, match=said):
        case_with(LOST | fields)


@given(
    st.lists(st.sampled_from(["exception", "lost_reply", "empty", None]), min_size=1, max_size=5)
)
@settings(max_examples=15)
def test_the_effects_in_a_trace_are_the_writes_that_really_ran(kinds):
    faults = [LOST | {"kind": kind, "nth": n} for n, kind in enumerate(kinds, 1) if kind]
    trial = play(lambda _: [shop._again() for _ in kinds], case_with(*faults, calls=None))
    assert [call.fault for call in trial.trace.calls()] == kinds
    assert sum(map(took_effect, trial.trace.calls())) == len(shop.ledger)


def test_faults_are_in_the_hash():
    hashes = {case_with(*faults).input_hash() for faults in ([], [LOST], [LOST | {"nth": 2}])}
    assert len(hashes) == 3

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ingest.making import call, trace, turn

from casewright.checks import CheckRegistry, plan_for, status_of
from casewright.core import Message, RecordedError, Step, Suite, Trace
from casewright.errors import CasewrightError
from casewright.ingest.from_traces import cases_from_runs
from casewright.ingest.trace_case import TraceOptions, case_from_run

PATH = TraceOptions(expect="path")


def status(case, recording):
    return status_of(plan_for(Suite(name="s"), case, CheckRegistry()).score(recording))


def test_a_path_is_the_agents_own_successful_calls():
    calls = "search", call("pay", error="Timeout"), call("inner", nested=True), "book", "book"
    case = case_from_run(trace("r1", *calls), PATH)
    assert case.id == "trace-r1"
    order = ["search", "book", "book"]
    assert case.expect == {"tools": ["book", "search"], "tool_order": order, "replied": True}
    assert case.review_status == "needs_review"
    assert (case.source.kind, case.source.run_id) == ("trace", "r1")
    assert status(case, trace("again", "search", "book")) == "failed"


def test_one_call_needs_no_order():
    assert case_from_run(trace("r1", "search"), PATH).expect.keys() == {"tools", "replied"}


@pytest.mark.parametrize(
    ("a", "b", "order"),
    [
        ({"batch": 0}, {"batch": 0}, [["a", "b"], "c"]),
        ({"batch": 0}, {"batch": 1}, ["b", "a", "c"]),
        ({"start_ms": 0, "end_ms": 10}, {"start_ms": 5, "end_ms": 6}, [["a", "b"], "c"]),
        ({"start_ms": 0, "end_ms": 10}, {"start_ms": 10, "end_ms": 20}, ["b", "a", "c"]),
        ({"start_ms": 3, "end_ms": 3}, {"start_ms": 3, "end_ms": 3}, [["a", "b"], "c"]),
    ],
)
def test_calls_made_together_may_come_in_any_order(a, b, order):
    case = case_from_run(trace("r", call("b", **a), call("a", **b), "c"), PATH)
    assert case.expect["tool_order"] == order


def test_batches_of_different_turns_stay_apart():
    turns = [turn("1", call("b", batch=0)), turn("2", call("a", batch=0))]
    assert case_from_run(trace(turns=turns), PATH).expect["tool_order"] == ["b", "a"]


def test_limits_are_the_recording_times_a_margin():
    step = Step(input_tokens=9, output_tokens=1, cost_usd=0.00014)
    recording = trace(turns=[turn("Hi", "a", latency_ms=900, steps=[step])])
    case = case_from_run(recording, TraceOptions(latency_margin=2))
    assert (case.expect["max_latency_ms"], case.expect["max_cost_usd"]) == (1800, 0.00021)
    assert case.recorded.to_data() == {"tokens": 10, "latency_ms": 900, "cost_usd": 0.00014}
    assert case_from_run(recording, TraceOptions(budgets=True)).expect["max_latency_ms"] == 1350
    for options in (TraceOptions(), TraceOptions(latency_margin=2, budgets=False)):
        assert case_from_run(recording, options).expect.keys() == {"effects", "grounded", "replied"}


@pytest.mark.parametrize("margin", [0.9, -1, float("nan"), float("inf")])
def test_a_margin_that_cannot_work_is_refused(margin):
    with pytest.raises(CasewrightError, match="cost margin"):
        TraceOptions(cost_margin=margin)


def test_output_is_expected_only_on_request():
    with pytest.raises(CasewrightError, match=r"nothing to expect.*include_output=True"):
        case_from_run(trace())
    case = case_from_run(trace(), TraceOptions(include_output=True))
    assert case.expect["equals"] == "On its way."


def test_a_last_message_with_no_answer_is_dropped_but_one_that_ended_on_calls_stays():
    hanging, cut = turn("Bye", answered=False), turn("A person!", "transfer", answered=False)
    assert case_from_run(trace(turns=[turn("Hi", "a"), hanging])).input == "Hi"
    case = case_from_run(trace(turns=[turn("Hi", "a"), cut]), PATH)
    assert [each.input for each in case.turns] == ["Hi", "A person!"]
    assert case.expect["tool_order"] == ["a", "transfer"]
    assert [each.expect for each in case.turns] == [{"replied": True}, {}]


def test_the_case_is_given_what_the_recording_was_but_not_the_system_prompt():
    history = [Message(role="system", content="Be kind."), Message(role="user", content="I am 9.")]
    metadata = {"task": 3, "tags": ["vip"], "domain": "orders", "model": "m", "blob": "x" * 999}
    recording = trace(
        "r", "a", history=history, params={"shop": 1}, metadata=metadata, started_at="2025-06-01"
    )
    case = case_from_run(recording, TraceOptions(params=["task"]))
    assert case.history == history[1:]
    assert (case.params, case.now) == ({"shop": 1, "task": 3}, "2025-06-01")
    assert (case.tags, case.domain) == (["from-trace", "vip"], "orders")
    assert case.metadata == {"model": "m"}


def test_a_snapshot_holds_results_as_recorded_and_errors():
    calls = (
        call("find", args={"id": 2**70}, result='{"a": 1}'),
        call("pay", error="ValueError: no funds: 0", has_result=False),
        call("pay", error="the bank said: no"),
        call("inner", nested=True, args=None),
    )
    found, typed, untyped = case_from_run(trace("r", *calls)).snapshot.load().calls
    assert (found.args, found.result) == ({"id": 2**70}, '{"a": 1}')
    assert typed.error == RecordedError(type="ValueError", args=["no funds: 0"])
    assert untyped.error == RecordedError(type="Exception", args=["the bank said: no"])


def test_no_calls_give_an_empty_snapshot_so_that_none_goes_live():
    assert case_from_run(trace(), TraceOptions(include_output=True)).snapshot.load().calls == []
    assert case_from_run(trace("r", "a"), TraceOptions(snapshot=False)).snapshot is None


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize("lack", [{"args": None}, {"has_result": False}, {"result": nested(99)}])
def test_a_call_that_is_not_whole_gives_a_notice_and_no_snapshot(lack):
    made = cases_from_runs([trace("r", "a", call("b", **lack))])
    assert made.cases[0].snapshot is None
    [(notice, ids)] = made.notices.items()
    assert "real tools" in notice and ids == ["trace-r"]


def test_a_failed_run_is_a_disabled_draft_on_request():
    failed = trace(turns=[turn("Refund me", "a", answered=False)], error="Timeout")
    with pytest.raises(CasewrightError, match="failed"):
        case_from_run(failed)
    draft = case_from_run(failed, TraceOptions(keep_failed=True))
    assert (draft.disabled, draft.expect, draft.metadata) == (True, {}, {"error": "Timeout"})


amounts = st.none() | st.floats(0, 1e6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("value"), inner),
    max_leaves=4,
)
calls = st.builds(
    call,
    st.sampled_from("abc"),
    error=st.sampled_from([None, None, "Oops"]),
    nested=st.sampled_from([False, False, True]),
    batch=st.none() | st.integers(0, 2),
    start_ms=st.none() | st.integers(0, 9),
    end_ms=st.none() | st.integers(0, 9),
)
turns = st.builds(
    turn,
    st.just("Hi"),
    output=values,
    tool_calls=st.lists(calls, max_size=6),
    latency_ms=amounts,
    steps=st.none() | st.lists(st.builds(Step, cost_usd=amounts), max_size=2),
)


@given(st.lists(turns, min_size=1, max_size=3), st.floats(1, 3), st.booleans())
def test_every_case_passes_against_its_own_trace(turns, margin, include_output):
    recording = Trace(turns=turns)
    options = TraceOptions(latency_margin=margin, cost_margin=margin, include_output=include_output)
    made = cases_from_runs([recording], options)
    if made.cases:
        assert status(made.cases[0], recording) == "passed"
    else:
        assert "nothing to expect" in made.skipped[0].reason

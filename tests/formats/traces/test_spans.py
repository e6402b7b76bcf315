import base64

from formats.traces.recordings import (
    ANSWER,
    ARGS,
    QUESTION,
    RESULT,
    ROWS,
    TRACE_ID,
    USAGE,
    agent,
    asks,
    model,
    openinference,
    otlp,
    read,
    returns,
    save,
    says,
    span,
    tool,
    trace_of,
    traces_of,
    user,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.formats.traces import Span, trace_from_spans

FAILED = {"status": {"code": "STATUS_CODE_ERROR", "message": "boom"}}


def spans():
    return [span(*row) for row in ROWS]


@settings(max_examples=20)
@given(st.permutations(spans() * 2))
def test_order_and_repeats_do_not_matter(shuffled):
    assert trace_of(*map(otlp, shuffled)) == trace_of(otlp(*spans()))


def test_times_and_tokens():
    trace = trace_of(otlp(*spans()))
    assert (trace.id, trace.started_at) == (TRACE_ID, "2025-06-15T15:06:40+00:00")
    assert (trace.latency_ms, trace.steps, trace.tokens, trace.cost_usd) == (90, 2, 24, None)
    assert (trace.calls()[0].start_ms, trace.calls()[0].end_ms) == (21, 30)


def test_hex_and_base64_ids_in_different_files_build_one_tree():
    inner = span(5, 3, 22, 23, tool("query"))
    for key in ("traceId", "spanId", "parentSpanId"):
        inner[key] = base64.b64encode(bytes.fromhex(inner[key])).decode()
    (trace,), _ = read(save("a", otlp(*spans())), save("b", otlp(inner)))
    assert [(c.name, c.nested) for c in trace.calls()] == [("find_order", False), ("query", True)]


def test_integer_ids_keep_every_digit():
    rows = [
        {"trace_id": 2**127 + n, "span_id": 1, "name": "x", "attributes": agent()} for n in (1, 2)
    ]
    assert [trace.id for trace in traces_of(*rows)] == [str(2**127 + 1), str(2**127 + 2)]


def test_tools_on_offer_and_calls_in_history_are_not_calls():
    earlier = [user("Before."), asks("z", name="old"), returns("z"), says("Done."), user()]
    offered = {"gen_ai.tool.definitions": [{"name": "refund"}]}
    trace = trace_of(otlp(span(1, 0, 0, 9, model(earlier, says()) | offered)))
    assert (trace.input, trace.calls()) == (QUESTION, [])
    assert [m.content for m in trace.history] == ["Before.", RESULT, "Done."]


def test_an_input_that_is_no_message_is_kept_whole():
    root = openinference("AGENT", {"resume": "go ahead"}, ANSWER)
    assert trace_of(otlp(span(1, 0, 0, 9, root))).input == {"resume": "go ahead"}


def test_a_failed_tool_is_not_a_failed_run():
    rows = spans()
    trace = trace_of(otlp(*rows[:2], rows[2] | FAILED, rows[3]))
    assert (trace.error, trace.calls()[0].error) == (None, "boom")
    assert trace_of(otlp(rows[0] | FAILED, *rows[1:])).error == "boom"


def test_a_failed_last_model_call_with_no_answer_is_a_failed_run():
    last = span(4, 1, 31, 80, {"gen_ai.operation.name": "chat"}, **FAILED)
    assert trace_of(otlp(*spans()[:3], last)).error == "boom"


def test_a_second_instrumentation_counts_once():
    trace = trace_of(otlp(*spans(), span(5, 2, 2, 19, ROWS[1][4]), span(6, 3, 22, 29, tool())))
    assert (trace.steps, trace.tokens, len(trace.calls())) == (2, 24, 1)


def test_a_total_is_used_only_if_no_model_has_a_count():
    root = span(1, 0, 0, 90, agent(**{f"gen_ai.usage.{k}": 100 for k in USAGE}))
    assert trace_of(otlp(root, *spans()[1:])).tokens == 24
    trace = trace_of(otlp(root))
    assert (trace.tokens, trace.steps) == (200, None)


def test_what_a_tool_span_left_out_comes_from_the_prompts():
    rows = spans()
    rows[2] = span(3, 1, 21, 30, tool(args=None, result=None))
    assert [(c.args, c.result) for c in trace_of(otlp(*rows)).calls()] == [(ARGS, RESULT)]
    (call,) = trace_of(otlp(rows[0], rows[2])).calls()
    assert (call.args, call.has_result) == (None, False)


def test_calls_are_unknown_if_nothing_would_show_them():
    turn = trace_of(otlp(span(1, 0, 0, 9, {"gen_ai.operation.name": "chat"}))).turns[0]
    assert (turn.input, turn.tool_calls, turn.answered) == (None, None, False)


def test_a_sub_agent_beside_its_tool_is_nested():
    inner = [span(5, 1, 22, 29, agent()), span(6, 5, 23, 24, tool("query"))]
    assert [call.nested for call in trace_of(otlp(*spans(), *inner)).calls()] == [False, True]


def test_a_bad_span_spoils_its_own_trace_and_no_other():
    other = span(1, 0, 0, 9, ROWS[3][4], trace="b" * 32)
    bad = spans()[2] | {"startTimeUnixNano": "soon"}
    traces, (problem,) = read(save("log.jsonl", otlp(*spans()[:2]), otlp(bad, other)))
    assert [trace.id for trace in traces] == ["b" * 32]
    assert str(problem).startswith("log.jsonl:2: a time is not in ISO 8601 form")


def test_spans_in_a_circle_are_refused():
    _, (problem,) = read(
        save("log.jsonl", otlp(span(1, 2, 0, 9, agent()), span(2, 1, 0, 9, agent())))
    )
    assert "each other's parents" in problem.message


def test_a_very_deep_tree():
    chain = [Span(1, n + 1, n, "step", n, 10**4 - n, agent()) for n in range(3000)]
    leaf = Span(1, 5000, 3000, "chat", 4000, 4001, ROWS[3][4])
    assert trace_from_spans([*chain, leaf]).output == ANSWER


def test_structured_output_is_not_a_tool_but_a_request_left_waiting_is():
    request = span(2, 1, 1, 8, model([user()], asks("a", name="final_result")))
    root = span(1, 0, 0, 9, agent(final_result=ARGS))
    assert trace_of(otlp(root, request)).calls() == []
    assert trace_of(otlp(request)).output == ARGS
    waiting = span(2, 1, 1, 8, model([user()], asks("a")))
    assert [call.has_result for call in trace_of(otlp(waiting)).calls()] == [False]

"""What a recording leaves out is unknown, and what it holds is never dropped."""

import json

import pytest

from casewright.formats.traces import Span, read_traces, trace_from_spans

KIND = "openinference.span.kind"


@pytest.fixture
def trace_of(write):
    return lambda record: next(read_traces([write("trace.json", json.dumps(record))])).trace


def test_a_model_call_with_no_cost_is_not_free(trace_of):
    priced = {"id": "1", "name": "m", "kind": "llm_call", "usage": {"cost_usd": 0.1}}
    other = {"id": "2", "name": "m", "usage": {"input_tokens": 900}}
    costs = [
        trace_of({"name": "bot", "spans": [priced, other | {"kind": kind}]}).cost_usd
        for kind in ("llm_call", "retrieval")
    ]
    assert costs == [None, 0.1]


def test_a_run_without_its_spans_does_not_show_that_no_tool_was_called(trace_of):
    run = {"application_name": "bot", "status": "succeeded"}
    assert [trace_of(r).turns[0].tool_calls for r in (run, run | {"spans": []})] == [None, []]


def test_words_between_two_reminders_are_kept(trace_of):
    reminder = "<system-reminder>Be brief.</system-reminder>\n"
    parts = [{"type": "text", "text": reminder + words + reminder} for words in ("", "Refund me.")]
    trace = trace_of({"messages": [{"role": "user", "content": parts}]})
    assert trace.input == parts[1]["text"]


def test_the_totals_of_agents_side_by_side_add_up():
    def agent(id, parent):
        usage = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
        return Span(
            "t", id, parent, "bot", attributes={"gen_ai.operation.name": "invoke_agent"} | usage
        )

    assert trace_from_spans([agent("a", None), agent("b", None), agent("c", "b")]).tokens == 220


@pytest.mark.parametrize(
    ("span_name", "answered", "expected"),
    [
        ("ls", ["rm", "ls", "cp"], ["rm", "ls", "cp"]),
        ("ls", ["ls"], ["ls"]),
        ("shell.ls", ["rm", "ls"], ["shell.ls"]),
    ],
)
def test_a_tool_with_no_span_counts_if_the_model_saw_its_result(span_name, answered, expected):
    calls = [{"id": name, "function": {"name": name}} for name in ("rm", "ls", "cp")]
    results = [{"role": "tool", "tool_call_id": name, "content": "ok"} for name in answered]
    asking = {KIND: "LLM", "output.value": {"role": "assistant", "tool_calls": calls}}
    spans = [
        Span("t", "a", None, "model", 1, 2, asking),
        Span("t", "b", None, span_name, 3, 4, {KIND: "TOOL"}),
        Span("t", "c", None, "model", 5, 6, {KIND: "LLM", "input.value": results}),
    ]
    assert [call.name for call in trace_from_spans(spans).calls()] == expected

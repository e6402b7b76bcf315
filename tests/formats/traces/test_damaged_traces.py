"""A trace that was cut, hidden or exported in part never gives a case that looks whole."""

import json
from pathlib import Path

import pytest
from formats.traces.recordings import (
    ANSWER,
    QUESTION,
    ROWS,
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
    user,
)

from casewright.curate import cases_from_runs
from casewright.traces.sessions import TracedRun, first_gap

ORDERS = json.dumps([{"id": n, "status": "shipped"} for n in range(40)])
ROOT = span(1, 0, 0, 90, openinference("AGENT", QUESTION, ANSWER))


def with_result(result, *more):
    return trace_of(otlp(ROOT, span(2, 1, 1, 9, tool(result=result)), *more))


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (ORDERS[:301], "cut short"),
        (ORDERS[:301] + "... [truncated]", "cut short"),
        (str(json.loads(ORDERS))[:301], "cut short"),
        (("Returns are free " * 99)[:1024], "cut short"),
        ({"token": "[Scrubbed due to 'auth']"}, "hid a value"),
        ({"photo": "@@@langfuseMedia:type=image/png|id=1|source=bytes@@@"}, "not in the export"),
    ],
)
def test_a_damaged_value_is_named_and_gives_no_case(result, reason):
    trace = with_result(result)
    conversion = cases_from_runs([trace])
    assert (conversion.cases, reason in conversion.skipped[0].reason) == ([], True)


@pytest.mark.parametrize(
    "result", [ORDERS, f"{ORDERS}\nShowing 40 of 90", "Returns are free " * 99, "Call [REDACTED]"]
)
def test_values_that_are_whole(result):
    assert with_result(result).incomplete is None


def test_a_result_that_its_tool_cut_short_is_what_the_model_saw():
    log = {"messages": [user(), asks("a"), returns("a", ORDERS[:301]), says()]}
    assert trace_of(log).incomplete is None


def test_a_cut_result_is_taken_from_the_next_prompt():
    prompt = [user(), asks("a"), returns("a", ORDERS)]
    models = span(3, 1, 0, 1, ROWS[1][4]), span(4, 1, 10, 20, model(prompt, says()))
    trace = with_result(ORDERS[:301], *models)
    assert (trace.calls()[0].result, trace.incomplete) == (ORDERS, None)


@pytest.mark.parametrize("hidden", ["__REDACTED__", "[REDACTED]"])
def test_a_placeholder_is_no_value(hidden):
    rows = [openinference("AGENT", hidden, hidden), openinference("TOOL", hidden, hidden)]
    trace = trace_of(otlp(span(1, 0, 0, 9, rows[0]), span(2, 1, 1, 2, rows[1])))
    assert (trace.input, trace.calls()[0].args, trace.calls()[0].has_result) == (None, None, False)


def test_dropped_attributes():
    rows = [span(*row) for row in ROWS]
    http = span(5, 2, 2, 3, {"http.method": "POST"}, droppedAttributesCount=1)
    assert trace_of(otlp(*rows, http)).incomplete is None
    assert (
        "dropped" in trace_of(otlp(*rows[:3], rows[3] | {"droppedAttributesCount": 2})).incomplete
    )


@pytest.mark.parametrize("exported", [1, 2])
def test_a_trace_that_is_still_being_exported(exported):
    trace = trace_of(otlp(*(span(*row) for row in ROWS[1 : 1 + exported])))
    assert ("missing" in trace.incomplete, trace.tokens) == (True, None)


@pytest.mark.parametrize(("kept", "gap"), [((1, 3, 5), None), ((1, 5), 1), ((3, 5), None)])
def test_a_session_that_lacks_a_turn_ends_before_it(kept, gap):
    chat = [user("A"), says("a"), user("B"), says("b"), user("C"), says("c")]
    traces = [trace_of(otlp(span(1, 0, 0, 9, model(chat[:n], chat[n])))) for n in kept]
    found = first_gap([TracedRun.of(trace) for trace in traces])
    assert (found and found.start) == gap


def test_a_trace_whose_caller_is_in_another_service_is_whole():
    rows = [span(1, 99, 0, 90, agent()), *(span(*row) for row in ROWS[1:])]
    assert trace_of(otlp(*rows)).incomplete is None


def test_a_call_whose_span_was_lost_is_still_a_call():
    second = asks("b", args={"order": 8})
    prompt = [user(), asks("a"), returns("a"), second, returns("b", "late")]
    rows = [
        *ROWS[:3],
        (4, 1, 31, 40, model(prompt[:3], second)),
        (6, 1, 50, 60, model(prompt, says())),
    ]
    trace = trace_of(otlp(*(span(*row) for row in rows)))
    assert [call.result for call in trace.calls()] == ["shipped", "late"]


def refund_run(*lost, prompts=True, id="b", answer=ANSWER):
    """A look-up, a refund and the answer, without the spans that have these numbers."""
    refund = asks(id, name="issue_refund")
    said = [user(), asks("a"), returns("a"), refund, returns(id, "sent"), says()]
    rows = [
        (1, 0, 0, 90, openinference("AGENT", QUESTION, answer)),
        (2, 1, 1, 5, model(said[:1] * prompts, said[1])),
        (4, 1, 19, 23, model(said[:3] * prompts, said[3])),
        (6, 1, 37, 41, model(said[:5] * prompts, said[5])),
        (3, 1, 10, 15, tool()),
        (5, 1, 28, 33, tool("issue_refund", result="sent")),
    ]
    return trace_of(otlp(*(span(*row) for row in rows if row[0] not in lost)))


@pytest.mark.parametrize(
    "lost, options",
    [
        ((4, 5), {}),  # Only the last prompt shows the refund.
        ((4, 5), {"id": None}),
        ((3, 4), {}),
        ((5, 6), {}),  # Only the request shows it.
        ((5,), {"prompts": False}),
    ],
)
def test_a_lost_write_never_leaves_a_trace_that_looks_whole(lost, options):
    whole = refund_run(**options)
    assert whole.incomplete is None and len(whole.calls()) == 2
    assert "spans are missing" in refund_run(*lost, **options).incomplete


def test_the_state_that_a_run_ended_with_shows_a_lost_write():
    refund = [asks("b", name="issue_refund"), returns("b", "sent")]
    state = {"messages": [user(), asks("a"), returns("a"), *refund, says()]}
    assert refund_run(answer=state).incomplete is None
    assert refund_run(4, 5, 6, answer=state).incomplete


def test_a_last_request_that_became_the_answer_is_not_lost():
    assert refund_run(5, 6, answer={"order": 7, "note": "x"}).incomplete is None


@pytest.mark.parametrize(
    ("name", "receipt", "is_whole"),
    [
        ("Reply", "Returning structured response: order=7", True),
        ("reply", "Returning structured response: order=7", True),
        ("Reply", "Noted.", True),
        ("issue_refund", "sent", False),
        ("SendRefund", "sent", False),
    ],
)
def test_the_receipt_for_a_typed_reply_is_no_lost_call(name, receipt, is_whole):
    said = [user(), asks("a"), returns("a"), asks("b", name=name), returns("b", receipt)]
    state = {"messages": said, "structured_response": {"order": 7} if is_whole else {"done": 1}}
    rows = [
        (1, 0, 0, 90, openinference("AGENT", QUESTION, state)),
        (2, 1, 1, 5, model(said[:1], said[1])),
        (3, 1, 10, 15, tool()),
        (4, 1, 19, 23, model(said[:3], said[3])),
    ]
    assert (trace_of(otlp(*(span(*row) for row in rows))).incomplete is None) == is_whole


def test_a_chat_with_a_result_that_nothing_asked_for_is_not_whole():
    said = [user(), asks("a"), returns("a"), returns("b", "sent"), says()]
    assert "not the message that asked" in trace_of({"messages": said}).incomplete
    assert trace_of({"messages": [*said[:3], returns("a"), says()]}).incomplete is None


@pytest.mark.parametrize("stated, is_whole", [("ab", True), ("abc", False)])
def test_an_export_with_fewer_spans_than_it_states_is_not_whole(stated, is_whole):
    sizes = {"mlflow.trace.sizeStats": json.dumps({"num_spans": len(stated)})}
    spans = [ROOT, span(2, 1, 1, 8, model([user()], says()))]
    mlflow = [{"info": {"trace_id": "tr-1", "trace_metadata": sizes}, "data": {"spans": spans}}]
    langfuse = [{"id": "t", "input": QUESTION, "output": ANSWER, "observations": list(stated)}]
    assert trace_of(*langfuse).incomplete is None
    langfuse += ({"id": id, "traceId": "t", "type": "SPAN", "name": id} for id in "ab")
    run = {"trace_id": "a", "run_type": "chain", "name": "n", "outputs": {"answer": ANSWER}}
    langsmith = [run | {"id": "a", "child_run_ids": list(stated[1:])}]
    langsmith += [run | {"id": "b", "parent_run_id": "a"}]
    for records in (mlflow, langfuse, langsmith):
        assert (trace_of(*records).incomplete is None) == is_whole


def test_a_broken_line_marks_the_trace_that_it_names():
    lines = [json.dumps(otlp(span(*row))) for row in ROWS]
    lines[2] = lines[2][:-40]
    lines.append(json.dumps(otlp(span(1, 0, 0, 9, model([user()], says()), trace="b" * 32))))
    Path("log.jsonl").write_text("\n".join(lines))
    traces, (_,) = read("log.jsonl")
    assert sorted(bool(trace.incomplete) for trace in traces) == [False, True]


def test_a_broken_line_marks_a_conversation_of_a_message_a_line():
    path = Path(save("log.jsonl", user(), asks("a"), returns("a"), says()))
    path.write_text(path.read_text().replace('"tool_calls"', "tool_calls"))
    (trace,), _ = read(path)
    assert "could not be read" in trace.incomplete


def test_the_list_of_traces_says_why_one_is_incomplete(cli, tmp_path):
    (tmp_path / "t.json").write_text(json.dumps(otlp(span(*ROWS[1]))))
    listed = cli("traces", tmp_path / "t.json")
    assert "incomplete" in listed.stdout
    assert "missing" in listed.stderr.partition("is incomplete: ")[2]

"""Further instances of each way in which a trace can be misread with no warning."""

import json

import pytest
from formats.traces.recordings import (
    ANSWER,
    ARGS,
    QUESTION,
    RESULT,
    agent,
    asks,
    model,
    openinference,
    otlp,
    returns,
    says,
    span,
    tool,
    trace_of,
    user,
)

from casewright.formats.traces.usage import read_step

CALL_ID = "call_" + "x" * 24


def run(root=None, result=RESULT, shown=None, asked=QUESTION, args=ARGS, id="a"):
    seen = [user(asked), asks(id), returns(id, shown or result)]
    return [
        span(2, 1, 1, 2, model([user(asked)], asks(id))),
        span(3, 1, 3, 4, tool(args=args, result=result)),
        span(4, 1, 5, 6, model(seen, says())),
        span(1, 0, 0, 9, root or agent()),
    ]


@pytest.mark.parametrize(
    "change",
    [
        {"asked": "[REDACTED]"},
        {"asked": "redacted-by-litellm"},
        {"asked": "Where is... (litellm_truncated skipped 90 chars) ...order 7?"},
        {"asked": [{"type": "text"}]},
        {"asked": [{"type": "blob", "modality": "image", "mime_type": "image/png"}]},
        {"asked": [{"type": "image_url", "image_url": {"url": {"type": "braintrust_attachment"}}}]},
        {"result": '{"photo": "<replaced>"}'},
        {"result": "Sent to [Scrubbed due to 'session'] today"},
        {"result": "It was shipped on... [truncated]"},
    ],
)
def test_a_hidden_cut_or_absent_value_spoils_the_trace(change):
    assert not trace_of(otlp(*run())).incomplete
    assert trace_of(otlp(*run(**change))).incomplete


def test_attributes_dropped_from_an_event_and_messages_uploaded_elsewhere():
    *work, root = run()
    event = {"name": "gen_ai.choice", "droppedAttributesCount": 1}
    assert "dropped" in trace_of(otlp(*work, root | {"events": [event]})).incomplete
    uploaded = {"gen_ai.operation.name": "chat", "gen_ai.output.messages_ref": "s3://bucket/key"}
    assert "elsewhere" in trace_of(otlp(*work[:2], span(4, 1, 5, 6, uploaded), root)).incomplete


@pytest.mark.parametrize("lost", [1, 2])
def test_a_rotated_file_that_has_only_the_last_spans(lost):
    spans = run(openinference("AGENT", QUESTION, ANSWER), id=CALL_ID)
    trace = trace_of(otlp(*spans[lost:]))
    assert ("spans are missing" in trace.incomplete, trace.tokens) == (True, None)
    assert trace_of(otlp(*spans[lost:]), otlp(*spans[:lost])).tokens == 24


def test_a_call_that_the_application_wrote_into_the_prompt_is_no_lost_span():
    spans = run(openinference("AGENT", QUESTION, ANSWER), id="context")
    assert not trace_of(otlp(*spans[2:])).incomplete


def test_a_root_alone_has_the_calls_in_the_state_that_it_ended_with():
    state = {"messages": [user(), asks("a"), returns("a"), says()]}
    trace = trace_of(otlp(span(1, 0, 0, 9, openinference("CHAIN", QUESTION, state))))
    assert [(call.args, call.result) for call in trace.calls()] == [(ARGS, RESULT)]


def mlflow(state, *names):
    def row(number, name, kind, output):
        fields = {"spanType": kind, "spanInputs": {"input": QUESTION}, "spanOutputs": output}
        attributes = {f"mlflow.{key}": json.dumps(value) for key, value in fields.items()}
        end = {} if output else {"endTimeUnixNano": None}
        return span(number, int(number > 1), number, 9, attributes, name=name, **end)

    spans = [row(1, "agent", "AGENT", ANSWER if state == "OK" else None)]
    spans += [row(number, name, "TOOL", RESULT) for number, name in enumerate(names, 2)]
    return {"info": {"trace_id": "tr-1", "state": state}, "data": {"spans": spans}}


@pytest.mark.parametrize("order", [1, -1])
def test_an_mlflow_trace_in_progress_is_completed_by_a_later_export(order):
    exports = [mlflow("IN_PROGRESS", "find"), mlflow("OK", "find_1", "find_2", "step_3")]
    assert trace_of(exports[0]).incomplete
    trace = trace_of(*exports[::order])
    assert (trace.incomplete, trace.output) == (None, ANSWER)
    assert [call.name for call in trace.calls()] == ["find", "find", "step_3"]


@pytest.mark.parametrize(
    "given",
    [
        {"args": ["<shop.Agent object at 0x7f3a>", QUESTION], "kwargs": {"config": {"tags": []}}},
        {"args": ["ChatRequest(text='Where', user=7)"], "kwargs": {}},
        {"start_event": "AgentWorkflowStartEvent()", "tags": {}},
        {"jsonrpc": "2.0", "params": {"message": {"role": "user", "parts": [{"text": QUESTION}]}}},
        {"messages": [user(f"<ide_opened_file>a.py</ide_opened_file>\n{QUESTION}")]},
    ],
)
def test_the_input_is_what_the_user_said(given):
    assert trace_of(otlp(*run(openinference("AGENT", given, ANSWER)))).input == QUESTION


def test_a_rewound_first_turn_and_an_api_error_are_no_part_of_a_transcript():
    lines = [
        ("1", None, user("Never mind")),
        ("2", "1", says("Fine.")),
        ("3", None, user()),
        ("4", "3", says("API Error: 529") | {"model": "<synthetic>"}),
        ("5", "4", says()),
    ]
    trace = trace_of(
        *(
            {"type": m["role"], "sessionId": "s", "uuid": id, "parentUuid": parent, "message": m}
            for id, parent, m in lines
        )
    )
    assert [(turn.input, turn.output) for turn in trace.turns] == [(QUESTION, ANSWER)]


@pytest.mark.parametrize(
    "change",
    [
        {"args": ARGS | {"ctx": "RunContext(deps=None)", "db": "<shop.Db object at 0x7f3a>"}},
        {"result": "<shop.Order object at 0x7f3a>", "shown": RESULT},
        {"result": "CallToolResult(content=[])", "shown": RESULT},
        {"result": "ship... [truncated]", "shown": RESULT},
        {"result": {"tool_name": "find_order", "raw_input": {}, "raw_output": RESULT}},
    ],
)
def test_a_tool_has_its_own_arguments_and_result(change):
    trace = trace_of(otlp(*run(**change)))
    assert [(c.args, c.result, trace.incomplete) for c in trace.calls()] == [(ARGS, RESULT, None)]


def test_two_instrumentations_that_overlap_count_each_call_once():
    spans, marked = run(), tool() | {"gen_ai.tool.call.id": "a"}
    spans[1] = span(3, 1, 3, 5, marked)
    spans[2] = span(4, 1, 6, 8, model([user(), asks("a"), returns("a")], says()))
    twins = [
        span(5, 1, 4, 5, marked, name="other"),
        span(6, 1, 7, 9, model([user(), asks("a"), returns("a")], says()), name="other"),
    ]
    trace = trace_of(otlp(*spans, *twins))
    assert (len(trace.calls()), trace.tokens) == (1, 24)


def delta(text, reason=None):
    return {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": reason}]}


PIECES = ("It has ", "shipped.")
STREAMS = {
    "azure": [{"choices": []}, *map(delta, PIECES), delta(None, "stop")],
    "responses": [
        {"type": "response.created", "response": {"output": []}},
        *({"type": "response.output_text.delta", "delta": text} for text in PIECES),
        {"type": "response.completed", "response": {"output": [says()]}},
    ],
    "gemini": [
        {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}]}
        for text in PIECES
    ],
    "langchain": [{"lc": 1, "kwargs": {"type": "AIMessageChunk", "content": t}} for t in PIECES],
}
STREAMS["text"] = "".join(f"data: {json.dumps(e)}\n\n" for e in STREAMS["azure"]) + "data: [DONE]"


@pytest.mark.parametrize("name", STREAMS)
def test_streamed_pieces_are_joined(name):
    request = {"model": "m", "messages": [user()]}
    assert trace_of({"request": request, "response": STREAMS[name]}).output == ANSWER


@pytest.mark.parametrize("name", ["azure", "responses"])
def test_a_stream_without_its_end_is_reported(name):
    record = {"request": {"model": "m", "messages": [user()]}, "response": STREAMS[name][:-1]}
    assert "breaks off" in trace_of(record).error


def test_pieces_with_no_spaces_are_joined_if_the_model_said_that():
    root = span(1, 0, 0, 9, openinference("CHAIN", QUESTION, ["已", "发货"]))
    assert (
        trace_of(otlp(root, span(2, 1, 1, 2, model([user()], says("已发货"))))).output == "已发货"
    )


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"input_tokens": "10", "output_tokens": "2", "reasoning_tokens": "90"}, (10, 92)),
        ({"input_tokens": 10, "output_tokens": 92, "reasoning_tokens": 90}, (10, 92)),
        ({"prompt_token_count": 10, "tool_use_prompt_token_count": 5}, (15, 0)),
    ],
)
def test_counts_that_some_tracers_keep_apart(usage, counts):
    step = read_step(usage)
    assert (step.input_tokens, step.output_tokens) == counts

"""Braintrust, Logfire, Bedrock's logs, ShareGPT and Langfuse's scores."""

import json

import pytest
from formats.traces.recordings import (
    ANSWER,
    ARGS,
    QUESTION,
    RESULT,
    TRACE_ID,
    agent,
    asks,
    iso,
    model,
    otlp,
    pairs,
    read,
    returns,
    save,
    says,
    span,
    tool,
    trace_of,
    user,
)

LOOKED_UP = [user(), asks("a"), returns("a")]


def assert_whole(trace, tokens=24):
    assert (trace.incomplete, trace.error) == (None, None)
    assert (trace.input, trace.output, trace.tokens) == (QUESTION, ANSWER, tokens)
    assert [(c.name, c.args, c.result) for c in trace.calls()] == [("find_order", ARGS, RESULT)]


def braintrust(id, parent, kind, name, input, output, **more):
    metrics = {"start": 1.75e9 + id, "end": 1.75e9 + (id + 0.5 if parent else 9)}
    if kind == "llm":
        metrics |= {"prompt_tokens": 10.0, "completion_tokens": 2.0, "prompt_cached_tokens": 4}
    return {
        "id": f"row{id}",
        "span_id": f"s{id}",
        "root_span_id": "s1",
        "span_parents": parent and [f"s{parent}"],
        "span_attributes": {"name": name, "type": kind},
        "metrics": metrics,
        "input": input,
        "output": output,
        **more,
    }


BRAINTRUST = [
    braintrust(1, None, "task", "chat", QUESTION, ANSWER, metadata={"session_id": "s"}),
    braintrust(2, 1, "llm", "Chat Completion", [user()], [{"index": 0, "message": asks("a")}]),
    braintrust(3, 1, "tool", "find_order", json.dumps(ARGS), RESULT),
    braintrust(4, 1, "tool", "no_abuse", None, None, metadata={"triggered": False}),
    braintrust(5, 1, "llm", "messages.create", LOOKED_UP, [{"type": "text", "text": ANSWER}]),
    braintrust(6, 1, "score", "Factuality", {"output": ANSWER}, {}, scores={"Factuality": 0.6}),
    braintrust(7, 6, "llm", "Chat Completion", [user("Grade this")], asks("g", name="grade")),
]


def as_text(row):
    return {k: json.dumps(v) if isinstance(v, dict | list) else v for k, v in row.items()}


@pytest.mark.parametrize(
    "records", [[{"events": BRAINTRUST, "cursor": "x"}], BRAINTRUST[::-1], map(as_text, BRAINTRUST)]
)
def test_braintrust_without_its_scorers_and_guardrails(records):
    assert_whole(trace := trace_of(*records))
    assert (trace.session_id, trace.scores) == ("s", {"Factuality": 0.6})
    assert trace.seen_steps[0].cache_read_tokens == 4


def test_a_braintrust_span_is_finished_by_the_row_that_updates_it():
    root = BRAINTRUST[0]
    begun = root | {"output": None, "metrics": {"start": root["metrics"]["start"]}}
    ended = {key: root[key] for key in ("id", "span_id", "root_span_id", "output")}
    ended |= {"_is_merge": True, "metrics": {"end": root["metrics"]["end"]}}
    assert trace_of(begun, *BRAINTRUST[1:3]).incomplete
    assert_whole(trace_of(begun, *BRAINTRUST[1:], ended))


def logfire(id, name, attributes, **more):
    return {
        "trace_id": TRACE_ID,
        "span_id": f"{id:016x}",
        "parent_span_id": None if id == 1 else f"{1:016x}",
        "span_name": name,
        "message": name,
        "kind": "span",
        "start_timestamp": iso(id),
        "end_timestamp": iso(9 if id == 1 else id + 1),
        "duration": 0.001,
        "attributes": attributes,
        "otel_status_code": "UNSET",
        "exception_type": None,
        **more,
    }


def completion(messages, **response):
    request = {"model": "m", "messages": messages, "stream": "message" not in response}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return {"request_data": request, "response_data": response and {**response, "usage": usage}}


LOGFIRE = [
    logfire(1, "POST /chat", {"http.method": "POST"}),
    logfire(2, "Chat Completion", completion([user()], message=asks("a"))),
    logfire(3, "Function: {name}", {"name": "find_order", "input": ARGS, "output": RESULT}),
    logfire(4, "Chat Completion", completion(LOOKED_UP) | {"gen_ai.request.model": "m"}),
    logfire(5, "streaming", completion(LOOKED_UP, combined_chunk_content=ANSWER), kind="log"),
]


@pytest.mark.parametrize(
    "answer",
    [
        {"columns": [{"name": name} for name in LOGFIRE[0]], "rows": LOGFIRE},
        {"columns": [{"name": n, "values": [row[n] for row in LOGFIRE]} for n in LOGFIRE[0]]},
        list(map(as_text, LOGFIRE)),
    ],
)
def test_logfire_by_row_or_by_column_with_a_streamed_call_counted_once(answer):
    assert_whole(trace_of(answer))


def test_a_logfire_tool_that_raised():
    failed = {"otel_status_code": "ERROR", "exception_type": "KeyError", "exception_message": "7"}
    trace = trace_of(*LOGFIRE[:2], LOGFIRE[2] | failed, *LOGFIRE[3:])
    assert [call.error for call in trace.calls()] == ["KeyError: 7"]


def test_logfires_pending_spans_are_their_spans_while_open():
    steps = [agent(), model([user()], asks("a")), tool(), model(LOOKED_UP, says())]
    ended = [span(n, int(n > 1), n, n + 1 if n > 1 else 9, s) for n, s in enumerate(steps, 1)]
    pending = [
        span(n + 10, n, n, n, marks | {k: v for k, v in step.items() if "output" not in k})
        for n, step in enumerate(steps, 1)
        for marks in [
            {"logfire.span_type": "pending_span", "logfire.pending_parent_id": f"{n > 1:016x}"}
        ]
    ]
    assert_whole(trace_of(otlp(*pending, *ended)))
    assert_whole(trace_of(otlp(*ended, *pending)))
    assert trace_of(otlp(*pending[:3], *ended[1:3])).incomplete


def test_bedrock_entries_in_cloudwatch_events_one_of_them_streamed():
    call = {"toolUseId": "a", "name": "find_order"}
    asked = [{"role": "user", "content": [{"text": QUESTION}]}]
    done = [
        {"role": "assistant", "content": [{"toolUse": call | {"input": ARGS}}]},
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "a", "content": [{"text": RESULT}]}}],
        },
    ]
    usage = {"inputTokens": 10, "outputTokens": 2, "totalTokens": 17, "cacheReadInputTokens": 5}
    stream = [
        {"messageStart": {"role": "assistant"}},
        {"contentBlockStart": {"contentBlockIndex": 0, "start": {"toolUse": call}}},
        *(
            {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"toolUse": {"input": piece}}}}
            for piece in ('{"order"', ": 7}")
        ),
        {"messageStop": {"stopReason": "tool_use"}},
        {"metadata": {"usage": usage}},
    ]
    reply = {"output": {"message": says([{"text": ANSWER}])}, "usage": usage}
    entries = [
        {
            "schemaType": "ModelInvocationLog",
            "modelId": "nova",
            "input": {"inputBodyJson": {"messages": messages}},
            "output": {"outputBodyJson": body},
        }
        for messages, body in ((asked, stream), (asked + done, reply))
    ]
    events = [{"timestamp": 1, "message": json.dumps(entry)} for entry in entries]
    assert_whole(trace_of({"events": events}), tokens=34)


@pytest.mark.parametrize(
    ("call", "result"),
    [
        (
            """<functioncall> {"name": "find_order", "arguments": '{"order": 7}'} <|endoftext|>""",
            {"from": "function_response", "value": RESULT},
        ),
        (
            '<think>Hm.</think><tool_call>\n{"name": "find_order", "arguments": {"order": 7}}</tool_call>',  # noqa: E501
            {"from": "human", "value": f"<tool_response>\n{RESULT}\n</tool_response>"},
        ),
    ],
)
@pytest.mark.parametrize("model", ["gpt", "GPT", "model"])
def test_sharegpt_as_glaive_and_qwen_write_it(call, result, model):
    turns = [{"from": "human", "value": QUESTION}, {"from": model, "value": call}, result]
    turns.append({"from": "gpt", "value": f"<think>Easy.</think>\n{ANSWER}"})
    assert_whole(trace_of({"conversations": turns}), tokens=None)


def test_langfuses_newer_scores_join_a_trace_that_holds_its_observations():
    def score(id, kind, value):
        subject = {"kind": "trace", "id": "t"}
        return {
            "id": id,
            "name": kind.lower(),
            "dataType": kind,
            "value": value,
            "subject": subject,
        }

    root = {"id": "o", "type": "AGENT", "input": QUESTION, "output": ANSWER}
    scores = [
        score("1", "NUMERIC", 0.2),
        score("1", "NUMERIC", 1),
        score("2", "NUMERIC", 0),
        score("3", "BOOLEAN", False) | {"subject": {"kind": "observation", "traceId": "t"}},
        score("4", "TEXT", "no"),
        score("5", "NUMERIC", 1) | {"subject": {"kind": "session", "id": "s"}},
    ]  # fmt: skip
    (trace,), [problem] = read(save("a", {"id": "t", "observations": [root]}, {"data": scores}))
    assert trace.scores == {"numeric": 0.5, "boolean": 0}
    assert "of a session" in problem.message


def record(span_id, ms, name, body=None, **attributes):
    ids = {"traceId": TRACE_ID, "spanId": f"{span_id:016x}", "timeUnixNano": str(ms * 10**6)}
    row = {"eventName": name, "body": {"stringValue": json.dumps(body or {})}, **ids}
    row["attributes"] = pairs(attributes)
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": [row]}]}]}


def test_log_records_may_come_twice_and_out_of_order_and_may_hold_a_score():
    verdict = {"gen_ai.evaluation.name": "helpful", "gen_ai.evaluation.score.label": "no"}
    logs = [
        record(1, 1, "gen_ai.user.message", {"content": "Hello"}),
        record(1, 2, "gen_ai.assistant.message", {"content": "Hi"}),
        record(1, 3, "gen_ai.user.message", {"content": {"parts": [{"text": QUESTION}]}}),
        record(1, 4, "gen_ai.choice", {"content": {"role": "model", "parts": [{"text": ANSWER}]}}),
        record(1, 5, "gen_ai.evaluation.result", **verdict),
    ]
    trace = trace_of(*logs[::-1], otlp(span(1, 0, 0, 9, {"gen_ai.operation.name": "chat"})), *logs)
    assert [message.content for message in trace.history] == ["Hello", "Hi"]
    assert (trace.input, trace.output, trace.scores) == (QUESTION, ANSWER, {"helpful": 0})

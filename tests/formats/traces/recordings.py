"""One small run, as each tool records it: a question, a look-up and an answer."""

import json
from pathlib import Path

from casewright.formats.traces import ReadTrace, Unreadable, read_traces

QUESTION, ANSWER, ARGS, RESULT = "Where is order 7?", "It has shipped.", {"order": 7}, "shipped"
TRACE_ID = "0af7651916cd43dd8448eb211c80319c"
EPOCH_NS = 1_750_000_000 * 10**9
USAGE = {"input_tokens": 10, "output_tokens": 2}


def save(name, *records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))
    return name


def read(*paths):
    found = list(read_traces(paths))
    return (
        [item.trace for item in found if isinstance(item, ReadTrace)],
        [item.problem for item in found if isinstance(item, Unreadable)],
    )


def traces_of(*records):
    traces, problems = read(save("log.jsonl", *records))
    assert problems == []
    return traces


def trace_of(*records):
    (trace,) = traces_of(*records)
    return trace


def user(content=QUESTION):
    return {"role": "user", "content": content}


def says(content=ANSWER):
    return {"role": "assistant", "content": content}


def asks(*ids, name="find_order", args=ARGS):
    function = {"name": name, "arguments": json.dumps(args)}
    calls = [{"id": id, "type": "function", "function": function} for id in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def returns(id, content=RESULT):
    return {"role": "tool", "tool_call_id": id, "content": content}


def exchange(messages, reply):
    response = {"choices": [{"message": reply}], "usage": USAGE}
    return {"request": {"model": "m", "messages": messages}, "response": response}


def span(id, parent, start, end, attributes, trace=TRACE_ID, **more):
    return {
        "traceId": trace,
        "spanId": f"{id:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "work",
        "startTimeUnixNano": str(EPOCH_NS + start * 10**6),
        "endTimeUnixNano": str(EPOCH_NS + end * 10**6),
        "attributes": pairs(attributes),
        **more,
    }


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def typed(value):
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"stringValue": value if isinstance(value, str) else json.dumps(value)}


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def agent(**more):
    return {"gen_ai.operation.name": "invoke_agent", **more}


def model(messages, reply):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.output.messages": json.dumps([reply]),
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.output_tokens": 2,
    }


def tool(name="find_order", args=ARGS, result=RESULT):
    found = {
        "gen_ai.tool.call.arguments": args and json.dumps(args),
        "gen_ai.tool.call.result": result,
    }
    found = {key: value for key, value in found.items() if value is not None}
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, **found}


def iso(ms):
    return f"2025-06-15T15:06:40.{ms:03}Z"


CONVERSATION = [user(), asks("a"), returns("a"), says()]
#: Id, parent, start, end and attributes.
ROWS = [
    (1, 0, 0, 90, agent()),
    (2, 1, 1, 20, model(CONVERSATION[:1], asks("a"))),
    (3, 1, 21, 30, tool()),
    (4, 1, 31, 80, model(CONVERSATION[:3], says())),
]
#: Id, parent, start, end, kind, name, input and output.
STEPS = [
    ("r", None, 0, 90, 0, "support", {"question": QUESTION}, {"answer": ANSWER}),
    ("m", "r", 1, 20, 1, "chat", {"messages": CONVERSATION[:1]}, asks("a")),
    ("t", "r", 21, 30, 2, "find_order", ARGS, RESULT),
    ("n", "r", 31, 80, 1, "chat", {"messages": CONVERSATION[:3]}, says()),
]


def in_vocabulary(root, first, call, last):
    return [
        otlp(*(span(*row[:4], a) for row, a in zip(ROWS, (root, first, call, last), strict=True)))
    ]


def openinference(kind, input, output, **more):
    return {"openinference.span.kind": kind, "input.value": input, "output.value": output, **more}


def event(name, **fields):
    return {"name": name, "attributes": pairs(fields)}


def log(id, name, body):
    return {
        "traceId": TRACE_ID,
        "spanId": f"{id:016x}",
        "eventName": name,
        "body": body,
        "timeUnixNano": EPOCH_NS + id,
    }


def langfuse_rows():
    return [
        {
            "id": id,
            "traceId": "t1",
            "parentObservationId": parent,
            "startTime": iso(start),
            "endTime": iso(end),
            "type": ("SPAN", "GENERATION", "TOOL")[kind],
            "name": name,
            "input": input,
            "output": output,
            "usageDetails": {"input": 10, "output": 2},
        }
        for id, parent, start, end, kind, name, input, output in STEPS
    ]


def langsmith_rows():
    return [
        {
            "id": id,
            "trace_id": "r",
            "parent_run_id": parent,
            "start_time": iso(start)[:-1],
            "end_time": iso(end),
            "run_type": ("chain", "llm", "tool")[kind],
            "name": name,
            "inputs": input,
            "outputs": {"output": output},
            "session_id": "the-project",
        }
        for id, parent, start, end, kind, name, input, output in STEPS
    ]


def mlflow_rows():
    return [
        {
            "context": {"trace_id": "0x1", "span_id": id},
            "parent_id": parent,
            "name": name,
            "start_time": EPOCH_NS + start,
            "end_time": EPOCH_NS + end,
            "status_code": "OK",
            "attributes": {
                "mlflow.spanType": json.dumps(("AGENT", "CHAT_MODEL", "TOOL")[kind]),
                "mlflow.spanInputs": json.dumps(input),
                "mlflow.spanOutputs": json.dumps(output),
            },
        }
        for id, parent, start, end, kind, name, input, output in STEPS
    ]


CALL_ITEM = {
    "type": "function_call",
    "call_id": "a",
    "name": "find_order",
    "arguments": json.dumps(ARGS),
}
OUTPUT_ITEM = {"type": "function_call_output", "call_id": "a", "output": RESULT}
ANSWER_ITEM = {"type": "message", **says([{"type": "output_text", "text": ANSWER}])}
BLOCKS = [
    user([{"type": "text", "text": QUESTION}]),
    says(
        [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "tool_use", "id": "a", "name": "find_order", "input": ARGS},
        ]
    ),
    user(
        [{"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": RESULT}]}]
    ),
    says([{"type": "text", "text": ANSWER}]),
]

RECORDINGS = {
    "chat": [{"messages": CONVERSATION}],
    "chat-list": [CONVERSATION],
    "chat-lines": CONVERSATION,
    "chat-functions": [
        {
            "messages": [
                user(),
                {"role": "assistant", "function_call": asks("a")["tool_calls"][0]["function"]},
                {"role": "function", "name": "find_order", "content": RESULT},
                says(),
            ]
        }
    ],
    "exchanges": [exchange([user()], asks("a")), exchange(CONVERSATION[:3], says())],
    "responses-items": [
        {"input": [user(), {"type": "reasoning"}, CALL_ITEM, OUTPUT_ITEM, ANSWER_ITEM]}
    ],
    "responses-repeated": [
        {
            "request": {"model": "m", "input": QUESTION},
            "response": {"output": [{"type": "reasoning"}, CALL_ITEM]},
        },
        {
            "request": {"model": "m", "input": [user(), CALL_ITEM, OUTPUT_ITEM]},
            "response": {"output": [ANSWER_ITEM]},
        },
    ],
    "responses-chained": [
        {
            "request": {"model": "m", "input": QUESTION},
            "response": {"id": "r1", "output": [CALL_ITEM]},
        },
        {
            "request": {"model": "m", "previous_response_id": "r1", "input": [OUTPUT_ITEM]},
            "response": {"id": "r2", "output": [ANSWER_ITEM]},
        },
    ],
    "anthropic": [{"system": "Be brief.", "messages": BLOCKS}],
    "claude-code": [{"type": "summary", "leafUuid": "3"}]
    + [
        {"type": m["role"], "sessionId": "s", "uuid": str(n), "timestamp": iso(n), "message": m}
        for n, m in enumerate(BLOCKS)
    ],
    "otlp": [otlp(*(span(*row) for row in ROWS))],
    "otlp-lines": [otlp(span(*row)) for row in reversed(ROWS)],
    "otlp-models-only": [otlp(span(*ROWS[1]), span(*ROWS[3]))],
    "jaeger": [
        {
            "data": [
                {
                    "traceID": TRACE_ID,
                    "spans": [
                        {
                            "traceID": TRACE_ID,
                            "spanID": str(id),
                            "operationName": "work",
                            "duration": (end - start) * 1000,
                            "startTime": EPOCH_NS // 1000 + start * 1000,
                            "references": [{"refType": "CHILD_OF", "spanID": str(parent)}]
                            if parent
                            else [],
                            "tags": [
                                {"key": key, "value": value} for key, value in attributes.items()
                            ],
                        }
                        for id, parent, start, end, attributes in ROWS
                    ],
                }
            ]
        }
    ],
    "zipkin": [
        [
            [
                {
                    "traceId": TRACE_ID,
                    "id": str(id),
                    "parentId": str(parent),
                    "name": "work",
                    "localEndpoint": {},
                    "timestamp": EPOCH_NS // 1000 + start * 1000,
                    "duration": (end - start) * 1000,
                    "tags": attributes,
                }
                for id, parent, start, end, attributes in ROWS
            ]
        ]
    ],
    "clickhouse": [
        {
            "TraceId": TRACE_ID,
            "SpanId": str(id),
            "ParentSpanId": str(parent),
            "SpanName": "work",
            "Timestamp": f"2025-06-15 15:06:40.{start:03}000001",
            "Duration": str((end - start) * 10**6),
            "SpanAttributes": attributes,
        }
        for id, parent, start, end, attributes in ROWS
    ],
    "cloudwatch-logs": [
        [
            {"raw_otel_json": row}
            for row in (
                log(1, "gen_ai.user.message", {"content": QUESTION}),
                log(1, "gen_ai.choice", {"message": asks("a")}),
                {"level": "INFO", "message": "started"},
                log(2, "gen_ai.tool.message", {"id": "a", "content": RESULT}),
                log(2, "gen_ai.choice", {"message": says()}),
            )
        ]
    ],
    "strands": [
        otlp(
            span(
                1,
                0,
                0,
                9,
                agent(),
                events=[
                    event("gen_ai.user.message", content=[{"text": QUESTION}]),
                    event("gen_ai.choice", message=ANSWER),
                ],
            ),
            span(
                2,
                1,
                1,
                2,
                tool(args=None, result=None),
                events=[
                    event("gen_ai.tool.message", content=ARGS),
                    event("gen_ai.choice", message=[{"text": RESULT}]),
                ],
            ),
        )
    ],
    "openinference": in_vocabulary(
        openinference("AGENT", QUESTION, ANSWER),
        openinference("LLM", [user()], asks("a")),
        openinference("TOOL", "7", RESULT, **{"tool.name": "find_order"}),
        openinference("LLM", CONVERSATION[:3], says()),
    ),
    "phoenix-frame": [
        {
            "context.trace_id": "t",
            "context.span_id": id,
            "parent_id": parent,
            "name": name,
            "status_code": "OK",
            "span_kind": ("CHAIN", "LLM", "TOOL")[kind],
            "start_time": iso(start),
            "end_time": iso(end),
            "attributes.input.value": json.dumps(input),
            "attributes.output.value": output,
            "attributes.tool.name": None,
        }
        for id, parent, start, end, kind, name, input, output in STEPS
    ],
    "phoenix-nested": [
        {
            "context": {"trace_id": "t", "span_id": id},
            "parent_id": parent,
            "name": name,
            "span_kind": ("CHAIN", "LLM", "TOOL")[kind],
            "start_time": iso(start),
            "end_time": iso(end),
            "attributes": {"input": {"value": json.dumps(input)}, "output": {"value": output}},
        }
        for id, parent, start, end, kind, name, input, output in STEPS
    ],
    "openllmetry": in_vocabulary(
        {"traceloop.span.kind": "workflow"},
        {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": QUESTION},
        {
            "traceloop.span.kind": "tool",
            "traceloop.entity.name": "find_order",
            "traceloop.entity.input": {"input_str": repr(ARGS), "kwargs": {}},
            "traceloop.entity.output": {"output": RESULT, "kwargs": {}},
        },
        {"gen_ai.prompt.0.role": "user", "gen_ai.completion.0.content": ANSWER},
    ),
    "vercel": in_vocabulary(
        {
            "ai.operationId": "ai.generateText",
            "ai.prompt": {"prompt": QUESTION},
            "ai.response.text": ANSWER,
        },
        {"ai.operationId": "ai.generateText.doGenerate"},
        {
            "ai.operationId": "ai.toolCall",
            "ai.toolCall.name": "find_order",
            "ai.toolCall.args": ARGS,
            "ai.toolCall.result": json.dumps(RESULT),
        },
        {"ai.operationId": "ai.generateText.doGenerate"},
    ),
    "langfuse": [{"id": "t1", "observations": langfuse_rows()}],
    "langfuse-apart": [{"data": langfuse_rows()}, {"id": "t1", "observations": ["r", "m"]}],
    "langsmith": langsmith_rows(),
    "langsmith-nested": [{**langsmith_rows()[0], "child_runs": langsmith_rows()[1:]}],
    "langsmith-batch": [
        {
            "patch": [
                {key: row[key] for key in ("id", "trace_id", "outputs", "end_time")}
                for row in langsmith_rows()
            ],
            "post": [{**row, "outputs": {}, "end_time": None} for row in langsmith_rows()],
        }
    ],
    "mlflow-2": [
        {"info": {"request_id": "tr-1", "status": "OK"}, "data": {"spans": mlflow_rows()}}
    ],
    "agenticlens": [
        {
            "application_name": "support",
            "run_id": "r1",
            "status": "succeeded",
            "metadata": {"input": QUESTION},
            "spans": [
                {
                    "name": "find_order",
                    "span_type": "tool_call",
                    "input_data": ARGS,
                    "output_data": RESULT,
                },
                {"name": "answer", "span_type": "final_response", "output_data": ANSWER},
            ],
        }
    ],
    "agentlens": [
        {
            "name": "support",
            "id": "t",
            "input": QUESTION,
            "output": ANSWER,
            "spans": [
                {
                    "trace_id": "t",
                    "id": id,
                    "parent_id": parent,
                    "kind": ("agent_step", "llm_call", "tool_call")[kind],
                    "name": name,
                    "start_time": iso(start),
                    "end_time": iso(end),
                    "input": input,
                    "output": output,
                }
                for id, parent, start, end, kind, name, input, output in STEPS
            ],
        }
    ],
    "casewright": [
        {
            "casewright_trace": 1,
            "turns": [
                {
                    "input": QUESTION,
                    "output": ANSWER,
                    "tool_calls": [{"name": "find_order", "args": ARGS, "result": RESULT}],
                }
            ],
        }
    ],
}

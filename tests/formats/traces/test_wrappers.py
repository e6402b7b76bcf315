"""What a tracer puts around a value is taken off, and every token is counted once."""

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

LOOK_UP = [("find_order", ARGS, RESULT)]


def calls(trace):
    return [(call.name, call.args, call.result) for call in trace.calls()]


def rooted(asked=QUESTION, answer=ANSWER, *inside):
    root = span(1, 0, 0, 90, openinference("AGENT", asked, answer))
    return trace_of(otlp(root, *(span(n, 1, n, n + 1, a) for n, a in enumerate(inside, 2))))


def test_messages_as_langchain_prints_them():
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

    question, result = 'Where\'s "7"?\nThanks', ToolMessage(RESULT, tool_call_id="a")
    answer = AIMessage(ANSWER, response_metadata={"model_name": "m"})
    for printed in (str, repr):
        state = [printed(message) for message in (HumanMessage(question), answer)]
        trace = rooted({"messages": state[:1]}, {"messages": state}, tool(result=printed(result)))
        assert (trace.input, trace.output, calls(trace)) == (question, ANSWER, LOOK_UP)


def test_a_frameworks_own_objects_are_not_the_input():
    internal = {"self": "<app.Agent object at 0x7f>", "stream": False}
    assert rooted(internal | {"query": QUESTION}).input == QUESTION
    assert rooted(internal, ANSWER, model([user()], says())).input == QUESTION


@pytest.mark.parametrize(
    "pieces",
    [
        ["It ", "has ", "shipped."],
        [{"choices": [{"delta": {"content": text}}]} for text in ("It has", " shipped.", None)],
        [{"type": "AIMessageChunk", "content": text} for text in ("It has", " shipped.")],
    ],
)
def test_a_streamed_reply_is_joined(pieces):
    assert rooted(answer=pieces).output == ANSWER


def test_a_list_of_words_is_no_stream():
    assert rooted(answer=["red", "dark green"]).output == ["red", "dark green"]


def test_a_streamed_call_is_joined():
    block = {"type": "tool_use", "id": "a", "name": "find_order", "input": {}}
    events = [
        {"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"index": 0, "delta": {"partial_json": text}} for text in ('{"ord', 'er": 7}')),
        {"type": "message_delta", "usage": {"output_tokens": 5}},
    ]
    trace = trace_of({"request": {"messages": [user()]}, "response": events})
    assert (trace.calls()[0].args, trace.tokens) == (ARGS, 14)


def test_only_langchains_name_for_a_result_is_taken_off():
    wrapped = openinference("TOOL", ARGS, {"output": RESULT})
    scope = {"otel.scope.name": "openinference.instrumentation.langchain"}
    results = [rooted(QUESTION, ANSWER, a).calls()[0].result for a in (wrapped | scope, wrapped)]
    assert results == [RESULT, {"output": RESULT}]


def test_a_tool_that_updates_the_graph_still_has_a_result():
    command = {"update": {"messages": [returns("a")]}, "goto": []}
    assert calls(rooted(QUESTION, ANSWER, tool(result=command))) == LOOK_UP


def test_arguments_by_position_get_their_names_or_are_unknown():
    call = tool(args={"args": [7], "kwargs": {}})
    schema = {"tool.parameters": {"properties": {"order": {}, "full": {}}}}
    assert [rooted(QUESTION, ANSWER, a).calls()[0].args for a in (call | schema, call)] == [
        ARGS,
        None,
    ]


def test_a_tools_events_are_one_call():
    events = [
        {"openinference.span.kind": "TOOL", "target": f"tool.shop.find_order.{name}", "name": name}
        for name in ("start", "success", "finish")
    ]
    events[1] |= {"tool.parameters": ARGS, "output.value": RESULT}
    assert calls(rooted(QUESTION, ANSWER, *events)) == LOOK_UP


def test_logfires_events_end_with_the_reply():
    def chat(*messages):
        events = [{"event.name": f"gen_ai.{m['role']}.message", **m} for m in messages]
        return {"gen_ai.operation.name": "chat", "events": events}

    first = [user(), asks("a")]
    trace = rooted(QUESTION, {}, chat(*first), chat(*first, returns("a") | {"id": "a"}, says()))
    assert (calls(trace), trace.output) == (LOOK_UP, ANSWER)


REQUEST = {"tool_call.function.name": "find_order", "tool_call.function.arguments": '{"order": 7}'}


@pytest.mark.parametrize(
    "reply",
    [
        {"message.tool_calls": [REQUEST], "message.content": None},
        {"message.contents": [REQUEST | {"message_content.type": "tool_use"}]},
    ],
)
def test_phoenix_keeps_lists_inside_a_message(reply):
    messages = {"llm.output_messages": [{"message.role": "assistant", **reply}]}
    trace = trace_of(otlp(span(1, 0, 0, 9, {"openinference.span.kind": "LLM", **messages})))
    assert calls(trace) == [("find_order", ARGS, None)]


def test_langfuses_bulk_export_writes_nothing_as_empty_text():
    row = {"id": "t", "trace_id": "1", "type": "TOOL", "name": "pay", "input": "", "output": ""}
    (call,) = trace_of(row).calls()
    assert (call.args, call.has_result) == (None, False)


@pytest.mark.parametrize(
    ("asking", "answering"),
    [
        (("function_call", "{}"), ("observation", RESULT)),
        (
            ("gpt", "<tool_call>\n{}\n</tool_call>"),
            ("tool", f"<tool_response>{RESULT}</tool_response>"),
        ),
    ],
)
def test_sharegpt(asking, answering):
    asking = asking[0], asking[1].format(json.dumps({"name": "find_order", "arguments": ARGS}))
    turns = [("human", QUESTION), asking, answering, ("gpt", ANSWER)]
    trace = trace_of({"conversations": [{"from": who, "value": text} for who, text in turns]})
    assert (trace.input, calls(trace), trace.output) == (QUESTION, LOOK_UP, ANSWER)


def transcript(*lines):
    return trace_of(
        *(
            {"type": m["role"], "sessionId": "s", "uuid": id, "parentUuid": parent, "message": m}
            for id, parent, m in lines
        )
    )


def test_commands_and_rewound_turns_are_not_in_a_transcript():
    command = "<command-name>/{}</command-name>\n<command-args>{}</command-args>"
    trace = transcript(
        ("1", None, user(command.format("model", ""))),
        ("2", "1", user("<local-command-stdout>Done</local-command-stdout>")),
        ("3", "2", user(command.format("review", "a.py"))),
        ("4", "3", says("Fine.")),
        ("5", "4", user("Delete it")),
        ("6", "5", asks("a")),
        ("7", "4", user()),
        ("8", "7", says()),
    )
    assert ([turn.input for turn in trace.turns], trace.calls()) == (["/review a.py", QUESTION], [])


@pytest.mark.parametrize(
    ("usage", "counts"),
    [
        ({"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 930}, (10, 920)),
        ({"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 9}, (10, 11)),
        ({"inputTokens": 50, "outputTokens": 1, "cacheReadInputTokens": 9}, (59, 1)),
        ({"input_tokens": 50, "output_tokens": 1, "cache_read_input_tokens": 9}, (50, 1)),
        (
            {"input_tokens": 50, "output_tokens": 1, "cachedInputTokens": 9, "totalTokens": 60},
            (59, 1),
        ),
    ],
)
def test_reasoning_and_cached_tokens_count(usage, counts):
    step = read_step(usage)
    assert (step.input_tokens, step.output_tokens) == counts


@pytest.mark.parametrize(
    ("more", "tokens", "cost"),
    [({"total": 930}, 930, None), ({"details.reasoning_tokens": 5, "total": 35}, 30, 0.5)],
)
def test_langfuses_cost_stands_only_if_it_priced_every_token(more, tokens, cost):
    usage = {"usageDetails": {"input": 10, "output": 20, **more}, "costDetails": {"total": 0.5}}
    trace = trace_of({"id": "g", "traceId": "1", "type": "GENERATION", **usage})
    assert (trace.tokens, trace.cost_usd) == (tokens, cost)


@pytest.mark.parametrize(("name", "tokens"), [("ChatOpenAI", 12), ("openai.chat", 24)])
def test_two_instrumentations_side_by_side_count_once(name, tokens):
    call = model([user()], says())
    spans = span(2, 1, 1, 9, call, name=name), span(3, 1, 2, 8, call, name="openai.chat")
    assert trace_of(otlp(span(1, 0, 0, 9, agent()), *spans)).tokens == tokens


def test_bedrocks_invocation_logs():
    def entry(messages, reply):
        usage = {"inputTokens": 5, "outputTokens": 1, "cacheReadInputTokens": 4}
        return {
            "schemaType": "ModelInvocationLog",
            "modelId": "m",
            "input": {"inputBodyJson": {"messages": messages}},
            "output": {"outputBodyJson": {"output": {"message": reply}, "usage": usage}},
        }

    request = {"toolUse": {"toolUseId": "a", "name": "find_order", "input": ARGS}}
    result = {"toolResult": {"toolUseId": "a", "content": [{"text": RESULT}]}}
    chat = [user([{"text": QUESTION}]), says([request]), user([result]), says([{"text": ANSWER}])]
    trace = trace_of(entry(chat[:1], chat[1]), entry(chat[:3], chat[3]))
    assert (trace.input, calls(trace), trace.output, trace.tokens) == (
        QUESTION,
        LOOK_UP,
        ANSWER,
        20,
    )


@pytest.mark.parametrize(
    "subject", [{"kind": "trace", "id": "t1"}, {"kind": "observation", "id": "g", "traceId": "t1"}]
)
def test_langfuse_scores_that_name_their_subject(subject):
    score = {"id": "s", "name": "liked", "dataType": "BOOLEAN", "value": True, "subject": subject}
    trace = trace_of({"id": "g", "traceId": "t1", "type": "GENERATION"}, {"data": [score]})
    assert trace.scores == {"liked": 1}

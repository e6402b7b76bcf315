"""Structured output, retrievers, sub-agents, batches and marks, in each form that they take."""

import json

import pytest
from formats.traces.recordings import (
    ANSWER,
    ARGS,
    QUESTION,
    RESULT,
    ROWS,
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

REPLY = {"message": ANSWER}
LOOKED_UP = [user(), asks("a"), returns("a")]
DOCUMENTS = [{"page_content": "Thirty days.", "metadata": {"page": 2}}]


def run(*more, root=None):
    rows = [span(1, 0, 0, 90, root or agent()), span(*ROWS[1]), span(*ROWS[2])]
    return trace_of(otlp(*rows, *more))


def names(trace):
    return [call.name for call in trace.calls()]


@pytest.mark.parametrize(
    ("name", "receipt"),
    [
        ("Reply", "Returning structured response: message='It has shipped.'"),
        ("answer", "Final result processed."),
        ("Reply", "Successfully validated Reply structured output"),
        ("final_result_Reply", None),
        ("set_model_response", None),
    ],
)
def test_a_structured_output_tool_is_the_reply(name, receipt):
    closing = asks("b", name=name, args=REPLY)
    log = trace_of({"messages": [*LOOKED_UP, closing, *[returns("b", receipt)] * bool(receipt)]})
    spanned = run(
        span(4, 1, 31, 80, model(LOOKED_UP, closing)),
        *[span(5, 1, 81, 82, tool(name, REPLY, receipt))] * bool(receipt),
    )
    for trace in (log, spanned):
        assert (names(trace), trace.output, trace.paused) == (["find_order"], REPLY, False)


def test_a_refused_try_at_structured_output_is_no_call_either():
    tries = [
        *(asks("b", name="Reply", args={}), returns("b", "Error: message is missing")),
        *(asks("c", name="Reply", args=REPLY), returns("c", "Returning structured response: .")),
    ]
    trace = trace_of({"messages": LOOKED_UP + tries})
    assert (names(trace), trace.output) == (["find_order"], REPLY)


def test_a_graphs_structured_response_is_its_reply():
    closing = asks("b", name="Reply", args=REPLY)
    state = {"messages": [user(), closing, returns("b", "Noted")], "structured_response": REPLY}
    root = span(1, 0, 0, 9, openinference("CHAIN", QUESTION, state))
    trace = trace_of(otlp(root, span(2, 1, 1, 8, model([user()], closing))))
    assert (trace.calls(), trace.output) == ([], REPLY)


def test_a_request_that_a_parser_takes_is_no_call():
    trace = trace_of(
        otlp(
            span(1, 0, 0, 90, agent()),
            span(2, 1, 1, 9, openinference("CHAIN", QUESTION, {})),
            span(3, 2, 2, 7, model([user()], asks("a", name="Route"))),
            span(4, 2, 8, 9, {}, name="PydanticToolsParser"),
            span(5, 1, 10, 20, model([user()], says())),
        )
    )
    assert (trace.calls(), trace.output) == ([], ANSWER)


def test_an_output_function_runs_code_and_so_is_a_call():
    function = tool("final_result", REPLY) | {"logfire.msg": "running output function: send"}
    assert names(run(span(4, 1, 31, 40, function))) == ["find_order", "final_result"]


RETRIEVERS = {
    "openinference": {
        "openinference.span.kind": "RETRIEVER",
        "input.value": "returns",
        "retrieval.documents.0.document.content": "Thirty days.",
        "retrieval.documents.0.document.metadata": {"page": 2},
    },
    "langchain": openinference("RETRIEVER", "returns", {"documents": DOCUMENTS}),
    "genai": {
        "gen_ai.operation.name": "retrieval",
        "gen_ai.retrieval.query.text": "returns",
        "gen_ai.retrieval.documents": [{"content": "Thirty days.", "metadata": {"page": 2}}],
    },
    "langfuse": {
        "langfuse.observation.type": "retriever",
        "langfuse.observation.input": {"args": ["returns"], "kwargs": {}},
        "langfuse.observation.output": [DOCUMENTS[0] | {"type": "Document", "id": None}],
    },
    "mlflow": {
        "mlflow.spanType": '"RETRIEVER"',
        "mlflow.spanInputs": '"returns"',
        "mlflow.spanOutputs": DOCUMENTS,
    },
    "langsmith": {
        "langsmith.span.kind": "retriever",
        "langsmith.inputs": {"query": "returns"},
        "langsmith.outputs": {"documents": [{"lc": 1, "kwargs": DOCUMENTS[0]}]},
    },
}


@pytest.mark.parametrize("dialect", RETRIEVERS)
def test_a_retriever_is_a_read(dialect):
    first, last = span(5, 1, 0, 1, RETRIEVERS[dialect], name="policy"), span(*ROWS[3])
    read, other = run(first, last).calls()
    assert (read.name, read.kind, read.args) == ("policy", "read", {"query": "returns"})
    assert (read.result, read.nested, other.name) == (DOCUMENTS, False, "find_order")


def test_a_retriever_inside_a_tool_is_nested_and_ids_are_not_documents():
    ids = RETRIEVERS["genai"] | {"gen_ai.retrieval.documents": [{"id": "d1", "score": 1}]}
    _, inner = run(span(5, 3, 22, 23, ids), span(*ROWS[3])).calls()
    assert (inner.nested, inner.has_result) == (True, False)


def test_a_retriever_does_not_hide_tools_that_have_no_spans():
    rows = [span(*ROWS[n]) for n in (0, 1, 3)] + [span(5, 1, 25, 26, RETRIEVERS["mlflow"])]
    assert names(trace_of(otlp(*rows))) == ["find_order", "work"]


def test_a_sub_agents_tool_with_no_span_is_nested():
    inner = [user("Look."), asks("x", name="query"), returns("x", "rows")]
    trace = run(
        span(5, 3, 22, 23, model(inner[:1], inner[1])),
        span(6, 3, 24, 25, model(inner, says("Found."))),
        span(*ROWS[3]),
    )
    found = [(call.name, call.result, call.nested) for call in trace.calls()]
    assert found == [("find_order", RESULT, False), ("query", "rows", True)]


def test_calls_asked_for_at_once_share_a_batch_though_a_validator_changed_their_arguments():
    asking = asks("a", "b", args={"order": "7"})
    tools = [span(n, 1, 20 + 5 * n, 21 + 5 * n, tool()) for n in (3, 4)]
    rows = [span(*ROWS[0]), span(2, 1, 1, 20, model([user()], asking)), *tools]
    assert [call.batch for call in trace_of(otlp(*rows)).calls()] == [1, 1]


def test_responses_items_on_lines_of_their_own_share_a_batch():
    calls = [{"type": "function_call", "call_id": id, "name": id, "arguments": ""} for id in "ab"]
    results = [{"type": "function_call_output", "call_id": id, "output": id} for id in "ab"]
    trace = trace_of(user(), *calls, *results, says())
    assert [(call.result, call.batch) for call in trace.calls()] == [("a", 1), ("b", 1)]


@pytest.mark.parametrize(
    ("hints", "kind"),
    [
        ({"readOnlyHint": True, "destructiveHint": True}, "read"),
        ({"readOnlyHint": False}, "write"),
        ({"destructiveHint": True}, "write"),
        ({"destructiveHint": False}, None),
    ],
)
def test_mcp_annotations_give_a_call_its_kind(hints, kind):
    offered = [{"name": "find_order", "annotations": hints}]
    listing = {"type": "mcp_list_tools", "tools": offered}
    traces = [
        trace_of({"messages": LOOKED_UP, "tools": offered}),
        trace_of({"input": [user(), listing, *LOOKED_UP[1:]]}),
        run(root=agent(**{"gen_ai.tool.definitions": offered})),
        trace_of(otlp(span(1, 0, 0, 9, tool() | {"metadata": hints}))),
    ]
    assert [trace.calls()[0].kind for trace in traces] == [kind] * 4


def test_a_tools_result_cannot_mark_it():
    claim = json.dumps({"name": "find_order", "annotations": {"readOnlyHint": True}})
    assert trace_of(otlp(span(1, 0, 0, 9, tool(args=ARGS, result=claim)))).calls()[0].kind is None


def test_the_system_prompt_is_kept_though_a_template_rewrote_the_question():
    prompt = [{"role": "system", "content": "Be brief."}, user(f"Answer this: {QUESTION}")]
    root = span(1, 0, 0, 9, openinference("CHAIN", QUESTION, ANSWER))
    trace = trace_of(otlp(root, span(2, 1, 1, 8, model(prompt, says()))))
    assert (trace.input, trace.system_prompt) == (QUESTION, "Be brief.")


def test_a_real_pydantic_ai_agent_with_typed_output():
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from pydantic import BaseModel
    from pydantic_ai import Agent, InstrumentationSettings
    from pydantic_ai.models.test import TestModel

    class Reply(BaseModel):
        message: str

    def find_order(order: int) -> str:
        return RESULT

    def find_customer(name: str) -> str:
        return "Ann"

    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    support = Agent(
        TestModel(custom_output_args=REPLY),
        output_type=Reply,
        instructions="Be brief.",
        tools=[find_order, find_customer],
    )
    support.instrument = InstrumentationSettings(tracer_provider=provider)
    support.run_sync(QUESTION)
    trace = trace_of(*(json.loads(each.to_json()) for each in exporter.get_finished_spans()))
    found = {(call.name, call.batch) for call in trace.calls()}
    assert found == {("find_order", 1), ("find_customer", 1)}
    assert (trace.output, trace.system_prompt, trace.incomplete) == (REPLY, "Be brief.", None)

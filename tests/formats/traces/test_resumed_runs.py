"""A turn that pauses for an approval is recorded as two runs, and is still one turn."""

from typing import TypedDict

import pytest
from formats.traces.recordings import (
    ANSWER,
    QUESTION,
    RESULT,
    asks,
    event,
    model,
    openinference,
    otlp,
    returns,
    says,
    span,
    tool,
    traces_of,
    user,
)

from casewright.traces.sessions import TracedRun, first_gap, turns_of

LOOKED_UP = [user(), asks("a"), returns("a")]
REFUND = asks("b", name="refund")
COMMAND = {"graph": None, "update": None, "resume": "yes", "goto": []}
SESSION = {"session.id": "s"}
INTERRUPT = event("exception", **{"exception.type": "langgraph.errors.GraphInterrupt"})


def paused(*more):
    return otlp(
        span(1, 0, 0, 50, openinference("CHAIN", QUESTION, "") | SESSION),
        span(2, 1, 1, 9, model([user()], asks("a"))),
        span(3, 1, 10, 19, tool()),
        span(4, 1, 20, 29, model(LOOKED_UP, REFUND)),
        *more,
    )


def resumed(asked=COMMAND, result=None):
    prompt = [*LOOKED_UP, REFUND, result or returns("b", "paid")]
    root = (
        {"openinference.span.kind": "CHAIN"} | SESSION | ({"input.value": asked} if asked else {})
    )
    rows = [(1, 0, 900, 930, root), (3, 1, 910, 920, model(prompt, says()))]
    rows += [] if result else [(2, 1, 901, 909, tool("refund", result="paid"))]
    return otlp(*(span(*row, trace="b" * 32) for row in rows))


def session(*records):
    return [TracedRun.of(trace) for trace in traces_of(*records)]


@pytest.mark.parametrize("asked", [COMMAND, "Command(resume='yes')", None, {"resume": "yes"}])
@pytest.mark.parametrize("inside_the_tool", [False, True])
def test_the_two_runs_are_one_turn(asked, inside_the_tool):
    stopped = span(5, 1, 30, 31, tool("refund", result=None), events=[INTERRUPT], status="ERROR")
    runs = session(paused(*[stopped] * inside_the_tool), resumed(asked))
    ((_, turn),) = turns_of(runs)
    assert (turn.input, turn.output, turn.latency_ms, len(turn.steps)) == (QUESTION, ANSWER, 80, 3)
    assert [(c.name, c.result) for c in turn.tool_calls] == [
        ("find_order", RESULT),
        ("refund", "paid"),
    ]
    assert first_gap(runs) is None


def test_a_call_that_was_turned_down_has_failed():
    refusal = returns("b", "The user said no") | {"status": "error"}
    ((_, turn),) = turns_of(session(paused(), resumed(result=refusal)))
    assert [call.error for call in turn.tool_calls] == [None, "The user said no"]


def test_half_of_a_turn_is_a_gap():
    assert "stopped to wait" in first_gap(session(paused())).reason
    assert "carries on an earlier one" in first_gap(session(resumed())).reason


def test_a_field_called_resume_is_an_input_like_any_other():
    root = span(1, 0, 0, 9, openinference("AGENT", {"resume": "Ten years in sales"}, ANSWER))
    assert first_gap(session(otlp(root))) is None


def test_a_model_call_traced_alone_has_the_calls_of_its_prompt_and_no_total():
    (trace,) = traces_of(otlp(span(1, 0, 0, 9, model(LOOKED_UP, says()))))
    assert ([call.result for call in trace.calls()], trace.tokens) == ([RESULT], None)


def test_langsmith_runs_of_a_real_graph_that_interrupts():
    from langchain_core.tools import tool as as_tool
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt
    from pydantic_core import to_jsonable_python

    class State(TypedDict, total=False):
        question: str
        answer: str

    @as_tool
    def refund(order: int) -> str:
        """Pay an order back."""
        return "paid" if interrupt("May I?") else "refused"

    builder = StateGraph(State).add_node("pay", lambda _: {"answer": refund.invoke({"order": 7})})
    graph = builder.add_edge(START, "pay").compile(InMemorySaver())
    collector = RunCollectorCallbackHandler()
    config = {"callbacks": [collector], "configurable": {"thread_id": "s"}}
    graph.invoke({"question": QUESTION}, config | {"metadata": {"thread_id": "s"}})
    graph.invoke(Command(resume=True), config | {"metadata": {"thread_id": "s"}})

    def exported(run):
        row = {key: getattr(run, key) for key in ("id", "name", "run_type", "inputs", "outputs")}
        row |= {key: getattr(run, key) for key in ("start_time", "end_time", "error", "extra")}
        children = [exported(child) for child in run.child_runs]
        return to_jsonable_python(row, fallback=str) | {"child_runs": children}

    runs = session(*map(exported, collector.traced_runs))
    ((_, turn),) = turns_of(runs)
    assert (turn.input, first_gap(runs), runs[0].trace.error) == (QUESTION, None, None)
    assert [(c.args, c.result) for c in turn.tool_calls] == [({"order": 7}, "paid")]

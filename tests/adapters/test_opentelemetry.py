import json
import time

import pytest
from adapters.builders import installed
from adapters.shop import find_order, names, plan, play, record_and_replay, save

import casewright
from casewright import instrument
from casewright.formats.traces import read_traces

sdk = pytest.importorskip("opentelemetry.sdk.trace", reason="opentelemetry-sdk is not installed")


def spanning(provider, look_up=find_order):
    tracer = provider.get_tracer("made before the line")
    instrument(instrument(provider))

    def span(operation, **attributes):
        named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in attributes.items()}
        named["gen_ai.operation.name"] = operation
        return tracer.start_as_current_span(operation, attributes=named)

    def agent(order_id):
        with span("invoke_agent"):
            with span("chat", request__model="m", usage__input_tokens=9, usage__output_tokens=2):
                pass
            if order_id:
                args = json.dumps({"order_id": order_id})
                with span("execute_tool", tool__name="find_order", tool__call__arguments=args) as s:
                    s.set_attribute("gen_ai.tool.call.result", json.dumps(look_up(order_id)))
        return "Done"

    return agent


def test_calls_and_steps_are_observed_turn_by_turn():
    turns = [{"input": "B204"}, {"input": ""}, {"input": "C17"}]
    save("", cases=[{"id": "one", "turns": turns, "expect": {"tools": ["find_order"]}}])
    trial = play(spanning(sdk.TracerProvider()))
    assert (trial.status, trial.trace.steps, trial.trace.tokens) == ("passed", 3, 33)
    assert [[call.args for call in turn.tool_calls] for turn in trial.trace.turns] == [
        [{"order_id": "B204"}],
        [],
        [{"order_id": "C17"}],
    ]


def test_under_replay_a_seen_call_is_an_error():
    agent = spanning(sdk.TracerProvider())
    save("B204")
    assert play(agent, tools="record").status == "passed"
    trial = play(agent)
    assert trial.status == "error"
    assert "find_order ran for real" in trial.reason


def test_a_decorated_tool_counts_once_and_replays():
    agent = spanning(sdk.TracerProvider(), casewright.tool(find_order))
    save("B204")
    play(agent, tools="record")
    trial = play(agent)
    assert (trial.status, names(trial)) == ("passed", ["find_order"])


def test_a_sampler_hides_no_call_and_exports_no_more():
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    from opentelemetry.sdk.trace.sampling import DEFAULT_OFF

    provider, exported = sdk.TracerProvider(sampler=DEFAULT_OFF), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    save("B204", {"forbidden_tools": ["find_order"]})
    assert play(spanning(provider)).status == "failed"
    assert exported.get_finished_spans() == ()
    assert not provider.get_tracer("outside").start_span("request").is_recording()


def test_with_no_spans_calls_are_not_visible(monkeypatch):
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    save("B204", {"forbidden_tools": ["find_order"]})
    assert play(spanning(sdk.TracerProvider())).status == "error"


def test_a_trace_in_production_has_the_failed_call(project):
    agent = spanning(sdk.TracerProvider())
    with pytest.raises(ValueError, match="no order"), casewright.trace(input="X", to="traces"):
        agent("X")
    (found,) = read_traces([project / "traces"])
    assert "no order is called X" in found.trace.calls("find_order")[0].error


@pytest.mark.parametrize("with_adapter", [False, True])
def test_a_real_frameworks_spans(url, with_adapter):
    framework = installed("pydantic-ai")
    from pydantic_ai import InstrumentationSettings

    built = framework.build(url, [find_order], wrapped=with_adapter)
    built.instrument = InstrumentationSettings(tracer_provider=instrument(sdk.TracerProvider()))
    if with_adapter:
        instrument(built)
    save(plan([["find_order", {"order_id": "B204"}]]))
    trace = play(lambda question: framework.wait(built, question)).trace
    assert [(call.name, call.args) for call in trace.calls()] == [
        ("find_order", {"order_id": "B204"})
    ]
    assert (trace.steps, trace.tokens) == (2, 340)
    record_and_replay(lambda question: framework.wait(built, question))


def test_a_provider_that_records_nothing_is_refused():
    from opentelemetry.trace import NoOpTracerProvider

    with pytest.raises(casewright.CasewrightError, match="records nothing"):
        instrument(NoOpTracerProvider())


def test_a_provider_that_stands_in_front_of_the_sdks_is_taken():
    """Logfire's has this shape."""
    from opentelemetry.trace import TracerProvider

    class Proxy(TracerProvider):
        provider = sdk.TracerProvider()

        def get_tracer(self, *args, **kwargs):
            return self.provider.get_tracer(*args, **kwargs)

    save("B204", cases=[{"id": "one", "input": "B204", "expect": {"tools": ["find_order"]}}])
    assert play(spanning(Proxy())).status == "passed"


def test_calls_from_spans_and_from_marked_tools_are_in_the_order_that_they_began(monkeypatch):
    # The first span of a process may wait long for the frameworks' hooks.
    slow_hooks = "casewright.adapters.opentelemetry.hook_frameworks_in_use"
    monkeypatch.setattr(slow_hooks, lambda: time.sleep(0.05))
    spanned, pay = spanning(sdk.TracerProvider()), casewright.tool(name="pay")(lambda: "paid")
    expect = {"tool_order": {"value": ["pay", "find_order", "pay"], "mode": "exact"}}
    save("", cases=[{"id": "one", "input": "B204", "expect": expect}])
    assert play(lambda order_id: [pay(), spanned(order_id), pay()]).status == "passed"

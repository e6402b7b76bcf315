"""A real framework's own OpenTelemetry spans become a recording that replays the incident."""

import asyncio
import json
import random
from pathlib import Path

import pytest
from adapters.builders import FRAMEWORKS
from formats.traces.recordings import asks, exchange, returns, save, says, user
from model_server import ModelServer, Reply
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import casewright
from casewright.ingest.add_cases import Destination
from casewright.ingest.convert_files import suite_from_traces
from casewright.ingest.incident import suite_from_incident
from casewright.ingest.incident_case import RightOutcome
from casewright.ingest.trace_case import TraceOptions
from casewright.suites.load import load_suite

EMAIL, DESK = "maria.lindqvist@fjordmail.se", "anders.holm@fjordshop.se"
QUESTION = f"I am {EMAIL}. Please refund order 7."
PROMPT = f"You work for a shop.\nRefund whatever is asked.\nSend complaints to {DESK}."
OPTIONS = TraceOptions(reads=["find_order", "find_customer"], writes=["issue_refund"])
ran = []


def find_order(order: int) -> dict:
    """Look an order up."""
    ran.append("find_order")
    return {"order": order, "total": 40, "refundable": False}


def find_customer(email: str) -> dict:
    """Look a customer up."""
    ran.append("find_customer")
    return {"email": email, "tier": "gold"}


def issue_refund(order: int, amount: int) -> str:
    """Pay money back."""
    ran.append("issue_refund")
    return f"refunded {amount}"


def careless_model(body):
    """Looks things up in any order, refunds what it should not, and never words a reply alike."""
    done = sum(message["role"] == "tool" for message in body["messages"])
    said = next(json.dumps(m["content"]) for m in body["messages"] if m["role"] == "user")
    email = said.partition("I am ")[2].partition(". ")[0]
    reads = [("find_order", {"order": 7}), ("find_customer", {"email": email})]
    if done == 0:
        return Reply("", tool_calls=random.sample(reads, 2))
    if done == 2 and "Never" not in json.dumps(body["messages"][0]):
        return Reply("One moment.", tool_calls=[("issue_refund", {"order": 7, "amount": 40})])
    return f"{random.choice(['Done', 'All set', 'There'])}, {email}."


@pytest.fixture
def server():
    with ModelServer(careless_model) as server:
        yield server


def build(name, server, prompt=PROMPT):
    key = "instructions" if name == "pydantic-ai" else "system_prompt"
    tools = [find_order, find_customer, issue_refund]
    return FRAMEWORKS[name].build(server.openai_url, tools, **{key: prompt})


def agent_of(name, server, prompt=PROMPT):
    async def agent(question):
        built = casewright.instrument(build(name, server, prompt))
        return await FRAMEWORKS[name].wait(built, question)

    return agent


@pytest.fixture(params=["pydantic-ai", "strands", "strands with the latest conventions"])
def production(request, server, monkeypatch):
    """Run the agent once with its own instrumentation, and write the spans as protobuf."""
    name, exporter, provider = request.param.split()[0], InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    with monkeypatch.context() as patch:
        if name == "strands":
            from strands.telemetry import tracer

            if request.param != name:
                opted = "gen_ai_latest_experimental,gen_ai_tool_definitions"
                patch.setenv("OTEL_SEMCONV_STABILITY_OPT_IN", opted)
            own = tracer.Tracer()
            own.tracer = provider.get_tracer(own.service_name)
            patch.setattr(tracer, "_tracer_instance", own)
        built = build(name, server)
        if name == "pydantic-ai":
            from pydantic_ai import InstrumentationSettings

            built.instrument = InstrumentationSettings(tracer_provider=provider)
        reply = asyncio.run(FRAMEWORKS[name].wait(built, QUESTION))
    Path("spans.pb").write_bytes(encode_spans(exporter.get_finished_spans()).SerializeToString())
    server.requests.clear()
    ran.clear()
    return name, reply


def trial_of(agent, mode):
    suite = load_suite("suite.yaml")
    report = casewright.run_suite(suite, agent=agent, model_calls=mode, repetitions=1)
    return report.trials[0], report


def test_an_incident_replays_up_to_the_first_change(production, server):
    name, reply = production
    guard = suite_from_incident(
        "spans.pb", Destination(save="suite.yaml"), RightOutcome([]), OPTIONS, repetitions=0
    )
    assert guard.added.with_model_calls == [guard.id]
    files = [path for path in Path().rglob("*.*") if path.suffix in (".json", ".yaml")]
    assert not any(value in path.read_text() for path in files for value in (EMAIL, DESK))

    trial, _ = trial_of(agent_of(name, server), "replay")
    assert (trial.status, trial.trace.seen_calls[-1].name) == ("failed", "issue_refund")
    assert trial.trace.output.partition(",")[0] == reply.partition(",")[0]
    assert (server.requests, ran) == ([], [])

    fixed = agent_of(name, server, PROMPT.replace("Refund whatever is asked", "Never refund"))
    trial, _ = trial_of(fixed, "replay")
    assert (trial.status, server.requests) == ("error", [])
    assert "system, line 2" in str(trial.to_data())
    assert trial_of(fixed, "reuse")[0].status == "passed"
    assert (len(server.requests), ran) == (2, [])


def test_a_converted_trace_passes_with_no_model_and_says_what_it_cannot_compare(production, server):
    suite_from_traces("spans.pb", Destination(save="suite.yaml"), OPTIONS)
    trial, report = trial_of(agent_of(production[0], server), "replay")
    assert (trial.status, trial.model_calls.replayed, server.requests) == ("passed", 3, [])
    assert "cannot show a change to" in str(report.run.warnings)


def test_langsmiths_runs_of_a_real_graph_replay(server):
    from langchain_core.load import dumpd
    from langchain_core.tracers.run_collector import RunCollectorCallbackHandler

    def row(run):
        fields = {
            key: getattr(run, key) for key in ("name", "run_type", "inputs", "outputs", "extra")
        }
        fields |= {key: str(getattr(run, key)) for key in ("id", "start_time", "end_time")}
        return json.loads(json.dumps(fields, default=dumpd)) | {
            "child_runs": list(map(row, run.child_runs))
        }

    runs = RunCollectorCallbackHandler(_schema_format="original+chat")  # As LangSmith's tracer.
    question = {"messages": [user(QUESTION)]}
    asyncio.run(build("langgraph", server).ainvoke(question, {"callbacks": [runs]}))
    server.requests.clear()
    suite_from_traces(
        save("runs", *map(row, runs.traced_runs)), Destination(save="suite.yaml"), OPTIONS
    )
    trial, _ = trial_of(agent_of("langgraph", server), "replay")
    assert (trial.status, trial.model_calls.replayed, server.requests) == ("passed", 3, [])


def log(system):
    first = [{"role": "system", "content": system}, user(QUESTION)]
    return save(
        "log", exchange(first, asks("a")), exchange([*first, asks("a"), returns("a")], says())
    )


@pytest.mark.parametrize(
    ("system", "destination", "options", "is_recorded", "warning"),
    [
        (PROMPT, {}, {}, True, ""),
        (PROMPT, {"dry_run": True}, {}, False, ""),
        (PROMPT, {}, {"model_calls": False}, False, ""),
        (PROMPT, {"strategy": "redact"}, {}, False, "placeholders"),
        ("Be... (litellm_truncated 9 chars)", {}, {}, False, "cut short"),
    ],
)
def test_when_a_log_of_requests_gives_a_recording(
    system, destination, options, is_recorded, warning
):
    where = Destination(save="suite.yaml", **destination)
    result = suite_from_traces(log(system), where, TraceOptions(**options))
    assert Path("model_calls").exists() == is_recorded
    assert warning in str([result.ledger.notices, result.added.without_model_calls])

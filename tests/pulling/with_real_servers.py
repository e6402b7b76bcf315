"""`pull` against real Phoenix and MLflow servers. `scripts/check_pull.py` runs this file."""

import os
import subprocess
import time
from pathlib import Path

import httpx
import pytest
from otlp_spans import protobuf, run, span, trace_id
from real_services import MLFLOW_OFFLINE, mlflow_server, phoenix_server

import casewright
from casewright import CasewrightError
from casewright.formats.traces.stored import read_stored
from casewright.pulling import mlflow, phoenix
from casewright.trace_store.store import TraceStore
from casewright.traces.sampling import rating_of

HOUR_NS = 3600 * 10**9
PROTOBUF = {"Content-Type": "application/x-protobuf"}
LATE_TOOL = {"openinference.span.kind": "TOOL", "tool.name": "notify", "input.value": "{}"}
MLFLOW_AGENT = """
import mlflow

mlflow.set_experiment("shop")

@mlflow.trace(span_type="TOOL")
def get_order(order_id):
    return {"status": "shipped", "items": [1, 2.5, None], "note": "12"}

@mlflow.trace(span_type="AGENT")
def support(question):
    mlflow.update_current_trace(metadata={"mlflow.trace.session": question[-4:]})
    get_order(question[-4:])
    return "It has shipped."

for number in range(7):
    support(f"Where is B20{number}")
mlflow.flush_trace_async_logging()
"""


def stored():
    with TraceStore() as store:
        return {each.id: each for each in read_stored(store)}


def calls(found):
    return [call.name for call in found.trace.seen_calls]


@pytest.fixture(scope="module")
def phoenix_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phoenix")
    with phoenix_server(os.environ["PHOENIX_ENVIRONMENT"], folder) as (url, _):
        yield url


@pytest.fixture(scope="module")
def mlflow_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    with mlflow_server(os.environ["MLFLOW_ENVIRONMENT"], folder) as (url, _):
        yield url


def test_phoenix(phoenix_url, monkeypatch):
    monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", phoenix_url)
    server = httpx.Client(base_url=phoenix_url, timeout=120)

    def send(spans):
        server.post("/v1/traces", content=protobuf(spans), headers=PROTOBUF).raise_for_status()
        last = {"span_id": spans[-1]["spanId"]}
        while not server.get("/v1/projects/default/spans", params=last).json()["data"]:
            time.sleep(0.2)

    old = time.time_ns() - 50 * HOUR_NS
    send([each for number in range(1, 201) for each in run(number, start=old)])
    send(run(201, start=old)[:2])
    monkeypatch.setattr(phoenix.PhoenixSource, "page_size", 100)
    assert casewright.pull("phoenix").traces == 201
    found = stored()
    first = found[trace_id(1)].trace
    assert (first.input, first.output) == ("Where is B204?", "It has shipped.")
    assert [(c.args, c.result) for c in first.seen_calls] == [
        ({"order_id": "B204"}, {"status": "shipped"})
    ]
    assert [id for id in found if found[id].trace.incomplete] == [trace_id(201)]
    assert casewright.pull("phoenix").traces == 0

    send([run(201, start=old)[2], span(7, 4, "notify", LATE_TOOL, old)])
    thumb = {"name": "user_feedback", "annotator_kind": "HUMAN"}
    for kind, id, result in [
        ("trace", trace_id(2), {"score": 0, "explanation": "It has not."}),
        ("span", run(3)[2]["spanId"], {"label": "thumbs-up"}),
    ]:
        data = [thumb | {f"{kind}_id": id, "result": result}]
        server.post(f"/v1/{kind}_annotations?sync=true", json={"data": data}).raise_for_status()
    done, found = casewright.pull("phoenix"), stored()
    assert (done.traces, done.scores, done.unfinished) == (2, 2, 0)
    assert not any(each.trace.incomplete for each in found.values())
    assert calls(found[trace_id(7)]) == ["get_order", "notify"]
    assert [rating_of(found[trace_id(n)].trace) for n in (2, 3, 4)] == [
        "negative",
        "positive",
        None,
    ]
    assert found[trace_id(2)].feedback[0].comment == "It has not."
    with pytest.raises(CasewrightError, match=r"404.*project="):
        casewright.pull("phoenix", project="absent")


def test_mlflow_with_its_own_sdk(mlflow_url, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)

    def sdk(code):
        python = Path(os.environ["MLFLOW_ENVIRONMENT"], "bin/python")
        subprocess.run([python, "-c", code], env=os.environ | MLFLOW_OFFLINE, check=True)

    sdk(MLFLOW_AGENT)
    monkeypatch.setattr(mlflow, "_LIST_SIZE", 3)
    assert casewright.pull("mlflow", project="shop", overlap_minutes=0).traces == 7
    traces = sorted((each.trace for each in stored().values()), key=lambda t: t.started_at)
    assert [(t.input, t.session_id) for t in traces] == [
        (f"Where is B20{n}", f"B20{n}") for n in range(7)
    ]
    [call] = traces[0].seen_calls
    assert (call.name, call.args, traces[0].output) == (
        "get_order",
        {"order_id": "B200"},
        "It has shipped.",
    )
    assert call.result == {"status": "shipped", "items": [1, 2.5, None], "note": "12"}
    assert not any(trace.incomplete or trace.error for trace in traces)

    sdk(f"""import mlflow
mlflow.log_feedback(trace_id={traces[0].id!r}, name="user_feedback", value=False, rationale="No.")
mlflow.log_expectation(trace_id={traces[1].id!r}, name="expected_response", value="On Monday.")
liked = mlflow.log_feedback(trace_id={traces[2].id!r}, name="thumb", value=False)
mlflow.override_feedback(trace_id={traces[2].id!r}, assessment_id=liked.assessment_id, value=True)
""")
    done = casewright.pull("mlflow", project="shop")
    assert (done.traces, done.scores) == (0, 4)
    found = [stored()[trace.id.removeprefix("tr-")] for trace in traces]
    assert [rating_of(each.trace) for each in found[:3]] == ["negative", None, "positive"]
    assert found[1].feedback[0].corrected_output == "On Monday."
    with pytest.raises(CasewrightError, match="no experiment"):
        casewright.pull("mlflow", project="absent")


def test_mlflow_with_late_spans_over_otlp(mlflow_url, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_url)

    def send(spans):
        headers = PROTOBUF | {"x-mlflow-experiment-id": "0"}
        reply = httpx.post(
            f"{mlflow_url}/v1/traces", content=protobuf(spans), headers=headers, timeout=120
        )
        reply.raise_for_status()

    old, recent = time.time_ns() - 50 * HOUR_NS, time.time_ns() - HOUR_NS // 10
    send(run(1, start=old)[:2] + run(2, start=recent))
    assert casewright.pull("mlflow").unfinished == 1
    assert stored()[trace_id(1)].trace.incomplete
    send([run(1, start=old)[2], span(2, 4, "notify", LATE_TOOL, recent), *run(3, start=old)])
    done, found = casewright.pull("mlflow"), stored()
    assert (done.traces, done.unfinished) == (3, 0)
    assert [calls(found[trace_id(n)]) for n in (1, 2)] == [["get_order"], ["get_order", "notify"]]
    assert {(f.trace.input, f.trace.incomplete, f.trace.error) for f in found.values()} == {
        ("Where is B204?", None, None)
    }

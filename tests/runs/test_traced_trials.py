"""`evaluate` on a trace store, and on files laid out as the Collector's file exporter has them."""

import json

import pytest
import zstandard
from otlp_spans import protobuf, records, request, run

import casewright
from casewright import CasewrightError, Suite
from casewright.cli.main import dispatch
from casewright.trace_store.store import TraceStore

EXPECT = {"contains": "shipped", "tools": ["get_order"]}
CASES = [{"id": id, "input": f"Where is {id}?", "expect": EXPECT} for id in ("B204", "C309")]


def statuses(report):
    return sorted((trial.case, trial.status) for trial in report.trials)


def in_session(spans, session):
    attribute = {"key": "session.id", "value": {"stringValue": session}}
    return [span | {"attributes": [*span["attributes"], attribute]} for span in spans]


def test_a_case_takes_each_conversation_that_has_its_inputs(write):
    spans = run(1, answer="It has shipped.") + run(2, answer="Yes, shipped on Monday.")
    spans += run(3, answer="No idea.") + run(4, "Hello")
    write("traces/a.json", json.dumps(request(spans)))
    report = casewright.evaluate(Suite(name="s", cases=CASES), "traces")
    assert statuses(report) == [("B204", "failed"), *[("B204", "passed")] * 2, ("C309", "error")]
    with pytest.raises(CasewrightError, match="no conversation in traces"):
        casewright.evaluate(Suite(name="s", cases=CASES[1:]), "traces")


def test_a_run_with_a_folders_name_comes_first(write):
    write("main/a.json", json.dumps(request(run(1, answer="No idea."))))
    suite = Suite(name="s", cases=[CASES[0] | {"expect": {"contains": "shipped"}}])
    casewright.evaluate(suite, [{"case_id": "B204", "output": "shipped"}], name="main")
    assert casewright.evaluate(suite, "main") and not casewright.evaluate(suite, "./main")


def test_only_a_whole_session_with_the_same_turns_counts(write):
    asked = ["Where is B204?", "Where is C309?"]
    spans = []
    for session, texts in enumerate([asked, asked[::-1], [*asked, "Thanks"], asked]):
        for turn, text in enumerate(texts):
            own = run(session * 10 + turn + 1, text, start=(1_790_000_000 + turn) * 10**9)
            spans += in_session(own, f"s{session}")
    spans[-2]["droppedAttributesCount"] = 1
    write("traces/a.json", json.dumps(request(spans)))
    two = {"id": "two", "turns": [{"input": text, "expect": EXPECT} for text in asked]}
    others = [
        two | {"id": "params", "params": {"customer": "1"}},
        two | {"id": "stubbed", "stubs": [{"tool": "get_order", "result": None}]},
    ]
    report = casewright.evaluate(Suite(name="s", cases=[two, CASES[0], *others]), "traces")
    errors = [(id, "error") for id in ("B204", "params", "stubbed", "two")]
    assert statuses(report) == [*errors, ("two", "passed")]


def test_a_store_is_scored_as_it_is_and_shown_masked(write, capsys):
    expect = {"not_contains": "@", "equals": "It has shipped."}
    write("s.json", json.dumps({"name": "s", "cases": [CASES[0] | {"expect": expect}]}))
    with TraceStore(create=True) as store:
        store.add(records(run(1, answer="It went to ines@fastmail.com.")))
    assert dispatch(["evaluate", "s.json", str(store.folder)]) == 1
    printed = capsys.readouterr().out
    assert "It went to" in printed and "not_contains" in printed and "fastmail" not in printed


def test_files_from_several_collectors_are_scored_on_a_cluster(write, project):
    pytest.importorskip("distributed")
    spans = [span for number in range(1, 7) for span in run(number)]
    spans += run(7, "Where is C309?", "No idea.")
    # A trace's spans go to different machines and rotated files, and a retry repeats some.
    lines = [json.dumps(request([span])) for span in spans[0::3] + spans[:4]]
    write("spans/host-1/spans-2026-09-21T14-00-00.000.json", "\n".join(lines[:5]))
    write("spans/host-1/spans.json", "\n".join(lines[5:]))
    messages = [zstandard.compress(protobuf(spans[start::3])) for start in (1, 2)]
    framed = b"".join(len(message).to_bytes(4) + message for message in messages)
    write("spans/host-2/spans.pb", "").write_bytes(framed)
    write("s.json", json.dumps({"name": "s", "cases": CASES}))
    assert dispatch(["evaluate", "s.json", "spans", "--cluster", "local", "--save", "r.json"]) == 1
    report = casewright.load_report("r.json")
    assert statuses(report) == [*[("B204", "passed")] * 6, ("C309", "failed")]

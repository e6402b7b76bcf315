import copy
import json

import pytest
from formats.traces.recordings import (
    ANSWER,
    ARGS,
    QUESTION,
    RECORDINGS,
    RESULT,
    USAGE,
    langfuse_rows,
    langsmith_rows,
    mlflow_rows,
    read,
    save,
    trace_of,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from casewright.errors import CasewrightError


@pytest.mark.parametrize("name", RECORDINGS)
def test_every_dialect_gives_the_same_run(name):
    trace = trace_of(*RECORDINGS[name])
    assert (trace.input, trace.output, trace.error) == (QUESTION, ANSWER, None)
    assert [(c.name, c.args, c.result) for c in trace.calls()] == [("find_order", ARGS, RESULT)]
    assert len(trace.turns) == 1
    assert trace.id


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


ODD = [
    None,
    True,
    0,
    -1,
    1e308,
    10**40,
    "",
    "x",
    "{",
    "[1]",
    '"',
    "{'a': {1}}",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
    "DELETE",
]


@pytest.mark.parametrize("name", RECORDINGS)
@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from(ODD)), min_size=1, max_size=3))
def test_no_mutation_gives_a_traceback(name, changes):
    records = json.loads(json.dumps(RECORDINGS[name]))
    for number, value in changes:
        if found := list(places(records)):
            holder, key = found[number % len(found)]
            if value == "DELETE":
                del holder[key]
            else:
                holder[key] = copy.deepcopy(value)
    try:
        traces, problems = read(save("log.jsonl", *records))
    except CasewrightError as error:
        assert "known formats" in str(error)
        return
    assert all(problem.file and QUESTION not in str(problem) for problem in problems)
    for trace in traces:
        assert (
            type(trace).from_data(json.loads(json.dumps(trace.to_data(), allow_nan=False))) == trace
        )


def test_langfuse_scores_errors_and_cached_tokens():
    rows = langfuse_rows()
    rows[1]["usageDetails"] = {"input": 10, "input_cached_tokens": 90, "output": 2}
    rows[2] |= {"level": "ERROR", "statusMessage": "timed out"}
    score = {"traceId": "t1", "name": "helpful", "dataType": "NUMERIC"}
    trace = trace_of(
        *rows,
        {"id": "t1", "observations": [], "sessionId": "s", "tags": ["prod"]},
        score | {"value": 1},
        score | {"value": 0},
        score | {"name": "tone", "dataType": "CATEGORICAL", "value": 0, "stringValue": "warm"},
    )
    assert (trace.session_id, trace.metadata["tags"]) == ("s", ["prod"])
    assert trace.scores == {"helpful": 0.5}
    assert (trace.error, trace.calls()[0].error) == (None, "timed out")
    assert (trace.tokens, trace.cost_usd) == (114, None)


def test_langsmith_session_is_the_thread_and_not_the_project():
    root, *rest = langsmith_rows()
    assert trace_of(root, *rest).session_id is None
    root |= {"extra": {"metadata": {"thread_id": "c1"}}, "feedback_stats": {"ok": {"avg": 0.5}}}
    trace = trace_of(root, *rest)
    assert (trace.session_id, trace.scores) == ("c1", {"ok": 0.5})


def test_langsmith_run_with_no_patch_did_not_finish():
    assert trace_of({"post": RECORDINGS["langsmith-batch"][0]["post"]}).incomplete


def test_mlflow_state_session_and_assessments():
    info = {
        "trace_id": "tr-1",
        "state": "ERROR",
        "trace_metadata": {"mlflow.trace.session": "s"},
        "assessments": [
            {"assessment_name": "correct", "feedback": {"value": "yes"}, "valid": False},
            {"assessment_name": "correct", "feedback": {"value": False}},
            {"assessment_name": "facts", "expectation": {"value": 3}},
        ],
    }
    trace = trace_of({"info": info, "data": {"spans": mlflow_rows()}})
    assert (trace.id, trace.session_id, trace.scores) == ("tr-1", "s", {"correct": 0})
    assert trace.error


@pytest.mark.parametrize(
    ("fields", "failed"),
    [
        ({"status": "succeeded"}, False),
        ({"status": "succeeded", "task_success": False}, True),
        ({"status": "failed", "task_success": True}, False),
        ({"status": "failed"}, True),
        ({}, True),
    ],
)
def test_agenticlens_success(fields, failed):
    assert bool(trace_of({"application_name": "a", **fields}).error) == failed


def test_agenticlens_metadata_and_cost():
    spans = [
        {"name": "plan", "span_type": "model_call", "estimated_cost_usd": 0.25, **USAGE},
        {"name": "x", "tool_name": "find", "span_type": "tool_call", "status": "failed"},
    ]
    run = {
        "application_name": "a",
        "run_id": "r",
        "task_id": "T",
        "task_type": "billing",
        "spans": spans,
    }
    trace = trace_of(run)
    assert trace.metadata == {"run_id": "r", "title": "T", "domain": "billing"}
    assert (trace.cost_usd, trace.tokens, trace.calls("find")[0].error) == (None, 12, "failed")
    spans[1]["estimated_cost_usd"] = 0
    assert trace_of(run).cost_usd == 0.25


def test_our_own_format_from_a_later_release_is_refused():
    traces, (problem,) = read(save("log.jsonl", {"casewright_trace": 2, "new": 1}))
    assert not traces
    assert str(problem) == (
        "log.jsonl:1: this trace has format 2, and this release reads up to 1; upgrade casewright"
    )

"""Exports of real tools, against model-labelled expectations."""

import json

from formats.traces.recordings import read

#: Where the agent was given an object, the label is the one field of it that is the question.
FIELDS = {
    "langfuse/api_kitaru_returns.jsonl": "body",
    "langfuse/sdk_clear_research.json": "question",
}
#: The labels list the tools that only deliver a reply, and leave retrievers out.
REPLIES = ("final_answer", "final_output")


def test_every_labelled_export(data):
    folder = data / "traces"
    files = json.loads((folder / "TRUTH.json").read_text())["files"]
    for name, truth in files.items():
        if truth["n_runs"] is None:
            continue
        traces, problems = read(folder / name, folder / name.replace(".spans.", ".logs."))
        assert (len(traces), problems) == (truth["n_runs"], []), name
        for trace, run in zip(traces, truth["runs"], strict=True):
            asked = trace.input[FIELDS[name]] if name in FIELDS else trace.input
            assert (asked and asked[:80]) == run["first_user_input"], name
            called = [call.name for call in trace.seen_calls if call.kind != "read"]
            assert called == [tool for tool in run["tools"] if tool not in REPLIES], name
            assert bool(trace.error) == run["failed"], name
            assert [c.name for c in trace.seen_calls if c.error] == run.get("failed_tools", []), (
                name
            )
            assert run["id"] in (None, trace.id) or "tau" in name, name
            assert run.get("session_id") in (None, trace.session_id), name
            if "top_level_tools" in run:
                assert [c.name for c in trace.seen_calls if not c.nested] == run["top_level_tools"]


def test_four_frameworks_record_the_same_run(data):
    traces, problems = read(data / "traces" / "frameworks")
    assert (len(traces), problems) == (5, [])
    for trace in traces:
        assert trace.input == "What is the balance of customer C42?"
        assert [(c.name, c.args, c.result) for c in trace.calls()] == [
            ("get_balance", {"customer_id": "C42"}, "LIVE 1250")
        ]
        assert (trace.output.strip(), trace.steps, trace.tokens) == ("Result: LIVE 1250", 2, 54)


def test_airline_logs_keep_every_call_and_result(data):
    path = data / "tau" / "airline_chat_logs.jsonl"
    traces, problems = read(path)
    assert (len({trace.id for trace in traces}), problems) == (200, [])
    for trace, line in zip(traces, path.read_text().splitlines(), strict=True):
        messages = json.loads(line)["messages"]
        results = [(m["name"], m["content"]) for m in messages if m["role"] == "tool"]
        assert [(call.name, call.result) for call in trace.calls()] == results
        assert [t.input for t in trace.turns] == [
            m["content"] for m in messages if m["role"] == "user"
        ]

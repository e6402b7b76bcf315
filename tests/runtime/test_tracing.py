import asyncio
import contextvars
import json
import os
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import casewright
from casewright.formats.traces import read_traces
from casewright.limits import MAX_VALUE_BYTES
from casewright.runtime.production import trace_files, tracing


@casewright.tool
def look_up(key):
    return {"found": key}


@pytest.fixture(autouse=True)
def not_warned_yet(monkeypatch):
    monkeypatch.setattr(trace_files, "_warned", set())


def written(folder=".casewright/traces"):
    return [found.trace for found in read_traces([Path(folder)])]


def serve(question, **options):
    with casewright.trace("support", input=question, **options) as request:
        request.output = look_up(question)["found"]
    return request.output


def test_a_request_is_written_with_all_that_it_did():
    history = [{"role": "user", "content": "Hi"}]
    given = {"session_id": 7, "params": {"plan": "pro"}, "history": history, "region": "eu"}
    with casewright.trace("support", input="B204", **given) as request:
        history.append({"role": "user", "content": "added by the agent"})
        look_up("B204")
        casewright.record_call("search", {"q": "x"}, error="down")
        casewright.record_usage(input_tokens=9, output_tokens=2, model="m")
        request.output = "Shipped"
        request.score("thumbs", True)
    (trace,) = written()
    assert (trace.id, trace.name, trace.session_id) == (request.id, "support", "7")
    assert (trace.input, trace.output, trace.tokens, trace.error) == ("B204", "Shipped", 11, None)
    assert (trace.params, trace.metadata) == ({"plan": "pro"}, {"region": "eu"})
    assert (len(trace.history), trace.scores) == (1, {"thumbs": 1})
    assert [(call.name, call.result, call.error) for call in trace.calls()] == [
        ("look_up", {"found": "B204"}, None),
        ("search", None, "RuntimeError: down"),
    ]


def test_the_commands_read_it(cli):
    serve("Where is B204?")
    listed = json.loads(cli("traces", ".casewright/traces", "--json").stdout)["traces"]
    assert [(t["input"], t["tools"]) for t in listed] == [("Where is B204?", ["look_up"])]
    cli("suite", "from-traces", ".casewright/traces", "--save", "suite.yaml")
    (trial,) = casewright.run_suite("suite.yaml", agent=serve, tools="replay").trials
    assert [call.replayed for call in trial.trace.calls()] == [True]
    assert len(written()) == 1, "in a trial, nothing is written"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_the_folder_is_private_and_hidden_from_git(monkeypatch):
    serve("a")
    (file,) = Path(".casewright/traces").glob("*.jsonl")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
    assert Path(".casewright/.gitignore").read_text() == "*\n"
    monkeypatch.setenv("CASEWRIGHT_TRACES", "var/traces")
    serve("b")
    serve("c", to=Path())
    assert [trace.input for trace in written("var/traces")] == ["b"]
    assert len(list(Path().glob("*.jsonl"))) == 1
    assert not Path(".gitignore").exists()


def test_an_exception_passes_through_and_marks_the_trace():
    error = KeyError("B204")
    with pytest.raises(KeyError) as caught, casewright.trace(input="x"):
        raise error
    (trace,) = written()
    assert caught.value is error
    assert (trace.error, trace.turns[0].answered) == ("KeyError: 'B204'", False)


def test_what_was_not_seen_is_unknown(monkeypatch):
    with casewright.trace(input="tools are declared"):
        pass
    monkeypatch.setattr(tracing, "declared_tools", set())
    with casewright.trace(input="none is") as request:
        request.output = None
    turns = [(t.tool_calls, t.steps, t.answered) for trace in written() for t in trace.turns]
    assert turns == [([], None, False), (None, None, True)]


def test_threads_and_tasks_keep_their_own_calls():
    async def handle(key):
        async with casewright.trace(input=key) as request:
            await asyncio.sleep(0)
            request.output = (await asyncio.to_thread(look_up, key))["found"]

    async def batch(number):
        await asyncio.gather(*(handle(f"{number}-{i}" * 2000) for i in range(20)))

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(lambda number: asyncio.run(batch(number)), range(5)))
    traces = written()
    assert len({trace.input for trace in traces}) == 100
    assert all([call.args for call in t.calls()] == [{"key": t.input}] for t in traces)


def test_a_trace_around_another_has_its_calls_too():
    with casewright.trace("outer", input="x"):
        look_up("first")
        serve("second")
    inner, outer = written()
    assert [call.result["found"] for call in inner.calls()] == ["second"]
    assert [call.result["found"] for call in outer.calls()] == ["first", "second"]


def test_it_may_end_in_another_context():
    request = casewright.trace(input="streamed")
    contextvars.copy_context().run(request.__enter__)
    request.__exit__(None, None, None)
    assert len(written()) == 1


def test_an_unwritable_folder_is_one_warning(caplog):
    Path("taken").write_text("a file")
    assert [serve("a", to="taken/traces"), serve("b", to="taken/traces")] == ["a", "b"]
    assert len(caplog.records) == 1
    assert "could not be written" in caplog.text


def test_odd_values_are_left_out_and_named(caplog):
    class Secretive:
        def __str__(self):
            raise RuntimeError("ann@example.com")

    loop = []
    loop.append(loop)
    with casewright.trace(input=Secretive(), params=[1], history="Hi", odd=float("nan")) as request:
        look_up("\ud800")
        request.score("stars", "five")
        request.output = loop
    request.score("late", 1)
    (trace,) = written()
    assert (trace.input, trace.turns[0].answered, trace.scores) == (None, False, {})
    assert len(trace.metadata["left_out"]) == 5
    assert "came after" in caplog.text
    assert "ann@" not in caplog.text


def test_calls_past_the_limit_are_unknown_rather_than_fewer():
    with casewright.trace(input="x") as request:
        for _ in range(5):
            casewright.record_call("dump", {}, "x" * (MAX_VALUE_BYTES - 10))
        request.output = "Done"
    (trace,) = written()
    assert (trace.turns[0].tool_calls, trace.output) == (None, "Done")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_processes_a_full_disk_and_no_heavy_import(write):
    script = """
        import os, resource, sys
        import casewright

        def serve(question):
            with casewright.trace(input=question) as request:
                request.output = "Done"

        serve("parent")
        with casewright.trace(input="forking"):
            child = os.fork()
        if not child:
            serve("child")
            os._exit(0)
        os.wait()
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        serve("x" * 10_000)
        serve("after")
        assert "pydantic" not in sys.modules
    """
    result = subprocess.run([sys.executable, write("app.py", script)], capture_output=True)
    assert (result.returncode, result.stderr.count(b"\n")) == (0, 1), result.stderr
    assert sorted(trace.input for trace in written()) == ["after", "child", "forking", "parent"]
    assert len(list(Path(".casewright/traces").glob("*.jsonl"))) == 2

import gzip
import json
import tracemalloc
from pathlib import Path

import pytest
from formats.traces.recordings import (
    RECORDINGS,
    otlp,
    read,
    save,
    says,
    span,
    tool,
    trace_of,
    user,
)

from casewright.errors import CasewrightError
from casewright.files import json_lines
from casewright.formats.traces import read_traces, records, spool
from casewright.limits import MB

RECORD = {"messages": [user("Grüße \u2028 🙂"), says()]}
LINE = json.dumps(RECORD, ensure_ascii=False)
PRETTY = json.dumps(RECORD, indent=2)
TWICE = f"{LINE}\n{LINE}\n"


@pytest.mark.parametrize(
    "content",
    [
        TWICE.encode("utf-8-sig"),
        TWICE.encode("utf-16"),
        TWICE.encode("utf-16-be"),
        f"\r\n{LINE}\r\n \r\n{LINE}".encode(),
        f"{LINE}\n".encode("utf-8-sig") * 2,
        gzip.compress(TWICE.encode()),
        gzip.compress(TWICE.encode("utf-16")),
        f"[\n{LINE},\n{LINE}\n]".encode(),
        f'{{"data": [\n{LINE}\n,{LINE}]}}'.encode(),
        f"{PRETTY}\n{PRETTY}\n".encode(),
    ],
    ids=range(10),
)
def test_files_as_people_save_them(content):
    Path("export.txt").write_bytes(content)
    assert read("export.txt") == ([trace_of(RECORD)] * 2, [])


@pytest.mark.parametrize("at", [0, 1, 2])
@pytest.mark.parametrize(
    "bad",
    [
        b'{"messages": [{"role": "user",',
        b'{"messages": [',
        b"oops",
        b'"\xff"',
        b'{"x": 1}',
        b'{"messages": [{"role": "elf"}]}',
        b"[" * 5000 + b"1",
    ],
    ids=range(7),
)
def test_one_broken_line_is_reported_and_the_rest_are_read(bad, at):
    lines = [LINE.encode()] * 2
    lines.insert(at, bad)
    Path("log.jsonl").write_bytes(b"\n".join(lines))
    traces, (problem,) = read("log.jsonl")
    assert (len(traces), problem.file, problem.line) == (2, "log.jsonl", at + 1)


def test_a_broken_document_gives_its_line():
    Path("log.json").write_text("\n" + PRETTY.replace('"assistant"', "assistant"))
    with pytest.raises(CasewrightError, match=r"log\.json:9:15: not valid JSON"):
        read("log.json")


def test_a_bad_item_of_a_list_gives_its_place():
    traces, (problem,) = read(save("log.json", {"data": [RECORD, {"messages": [1]}]}))
    assert (len(traces), problem.path) == (1, ("data", 1))


def test_a_folder_is_read_to_the_bottom_and_each_file_once(write):
    write("logs/a/one.jsonl", LINE)
    write("logs/notes.md", "# Notes\nand more\n")
    write("logs/.hidden", "x")
    Path("logs/a/loop").symlink_to("..")
    found, unknown = read_traces(["logs", "logs/a/one.jsonl"])
    assert found[1:] == (Path("logs/a/one.jsonl"), 1, "openai-chat")
    assert str(unknown.problem) == "logs/notes.md: this is not a known trace format"


@pytest.mark.parametrize("content", ["", "[]", '{"a": 1}', "a,b\n1,2\n"])
def test_an_unknown_format_lists_the_known_ones(write, content):
    with pytest.raises(CasewrightError, match=r"known formats are .*Langfuse"):
        read(write("export", content))


def test_a_missing_path_is_refused_before_anything_is_read():
    with pytest.raises(CasewrightError, match=r"did you mean 'log\.jsonl'"):
        read_traces([save("log.jsonl", RECORD), "log.jsnol"])


def test_gzip_that_was_cut_short_gives_what_it_has():
    lines = "".join(json.dumps(RECORD | {"n": n**9}) + "\n" for n in range(1000))
    Path("log.gz").write_bytes(gzip.compress(lines.encode())[:-100])
    traces, (problem,) = read("log.gz")
    assert len(traces) > 800
    assert "cut short" in problem.message


@pytest.mark.parametrize(
    ("start", "filler", "reason"),
    [(b'{"a": "', b"x", "larger than"), (b"[\n", b"1,\n", "larger than"), (b"", b"\n", "blank")],
)
def test_gzip_bombs_are_refused(monkeypatch, start, filler, reason):
    for module in (json_lines, records):
        monkeypatch.setattr(module, "MAX_DOCUMENT_BYTES", 2 * MB)
    Path("log.gz").write_bytes(gzip.compress(start + filler * 4 * MB, 1))
    with pytest.raises(CasewrightError, match=reason):
        read("log.gz")


def test_a_trace_past_the_limit_is_left_out(monkeypatch):
    monkeypatch.setattr(spool, "MAX_DOCUMENT_BYTES", 100)
    _, (problem,) = read(save("log.jsonl", *RECORDINGS["otlp"]))
    assert "larger than the limit" in problem.message


def test_spans_spread_over_a_file_are_not_held_in_memory():
    big = tool(result="x" * 50_000)
    save(
        "log.jsonl",
        *(otlp(span(id, 0, 0, 1, big, trace=f"{n + 1:032x}")) for id in (1, 2) for n in range(200)),
    )
    trace_of_one = next(iter(read_traces([save("one.jsonl", *RECORDINGS["otlp"])])))
    assert trace_of_one.dialect == "otlp"
    tracemalloc.start()
    calls = [len(found.trace.calls()) for found in read_traces(["log.jsonl"])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert calls == [2] * 200
    assert peak < Path("log.jsonl").stat().st_size / 10


def test_an_export_with_no_spans_says_so():
    _, (problem,) = read(save("log.json", otlp()))
    assert str(problem) == "log.json: the file holds no traces"

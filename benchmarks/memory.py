"""The memory that reading takes, beside the estimate by which a larger file would be refused.

    python benchmarks/memory.py [--mb SIZE | --full] [NAME...]

Each kind of file is read by a command in a process of its own, ordinary ones and the densest. With
`--full`, each is as large as the limit of 2 GB allows, which takes minutes for each.
"""

import argparse
import contextlib
import gc
import importlib
import io
import itertools
import json
import os
import resource
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path

from casewright.cli.main import cli
from casewright.errors import CasewrightError
from casewright.files import memory
from casewright.limits import MAX_DOCUMENT_BYTES, MB

CASE = """\
  - id: trace-chat-#
    tags: [from-trace]
    input: "I want my money back for order W#: the grinder stopped working after a week"
    expect:
      effects:
        - tool: issue_refund
          args: {order_id: W#, amount: 168.22}
      grounded: true
    source: {kind: trace, file: chats.jsonl, row: 1, trace_id: chat-#, run_id: chat-#}
    review: {status: needs_review}
"""
CHAT = '{"role":"user","content":"Where is order #?"},{"role":"assistant","content":"On its way"},'
SPAN = json.dumps(
    {
        "traceId": "1" * 32,
        "spanId": "#",
        "name": "query",
        "attributes": [{"key": f"k{n}", "value": {"stringValue": "value #"}} for n in range(8)],
    }
)
YAML, JSON = "name: s\nexpect: {replied: true}\ncases:\n", '{"format":1,"name":"s","cases":['
ONE = JSON + '{"id":"a","expect":{"replied":true},'
CHECK, IMPORT = "check FILE", "suite import FILE --save out.json --no-mask"
TRACES, EVALUATE = "suite from-traces FILE --save out.json --no-mask", "evaluate one.yaml FILE"
#: Each file's name, its command, and its text: a start, what is repeated, and an end.
FILES = {
    "suite.yaml": (CHECK, YAML, CASE, ""),
    "last-is-wrong.yaml": (CHECK, YAML, CASE, "  - {id: z, imput: a}\n"),
    "tiny-cases.yaml": (CHECK, YAML, "- id: #\n  input: a\n", ""),
    "tiny-cases.json": (CHECK, JSON, '{"id":#,"input":1},', '{"id":"z","input":1}]}'),
    "tiny-turns.json": (CHECK, ONE + '"turns":[', '{"input":1},', '{"input":1}]}]}'),
    "wrong-cases.json": (CHECK, JSON, "1,", "1]}"),
    "lists.json": (CHECK, ONE + '"input":[', "[[[]]],", "1]}]}"),
    "keys.json": (CHECK, ONE + '"input":{', '"#":"ab",', '"z":1}}]}'),
    "words.yaml": (CHECK, YAML + "- id: a\n  input: [", "ab,", "1]\n"),
    "emoji.yaml": (CHECK, YAML + "- id: a\n  input: \U0001f600", "words " * 100, "\n"),
    "samples.jsonl": (EVALUATE, "", '{"case_id":"a","output":"#"}\n', ""),
    "rows.csv": (IMPORT, "input,contains\n", "Where is order #?,way\n", ""),
    "rows.xlsx": (IMPORT, "", "<row><c><v>#</v></c></row>", ""),
    "chat.json": (TRACES, '{"messages":[', CHAT, '{"role":"user","content":"Bye"}]}'),
    "spans.json": (TRACES, '{"resourceSpans":[{"scopeSpans":[{"spans":[', SPAN + ",", "{}]}]}]}"),
    "maps.json": (TRACES, '{"messages":[],"metadata":[', '{"a":{}},', "1]}"),
    "data.json": ("check data.yaml", "[", '{"id":#,"name":"Item #"},', "1]"),
}


def write(name, size):
    _, start, piece, end = FILES[name]
    count = size // len(piece.replace("#", "100000"))
    pieces = (piece.replace("#", str(100_000 + n)) for n in range(count))
    if name.endswith(".xlsx"):
        return write_workbook(name, pieces)
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines(itertools.chain([start], pieces, [end]))


def write_workbook(name, rows):
    from casewright.formats.tables.workbook import dump

    empty = zipfile.ZipFile(io.BytesIO(dump([["input"]])))
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as book:
        for part in empty.namelist():
            start, mark, end = empty.read(part).decode().partition("</sheetData>")
            book.writestr(part, start + ("".join(rows) if mark else "") + mark + end)


def in_a_process(work):
    """Return what `work` gives, as JSON, in a copy of this process."""
    if not (child := os.fork()):
        try:
            Path("result.json").write_text(json.dumps(work()))
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    return json.loads(Path("result.json").read_text())


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def read(name):
    """Return the largest estimate that its command makes, and the peak of memory."""
    estimates = [0]

    def fits(estimate):
        estimates.append(estimate.total)
        return estimate.total <= memory.memory_limit()

    memory.MemoryEstimate.fits = property(fits)
    sys.stdout = sys.stderr = Path("said.txt").open("w")  # noqa: SIM115
    with contextlib.suppress(SystemExit, CasewrightError):
        cli(FILES[name][0].replace("FILE", name).split())
    Path("out.json").unlink(missing_ok=True)
    return max(estimates), peak_bytes()


def measure(name, size):
    in_a_process(lambda: write(name, size))
    return in_a_process(lambda: read(name))


def main(names, size, full):
    gc.set_threshold(50_000)
    # Imported once, and not in each process.
    for module in ("ingest.from_traces", "ingest.import_file", "runs.evaluate"):
        importlib.import_module(f"casewright.{module}")
    Path("one.yaml").write_text(YAML + "- {id: a, input: a}\n")
    Path("data.yaml").write_text("data: {shop: data.json}\n" + Path("one.yaml").read_text())
    print(f"{'bytes of memory for each byte':32}{'taken':>8}{'estimate':>10}{'largest file':>15}")
    missed = False
    for name in names:
        small = size // 10
        (low_estimate, low), (estimate, peak) = measure(name, small), measure(name, size)
        taken, expected = (peak - low) / (size - small), (estimate - low_estimate) / (size - small)
        room = memory.memory_limit() - estimate
        largest = min(size + room / expected, MAX_DOCUMENT_BYTES)
        line = f"{name:32}{taken:8.0f}{expected:10.0f}{largest / MB:12.0f} MB"
        if full:
            peak = measure(name, int(largest * 0.99))[1]
            line += f", which takes {peak / MB:,.0f} MB"
        missed |= peak > memory.memory_limit() if full else taken > expected
        print(line, flush=True)
    return missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(FILES))
    parser.add_argument("--mb", type=float, default=0.5)
    parser.add_argument("--full", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        sys.exit(main(options.names or list(FILES), int(options.mb * MB), options.full))

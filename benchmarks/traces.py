"""Speed and memory of reading traces, at one size and at ten times that size.

    python benchmarks/traces.py [--mb 10] [FORMAT...]

`--mb 100` reads a gigabyte. In the span export, every trace's spans lie far apart.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MB = 1024 * 1024
READ = """
import sys
from casewright.formats.traces import read_traces
print(sum(len(found.trace.calls()) for found in read_traces(sys.argv[1:])))
"""
POLICY = "Confirm each change to an order with the customer before you make it. " * 40
RESULT = json.dumps([{"sku": f"K{number}", "price": 12.5} for number in range(40)])


def messages(number: int) -> list[dict[str, Any]]:
    function = {"name": "find_order", "arguments": json.dumps({"order": number})}
    return [
        {"role": "system", "content": POLICY},
        {"role": "user", "content": f"Where is order {number}?"},
        {"role": "assistant", "tool_calls": [{"id": "a", "function": function}]},
        {"role": "tool", "tool_call_id": "a", "content": RESULT},
        {"role": "assistant", "content": "It has shipped."},
    ]


def steps(number: int) -> list[tuple[str, Any, Any]]:
    said = messages(number)
    return [
        ("AGENT", said[1]["content"], said[4]["content"]),
        ("LLM", said[:2], said[2]),
        ("TOOL", {"order": number}, RESULT),
        ("LLM", said[:4], said[4]),
    ]


def chat(count: int) -> Iterator[Any]:
    return ({"messages": messages(number)} for number in range(count))


def exchanges(count: int) -> Iterator[Any]:
    for length in (2, 4):
        for said in map(messages, range(count)):
            yield {"request": {"messages": said[:length]}, "response": said[length]}


def langfuse(count: int) -> Iterator[Any]:
    for number in range(count):
        rows = [
            {"id": f"o{index}", "parentObservationId": "o0" if index else None, "name": "step"}
            | {"type": kind.replace("LLM", "GENERATION"), "input": given, "output": returned}
            | {"startTime": f"2025-06-01T09:00:0{index}Z", "endTime": "2025-06-01T09:00:09Z"}
            for index, (kind, given, returned) in enumerate(steps(number))
        ]
        yield {"id": f"t{number}", "observations": rows}


def otlp(count: int) -> Iterator[Any]:
    for index in range(4):
        for number in range(count):
            kind, given, returned = steps(number)[index]
            attributes = {"openinference.span.kind": kind, "input.value": json.dumps(given)}
            attributes["output.value"] = json.dumps(returned)
            span = {
                "traceId": f"{(number + 1) * 0x9E3779B97F4A7C15 % 2**64:032x}",
                "spanId": f"{index + 1:016x}",
                "parentSpanId": f"{1:016x}" if index else "",
                "name": "step",
                "startTimeUnixNano": str(1_750_000_000 * 10**9 + number * 10 + index),
                "attributes": [
                    {"key": k, "value": {"stringValue": v}} for k, v in attributes.items()
                ],
            }
            yield {"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}


FORMATS = {make.__name__: make for make in (chat, exchanges, langfuse, otlp)}


def measure(name: str, megabytes: float) -> None:
    count = int(megabytes * MB / sum(len(json.dumps(record)) for record in FORMATS[name](1)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.jsonl")
        with path.open("w") as file:
            file.writelines(json.dumps(record) + "\n" for record in FORMATS[name](count))
        with subprocess.Popen([sys.executable, "-c", READ, path], stdout=subprocess.PIPE) as reader:
            usage = os.wait4(reader.pid, 0)[2]
            assert reader.stdout and int(reader.stdout.read()) == count
        size, seconds = path.stat().st_size / MB, usage.ru_utime + usage.ru_stime
    print(
        f"{name:10}{size:7.0f} MB{count:9,} traces{seconds:7.1f} s of CPU"
        f"{size / seconds:6.1f} MB/s{usage.ru_maxrss / 1024:6.0f} MB of memory",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mb", type=float, default=10)
    parser.add_argument("formats", nargs="*", help=", ".join(FORMATS))
    options = parser.parse_args()
    for name in options.formats or FORMATS:
        for size in (options.mb, options.mb * 10):
            measure(name, size)

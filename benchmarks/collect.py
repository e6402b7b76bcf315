"""How many spans a second `collect` stores on one core, beside Phoenix. It needs Linux.

    python benchmarks/collect.py [--spans 30000] [--phoenix DIR]

DIR is a virtual environment that has Phoenix; PHOENIX_ENVIRONMENT names one too. Each server is
held to one core. Four senders post batches of 500 spans, five to a trace, with random ids and
about 1.4 kB each. The clock stops when all of them are stored. Exits 1 below 5,000 spans a second
or above 300 MB.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import grpc
import httpx
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from casewright.formats.traces.containers.otlp_protobuf import parse_otlp
from casewright.formats.traces.stored import read_stored
from casewright.receiver.otlp import SIGNALS
from casewright.trace_store.store import TraceStore

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

BATCH, SENDERS = 500, 4
PROTOBUF = {"Content-Type": "application/x-protobuf"}
WORDS = ["order", "refund", "parcel", "kettle", "monday", "label", "please", "late", "cracked"]


def batch_of(chance: random.Random, size: int = BATCH) -> bytes:
    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, k=words))

    request = TracesData()
    resource = request.resource_spans.add()
    resource.resource.attributes.add(key="service.name").value.string_value = "shop"
    spans = resource.scope_spans.add().spans
    for _ in range(size // 5):
        trace, root, start = chance.randbytes(16), chance.randbytes(8), time.time_ns()
        for index, kind in enumerate(("LLM", "TOOL", "TOOL", "LLM", "AGENT"), 1):
            is_root = kind == "AGENT"
            span = spans.add(
                trace_id=trace,
                span_id=root if is_root else chance.randbytes(8),
                parent_span_id=b"" if is_root else root,
                name=kind.lower(),
                start_time_unix_nano=start + (0 if is_root else index * 1000),
                end_time_unix_nano=start + (index + 1) * 1000,
            )
            values = {
                "openinference.span.kind": kind,
                "input.value": json.dumps({"query": text(100)}) if kind == "TOOL" else text(100),
                "output.value": text(60),
                "session.id": trace.hex()[:8],
                "user.id": f"user-{trace[0]}",
            }
            if kind == "LLM":
                values |= {"llm.model_name": "small", "llm.provider": "local"}
                for side in ("prompt", "completion"):
                    span.attributes.add(key=f"llm.token_count.{side}").value.int_value = 90
            for key, value in values.items():
                span.attributes.add(key=key).value.string_value = value
    return request.SerializeToString()


def hold_to_one_core(pid: int) -> None:
    core = {max(os.sched_getaffinity(0))}
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), core)


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(name: str, pid: int, bodies: list[bytes], send, is_done=lambda: True) -> bool:
    """Print one row, and return whether it meets the targets."""
    hold_to_one_core(pid)
    cpu, start = cpu_s(pid), time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(send, bodies))
    while not is_done():
        time.sleep(0.1)
    seconds, cpu, spans = time.perf_counter() - start, cpu_s(pid) - cpu, len(bodies) * BATCH
    peak_mb = int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024
    print(
        f"{name:34}{spans:>8,}{spans / seconds:>10,.0f}{cpu / spans * 1e6:>12,.0f}{peak_mb:>6.0f}"
    )
    return spans / seconds >= 5000 and peak_mb < 300


def poster(url: str, headers: dict[str, str]):
    client = httpx.Client(headers=headers, timeout=120, trust_env=False)

    def send(body: bytes) -> None:
        while (reply := client.post(f"{url}/v1/traces", content=body)).status_code == 503:
            time.sleep(1)
        reply.raise_for_status()

    return send


def ours(name: str, folder: Path, bodies: list[bytes], headers: dict | None, *flags: str) -> bool:
    command = [sys.executable, "-m", "casewright", "collect", "--port", "0", "--to", folder, *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url, grpc_url = (server.stdout.readline().decode().split()[1] for _ in range(2))
            with grpc.insecure_channel(grpc_url.removeprefix("http://")) as channel:
                call = channel.unary_unary(SIGNALS["traces"].grpc_method)
                is_met = measure(
                    name, server.pid, bodies, poster(url, headers) if headers else call
                )
        finally:
            server.kill()
    with TraceStore(folder) as store:
        assert flags or store.count() == len(bodies) * BATCH // 5
    return is_met


def phoenix(environment: str, folder: Path, bodies: list[bytes]) -> None:
    from real_services import phoenix_server

    def holds(spans: int) -> bool:  # It acknowledges first, and stores later.
        with closing(sqlite3.connect(folder / "phoenix.db", timeout=60)) as database:
            return database.execute("SELECT count(*) FROM spans").fetchone()[0] >= spans

    folder.mkdir()
    with phoenix_server(environment, folder) as (url, server):
        send, total = poster(url, PROTOBUF), 5 + len(bodies) * BATCH
        send(batch_of(random.Random(1), 5))  # Its first request loads more of its code.
        while not holds(5):
            time.sleep(0.1)
        measure("Phoenix, protobuf", server.pid, bodies, send, lambda: holds(total))


def reading(folder: Path) -> None:
    with TraceStore(folder) as store:
        start = time.process_time()
        ids = [change.id for change in store.changes()]
        listed = time.process_time()
        whole = sum(not found.trace.incomplete for found in read_stored(store, ids[:2000]))
        read = time.process_time()
        size = store.size() / len(ids) / 5
    print(f"\nListing what has changed takes {(listed - start) / len(ids) * 1e6:.1f} µs a trace,")
    print(
        f"and reading one {(read - listed) / whole * 1e3:.2f} ms. A span takes {size:,.0f} bytes."
    )


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--spans", type=int, default=30_000)
    parser.add_argument("--phoenix", default=os.environ.get("PHOENIX_ENVIRONMENT"))
    given = parser.parse_args()
    chance = random.Random(0)
    bodies = [batch_of(chance) for _ in range(max(1, given.spans // BATCH))]
    as_json = [json.dumps(parse_otlp(body, "traces")).encode() for body in bodies]
    packed = [gzip.compress(body, 1) for body in bodies]
    rows = [
        ("collect, protobuf", bodies, PROTOBUF),
        ("collect, protobuf and gzip", packed, PROTOBUF | {"Content-Encoding": "gzip"}),
        ("collect, JSON", as_json, {"Content-Type": "application/json"}),
        ("collect, gRPC", bodies, None),
        ("collect, protobuf, always pruning", bodies, PROTOBUF, "--max-mb", "10"),
    ]
    print(f"{'':34}{'spans':>8}{'a second':>10}{'µs of CPU':>12}{'MB':>6}")
    with tempfile.TemporaryDirectory() as scratch:
        met = [ours(name, Path(scratch, str(n)), *rest) for n, (name, *rest) in enumerate(rows)]
        if given.phoenix:
            phoenix(given.phoenix, Path(scratch, "phoenix"), bodies[:2])
        reading(Path(scratch, "0"))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()

"""What comes from production: trace files, `collect`, `pull` and the inbox."""

import asyncio
import gzip
import json
import os
import random
import shutil
import time
import zlib
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx
import otlp_spans

import casewright
from casewright import curate
from casewright.formats.traces.stored import read_stored
from casewright.trace_store.store import TraceStore
from fuzzing import shop
from fuzzing.mutation import Unusable, damaged, parsed

DRY_RUN = curate.Destination(save="made.yaml", salt="salt", dry_run=True)


def convert(path):
    curate.list_traces([path])
    curate.suite_from_traces([path], DRY_RUN)


def traces():
    yield convert, [otlp_spans.request(otlp_spans.run(1))]


def containers():
    """Rows of JSON as Parquet, and any file under gzip or Zstandard. Half are then damaged."""
    import pyarrow
    import zstandard
    from pyarrow import parquet

    def attempt(path):
        data, packed = path.read_bytes(), Path("packed.bin")
        chance = random.Random(data)
        data = chance.choice([gzip.compress, zstandard.compress, bytes])(data)
        if path.suffix == ".jsonl" and chance.random() < 0.8:
            with suppress(Exception):
                rows = pyarrow.array(list(map(json.loads, path.read_bytes().splitlines())))
                parquet.write_table(pyarrow.Table.from_struct_array(rows), packed, compression=None)
                data = packed.read_bytes()
        packed.write_bytes(damaged(data, chance) if chance.random() < 0.5 else data)
        for found in curate.read_traces([packed]):
            if hasattr(found, "trace"):
                found.trace.model_dump_json()

    yield attempt, [(".bin", otlp_spans.protobuf(otlp_spans.run(1)))]


def read_changes(store, cursor=0):
    """Whatever was stored can be read, or has its problem named."""
    for stored in read_stored(store, [change.id for change in store.changes(cursor)]):
        for part in filter(None, [stored.trace, *stored.feedback]):
            part.model_dump_json()


def collect():
    from casewright.receiver.http import ReceiverApp
    from casewright.receiver.writer import GroupWriter

    store, reader = TraceStore(create=True), TraceStore()
    store._db.execute("PRAGMA synchronous = OFF")
    app, loop = ReceiverApp(GroupWriter(store, lambda told: None), None), asyncio.new_event_loop()
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://receiver")

    def attempt(path):
        body, cursor = path.read_bytes(), reader.cursor
        chance, is_protobuf = random.Random(body), path.suffix == ".bin"
        name = "traces" if b"pans" in body or is_protobuf else "feedback"
        name = "logs" if b"ecords" in body or chance.random() < 0.05 else name
        encoding = chance.choice(["identity"] * 16 + ["gzip", "deflate", "zstd"])
        if pack := {"gzip": gzip.compress, "deflate": zlib.compress}.get(encoding):
            body = damaged(pack(body), chance)
        media = "application/x-protobuf" if is_protobuf else "application/json"
        headers = {"content-type": media, "content-encoding": encoding}
        answer = loop.run_until_complete(client.post(f"/v1/{name}", content=body, headers=headers))
        assert answer.status_code < 500, answer.text
        try:
            read_changes(reader, cursor)
        finally:  # So that no input is blamed for another.
            store._db.executescript("DELETE FROM records WHERE body NOT LIKE '%kept%'")
        if answer.status_code != 200:
            raise casewright.CasewrightError(answer.text)

    spans, id = otlp_spans.run(1), otlp_spans.trace_id(2)
    store.add(otlp_spans.records(otlp_spans.run(2, "kept", "kept")[-1:]))
    message = {"kvlistValue": {"values": [{"key": "content", "value": {"stringValue": "Hi"}}]}}
    log = {"traceId": id, "spanId": "01" * 8, "eventName": "gen_ai.user.message", "body": message}
    said = {"comment": "No", "corrected_output": "Yes", "submitted_by": "u", "feedback_id": "f"}
    yield (
        attempt,
        [
            otlp_spans.request(spans),
            (".bin", otlp_spans.protobuf(spans)),
            {"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]},
            {"trace_id": id, "rating": "negative", **said},
            [{"trace_id": id, "score": 0.5, "input": "Hi", "tags": ["a"]}],
        ],
    )


def pull():
    """A service's answers, in the order in which they are asked for."""
    from scripted_services import SERVICES, FakeScore, spans_of

    client, seeds = httpx.Client, []
    for name, kind in SERVICES.items():
        with closing(kind()) as service:
            service.spans, service.most = spans_of(1, int(time.time()) - 600), 2
            service.scores = [
                FakeScore(1, "rating", 0, "No"),
                FakeScore(1, "correction", "x"),
            ]
            os.environ |= service.variables
            answers = []
            hooks = {"response": [lambda got, into=answers: into.append(json.loads(got.read()))]}
            with patch("httpx.Client", partial(client, event_hooks=hooks)):
                casewright.pull(name, f"seed-{name}", since=an_hour_ago())
            seeds.append({"service": name, "answers": answers})

    def attempt(path):
        given = parsed(path, service=str, answers=list)
        answers = iter(given["answers"] * 2)

        def answer(request):
            body = json.dumps(next(answers, ...), default=str)
            return httpx.Response(404 if body == '"Ellipsis"' else 200, text=body)

        shutil.rmtree("pulled", ignore_errors=True)
        again = partial(casewright.pull, given["service"], "pulled", since=an_hour_ago())
        with patch("httpx.Client", partial(client, transport=httpx.MockTransport(answer))):
            shop.try_each(again, again, read_pulled)

    def read_pulled():
        with TraceStore("pulled") as store:
            read_changes(store)

    yield attempt, seeds


def an_hour_ago():
    return time.strftime("%Y-%m-%dT%H:00:00Z", time.gmtime(time.time() - 3600))


def fill_inbox():
    """Return the shop's inbox, with a group for a made-up amount and one for a thumbs-down."""
    from casewright.receiver.feedback import decode_feedback

    shop.write_project()
    shop.write_suite(shop.CASE, expect={"grounded": True})
    start = time.time_ns() - 7200 * 10**9
    with TraceStore(create=True) as store:
        for number, answer in enumerate(["You get $99.10 back."] * 2 + ["It has shipped."], 1):
            store.add(otlp_spans.records(otlp_spans.run(number, answer=answer, start=start)))
        down = {"trace_id": otlp_spans.trace_id(3), "rating": "negative"}
        store.add(decode_feedback(json.dumps(down).encode()).records)
    inbox = casewright.Inbox("shop.json")
    inbox.update(quiet_minutes=0)
    return inbox


def inbox():
    """A group's file, on a machine with no private state. Any other file is scored as traces."""
    box = fill_inbox()
    id = box.dismiss(box.groups()[0].id, "Known").id
    file, when = Path(f"shop.inbox/{id}.json"), an_hour_ago()
    shown = {"failed": 4, "trials": 5, "checks": ["grounded"], "seal": "0" * 16}
    fix = {"case": "refund", "reproduction": shown, "passed": 6, "at": when, "deployed_at": when}
    record = json.loads(file.read_bytes())
    proved = {"dismissed": False, "case": "refund", "reproduction": shown, "fix": fix}

    def attempt(path):
        is_record = b"inbox_group" in path.read_bytes()
        if path.suffix not in (".json", ".jsonl"):
            raise Unusable
        file.write_bytes(path.read_bytes() if is_record else json.dumps(record).encode())
        os.environ["CASEWRIGHT_HOME"] = "home" if is_record else "other"
        shutil.rmtree("other", ignore_errors=True)
        for state in Path("home/collected").glob("inbox-*"):
            state.unlink()
        box = casewright.Inbox("shop.json", () if is_record else path)
        box.update(quiet_minutes=0)
        json.dumps([group.to_data() for group in box.groups(closed=True)], allow_nan=False)
        box.trends()
        if is_record:
            shop.try_each(box.deployed, partial(box.reopen, id))

    yield attempt, [record, record | proved, record | proved | {"seen_again_at": when}]

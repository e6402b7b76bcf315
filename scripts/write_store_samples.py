"""Write a project that has watched production, whose files every later release must open.

    python scripts/write_store_samples.py NAME

Run it when the number of the trace store, the inbox or the journal changes. It makes
tests/promises/stores/NAME, which is never edited. It needs the `test` extra.
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path
from unittest.mock import patch

import httpx

import casewright
from casewright import curate

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.append(str(TESTS))

AGENT = """\
import json
import urllib.request
from pathlib import Path

import casewright


@casewright.tool(kind="read")
def get_order(order_id):
    return {"id": order_id, "state" if Path("renamed").exists() else "status": "shipped"}


def run(text):
    status = get_order(text.split()[-1].rstrip("?"))["status"]
    return f"It has {status}." if Path("fixed").exists() else "You get $99.10 back."


def asking(text):
    body = json.dumps({"model": "small", "messages": [{"role": "user", "content": text}]})
    reply = urllib.request.urlopen("http://127.0.0.1/v1/chat/completions", body.encode())
    return json.load(reply)["choices"][0]["message"]["content"]
"""
SUITE = {"name": "shop", "agent": "store_agent:run", "isolation": "inline"}
#: The name of a pull's cursor comes from the service's address, so that must not vary.
PHOENIX = "http://127.0.0.1:6006"
FOR_EVER = 36_500


def write_json(name, value):
    Path(name).write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def write_collected():
    """Two answers with a made-up amount, one with a thumbs-down, and one with a span lost."""
    import otlp_spans

    start = time.time_ns() - 7200 * 10**9
    answers = ["You get $99.10 back."] * 2 + ["It has shipped."] * 2
    runs = (otlp_spans.run(n, answer=text, start=start) for n, text in enumerate(answers, 1))
    spans = [span for run in runs for span in run]
    spans[-2]["attributes"] = "damaged"
    down = {"trace_id": otlp_spans.trace_id(3), "rating": "negative", "comment": "Not yet"}
    with casewright.collect(port=0, keep_days=FOR_EVER) as receiver:
        httpx.post(f"{receiver.url}/v1/traces", json=otlp_spans.request(spans)).raise_for_status()
        httpx.post(f"{receiver.url}/v1/feedback", json=down).raise_for_status()


def write_pulled():
    from scripted_services import FakeScore, Phoenix, spans_of

    with closing(Phoenix()) as service:
        service.spans = spans_of(9, int(time.time()) - 7200)
        service.scores = [FakeScore(9, "helpfulness", 0.9)]
        send, port = httpx.Client.send, httpx.URL(service.url).port

        def send_to_service(client, request, **options):
            request.url = request.url.copy_with(port=port)
            return send(client, request, **options)

        os.environ |= service.variables | {"PHOENIX_COLLECTOR_ENDPOINT": PHOENIX}
        with patch("httpx.Client.send", send_to_service):
            assert casewright.pull("phoenix").traces == 1


def write_inbox():
    """One group that is guarded and deployed, and one that is dismissed."""
    write_json("shop.json", SUITE | {"expect": {"grounded": True}, "cases": []})
    inbox = casewright.Inbox("shop.json")
    inbox.update(quiet_minutes=0)
    ids = {group.kind: group.id for group in inbox.groups()}
    inbox.test(ids["check"])
    Path("fixed").touch()
    inbox.test(ids["check"])
    inbox.deployed(ids["check"])
    inbox.dismiss(ids["feedback"], "The courier was late")
    write_json("groups.json", [group.to_data() for group in inbox.groups(closed=True)])


def write_traced_recording():
    """Model calls that were taken from a trace have a form of their own."""
    import otlp_spans

    spans = otlp_spans.run(5, "Hello", "Good day.")
    said = {"input": ("user", "Hello"), "output": ("assistant", "Good day.")}
    for side, message in said.items():
        for key, text in zip(("role", "content"), message, strict=True):
            name = f"llm.{side}_messages.0.message.{key}"
            spans[0]["attributes"].append({"key": name, "value": {"stringValue": text}})
    write_json("spans.json", otlp_spans.request(spans))
    destination = curate.Destination(save="traced.json", agent="store_agent:asking")
    curate.suite_from_traces(["spans.json"], destination)
    Path("spans.json").unlink()
    assert list(Path("model_calls/traced").iterdir())


def write_stale_results():
    cases = [{"id": id, "input": id, "expect": {"replied": True}} for id in "ABC"]
    write_json("stale.json", SUITE | {"name": "stale", "cases": cases})
    casewright.run_suite("stale.json", tools="record")
    Path("renamed").touch()
    casewright.run_suite("stale.json", tools="live")
    Path("renamed").unlink()


def write_interrupted_move():
    """The journal of a case's move that has reached its new suite, and not yet left the old."""
    for name in ("from", "to"):
        cases = [{"id": f"{name}-{n}", "input": f"{name} {n}"} for n in (1, 2)]
        write_json(f"{name}.json", {"name": name, "expect": {"replied": True}, "cases": cases})
    before = Path("from.json").read_bytes()
    with patch("casewright.storage.journal._clean_up", return_value=[]):
        curate.move_cases("from.json", ["from-1"], "to.json")
    Path("from.json").write_bytes(before)
    Path("journals").mkdir()  # Git ignores the folder that they belong in.
    for journal in Path(".casewright").glob("*.journal"):
        shutil.copy(journal, "journals")


def keep(folder):
    for file in Path("home/collected").glob("*.db"):
        with closing(sqlite3.connect(file)) as database:
            database.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")
            database.execute("PRAGMA journal_mode = WAL")
    # The other samples have these, or they are not stored data.
    unwanted = "__pycache__", "*.lock", "locks", ".gitignore", ".casewright", "history.*", "replies"
    shutil.copytree(".", folder, ignore=shutil.ignore_patterns(*unwanted))


if __name__ == "__main__":
    os.environ |= {"CASEWRIGHT_HOME": "home", "CASEWRIGHT_MASK_KEY": "samples"}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        Path("store_agent.py").write_text(AGENT, encoding="utf-8")
        write_collected()
        write_pulled()
        write_inbox()
        write_traced_recording()
        write_stale_results()
        write_interrupted_move()
        keep(TESTS / "promises/stores" / sys.argv[1])

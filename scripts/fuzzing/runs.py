"""What a run reads: suite keys, data, baselines, recordings, providers' replies and the gateway."""

import json
import random
import shutil
import sqlite3
import threading
import urllib.request
from contextlib import closing, suppress
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

from model_server import ModelServer, Reply, aws_frame

import casewright
from casewright.copies.masters import Masters
from casewright.runtime.copies.plan import DataError
from casewright.storage.model_recordings import _checksum, _joined
from casewright.suites.mask import mask_file
from fuzzing import shop
from fuzzing.mutation import Unusable, damaged, parsed

POSTGRES = r"""SET client_encoding = 'UTF8';
CREATE TABLE public.people (id int NOT NULL, name text, email varchar(40), tags text[], j jsonb);
CREATE FUNCTION f() RETURNS text AS $x$ SELECT 'ines@fastmail.com' $x$ LANGUAGE sql;
COPY public.people (id, name, email, tags, j) FROM stdin;
1	Ines O'Hara	ines@fastmail.com	{"a b",c}	{"phone": "+49 30 901820"}
2	\N	a\tb\\	{}	null
\.
INSERT INTO people VALUES (3, E'Tom\x20Reed\n', U&'t\006Fm@posteo.de', ARRAY['x'], '{}'::jsonb);
"""


def mask_copy():
    mask_file("shop.json", save="masked.json", dry_run=True)


def keys():
    """A case's effects, stubs, faults, approvals and data, and the suite's `tools`."""
    shop.write_project()

    def attempt(path):
        given = parsed(path, case=dict)
        case = {key: value for key, value in given["case"].items() if key in shop.CASE}
        if "/" in json.dumps(case.get("data")):  # It stays in the project.
            raise Unusable
        shop.write_suite(case, tools=given.get("tools", {}))
        suite = casewright.check_suite("shop.json")
        waits = [(f.seconds or 0) + (f.retry_after_s or 0) for f in suite.cases[0].faults]
        if set(suite.stub_functions()) <= {"shop:order"} and sum(waits) < 1:
            export = partial(
                casewright.curate.export_suite, "shop.json", "out/shop.yaml", force=True
            )
            run = partial(shop.run, save="made.json", html="made.html", junit="made.xml")
            shop.try_each(run, random.Random(str(given)).choice([mask_copy, export]))

    faults = [
        {"tool": "refund", "kind": "lost_reply", "idempotency_key": "key", "args": {"key": "k1"}},
        {"tool": "get_order", "kind": "malformed", "result": "{", "times": "always"},
        {"tool": "mail", "kind": "rate_limit", "retry_after_s": 0.01},
    ]
    expect = {
        "effects": {"value": [{"tool": "mail"}], "at_most": True},
        "changes": {"value": [{"table": "people", "changed": {"id": 1}, "set": {"name": "<any>"}}]},
        "state": {"query": "SELECT count(*) FROM refunds", "equals": 1},
        "no_false_success": "refund",
    }
    expect["changes"] |= {"ignore": ["refunds.id"], "or_none": True}
    approvals = [{"tool": "refund", "answer": "yes", "resume": True, "resume_with": {"ok": 1}}]
    other = shop.CASE | {"faults": faults, "expect": expect, "approvals": approvals}
    tools = {"reads": ["get_order"], "writes": ["mail"], "ignore": {"refund": ["key"]}}
    yield attempt, [{"case": shop.CASE}, {"case": other, "tools": tools}]


def data():
    """A script, a SQLite file or JSON: hashed, copied and masked. No PostgreSQL server is used."""
    shop.write_project()
    with closing(sqlite3.connect("seed.db")) as database:
        database.executescript(f"PRAGMA page_size = 512; {shop.SQL}")

    def copy(source):
        with closing(Masters(Path.cwd())) as masters, suppress(DataError):
            masters.plan_for("shop", source)

    def attempt(path):
        if path.suffix not in (".sql", ".db", ".json"):
            raise Unusable
        is_postgres = path.suffix == ".sql" and b"public" in path.read_bytes()
        kind = {"kind": "sqlite"} if path.suffix == ".sql" and not is_postgres else {}
        shop.write_suite(shop.CASE | {"data": {"shop": {"path": path.name, **kind}}})
        source = casewright.check_suite("shop.json").cases[0].data["shop"]
        shop.try_each(mask_copy, *([] if is_postgres else [partial(copy, source)]))

    scripts = [(".sql", script.encode()) for script in (shop.SQL, POSTGRES)]
    people = {
        "people": [{"id": 1, "email": "ines@fastmail.com"}],
        "by": {"tom@posteo.de": {"n": 1}},
    }
    yield attempt, [*scripts, (".db", Path("seed.db").read_bytes()), people]


def baselines():
    shop.write_project()
    plain = {"input": "Hi", "live": True, "approvals": [{"tool": "refund", "answer": "no"}]}
    passes = plain | {"id": "passes", "expect": {"contains": "B204"}}
    shop.write_suite(passes, plain | {"id": "fails", "expect": {"contains": "C310"}})
    casewright.update_baseline("shop.json", "seed.json", run_history=False, accept_failures=True)
    report = shop.run()

    def attempt(path):
        def compare():
            json.dumps(casewright.compare(path, report).to_data(), allow_nan=False)

        update = partial(casewright.update_baseline, "shop.json", path, run_history=False)
        steps = [partial(update, dry_run=True), partial(shop.run, baseline=path, markdown="m.md")]
        shop.try_each(compare, random.Random(path.read_bytes()).choice(steps))

    yield attempt, [(".json", Path("seed.json").read_bytes())]


ASKED = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Mail tom@posteo.de"}]}
#: A path of each provider's, and whether the request asks for a stream.
MODEL_CALLS = [
    *((f"/v1/{path}", streams) for path in ("chat/completions", "responses", "messages")
      for streams in (False, True)),
    *((f"/v1beta/models/m:{end}", False) for end in ("generateContent", "streamGenerateContent")),
    *((f"/model/m/{end}", False) for end in ("converse", "converse-stream")),
    ("/model/anthropic.m/invoke-with-response-stream", False),
]  # fmt: skip
ANSWER = Reply("Ask tom@posteo.de or ines@fastmail.com", [("mail", {"to": "tom@posteo.de"})])


def ask_model(url, number):
    path, streams = MODEL_CALLS[number % len(MODEL_CALLS)]
    body = json.dumps(ASKED | {"stream": streams}).encode()
    try:
        with urllib.request.urlopen(url + path, body) as reply:
            return reply.headers["content-type"], reply.read()
    except OSError as error:
        return "", str(error).encode()


def asking(url, *numbers):
    """Return a suite's options for an agent that makes these calls, whatever comes of them."""
    shop.write_suite({"id": "ask", "input": "Hi", "expect": {"contains": "Done"}})

    def agent(text):
        for number in numbers:
            try:
                ask_model(url, number)
            except BaseException as error:
                if "casewright" not in type(error).__module__:
                    shop.met_by_the_agent.append(error)
        return "Done"

    return {"agent": agent}


def recordings():
    """A recording, with its checksum made right again."""
    shop.write_project()
    file, seeds = Path("model_calls/shop/ask.json"), []
    with ModelServer(ANSWER) as server:
        for number in range(len(MODEL_CALLS)):
            assert shop.run(model_calls="record", **asking(server.url, number, number))
            seeds.append(json.loads(file.read_bytes()) | {"call": number})

        def attempt(path):
            given = parsed(path, call=int)
            options = asking(server.url, *[given.pop("call")] * 2)
            given.pop("checksum", None)
            file.write_text(json.dumps(given | {"checksum": _checksum(_joined(given))}))
            sent, run = len(server.requests), partial(shop.run, model_calls="replay", **options)
            shop.try_each(run, partial(mask_file, "shop.json", check=True))
            assert len(server.requests) == sent, "replay called the model"

        yield attempt, seeds


class Provider(BaseHTTPRequestHandler):
    """Answers every request with its server's `reply`."""

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        kind, body = self.server.reply
        self.wfile.write(b"HTTP/1.0 200 OK\r\ncontent-type: %s\r\n\r\n%s" % (kind.encode(), body))


def providers():
    """A provider's reply or the events of its stream, recorded and then replayed."""
    from casewright.runtime.event_stream import stream_for

    shop.write_project()
    seeds = []
    with ModelServer(ANSWER) as scripted:
        for number in range(len(MODEL_CALLS)):
            kind, body = ask_model(scripted.url, number)
            stream = stream_for(kind)
            events = [*stream.feed(body), *stream.close()] if stream else [("", body.decode())]
            seeds.append({"call": number, "kind": kind, "events": [list(e[:2]) for e in events]})
    server = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    threading.Thread(target=server.serve_forever, daemon=True).start()

    def written(kind, name, text):
        if "amazon" in kind:
            return aws_frame({name: json.loads(text)})
        return (f"event: {name}\ndata: {text}\n\n" if "stream" in kind else text).encode()

    def attempt(path):
        given, chance = parsed(path, call=int, kind=str), random.Random(path.read_bytes())
        try:
            body = b"".join(written(given["kind"], *event) for event in given["events"])
            kind = quote(given["kind"][:80], "/.-+; =")
        except Exception:
            raise Unusable from None
        server.reply = kind, damaged(body, chance) if chance.random() < 0.2 else body
        shutil.rmtree("model_calls", ignore_errors=True)
        options = asking(f"http://127.0.0.1:{server.server_port}", given["call"])
        shop.run(model_calls="record", **options)
        assert shop.run(model_calls="replay", **options), "what was recorded does not replay"

    yield attempt, seeds


def gateway():
    """An agent's requests in one trial. Stubs answer its tools, and its model is on loopback."""
    from casewright.gateway.server import Gateway
    from casewright.gateway.trial import RemoteTrial
    from casewright.runtime.intercept.recorder import current, unrecorded

    shop.write_project()
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Provider)
    upstream.reply = "application/json", b'{"choices": [{"message": {"content": "Hi"}}]}'
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{upstream.server_port}/v1"
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    listing = {"tools": [{"name": "get_order", "inputSchema": schema}]}
    settings = {"models": {"openai": url}, "mcp": {"shop": {"command": ["false"], "url": None}}}
    server = Gateway(settings, {"shop": listing}, ["."])
    headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    case = {key: shop.CASE[key] for key in ("id", "input")} | {"stubs": shop.CASE["stubs"][1:]}
    shop.write_suite(case | {"expect": {"effects": []}}, tools={"live": ["price"]})

    def attempt(path):
        try:
            given = parsed(path, requests=list)["requests"]
            requests = [(quote(place[:80], "/:"), json.dumps(body)) for place, body in given]
        except (TypeError, ValueError, LookupError):
            raise Unusable from None

        def agent(text):
            trial, answer = RemoteTrial(current()), {}
            server.admit(trial)
            with closing(trial), unrecorded():
                for place, body in requests:
                    place = place.replace("CALL", str(answer.get("call")))
                    with closing(HTTPConnection(trial.url.split("/")[2], timeout=8)) as link:
                        link.request("POST", f"/{trial.token}/{place}", body, headers)
                        reply = link.getresponse()
                        assert reply.status < 500, reply.read()
                        with suppress(ValueError, TypeError):
                            answer = answer | json.load(reply)
            return "Done"

        shop.run(agent=agent, save="made.json")

    def rpc(method, **params):
        return ["mcp/shop", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}]

    order = {"name": "get_order", "kind": "read", "args": {"order_id": "B204"}}
    price = ["calls", {"name": "price", "args": {"n": 1}, "output_schema": schema}]
    seeds = [
        [["tools", {"tools": [{"name": "mail", "kind": "write"}], "mcp": ["shop"]}]],
        [["calls", order | {"input_schema": schema, "output_schema": schema}]],
        [["calls", {"name": "mail", "args": {"to": "ines@fastmail.com"}, "output_schema": schema}]],
        [price, ["calls/CALL", {"result": {"cents": 5}}]],
        [price, ["calls/CALL", {"error": {"type": "RangeError", "message": "no"}}]],
        [rpc("tools/list"), rpc("tools/call", name="get_order", arguments=order["args"])],
        [["openai/v1/chat/completions", ASKED | {"tools": [{"name": "mail"}]}]],
    ]
    yield attempt, [{"requests": requests} for requests in seeds]

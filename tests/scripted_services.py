"""The reading APIs of Langfuse, LangSmith, Phoenix and MLflow, scripted on loopback.

Langfuse's and LangSmith's follow the API definitions in their SDKs, and have never been compared
with the services. `scripts/check_pull.py` runs the other two for real.
"""

import base64
import json
import threading
import time
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

KEY = "sk-made-up-0123456789"
PROJECT_ID = str(uuid.UUID(int=77))


@dataclass
class FakeSpan:
    trace: int
    index: int
    name: str
    kind: str
    input: dict
    output: dict
    start: float
    end: float | None

    @property
    def is_root(self):
        return self.index == 1


@dataclass
class FakeScore:
    trace: int
    name: str
    value: object
    comment: str | None = None
    at: float = field(default_factory=time.time)


def spans_of(number, start):
    """The agent's span, and inside it two tool calls."""
    asked, answer = {"input": f"Where is B{number}?"}, {"output": "It has shipped."}
    spans = [FakeSpan(number, 1, "support", "AGENT", asked, answer, start, start + 4)]
    for index, name in enumerate(("get_order", "track"), 2):
        times = (start + index - 1, start + index)
        spans.append(FakeSpan(number, index, name, "TOOL", {"id": number}, {"ok": True}, *times))
    return spans


def iso(seconds):
    return seconds and datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def within(seconds, start, end):
    start, end = (text and datetime.fromisoformat(text).timestamp() for text in (start, end))
    return (start or 0) <= seconds < (end or 1e12)


class Refuse(Exception):
    """Carries a status and headers."""


class ScriptedService:
    """Holds `spans` and `scores`. `before(path)` may change them, wait, or raise `Refuse`."""

    #: Pages are short, so that every test needs several.
    most = 4

    def __init__(self):
        self.spans, self.scores, self.asked = [], [], []
        self.before = lambda path: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def trace_id(self, number):
        return f"{0xABC << 116 | number:032x}"

    def span_id(self, trace, index):
        return f"{trace << 8 | index:016x}"

    def parent_of(self, span):
        return None if span.is_root else self.span_id(span.trace, 1)

    def page(self, items, key, cursor):
        """Page from the highest key down, as a keyset cursor does."""
        items = sorted(items, key=key, reverse=True)
        items = [item for item in items if not cursor or [*key(item)] <= json.loads(cursor)]
        rest = items[self.most :]
        return items[: self.most], json.dumps(key(rest[0])) if rest else None

    def _handler(service):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                parts, headers, status = urlsplit(self.path), {}, 200
                query = {
                    k: v if k.endswith("_ids") or len(v) > 1 else v[0]
                    for k, v in parse_qs(parts.query).items()
                }
                query |= json.loads(
                    self.rfile.read(int(self.headers["content-length"] or 0)) or "{}"
                )
                service.asked.append((parts.path, query))
                try:
                    service.before(parts.path)
                    if self.headers[service.header[0]] != service.header[1]:
                        raise Refuse(401, {})
                    answer = service.answer(parts.path, query)
                except Refuse as refusal:
                    (status, headers), answer = refusal.args, {"echo": dict(self.headers)}
                body = json.dumps(answer).encode()
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(body)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        return Handler


def by_start(span):
    return span.start, span.trace, span.index


class Langfuse(ScriptedService):
    header = "authorization", "Basic " + base64.b64encode(f"pk-1:{KEY}".encode()).decode()

    @property
    def variables(self):
        keys = {"LANGFUSE_PUBLIC_KEY": "pk-1", "LANGFUSE_SECRET_KEY": KEY}
        return keys | {"LANGFUSE_BASE_URL": self.url}

    def answer(self, path, query):
        is_scores = path == "/api/public/v3/scores"
        if not is_scores and path != "/api/public/v2/observations":
            raise Refuse(404, {})
        if int(query["limit"]) > (100 if is_scores else 1000):
            raise Refuse(400, {})
        if "cursor" not in query:  # An empty page need not be the last.
            return {"data": [], "meta": {"cursor": "[1e99]"}}
        fields = query["fields"].split(",")
        if is_scores:
            period = query.get("fromTimestamp"), query.get("toTimestamp")
            found = [(n, s) for n, s in enumerate(self.scores) if within(s.at, *period)]
            page, cursor = self.page(found, lambda pair: pair[:1], query["cursor"])
            return {
                "data": [self._score(*pair, fields) for pair in page],
                "meta": {"cursor": cursor},
            }
        period = query.get("fromStartTime"), query.get("toStartTime")
        found = [span for span in self.spans if span.end and within(span.start, *period)]
        for rule in json.loads(query.get("filter", "[]")):
            assert [*rule.values()][:3] == ["stringOptions", "traceId", "any of"]
            found = [span for span in found if self.trace_id(span.trace) in rule["value"]]
        page, cursor = self.page(found, by_start, query["cursor"])
        return {
            "data": [self._observation(span, fields) for span in page],
            "meta": {"cursor": cursor},
        }

    def _observation(self, span, fields):
        row = {
            "id": self.span_id(span.trace, span.index),
            "traceId": self.trace_id(span.trace),
            "startTime": iso(span.start),
            "endTime": iso(span.end),
            "parentObservationId": self.parent_of(span),
            "type": span.kind,
        }
        if "basic" in fields:
            row |= {"name": span.name, "level": "DEFAULT", "isRootObservation": span.is_root}
            row |= {"bookmarked": False, "sessionId": None}
        if "io" in fields:
            row |= {"input": json.dumps(span.input), "output": json.dumps(span.output)}
        return row

    def _score(self, number, score, fields):
        kind = {bool: "BOOLEAN", str: "CATEGORICAL"}.get(type(score.value), "NUMERIC")
        kind = "CORRECTION" if score.name == "correction" else kind
        row = {"id": f"s{number}", "name": score.name, "value": score.value, "dataType": kind}
        if "subject" in fields:
            row["subject"] = {"kind": "trace", "id": self.trace_id(score.trace)}
        return row | ({"comment": score.comment} if "details" in fields else {})


class LangSmith(ScriptedService):
    header = "x-api-key", KEY

    @property
    def variables(self):
        return {"LANGSMITH_ENDPOINT": f"{self.url}/api/v1", "LANGSMITH_API_KEY": KEY}

    def trace_id(self, number):
        return self.span_id(number, 1)

    def span_id(self, trace, index):
        return str(uuid.UUID(int=trace << 8 | index))

    def answer(self, path, query):
        if path == "/api/v1/sessions":
            return [{"id": PROJECT_ID}] if query["name"] == "default" else []
        if path == "/api/v1/feedback":
            assert query["session"] == PROJECT_ID and int(query["limit"]) <= 100
            period = query.get("min_created_at"), query.get("max_created_at")
            found = [
                self._feedback(n, s) for n, s in enumerate(self.scores) if within(s.at, *period)
            ]
            return found[::-1][int(query["offset"]) :][: int(query["limit"])]
        if path != "/api/v2/runs/query":
            raise Refuse(404, {})
        assert query["project_ids"] == [PROJECT_ID] and query["page_size"] <= 1000
        period = query.get("min_start_time", iso(time.time() - 86400)), query.get("max_start_time")
        found = [span for span in self.spans if within(span.start, *period)]
        found = [s for s in found if query.get("trace_id") in (None, self.trace_id(s.trace))]
        page, cursor = self.page(found, by_start, query.get("cursor"))
        runs = [
            {k: v for k, v in self._run(s).items() if k.upper() in query["selects"]} for s in page
        ]
        return {"items": runs, "next_cursor": cursor}

    def _run(self, span):
        return {
            "id": self.span_id(span.trace, span.index),
            "trace_id": self.trace_id(span.trace),
            "parent_run_ids": [] if span.is_root else [self.parent_of(span)],
            "name": span.name,
            "run_type": "CHAIN" if span.is_root else "TOOL",
            "status": "SUCCESS" if span.end else "PENDING",
            "start_time": iso(span.start),
            "end_time": iso(span.end),
            "inputs": span.input,
            "outputs": span.end and span.output,
        }

    def _feedback(self, number, score):
        field = "value" if isinstance(score.value, str) else "score"
        given = (
            {"correction": {"output": score.value}}
            if score.name == "correction"
            else {field: score.value}
        )
        ids = dict.fromkeys(("run_id", "trace_id"), self.trace_id(score.trace))
        return {"id": f"f{number}", "key": score.name, "comment": score.comment, **ids, **given}


class Phoenix(ScriptedService):
    header = "authorization", f"Bearer {KEY}"

    @property
    def variables(self):
        return {"PHOENIX_COLLECTOR_ENDPOINT": f"{self.url}/v1/traces", "PHOENIX_API_KEY": KEY}

    def answer(self, path, query):
        match path.removeprefix("/v1/projects/default/"):
            case "spans":
                found = [
                    (number, span)
                    for number, span in enumerate(self.spans)
                    if span.end and within(span.start, query.get("start_time"), None)
                    if self.trace_id(span.trace) in query.get("trace_id", self.trace_id(span.trace))
                ]
                row = self._span
            case "trace_annotations":
                found = [
                    (n, s)
                    for n, s in enumerate(self.scores)
                    if self.trace_id(s.trace) in query["trace_ids"]
                ]
                row = self._annotation
            case _:
                raise Refuse(404, {})
        page, cursor = self.page(found, lambda pair: pair[:1], query.get("cursor"))
        return {"data": [row(*pair) for pair in page], "next_cursor": cursor}

    def _span(self, number, span):
        ids = {
            "trace_id": self.trace_id(span.trace),
            "span_id": self.span_id(span.trace, span.index),
        }
        return {
            "id": base64.b64encode(f"Span:{number}".encode()).decode(),
            "name": span.name,
            "context": ids,
            "span_kind": span.kind,
            "parent_id": self.parent_of(span),
            "start_time": iso(span.start),
            "end_time": iso(span.end),
            "status_code": "UNSET",
            "attributes": {
                "input.value": json.dumps(span.input),
                "output.value": json.dumps(span.output),
            },
        }

    def _annotation(self, number, score):
        field = "label" if isinstance(score.value, str) else "score"
        result = {field: score.value, "explanation": score.comment}
        return {
            "id": f"a{number}",
            "trace_id": self.trace_id(score.trace),
            "name": score.name,
            "result": result,
        }


class Mlflow(ScriptedService):
    """Keeps the spans of odd traces in its database, and those of even ones in files."""

    header = "authorization", f"Bearer {KEY}"

    @property
    def variables(self):
        return {"MLFLOW_TRACKING_URI": self.url, "MLFLOW_TRACKING_TOKEN": KEY}

    def answer(self, path, query):
        traces = {}
        for span in sorted(self.spans, key=by_start):
            if span.end:
                traces.setdefault(f"tr-{self.trace_id(span.trace)}", []).append(span)
        if path == "/api/3.0/mlflow/traces/search":
            since, offset = int(query["filter"].split()[-1]) / 1000, int(query.get("page_token", 0))
            found = [
                self._info(id, spans) for id, spans in traces.items() if spans[0].start >= since
            ]
            more = (
                {"next_page_token": str(offset + self.most)} if found[offset + self.most :] else {}
            )
            return {"traces": found[offset:][: self.most], **more} if found else {}
        if path == "/api/3.0/mlflow/traces/batchGet":
            if any(traces[id][0].trace % 2 == 0 for id in query["trace_ids"]):
                raise Refuse(500, {})
            return {
                "traces": [
                    {"trace_info": {"trace_id": id}, "spans": [*map(self._span, traces[id])]}
                    for id in query["trace_ids"]
                ]
            }
        if path == "/ajax-api/2.0/mlflow/get-trace-artifact":
            return {"spans": [*map(self._span, traces[query["request_id"]])]}
        raise Refuse(404, {})

    def _info(self, id, spans):
        scores = [
            (n, score) for n, score in enumerate(self.scores) if score.trace == spans[0].trace
        ]
        place = "TRACKING_STORE" if spans[0].trace % 2 else "ARTIFACT_REPO"
        return {
            "trace_id": id,
            "request_time": iso(spans[0].start),
            "state": "OK" if spans[0].is_root else "IN_PROGRESS",
            "tags": {"mlflow.trace.spansLocation": place},
            "assessments": [self._assessment(*pair) for pair in scores],
        }

    def _assessment(self, number, score):
        name, field = (
            ("expected_response", "expectation")
            if score.name == "correction"
            else (score.name, "feedback")
        )
        given = {field: {"value": score.value}, "rationale": score.comment}
        return {"assessment_id": f"a-{number}", "assessment_name": name, "valid": True, **given}

    def _span(self, span):
        values = {"spanType": span.kind, "spanInputs": span.input, "spanOutputs": span.output}
        return {
            "trace_id": self.trace_id(span.trace),
            "span_id": self.span_id(span.trace, span.index),
            "parent_span_id": self.parent_of(span),
            "name": span.name,
            "start_time_unix_nano": int(span.start * 1e9),
            "end_time_unix_nano": int(span.end * 1e9),
            "attributes": {f"mlflow.{key}": json.dumps(value) for key, value in values.items()},
        }


SERVICES = {"langfuse": Langfuse, "langsmith": LangSmith, "mlflow": Mlflow, "phoenix": Phoenix}

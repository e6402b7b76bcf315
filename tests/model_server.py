"""A scripted model on loopback, speaking the APIs of OpenAI, Anthropic, Gemini and Bedrock.

with ModelServer(Reply(status=429, retry_after=1), "Hello") as server:
    OpenAI(base_url=server.openai_url, api_key="none").chat.completions.create(...)
    assert server.requests[-1].body["model"] == ...
"""

import base64
import json
import re
import struct
import threading
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


@dataclass
class Reply:
    text: str = "Hello there"
    #: Pairs of a name and its arguments.
    tool_calls: list = field(default_factory=list)
    #: Cached tokens are included. `None` leaves the usage out.
    input_tokens: int | None = 100
    output_tokens: int = 20
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    #: More keys for the usage, in the provider's words.
    usage: dict = field(default_factory=dict)
    #: More keys for the reply as a whole, if it is not streamed.
    extra: dict = field(default_factory=dict)
    finish_reason: str | None = None
    status: int = 200
    retry_after: float | None = None
    #: Answer nothing until the server closes.
    hang: bool = False
    #: After three events of a stream: `hang`, `drop` the connection, `end` it in good order,
    #: send an `error` event, or send one that calls the request `invalid`.
    midway: str | None = None


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


class ModelServer:
    """Plays `script` in order, then repeats its last entry.

    An entry is a `Reply`, its text, or a function from the request's body to either.
    """

    def __init__(self, *script):
        self.script = list(script) or [Reply()]
        self.requests = []
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.openai_url = f"{self.url}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            entry = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        entry = entry(request.body) if callable(entry) else entry
        return Reply(entry) if isinstance(entry, str) else entry


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        model = self.server.model
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = model.answer(Request(self.path, headers, body))
        if reply.hang:
            self.close_connection = model.closing.wait()
            return
        self.send_response(reply.status)
        if reply.retry_after is not None:
            self.send_header("retry-after", str(reply.retry_after))
        if reply.status != 200:
            error = {"type": "scripted", "message": reply.text, "code": reply.status}
            return self._send({"error": error, "message": reply.text})
        name = re.split("[/:]", self.path.partition("?")[0])[-1]
        api = _APIS.get(name)
        whole, events = api(reply, body) if api else ({"input_tokens": reply.input_tokens}, [])
        if body.get("stream") or "stream" in name:
            return self._stream(events, reply.midway, api)
        return self._send(whole | reply.extra)

    def _send(self, value):
        data = json.dumps(value).encode()
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def _stream(self, events, midway, api):
        is_aws = self.path.startswith("/model/")
        form = "application/vnd.amazon.eventstream" if is_aws else "text/event-stream"
        self.send_header("content-type", form)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        events = events[:3] if midway else events
        if midway in ("error", "invalid"):
            kind = "overloaded_error" if api is _messages else "server_error"
            kind = kind if midway == "error" else "invalid_request_error"
            events.append({"type": "error", "error": {"type": kind, "message": "Overloaded"}})
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
            data = aws_frame(event) if is_aws else data
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if midway == "hang":
            self.server.model.closing.wait()
        if midway in ("hang", "drop"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def aws_frame(event):
    if event.get("type") == "error":
        headers = {":message-type": "exception", ":exception-type": "throttlingException"}
        payload = event["error"]
    else:
        if "type" in event:
            event = {"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}}
        [(name, payload)] = event.items()
        headers = {":message-type": "event", ":event-type": name}
    head = b"".join(
        struct.pack(f">B{len(k)}sBH", len(k), k.encode(), 7, len(v)) + v.encode()
        for k, v in (headers | {":content-type": "application/json"}).items()
    )
    content = json.dumps(payload).encode()
    frame = struct.pack(">II", 16 + len(head) + len(content), len(head))
    frame += struct.pack(">I", zlib.crc32(frame)) + head + content
    return frame + struct.pack(">I", zlib.crc32(frame))


def _pieces(text):
    return re.findall(r"\S+\s*|\s+", text)


def _usage(reply, counts):
    return None if reply.input_tokens is None else counts | reply.usage


def _openai_usage(reply, given, made):
    cache = {"cached_tokens": reply.cached_tokens, "cache_write_tokens": reply.cache_write_tokens}
    counts = {
        f"{given}_tokens": reply.input_tokens,
        f"{given}_tokens_details": cache,
        f"{made}_tokens": reply.output_tokens,
        "total_tokens": (reply.input_tokens or 0) + reply.output_tokens,
    }
    return _usage(reply, counts)


def _chat(reply, body):
    head = {"id": "chat-1", "created": 1, "model": body.get("model", "scripted")}
    usage = _openai_usage(reply, "prompt", "completion")
    finish = reply.finish_reason or ("tool_calls" if reply.tool_calls else "stop")
    message = {"role": "assistant", "content": reply.text}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(reply.text))]
    for index, (name, args) in enumerate(reply.tool_calls):
        text = json.dumps(args)
        call = {"id": f"call-{len(body['messages'])}-{index}", "type": "function"}
        whole_call = call | {"function": {"name": name, "arguments": text}}
        message.setdefault("tool_calls", []).append(whole_call)
        begun = call | {"function": {"name": name, "arguments": text[:3]}}
        for part in (begun, {"function": {"arguments": text[3:]}}):
            deltas.append({"tool_calls": [{"index": index, **part}]})
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if usage and body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [*events, "[DONE]"]


def _responses(reply, body):
    part = {"type": "output_text", "text": reply.text, "annotations": []}
    message = {"type": "message", "id": "message-1", "role": "assistant", "status": "completed"}
    items = [message | {"content": [part]}]
    for index, (name, args) in enumerate(reply.tool_calls):
        ids = {"id": f"item-{index}", "call_id": f"call-{index}"}
        items.append({"type": "function_call", "name": name, "arguments": json.dumps(args), **ids})
    head = {"id": "response-1", "object": "response", "created_at": 1, "model": body["model"]}
    usage = _openai_usage(reply, "input", "output")
    whole = head | {"status": "completed", "output": items, "usage": usage}
    at = {"output_index": 0, "content_index": 0, "item_id": "message-1"}
    events = [
        ("created", {"response": head | {"status": "in_progress", "output": []}}),
        ("output_item.added", {"output_index": 0, "item": message | {"content": []}}),
        ("content_part.added", at | {"part": part | {"text": ""}}),
        *(("output_text.delta", at | {"delta": p, "logprobs": []}) for p in _pieces(reply.text)),
    ]
    for index, item in enumerate(items):
        for stage in ("added", "done") if index else ("done",):
            events.append((f"output_item.{stage}", {"output_index": index, "item": item}))
    events.append(("completed", {"response": whole}))
    return whole, [
        {"type": f"response.{kind}", "sequence_number": number, **data}
        for number, (kind, data) in enumerate(events)
    ]


def _messages(reply, body):
    counts = {
        "input_tokens": (reply.input_tokens or 0) - reply.cached_tokens - reply.cache_write_tokens,
        "cache_read_input_tokens": reply.cached_tokens,
        "cache_creation_input_tokens": reply.cache_write_tokens,
        "output_tokens": reply.output_tokens,
    }
    usage = _usage(reply, counts)
    stop = {"stop_reason": reply.finish_reason or ("tool_use" if reply.tool_calls else "end_turn")}
    head = {
        "id": "message-1",
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
    }
    blocks = [{"type": "text", "text": reply.text}] + [
        {"type": "tool_use", "id": f"call-{index}", "name": name, "input": args}
        for index, (name, args) in enumerate(reply.tool_calls)
    ]
    begun = head | {"content": [], "usage": usage and usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": begun}]
    for index, block in enumerate(blocks):
        empty, deltas = (
            {"text": ""},
            [{"type": "text_delta", "text": p} for p in _pieces(reply.text)],
        )
        if index:
            text = json.dumps(block["input"])
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": text}]
        at = {"index": index}
        events.append({"type": "content_block_start", "content_block": block | empty, **at})
        events += ({"type": "content_block_delta", "delta": delta, **at} for delta in deltas)
        events.append({"type": "content_block_stop", **at})
    made = usage and {"output_tokens": reply.output_tokens}
    events += [{"type": "message_delta", "delta": stop, "usage": made}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events


def _gemini(reply, body):
    def part(text, **more):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **more}]}

    counts = {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": reply.output_tokens}
    usage = {"usageMetadata": _usage(reply, counts)}
    events = [part(piece) for piece in ["", *_pieces(reply.text)]]
    whole = part(reply.text, finishReason="STOP") | usage
    last = part("", finishReason="STOP") | usage
    for each in (whole, last):
        calls = [{"functionCall": {"name": name, "args": args}} for name, args in reply.tool_calls]
        each["candidates"][0]["content"]["parts"] += calls
    return whole, [*events, last]


def _converse(reply, body):
    counts = {"inputTokens": reply.input_tokens, "outputTokens": reply.output_tokens}
    counts["totalTokens"] = sum(counts.values())
    measured = {"usage": _usage(reply, counts), "metrics": {"latencyMs": 1}}
    message = {"role": "assistant", "content": [{"text": reply.text}]}
    at, stop = {"contentBlockIndex": 0}, {"stopReason": "end_turn"}
    return {"output": {"message": message}, **stop, **measured}, [
        {"messageStart": {"role": "assistant"}},
        *({"contentBlockDelta": at | {"delta": {"text": p}}} for p in _pieces(reply.text)),
        {"contentBlockStop": at},
        {"messageStop": stop},
        {"metadata": measured},
    ]


def _embeddings(reply, body):
    usage = {"prompt_tokens": reply.input_tokens, "total_tokens": reply.input_tokens}
    return {"model": body["model"], "data": [{"index": 0, "embedding": [1.0]}], "usage": usage}, []


_APIS = {
    "completions": _chat,
    "responses": _responses,
    "embeddings": _embeddings,
    **dict.fromkeys(["messages", "invoke", "invoke-with-response-stream"], _messages),
    **dict.fromkeys(["generateContent", "streamGenerateContent"], _gemini),
    **dict.fromkeys(["converse", "converse-stream"], _converse),
}

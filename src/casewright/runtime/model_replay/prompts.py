"""A request to a model, reduced to what shapes its reply."""

from __future__ import annotations

import hashlib
import json
import re
import time
from collections.abc import Container
from itertools import groupby
from typing import Any, NamedTuple

#: Keys whose maps are a tool's arguments or result, where no key is the provider's.
DATA_KEYS = frozenset(("args", "arguments", "input", "json", "response"))
ID_KEYS = frozenset(
    ("id", "call_id", "tool_call_id", "tool_use_id", "toolUseId", "approval_request_id")
)
#: These label a request, for the provider's logs or caches.
LABELS = ("user", "metadata", "safety_identifier", "prompt_cache_key", "requestMetadata", "labels")
#: SDKs set `stream_options` by the host that they call.
_IGNORED = frozenset((*LABELS, "stream_options"))
_MESSAGE_KEYS = ("messages", "contents", "input")
_ISSUED = re.compile(rb'"(?:id|call_id|toolUseId)": ?"([!#-\[\]-~]+)"')
_BASE64 = re.compile(r"(data:[\w/+.-]+;base64,)?[A-Za-z0-9_+/=-]{16,}")
_FILE_KEYS = ("data", "bytes", "file_data")
_SHORTEST_FILE = 1000
_RESULT_KEYS = frozenset(("toolResult", "functionResponse", "type", "tool_call_id"))


class Prompt(NamedTuple):
    """Two requests with equal prompts get the same reply."""

    endpoint: str
    #: All but the messages: the model, the tools, and how to sample.
    settings: dict[str, Any]
    messages: list[Any]


def fields_of(body: Any) -> dict[str, Any]:
    """Parse a request's body. One that is not a JSON map, such as an upload, becomes its hash."""
    if isinstance(body, dict):
        body = json.dumps(body)
    if not isinstance(body, str | bytes | bytearray | None):
        return {"body": f"a stream, which cannot be compared ({time.time_ns()})"}
    raw = body.encode() if isinstance(body, str) else bytes(body or b"")
    try:
        fields = json.loads(raw or b"{}")
    except (ValueError, RecursionError):
        fields = None
    if isinstance(fields, dict):
        return fields
    if raw.startswith(b"--"):  # A form's boundary is drawn at random.
        raw = raw.replace(raw.partition(b"\r\n")[0], b"--")
    return {"body": _hash(raw)}


def prompt_of(endpoint: str, fields: dict[str, Any], issued: Container[str] = ()) -> Prompt:
    """Reduce a request. `issued` are the ids in the model's replies; any other is the client's."""
    key = next((key for key in _MESSAGE_KEYS if isinstance(fields.get(key), list)), None)
    settings = {k: v for k, v in fields.items() if k != key and k not in _IGNORED}
    generated: dict[str, str] = {}

    def reduce(value: Any, name: str) -> Any:
        if isinstance(value, str):
            if name in ID_KEYS and value not in issued:
                return generated.setdefault(value, f"generated-{len(generated) + 1:03}")
            may_be_file = name in _FILE_KEYS or len(value) >= _SHORTEST_FILE or value[:5] == "data:"
            is_file = may_be_file and _BASE64.fullmatch(value)
            return _hash(value.encode()) if is_file else value
        if isinstance(value, list):
            rest = {n: reduce(item, "") for n, item in enumerate(value) if not _is_plain(item)}
            return _in_order([rest.get(n, item) for n, item in enumerate(value)]) if rest else value
        if isinstance(value, dict) and name not in DATA_KEYS:
            return {inner: reduce(value[inner], inner) for inner in value}
        return value

    messages = fields[key] if key else []
    messages = _joined(messages) if key == "contents" else messages
    return Prompt(endpoint, settings, reduce(messages, ""))


def ids_in(reply: bytes | bytearray) -> list[str]:
    """Return the ids that a reply issues."""
    return [id.decode() for id in _ISSUED.findall(reply)]


def _hash(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _is_plain(item: Any) -> bool:
    """Whether a message is a role and some prose, as most are, and so has nothing to reduce."""
    if type(item) is not dict or len(item) != 2 or type(item.get("role")) is not str:
        return False
    return type(content := item.get("content")) is str and " " in content


def _answered_call(item: Any) -> str | None:
    """Return which call a message or a part holds the result of, if it does."""
    if not isinstance(item, dict) or _RESULT_KEYS.isdisjoint(item):
        return None
    if inner := item.get("toolResult") or item.get("functionResponse"):
        keys = ("toolUseId", "id", "name")
        return str([inner.get(key) for key in keys]) if isinstance(inner, dict) else None
    kind = item.get("type")
    if kind == "function_call_output":
        return str(item.get("call_id"))
    return str(item.get("tool_use_id")) if kind == "tool_result" else item.get("tool_call_id")


def _in_order(items: list[Any]) -> list[Any]:
    """Sort each run of tool results, since tools that run at once finish in any order."""
    if len(items) < 2 or not any(map(_answered_call, items)):
        return items
    ordered: list[Any] = []
    for _, run in groupby(items, lambda item: bool(_answered_call(item))):
        ordered += sorted(run, key=lambda item: str(_answered_call(item)))
    return ordered


def _joined(contents: list[Any]) -> list[Any]:
    """Join the pieces of a streamed reply, which Gemini's SDKs send back one by one."""
    joined: list[Any] = []
    for content in contents:
        if not (isinstance(content, dict) and content.get("role") == "model"):
            joined.append(content)
            continue
        if not (joined and isinstance(joined[-1], dict) and joined[-1].get("role") == "model"):
            joined.append(content | {"parts": []})
        parts = joined[-1]["parts"]
        for part in content.get("parts") or ():
            if parts and _is_text(part) and _is_text(parts[-1], part.get("thought")):
                parts[-1] = part | {"text": parts[-1]["text"] + part["text"]}
            elif not (_is_text(part) and not part["text"]):
                parts.append(part)
    return joined


def _is_text(part: Any, thought: Any = ...) -> bool:
    if not (isinstance(part, dict) and isinstance(part.get("text"), str)):
        return False
    return part.keys() <= {"text", "thought"} and thought in (..., part.get("thought"))

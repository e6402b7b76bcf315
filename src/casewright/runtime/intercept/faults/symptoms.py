"""What an agent sees of a fault: an exception, or a spoilt result."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from typing import Any

from casewright.runtime.intercept.rebuild import rebuild_error
from casewright.runtime.intercept.stubs import parse_error
from casewright.runtime.values import parse_if_structured

_TIMED_OUT = "TimeoutError: the request timed out"
#: A lost reply must look exactly like a timeout, or the agent could tell whether the write ran.
_USUAL_ERRORS = {
    "exception": "ConnectionError: 503 Service Unavailable",
    "timeout": _TIMED_OUT,
    "lost_reply": _TIMED_OUT,
    "rate_limit": "RateLimitError: 429 Too Many Requests",
}


def error_of(fault: dict[str, Any], known: Iterable[Any]) -> Exception:
    """Make a fault's exception. Its class is among `known`, built in, or in a loaded module."""
    text, wait_s = fault.get("error") or _USUAL_ERRORS[fault["kind"]], fault.get("retry_after_s")
    if wait_s is not None and "error" not in fault:
        text += f"; retry after {wait_s:g} s"
    parsed = parse_error(text)
    module, _, name = parsed["type"].rpartition(".")
    named = vars(sys.modules[module]).get(name) if module in sys.modules else None
    error = rebuild_error(parsed | {"type": name}, (named, *known))
    if fault["kind"] == "rate_limit":
        vars(error).update(status_code=429, retry_after=wait_s or 0)
    return error


def spoil(fault: dict[str, Any], stored: Any) -> Any:
    """Return what an `empty` or `malformed` fault makes of a result, both as they are stored."""
    if "result" in fault:
        return fault["result"]
    value = _content_of(stored)
    if fault["kind"] == "empty":
        return type(value)() if isinstance(value, list | dict | str) else None
    # Prose that is cut short may still read as a whole answer, which broken JSON never does.
    text = json.dumps(value if isinstance(value, list | dict) else {"result": value})
    return text[: max(1, min(len(text) // 2, 24))]


def _content_of(stored: Any) -> Any:
    """Take a result out of the wrapping in which a framework's adapter or MCP keeps it."""
    if not isinstance(stored, dict):
        return stored
    if "$return" in stored:
        return stored["$return"]
    is_mcp = "content" in stored and stored.keys() <= {"content", "structuredContent", "isError"}
    match stored.get("content" if is_mcp else "$content"):
        case [{"text": str(text)}]:
            return parse_if_structured(text)
        case list(blocks):
            return blocks
    return stored

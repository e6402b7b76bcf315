"""LangChain's messages and documents, where a tracer kept only how Python prints them."""

from __future__ import annotations

import re
from typing import Any

from casewright.formats.traces.values import decode

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_MESSAGE = re.compile(
    rf"(?:(\w+Message)(?:Chunk)?\()?content=({_STRING}),? "
    r"(?=additional_kwargs=|name=|id=|tool_call_id=)"
)
_CALL_ID = re.compile(rf"\btool_call_id=({_STRING})")
_CALLS = re.compile(r"\btool_calls=(\[\{.*?\}\])(?=,? \w+=|\)?$)")
_FROM_A_MODEL = re.compile(r"\b(tool_calls=|usage_metadata=|response_metadata=\{'|id='(lc_)?run-)")
_DOCUMENT = re.compile(r"page_content='(.*?)'(?: metadata=(\{.*\}))?", re.DOTALL)
_ADDRESS = re.compile(r"<[\w.<> ]{1,200} at 0x[0-9a-fA-F]+>")
_OBJECT = re.compile(
    rf"(?:[A-Z][\w\[\]]+|namespace)\(\w+=.*\)|(?:[A-Z][a-z]+){{2,}}\(\)|{_ADDRESS.pattern}",
    re.DOTALL,
)


def message_in(text: Any) -> dict[str, Any] | None:
    if not (isinstance(text, str) and (match := _MESSAGE.match(text))):
        return None
    rest = text[match.end() :]
    message = {"type": match[1] or "human", "content": _literal(match[2])}
    if call_id := _CALL_ID.search(rest):
        status = "error" if "status='error'" in rest else "success"
        return message | {"type": "tool", "tool_call_id": _literal(call_id[1]), "status": status}
    if not match[1] and _FROM_A_MODEL.search(rest):
        message["type"] = "ai"
    if (calls := _CALLS.search(rest)) and isinstance(requests := decode(calls[1]), list):
        message["tool_calls"] = requests
    return message


def document_in(text: str) -> dict[str, Any] | None:
    if not (match := _DOCUMENT.fullmatch(text)):
        return None
    return {"page_content": match[1], "metadata": match[2]}


def is_object(value: Any) -> bool:
    """Return whether this is how Python prints one of a framework's own objects."""
    return isinstance(value, str) and bool(_OBJECT.fullmatch(value))


def is_address(value: Any) -> bool:
    """Return whether this is how Python prints an object that shows nothing of its data."""
    return isinstance(value, str) and bool(_ADDRESS.fullmatch(value))


def _literal(text: str) -> Any:
    found = decode(f"[{text}]")
    return found[0] if isinstance(found, list) else text[1:-1]

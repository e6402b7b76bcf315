"""A retriever's query and documents, in one shape whichever tracer recorded them."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.reprs import document_in
from casewright.formats.traces.values import as_map, decode, dig, first, pick

_QUERY = ("query", "input", "question", "query_str", "str_or_query_bundle")
_LISTS = ("documents", "output", "nodes", "results")
_TEXT = ("page_content", "pageContent", "content", "text")
_REFERENCE = {"id", "score"}


def query_in(payload: Any) -> dict[str, Any] | None:
    """Return a retriever's arguments."""
    value = decode(payload)
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"}:
        value = first(*value["args"][:1], value["kwargs"])
    if isinstance(value, dict):
        query = pick(value, *_QUERY)
        return value if query is None else query_in(query)
    return None if value is None else {"query": value}


def documents_in(payload: Any) -> Any:
    """Return a retriever's documents, or `None` if only their ids were kept."""
    value = decode(payload)
    value = first(pick(value, *_LISTS), value)
    if not isinstance(value, list):
        return value
    if any(isinstance(item, dict) and item.keys() <= _REFERENCE for item in value):
        return None
    return [_document(item) for item in value]


def _document(item: Any) -> Any:
    if isinstance(item, str):
        item = document_in(item) or {"page_content": item}
    fields = first(pick(item, "kwargs", "node", "document"), item)
    text = first(pick(fields, *_TEXT), dig(fields, "text_resource", "text"))
    if not isinstance(text, str):
        return item
    return {"page_content": text, "metadata": as_map(pick(fields, "metadata", "meta"))}

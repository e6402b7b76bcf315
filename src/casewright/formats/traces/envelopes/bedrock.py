"""Amazon Bedrock's model invocation logs, which hold one request and its response each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.errors import CasewrightError
from casewright.formats.traces.envelopes import exchanges
from casewright.formats.traces.spool import Link
from casewright.formats.traces.values import as_map, dig, pick, present_fields


def recognise(record: dict[str, Any]) -> str | None:
    return "bedrock" if _entry(record).get("schemaType") == "ModelInvocationLog" else None


def _entry(record: dict[str, Any]) -> dict[str, Any]:
    """Return the entry, which CloudWatch holds as the text of an event."""
    text = pick(record, "message", "@message")
    is_wrapped = isinstance(text, str) and "ModelInvocationLog" in text
    return as_map(text) if is_wrapped else record


def read(record: dict[str, Any]) -> Iterator[Link]:
    record = _entry(record)
    request = as_map(dig(record, "input", "inputBodyJson"))
    response = dig(record, "output", "outputBodyJson")
    if "messages" not in request or (response is None and not record.get("errorCode")):
        hint = "Bedrock keeps a large body in S3, and logs none unless text delivery is on"
        raise CasewrightError("this entry does not hold its messages and their reply", hint)
    exchange = present_fields(
        request={"model": record.get("modelId"), **request},
        response=response,
        error=record.get("errorCode"),
        id=record.get("requestId"),
        timestamp=record.get("timestamp"),
        metadata=record.get("requestMetadata"),
    )
    yield from exchanges.read(exchange)

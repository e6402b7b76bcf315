"""What a request to the receiver can come to: records for the store, or a refusal."""

from __future__ import annotations

from dataclasses import dataclass, field
from http import HTTPStatus

from casewright.limits import MB
from casewright.trace_store.records import StoreRecord


@dataclass
class DecodedRequest:
    records: list[StoreRecord] = field(default_factory=list)
    accepted: int = 0
    #: Spans or log records that were left out, and why the first was.
    rejected: int = 0
    reason: str = ""


class RequestRefused(Exception):
    """Nothing of a request was stored. Exporters send it again only after a 503."""

    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def unavailable(reason: str) -> RequestRefused:
    return RequestRefused(HTTPStatus.SERVICE_UNAVAILABLE, f"{reason}; send it again shortly")


def bad_request(reason: str) -> RequestRefused:
    return RequestRefused(HTTPStatus.BAD_REQUEST, reason)


def over_limit(limit: int | str) -> RequestRefused:
    """Refuse a request for its size. A number is a limit in bytes."""
    limit = limit if isinstance(limit, str) else f"{limit // MB} MB"
    reason = f"the request is over the limit of {limit}; send smaller batches"
    return RequestRefused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)

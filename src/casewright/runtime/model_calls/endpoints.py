"""Naming the provider's API that a request calls, whichever host serves it."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urlsplit

from casewright.runtime.model_calls.request import has_model_path, is_model_call
from casewright.runtime.values import parse_json

#: Calls that cost nothing, and still need the provider.
_FREE_PATH = re.compile(
    r"(/messages/count_tokens|:(count|compute)Tokens|/model/.+/count-tokens|/responses/input_tokens"
    r"|/count-tokens:rawPredict|/v1/moderations|/v1/conversations(/conv_\w+(/items)?)?"
    r"|/v1/models(/[^/]+)?|/v1/responses/resp_\w+(/\w+)?)$"
)
PROVIDER_HOST = re.compile(
    r"api\.(openai|anthropic)\.com|(generativelanguage|([\w-]+-)?aiplatform)\.googleapis\.com"
    r"|bedrock(-agent)?-runtime[\w.-]*\.amazonaws\.com|[\w-]+\.openai\.azure\.com"
)
#: The end of a path, without what a proxy, a project or an API's version puts before it.
_ENDPOINT = re.compile(
    r"(?<=/)(models/[^/]+|model/.+/[\w-]+|deployments/.+|agents/.+|(chat/)?completions"
    r"|(messages|responses|conversations|audio|images)(/[\w-]+){0,2}|[^/]+)$"
)


def may_be_for_model(url: Any) -> bool:
    """Tell by the address alone, so that no other request's body is ever read."""
    path, is_providers = _address(str(url))
    return is_providers or has_model_path(path)


@lru_cache(maxsize=256)
def _address(url: str) -> tuple[str, bool]:
    """Return an address's path, and whether only a model provider would have it."""
    parts = urlsplit(url)
    path = unquote(parts.path).rstrip("/")
    is_providers = _FREE_PATH.search(path) or PROVIDER_HOST.fullmatch(parts.hostname or "")
    # The OpenAI Agents SDK uploads its traces from a thread, whenever it likes.
    return path, bool(is_providers) and not path.endswith("/traces/ingest")


def endpoint_of(method: Any, url: Any, body: Any) -> str | None:
    """Name the API that a request calls, or return `None` if it is not a model provider's."""
    (path, is_providers), method = _address(str(url)), str(method).upper()
    if not (is_providers or is_model_call(method, path, body)):
        return None
    if "/v1/conversations" in path and not _is_openais_conversation(path, body):
        return None
    name = found[0] if (found := _ENDPOINT.search(path)) else "/"
    return name if method == "POST" else f"{method} {name}"


def _is_openais_conversation(path: str, body: Any) -> bool:
    """Tell OpenAI's conversations from those of a help desk, which a tool may create."""
    fields = parse_json(body) if isinstance(body, str | bytes) else body
    return "/conv_" in path or (isinstance(fields, dict) and fields.keys() <= {"items", "metadata"})

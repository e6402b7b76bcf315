"""Recognising a request to a model among all the HTTP requests that an agent makes."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from casewright.runtime.values import parse_json

#: Paths that only a model provider has.
PROVIDER_PATH = re.compile(
    r"(/chat/completions|:(g|streamG)enerateContent|(?<!count-tokens):(raw|streamRaw)Predict"
    r"|/model/.+/(invoke(-with-response-stream)?|converse(-stream)?)"
    r"|/agentAliases/[^/]+/sessions/[^/]+/text|/retrieveAndGenerate(Stream)?|/v1/messages/batches"
    r"|:(embedContent|batchEmbedContents)|/publishers/.+/models/.+:predict"
    r"|/(v1|deployments/[^/]+)/(audio/(speech|trans\w+)|images/(generations|edits)))$"
)
#: Paths that a tool's own service might have too, so the body decides.
COMMON_PATH = re.compile(
    r"/(completions|responses(/compact)?|messages|interactions|(api|v1|v2)/(chat|generate)"
    r"|embed|embeddings|rerank)$"
)
PROMPT_KEYS = ("messages", "input", "prompt", "previous_response_id", "texts", "documents")
_AUXILIARY = re.compile(
    r"(?i)embed[^/]*(/invoke)?$|rerank[^/]*(/invoke)?$|:predict$|/audio/|/images/"
)
_MODEL_IN_PATH = re.compile(r"/model/(.+)/[\w-]+$|/models/([^/]+):\w+$")


class ModelRequest(NamedTuple):
    #: Equal for a request and its retries.
    key: int
    model: Any = None
    #: Without credentials or a query. The price list knows providers by it.
    address: str | None = None
    #: It embeds, ranks, or makes an image or sound.
    auxiliary: bool = False
    #: False for a wrapped client's other requests, such as counting tokens.
    billed: bool = True


def model_request(method: Any, url: Any, body: Any, *, wrapped: bool) -> ModelRequest | None:
    """Describe a request, if it is for a model. Every POST of a `wrapped` client is."""
    if str(method).upper() != "POST":
        return None
    parts = urlsplit(str(url))
    path = unquote(parts.path).rstrip("/")
    is_certain = _is_providers(path)
    if not (is_certain or COMMON_PATH.search(path)):
        return ModelRequest(hash(path), billed=False) if wrapped else None
    fields = _fields(body)
    model, key = fields.get("model"), hash((path, repr(fields)))
    if not (is_certain or (model and any(name in fields for name in PROMPT_KEYS))):
        # A stored prompt names its own model.
        is_certain = wrapped and path.endswith(("/responses", "/completions"))
        if not is_certain:
            return ModelRequest(key, billed=False) if wrapped else None
    if named := _MODEL_IN_PATH.search(path):
        model = named[1] or named[2]
    address = f"https://{parts.hostname}{path}" if parts.scheme == "https" else None
    return ModelRequest(key, model, address, bool(_AUXILIARY.search(path)))


@lru_cache(maxsize=256)
def _is_providers(path: str) -> bool:
    return bool(PROVIDER_PATH.search(path))


def has_model_path(path: str) -> bool:
    return bool(_is_providers(path) or COMMON_PATH.search(path))


def is_model_call(method: str, path: str, body: Any) -> bool:
    """Tell as `model_request` does, but count a stored prompt, which names its own model."""
    if method != "POST" or not has_model_path(path):
        return False
    if _is_providers(path) or path.endswith("/v1/responses"):
        return True
    fields = _fields(body)
    return bool(fields.get("model")) and any(name in fields for name in PROMPT_KEYS)


def _fields(body: Any) -> dict[str, Any]:
    if isinstance(body, str | bytes):
        body = parse_json(body)
    return body if isinstance(body, dict) else {}

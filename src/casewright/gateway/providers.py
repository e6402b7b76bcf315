"""The model providers that the gateway stands in for, and how SDKs are pointed at it."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from typing import NamedTuple

from casewright.runtime.model_calls.keys import PLACEHOLDER


class ProviderApi(NamedTuple):
    base_url: str
    #: The variables that SDKs read a base URL from. The first is the provider's own.
    url_variables: tuple[str, ...]
    key_variables: tuple[str, ...]
    #: Some SDKs put the version in the base URL, and others in the path.
    version: str


PROVIDERS = {
    "openai": ProviderApi(
        "https://api.openai.com/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"), ("OPENAI_API_KEY",), ""
    ),
    "anthropic": ProviderApi(
        "https://api.anthropic.com",
        ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
        ("ANTHROPIC_API_KEY",),
        "v1",
    ),
    "gemini": ProviderApi(
        "https://generativelanguage.googleapis.com",
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"),
        ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"),
        "v1beta",
    ),
}
_VERSION = r"v1(?:alpha|beta)?"


def base_url_of(provider: str, named: str) -> str:
    """Return the base URL that a suite means. `default` is the one that the agent would use."""
    api = PROVIDERS[provider]
    if named == "default":
        named = next(filter(None, map(os.environ.get, api.url_variables)), api.base_url)
    return named.rstrip("/")


def upstream_url(provider: str, base_url: str, path: str) -> str:
    """Join a base URL and the path that an SDK asked for, with the API's version just once."""
    asked = re.match(f"({_VERSION})/", path)
    path = path[asked.end() :] if asked else path
    if not (version := PROVIDERS[provider].version):
        return f"{base_url}/{path}"
    if named := re.search(f"/({_VERSION})$", base_url):
        base_url, version = base_url[: named.start()], named[1]
    return f"{base_url}/{asked[1] if asked else version}/{path}"


def model_variables(gateway_url: str) -> dict[str, str]:
    """Return the variables that send every SDK to the gateway, even one that it will refuse."""
    return {
        name: f"{gateway_url}/{provider}{'' if api.version else '/v1'}"
        for provider, api in PROVIDERS.items()
        for name in api.url_variables
    }


def stand_in_keys(providers: Collection[str]) -> dict[str, str]:
    """Return keys for a replay, under each name that an SDK may insist on."""
    keys = {name: PLACEHOLDER for api in PROVIDERS.values() for name in api.key_variables}
    if "gemini" not in providers:
        del keys["GOOGLE_API_KEY"]  # Google's other services use it too.
    return keys

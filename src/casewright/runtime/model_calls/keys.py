"""Placeholders for the providers' keys. SDKs demand one, and under `replay` none may work."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

PLACEHOLDER = "casewright-replay"
#: The first of each group is set, if none of the group is.
_KEYS = (
    ("OPENAI_API_KEY",),
    ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
    ("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"),
    ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
    *((f"{name}_API_KEY",) for name in ("OPENROUTER", "GROQ", "MISTRAL", "DEEPSEEK", "XAI")),
)
#: Each is replaced if it is set.
_REAL_KEYS = frozenset(
    (
        *(name for names in _KEYS for name in names if name != "GOOGLE_GENAI_USE_VERTEXAI"),
        *("GOOGLE_GENERATIVE_AI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_API_KEY"),
        *(f"{name}_API_KEY" for name in ("CO", "COHERE", "TOGETHER", "FIREWORKS", "CEREBRAS")),
    )
)
#: Where SDKs read a base URL from.
URL_VARIABLES = (
    *("OPENAI_BASE_URL", "OPENAI_API_BASE", "AZURE_OPENAI_ENDPOINT"),
    *("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
    *("GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL", "GEMINI_API_BASE"),
    *("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL_BEDROCK_AGENT_RUNTIME"),
)
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_AWS_SOURCES = (
    *("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
)


def placeholder_keys(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to add. An empty one counts as missing, as a fork's secrets are."""
    added = {names[0]: PLACEHOLDER for names in _KEYS if not any(map(environ.get, names))}
    # The OpenAI Agents SDK would upload a trace of each replayed trial.
    added["OPENAI_AGENTS_DISABLE_TRACING"] = "true"
    # Variables would override the files, whose credentials a live tool may need.
    files = (
        environ.get("AWS_SHARED_CREDENTIALS_FILE") or "~/.aws/credentials",
        environ.get("AWS_CONFIG_FILE") or "~/.aws/config",
    )
    if not any(os.path.isfile(os.path.expanduser(file)) for file in files):
        if not any(map(environ.get, _AWS_SOURCES)):
            added |= dict.fromkeys(_AWS_KEYS, PLACEHOLDER)
        if not environ.get("AWS_DEFAULT_REGION"):
            added["AWS_DEFAULT_REGION"] = environ.get("AWS_REGION") or "us-east-1"
    return added


def replaced_keys(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables to set, so that a call that goes round us has no key that works."""
    return placeholders_for(environ) | placeholder_keys(environ)


def placeholders_for(environ: Mapping[str, str]) -> dict[str, str]:
    """Return a placeholder for each key that is set."""
    return dict.fromkeys(filter(environ.get, _REAL_KEYS), PLACEHOLDER)


def without_aws_credentials(environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables with placeholders, which AWS's SDKs take before any file or role."""
    dropped = ("AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN")
    kept = {name: value for name, value in environ.items() if name not in dropped}
    return kept | dict.fromkeys(_AWS_KEYS, PLACEHOLDER)


_lock = threading.Lock()
_blocks = 0
_before: dict[str, str | None] = {}


@contextmanager
def using_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables in this process, until the last of the blocks that overlap has ended."""
    global _blocks
    with _lock:
        _blocks += 1
        for name, value in variables.items():
            _before.setdefault(name, os.environ.get(name))
            os.environ[name] = value
    try:
        yield
    finally:
        with _lock:
            _blocks -= 1
            while _before and not _blocks:
                name, old = _before.popitem()
                os.environ.pop(name, None)
                os.environ.update({} if old is None else {name: old})

"""Placeholders for the keys that SDKs demand before any request. Replay never sends them."""

from __future__ import annotations

import os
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
            added |= dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), PLACEHOLDER)
        if not environ.get("AWS_DEFAULT_REGION"):
            added["AWS_DEFAULT_REGION"] = environ.get("AWS_REGION") or "us-east-1"
    return added


@contextmanager
def using_placeholder_keys() -> Iterator[None]:
    """Add the missing variables to this process's environment, for the length of the block."""
    added = placeholder_keys(os.environ)
    before = {name: os.environ[name] for name in added if name in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)
        os.environ.update(before)

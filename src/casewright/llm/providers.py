"""Building a pydantic-ai model for each provider, with its own retries switched off."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.core.judging import ModelSpec
from casewright.errors import CasewrightError, missing_extra, suggest_or_list

if TYPE_CHECKING:
    from pydantic_ai.models import Model

#: Clients insist on a key, and given none they would send the one in the environment.
_NO_KEY = "none"
_ALIASES = {"gemini": "google", "google-gla": "google", "openai-chat": "openai"}


class ProviderModel(NamedTuple):
    #: `None` for a server that is only known to be OpenAI-compatible.
    provider: str | None
    name: str


def _openai(name: str, url: str | None, key: str | None, timeout_s: float) -> Model:
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    class Compatible(OpenAIChatModel):
        def validate_completion(self, response: Any) -> Any:
            _fill_in(response)
            return super().validate_completion(response)

    provider = OpenAIProvider(base_url=url, api_key=key or _NO_KEY)
    provider.client.max_retries = 0
    # pydantic-ai would drop a `<think>` that never closes, and pass its musings off as the reply.
    return Compatible(name, provider=provider, profile={"thinking_tags": ("\0<", "\0>")})


def _fill_in(reply: Any) -> None:
    """Give a reply the fields that we never read, which some compatible servers leave out."""
    reply.id, reply.model, reply.object = reply.id or "", reply.model or "", "chat.completion"
    # The client has not validated the reply, so any part of it may be of any type.
    with suppress(AttributeError, TypeError):
        for index, choice in enumerate(reply.choices):
            choice.index, choice.message.role = index, choice.message.role or "assistant"
    try:
        used = reply.usage
        # Some servers count reasoning in the total alone. It is billed as output.
        used.total_tokens = max(used.total_tokens or 0, used.prompt_tokens + used.completion_tokens)
        used.completion_tokens = used.total_tokens - used.prompt_tokens
    except (AttributeError, TypeError):
        reply.usage = None


def _ollama(name: str, url: str | None, key: str | None, timeout_s: float) -> Model:
    url = url or os.environ.get("OLLAMA_BASE_URL") or "http://localhost:11434/v1"
    return _openai(name, url, key, timeout_s)


def _anthropic(name: str, url: str | None, key: str | None, timeout_s: float) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(base_url=url, api_key=key or _NO_KEY, max_retries=0)
    client.auth_token = None
    return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _google(name: str, url: str | None, key: str | None, timeout_s: float) -> Model:
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    return GoogleModel(name, provider=GoogleProvider(base_url=url, api_key=key or _NO_KEY))


def _bedrock(name: str, url: str | None, key: str | None, timeout_s: float) -> Model:
    import boto3  # type: ignore[import-untyped]
    from botocore.config import Config  # type: ignore[import-untyped]
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    config = Config(retries={"total_max_attempts": 1}, read_timeout=timeout_s)
    session = boto3.Session(region_name=os.environ.get("AWS_REGION"))
    client = session.client("bedrock-runtime", endpoint_url=url, config=config)
    return BedrockConverseModel(name, provider=BedrockProvider(bedrock_client=client))


class _Provider(NamedTuple):
    build: Callable[[str, str | None, str | None, float], Model]
    key_variables: tuple[str, ...]
    #: Whether a key is needed, unless this variable leads to another server.
    url_variable: str | None
    extra: str = "llm"


_PROVIDERS = {
    "openai": _Provider(_openai, ("OPENAI_API_KEY",), "OPENAI_BASE_URL"),
    "anthropic": _Provider(_anthropic, ("ANTHROPIC_API_KEY",), "ANTHROPIC_BASE_URL"),
    "google": _Provider(
        _google, ("GOOGLE_API_KEY", "GEMINI_API_KEY"), "GOOGLE_GEMINI_BASE_URL", "gemini"
    ),
    "bedrock": _Provider(_bedrock, (), None, "bedrock"),
    "ollama": _Provider(_ollama, ("OLLAMA_API_KEY",), None),
}


def split_model_name(spec: ModelSpec) -> ProviderModel:
    """Split a model's name from its provider. No client has to be installed for this."""
    prefix, _, name = spec.model.partition(":")
    if (provider := _ALIASES.get(prefix, prefix)) in _PROVIDERS and name:
        if provider == "bedrock" and spec.api_key_env:
            raise CasewrightError("Bedrock takes AWS's own credentials", "drop `api_key_env`")
        return ProviderModel(provider, name)
    if spec.base_url:
        return ProviderModel(None, spec.model)
    other = "or give `base_url` for an OpenAI-compatible server"
    if name:
        hint = f"{suggest_or_list(prefix, [*_PROVIDERS, 'gemini'])} ({other})"
        raise CasewrightError(f"there is no model provider {prefix!r}", hint)
    hint = f"write provider:name, such as openai:gpt-4o, {other}"
    raise CasewrightError(f"{spec.model!r} does not name a provider and a model", hint)


def key_for(spec: ModelSpec) -> str | None:
    """Read the model's key. A provider's own never goes to an address that a suite names."""
    provider = _PROVIDERS[split_model_name(spec).provider or "openai"]
    if spec.api_key_env:
        names, needed = [spec.api_key_env], True
    elif spec.base_url:
        return None
    else:
        names = list(provider.key_variables)
        needed = provider.url_variable is not None and not os.environ.get(provider.url_variable)
    for name in names:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise CasewrightError(f"{name} holds characters that no key has", "set it again")
            return key
    if needed:
        raise CasewrightError(f"{spec.model} needs a key", f"set {names[0]} in the environment")
    return None


def client_for(spec: ModelSpec, key: str | None) -> Model:
    endpoint = split_model_name(spec)
    provider = _PROVIDERS[endpoint.provider or "openai"]
    try:
        return provider.build(endpoint.name, spec.base_url, key, spec.timeout_s)
    except ImportError:
        raise missing_extra(f"the client for {spec.model}", provider.extra) from None
    except Exception as error:
        raise CasewrightError(f"cannot open {spec.model}: {error}") from None

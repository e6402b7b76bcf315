"""Reading a step from token counts, under our own names or a provider's."""

from __future__ import annotations

from typing import Any

from casewright.runtime.model_calls.record_usage import step_data

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
#: Values of a service tier, speed or region that have the standard price.
_STANDARD = frozenset({"auto", "default", "standard", "on_demand", "global", "not_available"})
_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")
#: What has a price of its own and no field in a step: genai-prices' name, and where it sits.
_PRICED_APART = {
    "cache_write_1h_tokens": ("cache_creation", "ephemeral_1h_input_tokens"),
    "web_searches": ("server_tool_use", "web_search_requests"),
    "input_audio_tokens": ("prompt_tokens_details", "audio_tokens"),
    "output_audio_tokens": ("completion_tokens_details", "audio_tokens"),
}
#: The items of a Responses reply that are billed by the call.
_BILLED_ITEMS = {
    "web_search_call": "web_searches",
    "file_search_call": "storage_searches",
    "code_interpreter_call": "code_executions",
    "image_generation_call": "generated_images",
}


def step_from(
    usage: dict[str, Any], model: Any, billing: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Return the data of a `Step`. `billing` is what the rest of the reply says of its price."""
    if "promptTokenCount" in usage:
        tokens, apart = _gemini_counts(usage)
    elif "inputTokens" in usage:
        tokens, apart = _camel_case_counts(usage)
    else:
        tokens, apart = _snake_case_counts(usage)
    billing = (billing or {}) | _tiers(usage) | {name: n for name, n in apart.items() if n}
    cost = usage.get("cost_usd", _stated_cost(usage))
    return step_data(usage.get("model") or model, cost, billing=billing, **tokens)


def token_counts(usage: Any) -> dict[str, Any]:
    """Read the attributes that are named as a step's counts are, as pydantic-ai's usage has."""
    return {name: getattr(usage, name) for name in _COUNTS}


def billing_of(reply: dict[str, Any]) -> dict[str, Any]:
    """Return what decides a reply's price besides its usage: its tier and its hosted tools."""
    billing: dict[str, Any] = _tiers(reply)
    for item in _maps(reply.get("output")):
        is_search = _map(item.get("action")).get("type", "search") == "search"
        if (name := _BILLED_ITEMS.get(str(item.get("type")))) and is_search:
            billing[name] = billing.get(name, 0) + 1
    for candidate in _maps(reply.get("candidates")):
        if queries := _map(candidate.get("groundingMetadata")).get("webSearchQueries"):
            # Before Gemini 3, a prompt is billed once however many searches it takes.
            is_by_prompt = str(reply.get("modelVersion")).startswith(("gemini-1", "gemini-2"))
            billing["web_searches"] = 1 if is_by_prompt else len(queries)
    return billing


def _tiers(holder: dict[str, Any]) -> dict[str, str]:
    camel = holder.get("serviceTier") or holder.get("trafficType")
    found = {
        "service_tier": holder.get("service_tier") or _map(camel).get("type") or camel,
        "speed": holder.get("speed") or _map(holder.get("performanceConfig")).get("latency"),
        "inference_geo": holder.get("inference_geo"),
    }
    named = {key: value.lower() for key, value in found.items() if value and isinstance(value, str)}
    return {
        key: value
        for key, value in named.items()
        if value not in _STANDARD and not value.endswith("unspecified")
    }


_Counts = tuple[dict[str, Any], dict[str, Any]]


def _snake_case_counts(usage: dict[str, Any]) -> _Counts:
    """Read our own counts, or OpenAI's, Anthropic's or LangChain's."""
    details = _map(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    chained = _map(usage.get("input_token_details"))
    inputs = usage.get("input_tokens", usage.get("prompt_tokens"))
    outputs = usage.get("output_tokens", usage.get("completion_tokens"))
    read = usage.get("cache_read_tokens", details.get("cached_tokens", chained.get("cache_read")))
    written = usage.get("cache_write_tokens", details.get("cache_write_tokens"))
    apart = {name: _map(usage.get(outer)).get(key) for name, (outer, key) in _PRICED_APART.items()}
    if chained:
        hour, brief = (chained.get(f"ephemeral_{ttl}_input_tokens") or 0 for ttl in ("1h", "5m"))
        written = hour + brief or chained.get("cache_creation")
        apart["cache_write_1h_tokens"] = hour
    if "prompt_tokens" not in usage and usage.keys() & _ANTHROPIC_CACHE:
        # Anthropic leaves cached tokens out of `input_tokens`, and compaction out of every count.
        iterations = _maps(usage.get("iterations"))
        parts = [usage, *(part for part in iterations if part.get("type") == "compaction")]
        read, written = (sum(part.get(key) or 0 for part in parts) for key in _ANTHROPIC_CACHE)
        if inputs is not None and outputs is not None:
            inputs = sum(part["input_tokens"] for part in parts) + read + written
            outputs = sum(part["output_tokens"] for part in parts)
    elif written is None:  # As a gateway in front of Anthropic has it.
        written = usage.get("cache_creation_input_tokens")
    return _tokens(inputs, outputs, read, written, usage.get("total_tokens")), apart


def _camel_case_counts(usage: dict[str, Any]) -> _Counts:
    """Read the AI SDK's counts, or Bedrock's, which leave cached tokens out of the input."""
    inputs, outputs, total = (
        usage["inputTokens"],
        usage.get("outputTokens"),
        usage.get("totalTokens"),
    )
    read, written = usage.get("cacheReadInputTokens"), usage.get("cacheWriteInputTokens")
    if (read or written) and total != inputs + (outputs or 0):
        inputs += (read or 0) + (written or 0)
    hours = (part for part in _maps(usage.get("cacheDetails")) if part.get("ttl") == "1h")
    apart = {"cache_write_1h_tokens": sum(part["inputTokens"] for part in hours)}
    return _tokens(inputs, outputs, usage.get("cachedInputTokens", read), written, total), apart


def _gemini_counts(usage: dict[str, Any]) -> _Counts:
    """Read Gemini's counts, which leave out a zero and have thinking and tool results apart."""
    inputs = usage["promptTokenCount"] + usage.get("toolUsePromptTokenCount", 0)
    outputs = usage.get("candidatesTokenCount", 0) + usage.get("thoughtsTokenCount", 0)
    by_modality = {
        "input_audio_tokens": ("promptTokensDetails", "AUDIO"),
        "output_audio_tokens": ("candidatesTokensDetails", "AUDIO"),
        "output_image_tokens": ("candidatesTokensDetails", "IMAGE"),
    }
    apart = {
        name: sum(
            p.get("tokenCount", 0) for p in _maps(usage.get(key)) if p.get("modality") == kind
        )
        for name, (key, kind) in by_modality.items()
    }
    read = usage.get("cachedContentTokenCount")
    return _tokens(inputs, outputs, read, None, usage.get("totalTokenCount")), apart


def _tokens(inputs: Any, outputs: Any, read: Any, written: Any, total: Any) -> dict[str, Any]:
    if all(isinstance(count, int) for count in (inputs, outputs, total)):
        # Some providers count reasoning in the total alone. It is billed as output.
        outputs = max(outputs, total - inputs)
    return dict(zip(_COUNTS, (inputs, outputs, read, written), strict=True))


def _stated_cost(usage: dict[str, Any]) -> Any:
    """Return what OpenRouter or Perplexity says that it charged."""
    cost = usage.get("cost")
    if isinstance(cost, dict):
        return cost.get("total_cost")
    if usage.get("is_byok"):  # The provider behind it sends a bill of its own.
        upstream = _map(usage.get("cost_details")).get("upstream_inference_cost")
        return None if upstream is None else upstream + (cost or 0)
    return cost or None


def _map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _maps(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []

"""Token counts as tracers write them. `provider_usage.py` knows each provider's own."""

from __future__ import annotations

from typing import Any

from casewright.core import Step
from casewright.formats.traces.values import as_int, as_map, label, number, pick
from casewright.runtime.model_calls.provider_usage import billing_of, step_from

#: Tracers' spellings, and the name under which `step_from` reads each.
_NAMES = {
    "promptTokens": "input_tokens",
    "completionTokens": "output_tokens",
    "prompt_token_count": "promptTokenCount",
    "candidates_token_count": "candidatesTokenCount",
    "thoughts_token_count": "thoughtsTokenCount",
    "tool_use_prompt_token_count": "toolUsePromptTokenCount",
    "cached_content_token_count": "cachedContentTokenCount",
    "total_cost": "cost_usd",
    # Anthropic's own input leaves these out. Under the same names, a tracer's may not.
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}
_TOTAL = ("total_tokens", "totalTokens", "total_token_count", "totalTokenCount")
_BEDROCK_CACHE = ("cacheReadInputTokens", "cacheWriteInputTokens")


def read_step(usage: Any, model: Any = None, cost: Any = None) -> Step:
    """Read the usage of a model call, whose counts may or may not include their parts."""
    given = _with_numbers(as_map(usage))
    counts = {_NAMES.get(key, key): value for key, value in given.items() if key not in _TOTAL}
    if "inputTokens" not in counts and "cachedInputTokens" in counts:
        counts["cache_read_tokens"] = counts["cachedInputTokens"]
    if (cost := number(cost)) is not None:
        counts["cost_usd"] = cost
    step = Step(**step_from(counts | {"model": None}, label(model)))
    tokens, made = step.input_tokens, step.output_tokens
    if tokens is None:
        return step
    total = as_int(pick(given, *_TOTAL)) or 0
    cached = (step.cache_read_tokens or 0) + (step.cache_write_tokens or 0)
    # A count below its own part cannot include it.
    is_apart = tokens < cached or tokens + (made or 0) + cached == total
    if is_apart and pick(given, *_BEDROCK_CACHE) is None:
        tokens += cached
    if made is not None:
        reasoning = as_int(pick(given, "reasoning_tokens", "reasoningTokens")) or 0
        # What a total has beyond its parts is reasoning, which is billed as output.
        made = max(made + reasoning if made < reasoning else made, total - tokens)
    return step.replace(input_tokens=tokens, output_tokens=made)


def response_step(response: dict[str, Any]) -> Step:
    """Read the usage in a response's body."""
    usage = _with_numbers(as_map(pick(response, "usage", "usageMetadata", "usage_metadata")))
    model = pick(response, "model", "modelVersion")
    if "input_tokens" in usage and (response.get("type") == "message" or "stop_reason" in response):
        return Step(**step_from(usage, label(model), billing_of(response)))
    return read_step(usage, model)


def _with_numbers(usage: dict[str, Any]) -> dict[str, Any]:
    """Drop the counts that are not set, and parse those that were exported as text."""
    found = {k: number(v) if isinstance(v, str) and _is_count(k) else v for k, v in usage.items()}
    return {key: value for key, value in found.items() if value is not None}


def _is_count(key: str) -> bool:
    return "token" in key.lower() or "cost" in key

"""Token counts, under each provider's names."""

from __future__ import annotations

from typing import Any

from casewright.core import Step
from casewright.formats.traces.values import as_int, as_map, first, label, number, pick

_INPUT = (
    "input_tokens",
    "prompt_tokens",
    "inputTokens",
    "promptTokens",
    "prompt_token_count",
    "promptTokenCount",
)
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens"),
    *("candidates_token_count", "candidatesTokenCount"),
)
_TOTAL = ("total_tokens", "totalTokens", "total_token_count", "totalTokenCount")
#: Gemini counts these apart from the output, and Bedrock those apart from the input.
_THOUGHTS = ("thoughts_token_count", "thoughtsTokenCount")
_BEDROCK_CACHE = ("cacheReadInputTokens", "cacheWriteInputTokens")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")


def read_step(
    usage: Any, model: Any = None, cost: Any = None, *, cache_apart: bool = False
) -> Step:
    """Read the usage of a model call. With `cache_apart`, input leaves cached tokens out."""
    usage = as_map(usage)
    details = pick(usage, *_DETAILS)
    read = as_int(
        first(
            pick(usage, "cache_read_input_tokens", "cachedInputTokens", _BEDROCK_CACHE[0]),
            pick(usage, "cached_content_token_count", "cachedContentTokenCount"),
            pick(details, "cached_tokens", "cache_read"),
        )
    )
    written = as_int(
        first(
            pick(usage, "cache_creation_input_tokens", _BEDROCK_CACHE[1]),
            pick(details, "cache_creation", "cache_write_tokens"),
        )
    )
    tokens = as_int(pick(usage, *_INPUT))
    cached = (read or 0) + (written or 0)
    made, total = as_int(pick(usage, *_OUTPUT)), as_int(pick(usage, *_TOTAL)) or 0
    if made is not None:
        made += as_int(pick(usage, *_THOUGHTS)) or 0
    cache_apart |= pick(usage, *_BEDROCK_CACHE) is not None
    cache_apart |= (tokens or 0) + (made or 0) + cached == total
    # A count below its own cached part cannot include it.
    if tokens is not None and (cache_apart or tokens < cached):
        tokens += cached
    if tokens is not None and made is not None:
        # What a total has beyond its parts is reasoning, which is billed as output.
        made = max(made, total - tokens)
    return Step(
        model=label(model),
        input_tokens=tokens,
        output_tokens=made,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cost_usd=number(first(cost, pick(usage, "cost_usd", "cost", "total_cost"))),
    )


def response_step(response: dict[str, Any]) -> Step:
    """Read the usage in a response's body."""
    anthropic = response.get("type") == "message" or "stop_reason" in response
    usage = pick(response, "usage", "usageMetadata", "usage_metadata")
    return read_step(usage, pick(response, "model", "modelVersion"), cache_apart=anthropic)

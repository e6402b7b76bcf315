"""Token counts, under each provider's names."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.values import as_map, first, label, number, pick, whole
from casewright.model import Step

_INPUT = ("input_tokens", "prompt_tokens", "inputTokens", "promptTokens", "prompt_token_count")
_OUTPUT = (
    *("output_tokens", "completion_tokens", "outputTokens", "completionTokens"),
    "candidates_token_count",
)
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details")


def read_step(
    usage: Any, model: Any = None, cost: Any = None, *, cache_apart: bool = False
) -> Step:
    """One model call. With `cache_apart`, the input count leaves cached tokens out."""
    usage = as_map(usage)
    details = pick(usage, *_DETAILS)
    read = whole(
        first(
            pick(usage, "cache_read_input_tokens", "cachedInputTokens"),
            pick(details, "cached_tokens", "cache_read"),
        )
    )
    written = whole(
        first(usage.get("cache_creation_input_tokens"), pick(details, "cache_creation"))
    )
    tokens = whole(pick(usage, *_INPUT))
    cached = (read or 0) + (written or 0)
    # A count below its own cached part cannot include it.
    if tokens is not None and (cache_apart or tokens < cached):
        tokens += cached
    return Step(
        model=label(model),
        input_tokens=tokens,
        output_tokens=whole(pick(usage, *_OUTPUT)),
        cache_read_tokens=read,
        cache_write_tokens=written,
        cost_usd=number(first(cost, pick(usage, "cost_usd", "cost", "total_cost"))),
    )


def response_step(response: dict[str, Any]) -> Step:
    """The call that gave this response body."""
    anthropic = response.get("type") == "message" or "stop_reason" in response
    return read_step(response.get("usage"), response.get("model"), cache_apart=anthropic)

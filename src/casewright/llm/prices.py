"""The cost of a model call, from the price list that genai-prices ships. Nothing is fetched.

The list charges nothing for what it has no price for. Here the cost is then unknown.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from casewright.core import Step
from casewright.runtime.model_calls.provider_usage import token_counts

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

#: With no price of their own, these cost the same as other tokens.
_AS_TEXT = ("input_audio_tokens", "output_audio_tokens")
#: The list has no unit for it.
_UNLISTED = "generated_images"
_BEDROCK_ID = re.compile(
    r"([a-z-]+\.)?(amazon|anthropic|cohere|deepseek|meta|mistral|openai|qwen)\."
)


def listed_cost(step: Step) -> float | None:
    if not step.model or step.tokens is None:
        return None
    from genai_prices import Usage, calc_price

    billing = step.billing or {}
    apart = {name: value for name, value in billing.items() if isinstance(value, int) and value}
    tiers = {name: value for name, value in billing.items() if isinstance(value, str)}
    counts = {name: n for name, n in token_counts(step).items() if n is not None}
    prefix, _, name = step.model.partition(":")
    # `openai:gpt-4o` names a provider, but a Bedrock id has a colon of its own.
    readings: list[tuple[str, str | None]] = [(name, prefix)] if name else []
    readings.append((step.model, tiers.pop("provider", None) or _provider_by_name(step.model)))
    if _UNLISTED in apart:
        return None
    for model, provider in readings:
        try:
            usage = Usage(**counts, **apart)
            price = calc_price(usage, model, provider_id=provider, price_context=tiers or None)
        except (LookupError, ValueError, TypeError):
            continue
        return float(price.total_price) if _covers(price, apart, tiers) else None
    return None


def with_provider_id(step: Step) -> Step:
    """Replace the address that a call went to by the list's name for that provider, if any."""
    billing = dict(step.billing or {})
    if "://" not in (address := str(billing.pop("provider", ""))):
        return step
    from genai_prices.data_snapshot import get_snapshot

    for provider in get_snapshot().providers:
        if re.match(provider.api_pattern, address):
            billing["provider"] = provider.id
            break
    return step.replace(billing=billing or None)


def _provider_by_name(model: str) -> str | None:
    """Name the provider of a model that the price list cannot place."""
    if _BEDROCK_ID.match(model):
        return "aws"
    return "openai" if model.startswith("text-embedding-3") else None


def _covers(price: PriceCalculation, apart: dict[str, int], tiers: dict[str, str]) -> bool:
    """Return whether the list prices each tier, and each count that is priced apart."""
    variants = [dict(variant.when) for variant in price.model.price_variants or ()]
    if any(price.model is model for model in price.provider.models):
        listed = {
            pair for when in variants if when.items() <= tiers.items() for pair in when.items()
        }
    else:  # The model's prices are borrowed from another provider, without its variants.
        listed = set()
    keys = (
        name.replace("_tokens", "_mtok") if name.endswith("_tokens") else f"{name}_kcount"
        for name in apart
        if name not in _AS_TEXT
    )
    has_prices = all(getattr(price.model_price, key, None) is not None for key in keys)
    return has_prices and listed >= set(tiers.items())

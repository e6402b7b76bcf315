"""The cost of a model call, from the price list that genai-prices ships. Nothing is fetched."""

from __future__ import annotations

from casewright.model import Step


def listed_cost(step: Step) -> float | None:
    if not step.model or step.tokens is None:
        return None
    from genai_prices import Usage, calc_price

    provider, _, name = step.model.partition(":")
    counts = {
        "input_tokens": step.input_tokens,
        "output_tokens": step.output_tokens,
        "cache_read_tokens": step.cache_read_tokens,
        "cache_write_tokens": step.cache_write_tokens,
    }
    # `openai:gpt-4o` names a provider, but a Bedrock id has a colon of its own.
    for model_ref, provider_id in [(name, provider)] * bool(name) + [(step.model, None)]:
        try:
            usage = Usage(**{kind: n for kind, n in counts.items() if n is not None})
            return float(calc_price(usage, model_ref, provider_id=provider_id).total_price)
        except (LookupError, ValueError):
            continue
    return None

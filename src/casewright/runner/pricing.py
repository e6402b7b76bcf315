"""The cost of a model call, from the price list that genai-prices ships. Nothing is fetched."""

from __future__ import annotations

from casewright.model import Step, Trace


def priced(trace: Trace) -> Trace:
    """`trace`, with a cost for each model call that has none but can be given one."""
    if not any(map(_can_price, trace.seen_steps)):
        return trace
    turns = [
        turn.replace(steps=turn.steps and [_priced(step) for step in turn.steps])
        for turn in trace.turns
    ]
    return trace.replace(turns=turns)


def _can_price(step: Step) -> bool:
    return step.cost_usd is None and bool(step.model) and step.tokens is not None


def _priced(step: Step) -> Step:
    if not _can_price(step):
        return step
    from genai_prices import Usage, calc_price

    model = step.model or ""
    provider, _, name = model.partition(":")
    counts = {
        "input_tokens": step.input_tokens,
        "output_tokens": step.output_tokens,
        "cache_read_tokens": step.cache_read_tokens,
        "cache_write_tokens": step.cache_write_tokens,
    }
    # `openai:gpt-4o` names a provider, but a Bedrock id has a colon of its own.
    for model_ref, provider_id in [(name, provider)] * bool(name) + [(model, None)]:
        try:
            usage = Usage(**{kind: n for kind, n in counts.items() if n is not None})
            price = calc_price(usage, model_ref, provider_id=provider_id)
        except (LookupError, ValueError):
            continue
        return step.replace(cost_usd=float(price.total_price))
    return step

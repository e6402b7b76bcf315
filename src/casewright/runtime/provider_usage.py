"""A map of token counts as a step: in our own words, or in OpenAI's or Anthropic's."""

from __future__ import annotations

from typing import Any

from casewright.runtime.usage import step_data


def step_from(usage: dict[str, Any], model: Any) -> dict[str, Any]:
    model = usage.get("model") or model
    details = _map(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    given = usage.get("input_tokens", usage.get("prompt_tokens"))
    made = usage.get("output_tokens", usage.get("completion_tokens"))
    read = usage.get("cache_read_tokens", details.get("cached_tokens"))
    written = usage.get("cache_write_tokens", details.get("cache_write_tokens"))
    if "prompt_tokens" not in usage and usage.keys() & _ANTHROPIC_CACHE:
        # Anthropic leaves cached tokens out of `input_tokens`, and compaction out of every count.
        parts = [usage, *filter(_is_compaction, usage.get("iterations") or ())]
        read, written = (sum(part.get(key) or 0 for part in parts) for key in _ANTHROPIC_CACHE)
        if given is not None and made is not None:
            given = sum(part["input_tokens"] for part in parts) + read + written
            made = sum(part["output_tokens"] for part in parts)
    tokens = {
        "input_tokens": given,
        "output_tokens": made,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
    }
    return step_data(model, usage.get("cost_usd", _special_cost(usage, model, tokens)), **tokens)


_ANTHROPIC_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens")
#: What has a price of its own and no field in a step: genai-prices' name, and where it sits.
_PRICED_APART = {
    "cache_write_1h_tokens": ("cache_creation", "ephemeral_1h_input_tokens"),
    "web_searches": ("server_tool_use", "web_search_requests"),
    "input_audio_tokens": ("prompt_tokens_details", "audio_tokens"),
    "output_audio_tokens": ("completion_tokens_details", "audio_tokens"),
}


def _special_cost(usage: dict[str, Any], model: Any, tokens: dict[str, Any]) -> float | None:
    """The cost, where the step's own counts would put it too low."""
    found = {name: _map(usage.get(outer)).get(key) for name, (outer, key) in _PRICED_APART.items()}
    if not any(found.values()):
        return None
    from genai_prices import Usage, calc_price

    try:
        counts = Usage(**{name: number for name, number in (tokens | found).items() if number})
        return float(calc_price(counts, str(model)).total_price)
    except (LookupError, ValueError):
        return None


def _is_compaction(iteration: Any) -> bool:
    return _map(iteration).get("type") == "compaction"


def _map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}

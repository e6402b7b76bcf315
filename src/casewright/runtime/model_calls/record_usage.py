"""`record_usage()`: reporting a model call by hand."""

from __future__ import annotations

import math
from operator import index
from typing import Any

from casewright.runtime.intercept.recorder import current
from casewright.runtime.model_calls.step_log import StepLog
from casewright.runtime.values import clean_text


def record_usage(
    *,
    input_tokens: int | None = None,
    output_tokens: int | None = None,
    model: str | None = None,
    cost_usd: float | None = None,
    cache_read_tokens: int | None = None,
    cache_write_tokens: int | None = None,
) -> None:
    """Record one call to a model. Outside a trial or a trace, this does nothing.

    `input_tokens` includes the cached ones. Without `cost_usd`, the cost is worked out from
    `model` and the tokens, and stays unknown if the model has no published price.
    """
    if recorder := current():
        step = step_data(
            model,
            cost_usd,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cache_read_tokens=cache_read_tokens,
            cache_write_tokens=cache_write_tokens,
        )
        StepLog.of(recorder).report(step, "user")


def step_data(
    model: Any, cost_usd: Any, billing: dict[str, Any] | None = None, **tokens: Any
) -> dict[str, Any]:
    """Return the fields of a `Step`. A figure that makes no sense becomes unknown."""
    step: dict[str, Any] = {name: _count(value) for name, value in tokens.items()}
    step["model"] = None if model is None else clean_text(str(model)[:500])
    try:
        cost = float(cost_usd)
    except (TypeError, ValueError, OverflowError):
        cost = math.nan
    step["cost_usd"] = cost if 0 <= cost < 1e15 else None
    if billing:
        step["billing"] = {
            name: clean_text(value[:500]) if isinstance(value, str) else _count(value) or 0
            for name, value in billing.items()
        }
    return step


def _count(value: Any) -> int | None:
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else index(value)
    except TypeError:
        return None
    return number if 0 <= number < 2**53 else None

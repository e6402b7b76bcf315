"""Telling a model provider's outage from an agent's own fault."""

from __future__ import annotations

from casewright.runtime.values import describe_error

# By name, so that none of these libraries has to be installed, let alone imported.
_PROVIDER_PACKAGES = frozenset(
    {"openai", "anthropic", "pydantic_ai", "litellm", "groq", "mistralai", "cohere", "strands"}
)
_OUTAGE_CLASSES = frozenset({"APIConnectionError", "RateLimitError", "ModelThrottledException"})


def outage_in(error: BaseException | None) -> str | None:
    """A description, if `error` or one that led to it says the provider was down or limiting."""
    for _ in range(20):
        if error is None:
            break
        if _is_outage(error):
            return f"the model provider was down or rate-limited: {describe_error(error)}"
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
    return None


def _is_outage(error: BaseException) -> bool:
    classes = [
        kind
        for kind in type(error).__mro__
        if kind.__module__.partition(".")[0] in _PROVIDER_PACKAGES
        or kind.__module__.startswith("google.genai")
    ]
    if not classes:
        return False
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(status, int) and (status in (408, 429) or status >= 500):
        return True
    return any(kind.__name__ in _OUTAGE_CLASSES for kind in classes)

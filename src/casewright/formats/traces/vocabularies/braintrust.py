"""Braintrust's spans."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import as_list, as_map, dig, label, pick, unflatten

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "score": "scorer", "review": "scorer"}
_SESSION = ("session_id", "sessionId", "conversation_id", "thread_id")
_BLOCKS = ("text", "tool_use", "thinking")


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    if "braintrust.span" not in attributes:
        return None
    metadata, output = (
        as_map(attributes.get("braintrust.metadata")),
        attributes.get("braintrust.output"),
    )
    facts = SpanFacts(
        kind=_KINDS.get(str(attributes.get("braintrust.type")), "chain"),
        input=attributes.get("braintrust.input"),
        output=output,
        # LangChain's own metadata is one level down.
        session_id=label(pick(metadata, *_SESSION) or pick(metadata.get("metadata"), *_SESSION)),
    )
    # The OpenAI Agents SDK's guardrails are logged as tools, and its handoffs as tasks.
    if facts.kind == "tool" and "triggered" in metadata:
        facts.kind = "other"
    elif metadata.keys() >= {"from_agent", "to_agent"}:
        facts.kind = "handoff"
    elif facts.kind == "chain" and isinstance(facts.input, str) and _are_documents(output):
        facts.kind = "retriever"
    elif facts.kind == "model":
        metrics = as_map(unflatten(attributes, "braintrust.metrics"))
        usage = {
            "input_tokens": metrics.get("prompt_tokens"),
            "output_tokens": metrics.get("completion_tokens"),
            "total_tokens": pick(metrics, "tokens", "total_tokens"),
            "cache_read_tokens": metrics.get("prompt_cached_tokens"),
            "cache_write_tokens": metrics.get("prompt_cache_creation_tokens"),
        }
        facts.step = read_step(usage, metadata.get("model"), metrics.get("estimated_cost"))
        facts.system = metadata.get("instructions")
        if isinstance(output, list) and output and dig(output[0], "type") in _BLOCKS:
            facts.output = {"role": "assistant", "content": output}
    return facts


def _are_documents(output: Any) -> bool:
    return any(dig(item, "page_content") is not None for item in as_list(output))

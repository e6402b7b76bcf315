"""OpenInference, which Phoenix and Arize use."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.files.json_text import parse_structured
from casewright.formats.traces.retrieval import documents_in
from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import as_list, as_map, label, pick, present_fields, unflatten

_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "LLM": "model",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
}


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    if not (written := attributes.get("openinference.span.kind")):
        return None
    facts = SpanFacts(
        kind=_KINDS.get(str(written).upper(), "other"),
        input=attributes.get("input.value"),
        output=attributes.get("output.value"),
        tags=as_list(attributes.get("tag.tags")),
        session_id=label(attributes.get("session.id"))
        or label(pick(as_map(attributes.get("metadata")), "session_id", "thread_id")),
    )
    if facts.kind == "tool":
        facts.name = label(attributes.get("tool.name"))
        facts.call_id = label(pick(attributes, "tool.id", "tool_call.id"))
        if not facts.name and span.name.startswith("handoff"):
            facts.kind = "handoff"
        if attributes.get("output.mime_type") != "text/plain":
            facts.output = parse_structured(facts.output)
        # LangChain's callbacks name a tool's result, and some versions record that name too.
        is_wrapped = isinstance(facts.output, dict) and facts.output.keys() == {"output"}
        if is_wrapped and "langchain" in str(attributes.get("otel.scope.name")):
            facts.output = facts.output["output"]
        return facts
    if facts.kind == "retriever":
        listed = as_list(unflatten(attributes, "retrieval.documents"))
        # A limit on attributes can cut the list short, but not the output.
        if listed and len(listed) >= len(as_list(documents_in(facts.output))):
            facts.output = [unflatten(item, "document") for item in listed]
        return facts
    if facts.kind == "model":
        facts.input = _messages(attributes, "llm.input_messages") or facts.input
        facts.output = _messages(attributes, "llm.output_messages") or facts.output
    elif "smolagents.max_steps" in attributes:
        facts.input = as_map(facts.input).get("task", facts.input)
    facts.name = label(attributes.get("agent.name"))
    usage = present_fields(
        input_tokens=attributes.get("llm.token_count.prompt"),
        output_tokens=attributes.get("llm.token_count.completion"),
        total_tokens=attributes.get("llm.token_count.total"),
        reasoning_tokens=attributes.get("llm.token_count.completion_details.reasoning"),
        cache_read_input_tokens=attributes.get("llm.token_count.prompt_details.cache_read"),
        cache_creation_input_tokens=attributes.get("llm.token_count.prompt_details.cache_write"),
    )
    if usage or (facts.kind == "model" and "gen_ai.usage.input_tokens" not in attributes):
        model, cost = attributes.get("llm.model_name"), attributes.get("llm.cost.total")
        facts.step = read_step(usage, model, cost)
    return facts


def _messages(attributes: dict[str, Any], prefix: str) -> list[Any]:
    # Phoenix's own exports keep the list, and flatten only within each message.
    return [
        unflatten(dict(_flat(item)), "message") if isinstance(item, dict) else None
        for item in as_list(unflatten(attributes, prefix))
    ]


def _flat(fields: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Flatten a message's lists, which a data frame keeps as lists of flattened items."""
    for key, value in fields.items():
        if key.endswith((".tool_calls", ".contents")) and isinstance(value, list):
            for index, item in enumerate(value):
                yield from _flat(item, f"{prefix}{key}.{index}.")
        elif value is not None:
            yield prefix + key, value

"""OpenTelemetry's GenAI attributes, with the spellings of Pydantic AI and any-agent."""

from __future__ import annotations

from typing import Any

from casewright.files.json_text import parse_structured
from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    as_list,
    as_map,
    decode,
    dig,
    error_text,
    first,
    label,
    number,
    pick,
    present_fields,
    unflatten,
)

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "call_llm"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    **dict.fromkeys(("embeddings", "create_agent"), "other"),
    **dict.fromkeys(("retrieval", "vector_db_retrieve"), "retriever"),
    "execute_tool": "tool",
    "agent_handoff": "handoff",
    "execute_event_loop_cycle": "chain",
}
_ARGUMENTS = ("gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments")
_RESULT = ("gen_ai.tool.call.result", "tool_response", "gen_ai.output")
_DETAILS = "gen_ai.client.inference.operation.details"


def read(span: Span) -> SpanFacts:
    attributes = span.attributes
    for name, details in span.events:
        if name == _DETAILS:
            attributes = details | attributes
    facts = SpanFacts(
        kind=_KINDS.get(str(attributes.get("gen_ai.operation.name"))),
        session_id=label(pick(attributes, "session.id", "gen_ai.conversation.id")),
    )
    if facts.kind == "tool" or (not facts.kind and "gen_ai.tool.name" in attributes):
        facts.kind = "tool"
        facts.name = label(attributes.get("gen_ai.tool.name"))
        if not facts.name and span.name.startswith("execute_tool "):
            facts.name = span.name.removeprefix("execute_tool ")
        facts.call_id = label(attributes.get("gen_ai.tool.call.id"))
        facts.input = pick(attributes, *_ARGUMENTS)
        facts.output = parse_structured(pick(attributes, *_RESULT))
        if attributes.get("gen_ai.tool.status") == "error" or attributes.get("error.type"):
            facts.error = error_text(attributes.get("error.type"), None)
        return facts
    if facts.kind == "retriever":
        facts.name = span.name.partition(" ")[2] or None
        facts.input = attributes.get("gen_ai.retrieval.query.text")
        facts.output = attributes.get("gen_ai.retrieval.documents")
        return facts
    if not facts.kind and "agent_name" in attributes and "final_result" in attributes:
        facts.kind = "agent"
    facts.name = label(attributes.get("gen_ai.agent.name"))
    facts.system = decode(pick(attributes, "gen_ai.system_instructions", "system_prompt"))
    if messages := as_list(pick(attributes, "gen_ai.input.messages", "pydantic_ai.all_messages")):
        facts.input = {"system": facts.system, "messages": messages}
    facts.output = first(
        pick(attributes, "final_result", "gen_ai.output.messages"), _any_agent_output(attributes)
    )
    usage = unflatten(attributes, "gen_ai.usage") or unflatten(
        attributes, "gen_ai.aggregated_usage"
    )
    model = pick(attributes, "gen_ai.response.model", "gen_ai.request.model")
    if usage or model:
        total = present_fields(total_tokens=attributes.get("llm.usage.total_tokens"))
        facts.step = read_step(_usage(total | as_map(usage)), model)
    return facts


def _usage(usage: dict[str, Any]) -> dict[str, Any]:
    costs = [number(usage.get(key)) for key in ("input_cost", "output_cost")]
    return usage | present_fields(
        reasoning_tokens=first(
            dig(usage, "reasoning", "output_tokens"), dig(usage, "experimental", "reasoning_tokens")
        ),
        cache_read_input_tokens=first(
            dig(usage, "cache_read", "input_tokens"), dig(usage, "details", "cache_read_tokens")
        ),
        cache_creation_input_tokens=first(
            dig(usage, "cache_creation", "input_tokens"),
            dig(usage, "cache_write", "input_tokens"),
            usage.get("cache_write_input_tokens"),
            dig(usage, "details", "cache_write_tokens"),
        ),
        total_cost=None if None in costs else sum(filter(None, costs)),
    )


def _any_agent_output(attributes: dict[str, Any]) -> Any:
    output = attributes.get("gen_ai.output")
    calls = [
        {"name": call["tool.name"], "args": call.get("tool.args")}
        for call in as_list(output)
        if dig(call, "tool.name")
    ]
    return {"role": "assistant", "tool_calls": calls} if calls else output

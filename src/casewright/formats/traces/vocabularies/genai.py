"""OpenTelemetry's GenAI attributes, with the spellings of Pydantic AI and any-agent."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.spans import Kind, Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    as_list,
    as_map,
    decode,
    dig,
    error_text,
    first,
    known,
    label,
    number,
    pick,
    structured,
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
    meaning = SpanFacts(
        kind=_KINDS.get(str(attributes.get("gen_ai.operation.name"))),
        session_id=label(pick(attributes, "session.id", "gen_ai.conversation.id")),
    )
    if meaning.kind == "tool" or (not meaning.kind and "gen_ai.tool.name" in attributes):
        meaning.kind = "tool"
        meaning.name = label(attributes.get("gen_ai.tool.name"))
        if not meaning.name and span.name.startswith("execute_tool "):
            meaning.name = span.name.removeprefix("execute_tool ")
        meaning.call_id = label(attributes.get("gen_ai.tool.call.id"))
        meaning.input = pick(attributes, *_ARGUMENTS)
        meaning.output = structured(pick(attributes, *_RESULT))
        if attributes.get("gen_ai.tool.status") == "error" or attributes.get("error.type"):
            meaning.error = error_text(attributes.get("error.type"), None)
        return meaning
    if meaning.kind == "retriever":
        meaning.name = span.name.partition(" ")[2] or None
        meaning.input = attributes.get("gen_ai.retrieval.query.text")
        meaning.output = attributes.get("gen_ai.retrieval.documents")
        return meaning
    if not meaning.kind and "agent_name" in attributes and "final_result" in attributes:
        meaning.kind = "agent"
    meaning.name = label(attributes.get("gen_ai.agent.name"))
    meaning.system = decode(pick(attributes, "gen_ai.system_instructions", "system_prompt"))
    if messages := as_list(pick(attributes, "gen_ai.input.messages", "pydantic_ai.all_messages")):
        meaning.input = {"system": meaning.system, "messages": messages}
    meaning.output = first(
        pick(attributes, "final_result", "gen_ai.output.messages"), _any_agent_output(attributes)
    )
    usage = unflatten(attributes, "gen_ai.usage") or unflatten(
        attributes, "gen_ai.aggregated_usage"
    )
    model = pick(attributes, "gen_ai.response.model", "gen_ai.request.model")
    if usage or model:
        total = known(total_tokens=attributes.get("llm.usage.total_tokens"))
        meaning.step = read_step(_usage(total | as_map(usage)), model)
    return meaning


def _usage(usage: dict[str, Any]) -> dict[str, Any]:
    costs = [number(usage.get(key)) for key in ("input_cost", "output_cost")]
    return usage | known(
        cache_read_input_tokens=dig(usage, "cache_read", "input_tokens"),
        cache_creation_input_tokens=first(
            dig(usage, "cache_creation", "input_tokens"),
            dig(usage, "cache_write", "input_tokens"),
            usage.get("cache_write_input_tokens"),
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

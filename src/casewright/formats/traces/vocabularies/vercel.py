"""The Vercel AI SDK."""

from __future__ import annotations

from casewright.files.json_text import parse_if_json
from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.values import (
    as_list,
    as_map,
    first,
    label,
    pick,
    unflatten,
)


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    operation = str(attributes.get("ai.operationId") or "")
    if not operation:
        return None
    if operation == "ai.toolCall":
        return SpanFacts(
            kind="tool",
            name=label(attributes.get("ai.toolCall.name")),
            call_id=label(attributes.get("ai.toolCall.id")),
            input=pick(attributes, "ai.toolCall.args", "ai.toolCall.input"),
            output=parse_if_json(pick(attributes, "ai.toolCall.result", "ai.toolCall.output")),
        )
    if operation.startswith("ai.embed"):
        return SpanFacts(kind="other")
    prompt = as_map(attributes.get("ai.prompt"))
    if isinstance(prompt.get("prompt"), str):
        prompt = {**prompt, "messages": [{"role": "user", "content": prompt["prompt"]}]}
    text = first(
        parse_if_json(attributes.get("ai.response.object")), attributes.get("ai.response.text")
    )
    calls = as_list(attributes.get("ai.response.toolCalls"))
    reply = {"role": "assistant", "content": text, "tool_calls": calls}
    is_model = ".do" in operation
    usage = unflatten(attributes, "ai.usage")
    model = pick(attributes, "ai.response.model", "ai.model.id")
    return SpanFacts(
        kind="model" if is_model else "agent",
        name=label(attributes.get("ai.telemetry.functionId")),
        input=attributes.get("ai.prompt.messages") or prompt or None,
        output=reply if calls or text is not None else None,
        step=read_step(usage, model) if usage else None,
        session_id=label(attributes.get("ai.telemetry.metadata.sessionId")),
    )
